"""The `timing` section of board.yaml: a chip's flash and caches, as the timing model needs them."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field

from boards.external import External
from dse_base.instruction_sets import InstructionSet
from dse_base.target import Fpu, Pipeline, Target
from dse_base.units import format_limit, parse_size
from dse_base.validation import Hertz, Section

Core = Literal["cortex-m0", "cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m7", "cortex-m33"]
FpuName = Literal["fpv4-sp-d16", "fpv5-sp-d16", "fpv5-d16"]
DTCM_ORIGIN = 0x2000_0000

_Bytes = Annotated[
    int, BeforeValidator(lambda value: 0 if value == 0 else parse_size(value)), Field(le=1 << 20)
]
_Cycles = Annotated[int, Field(ge=0, le=100)]


class Timing(Section):
    """What is left out is the core's default. Refills are in cycles of the bus."""

    flash_line: Literal[4, 8, 16, 32] = 8
    single_bank: bool = False  # which joins the lines of two banks into one
    prefetch: bool = True
    wait_state_every: Hertz = 24_000_000  # only for a board with no clock_tree
    code_cache: _Bytes = 0
    data_cache: _Bytes = 0
    code_refill: _Cycles = 0  # what a miss takes beyond the wait states
    constant_refill: _Cycles = 0
    sram_refill: _Cycles = 0
    dtcm: _Bytes = 0

    def on(self, core: Core) -> Self:
        """Returns this timing with the defaults of `core` filled in."""
        return self.model_copy(update=_DEFAULTS[core] | self.model_dump(exclude_unset=True))

    def target(
        self, core: Core, wait_states: int, bus_divider: int = 1, fpu: FpuName | None = None
    ) -> Target:
        """Returns the Target for an arena that starts where the DTCM does, and goes on past its
        end.
        """
        instruction_set, pipeline = _CORES[core]
        is_m7 = pipeline is Pipeline.M7
        return Target(
            instruction_set=instruction_set,
            pipeline=pipeline,
            fpu=Fpu.named(fpu),
            flash_line_bytes=32 if is_m7 else min(32, self.flash_line << self.single_bank),
            code_miss_cycles=(wait_states + self.code_refill) * bus_divider,
            constant_miss_cycles=(wait_states + self.constant_refill) * bus_divider,
            prefetch=self.prefetch and not is_m7,
            code_cache_bytes=self.code_cache,
            data_cache_bytes=0 if pipeline is Pipeline.M33 else self.data_cache,
            arena_miss_cycles=self.sram_refill * bus_divider * is_m7,
            coupled_bytes=self.dtcm * is_m7,
        )

    def describe(self, core: Core, wait_states: int) -> str:
        chip = self.target(core, wait_states)
        parts = [f"{wait_states} flash wait state{'s' * (wait_states != 1)}"]
        parts += ["a single flash bank"] * self.single_bank
        if chip.pipeline is not Pipeline.M7:
            parts.append(f"prefetch {'on' if chip.prefetch else 'off'}")
        for kind, size in (("instruction", chip.code_cache_bytes), ("data", chip.data_cache_bytes)):
            if size:
                parts.append(f"the {format_limit(size)} {kind} cache on")
        return ", ".join(parts)


def with_external(
    chip: Target, memories: Mapping[str, External], clock_hz: int, bus_divider: int
) -> Target:
    outside = (each.timed(name, clock_hz, bus_divider) for name, each in memories.items())
    return chip.model_copy(update={"outside": tuple(outside)})


def core_and_fpu(target: Target) -> tuple[Core, FpuName | None]:
    """Returns GCC's names for them. An M0+'s code runs on an M0 too."""
    core = next(name for name in reversed(_CORES) if _CORES[name][1] is target.pipeline)
    if not target.has_fpu:
        return core, None
    if target.pipeline is Pipeline.M4:
        return core, "fpv4-sp-d16"
    return core, "fpv5-d16" if target.fpu is Fpu.DOUBLE else "fpv5-sp-d16"


def with_arena(chip: Target, origin: int, size: int) -> Target:
    """A Timing's target, for an arena in that SRAM."""
    if outside := next((each for each in chip.outside if each.origin == origin), None):
        misses = outside.line_cycles(chip.flash_line_bytes)
        changes = {"coupled_bytes": 0, "arena_miss_cycles": misses, "arena_is_outside": True}
        return chip.model_copy(update=changes)
    into_dtcm = origin - DTCM_ORIGIN
    coupled = min(size, max(0, chip.coupled_bytes - into_dtcm)) if into_dtcm >= 0 else 0
    misses = chip.arena_miss_cycles if coupled < size else 0
    return chip.model_copy(update={"coupled_bytes": coupled, "arena_miss_cycles": misses})


_CORES: dict[Core, tuple[InstructionSet, Pipeline]] = {
    "cortex-m0": (InstructionSet.THUMB, Pipeline.M0),  # timed as an M0+
    "cortex-m0plus": (InstructionSet.THUMB, Pipeline.M0),
    "cortex-m3": (InstructionSet.THUMB2, Pipeline.M3),
    "cortex-m4": (InstructionSet.DSP, Pipeline.M4),
    "cortex-m33": (InstructionSet.DSP, Pipeline.M33),
    "cortex-m7": (InstructionSet.DSP, Pipeline.M7),
}
# Those of an STM32L4R5, a U575 and an F746. An M0+ or an M3 has a prefetch buffer and no cache.
_DEFAULTS: dict[Core, dict[str, int]] = {
    "cortex-m0": {},
    "cortex-m0plus": {},
    "cortex-m3": {},
    "cortex-m4": {"wait_state_every": 20_000_000, "code_cache": 1024, "data_cache": 256},
    "cortex-m33": {
        "flash_line": 16,
        "wait_state_every": 32_000_000,
        "code_cache": 8192,
        "code_refill": 1,
        "constant_refill": 1,
    },
    "cortex-m7": {
        "wait_state_every": 30_000_000,
        "code_cache": 4096,
        "data_cache": 4096,
        "code_refill": 7,
        "constant_refill": 5,
        "sram_refill": 6,
        "dtcm": 64 * 1024,
    },
}

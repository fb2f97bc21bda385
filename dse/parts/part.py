"""One STM32 in all its packages. For planning it stands in for a Board."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from boards.timing import Core, FpuName, Timing, with_arena
from dse.errors import InputError
from dse.parts.families import Family
from dse_base.target import Target
from dse_base.units import format_hertz


@dataclass(frozen=True)
class Span:
    """SRAM with no gap in its addresses."""

    origin: int
    size: int


@dataclass(frozen=True)
class Part:
    name: str
    """The name as ST writes it, with x for the pin count: STM32F446xE."""
    core: Core
    fpu: FpuName | None
    flash_origin: int
    flash_bytes: int
    regions: Mapping[str, Span] = field(hash=False)
    """The largest first."""
    family: Family = field(hash=False, repr=False)
    order_codes: tuple[str, ...] = field(repr=False)

    @property
    def line(self) -> str:
        return self.name.removeprefix("STM32")[:4]

    @property
    def clock_hz(self) -> int:
        return self.family.clock

    @property
    def rough(self) -> bool:
        return self.family.evidence is None

    @property
    def default_region(self) -> str:
        return next(iter(self.regions))

    @property
    def max_flash_bytes(self) -> int:
        """All of it: unlike a board, a part carries no test firmware."""
        return self.flash_bytes

    def max_sram_bytes(self, region: str | None = None) -> int:
        return self._region(region).size

    def check_clock(self, clock_hz: int) -> None:
        if clock_hz > self.clock_hz:
            raise InputError(
                f"{self.name} runs at {format_hertz(self.clock_hz)} at the most: lower --clock."
            )

    def chip(self, clock_hz: int | None = None) -> Target:
        """Its timing wherever the arena is: `coupled_bytes` is the whole DTCM."""
        clock_hz, family = clock_hz or self.clock_hz, self.family
        return self.timing.target(
            self.core, family.wait_states_at(clock_hz), family.bus_divider(clock_hz), self.fpu
        )

    def target(self, clock_hz: int | None = None, region: str | None = None) -> Target:
        sram = self._region(region)
        return with_arena(self.chip(clock_hz), sram.origin, sram.size)

    def describe_timing(self, clock_hz: int | None = None) -> str:
        wait_states = self.family.wait_states_at(clock_hz or self.clock_hz)
        return self.timing.describe(self.core, wait_states)

    @property
    def timing(self) -> Timing:
        dtcm = self.regions["dtcm"].size if "dtcm" in self.regions else 0
        return self.family.timing.on(self.core).model_copy(update={"dtcm": dtcm})

    def _region(self, name: str | None) -> Span:
        if name is not None and name not in self.regions:
            raise InputError(
                f"{self.name} has no SRAM called {name}: "
                f"set arena_region to {' or '.join(self.regions)}."
            )
        return self.regions[name or self.default_region]

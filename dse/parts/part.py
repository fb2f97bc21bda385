"""One STM32 in all its packages. For planning it stands in for a Board."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from boards.external import External
from boards.timing import Core, FpuName, Timing, with_arena, with_external
from dse.errors import InputError
from dse.parts.families import Family
from dse_base.target import Target
from dse_base.units import format_hertz, parse_size

# Where every QUADSPI, first OCTOSPI and first XSPI maps its memory, and how much at the most.
_EXTERNAL_ORIGIN, _MOST_EXTERNAL_BYTES = 0x9000_0000, 256 << 20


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
    maps_flash: bool = False
    """Whether some package has a port that maps external flash."""
    external: Mapping[str, External] = field(default_factory=dict, hash=False)

    def with_flash(self, size: str) -> Self:
        """Returns the part with a quad SPI flash, under a name such as STM32H750xB+16M."""
        if not self.maps_flash:
            raise InputError(f"{self.name} has no QUADSPI, OCTOSPI or XSPI for external flash.")
        try:
            kilobytes = parse_size(size) // 1024
        except ValueError as error:
            raise InputError(f"The size of the external flash: {error}") from None
        if not 8 <= kilobytes <= _MOST_EXTERNAL_BYTES >> 10:
            raise InputError(f"External flash cannot be {size}: give 8k to 256M, such as 16M.")
        flash = External(kind="qspi", origin=_EXTERNAL_ORIGIN, size=1024 * kilobytes)
        suffix = f"{kilobytes}k" if kilobytes % 1024 else f"{kilobytes >> 10}M"
        return replace(self, name=f"{self.bare_name}+{suffix}", external={"qspi": flash})

    @property
    def bare_name(self) -> str:
        return self.name.partition("+")[0]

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
        divider = family.bus_divider(clock_hz)
        chip = self.timing.target(self.core, family.wait_states_at(clock_hz), divider, self.fpu)
        return with_external(chip, self.external, clock_hz, divider)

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

"""A bare part as a board that only Renode can be."""

from dataclasses import dataclass, field
from pathlib import Path

from boards import Board, Region
from boards.facts import Facts, Serial, Uart
from dse.parts.part import Part
from dse_base.target import Target

# Enough for the test firmware and for the tables of any traced build.
_SPARE_BYTES = 2 << 20
# The emulator's own port, which needs no clock and no pins.
_PORT = Uart(kind="usart", address=0x4000_4400)


@dataclass(frozen=True, kw_only=True)
class EmulatedPart(Board):
    """It has no clock tree and no chip id, so its family answers for its timing."""

    part: Part = field(repr=False)

    @property
    def rough(self) -> bool:
        return self.part.rough

    def wait_states(self, clock_hz: int | None = None) -> int:
        return self.part.family.wait_states_at(clock_hz or self.clock_hz)

    def chip(self, clock_hz: int | None = None) -> Target:
        return self.part.chip(clock_hz)

    def check_clock(self, clock_hz: int) -> None:
        self.part.check_clock(clock_hz)


def emulated(part: Part) -> Board:
    """Make a board with the part's core, memories and timing, all of which a model may use."""
    # A board file's regions must hold the test firmware too, and these need not.
    facts = Facts.model_construct(
        core=part.core,
        fpu=part.fpu,
        clock=part.clock_hz,
        flash=Region.model_construct(origin=part.flash_origin, size=part.flash_bytes),
        sram={
            name: Region.model_construct(origin=span.origin, size=span.size)
            for name, span in part.regions.items()
        },
        external=dict(part.external),
        serial=Serial(port="host"),
        uarts={"host": _PORT},
        timing=part.timing,
    )
    return EmulatedPart(
        name=part.name,
        folder=Path(__file__).parent,
        facts=facts,
        startup=None,
        platform="",
        scripts={},
        spare_bytes=_SPARE_BYTES,
        part=part,
    )

"""The `external` section of board.yaml: memories outside the chip, and how long they take."""

from math import ceil
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from boards.region import Region
from dse_base.target import Outside
from dse_base.validation import Hertz

Kind = Literal["qspi", "octospi", "sdram", "psram"]
_USUAL_LINES_AND_DUMMIES: dict[Kind, tuple[int, int]] = {
    "qspi": (4, 10),
    "octospi": (8, 20),
    "sdram": (16, 6),
    "psram": (8, 10),
}
_MOST_SERIAL_LINES, _ADDRESS_BYTES = 8, 3


class External(Region):
    kind: Annotated[Kind, BeforeValidator(lambda word: str(word).lower())]
    clock: Hertz = 100_000_000  # the fastest that both the memory and the chip allow
    lines: Literal[1, 2, 4, 8, 16, 32] | None = None
    ddr: bool = False
    dummy_cycles: Annotated[int, Field(ge=0, le=100)] | None = None

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if not self.is_external:
            raise ValueError(
                "give an origin from 0x60000000 to 0xDFFFFFFF, where the chip maps it."
            )
        return self

    @property
    def writable(self) -> bool:
        return self.kind in ("sdram", "psram")

    def timed(self, name: str, core_hz: int, bus_divider: int) -> Outside:
        """Its clock is the chip's bus clock, divided by a whole number: for SDRAM, 2 or more."""
        usual_lines, usual_dummies = _USUAL_LINES_AND_DUMMIES[self.kind]
        lines = self.lines or usual_lines
        divider = max(ceil(core_hz / bus_divider / self.clock), 1 + (self.kind == "sdram"))
        byte_ticks = 8 / lines / (1 + self.ddr)
        seek_ticks: float = usual_dummies if self.dummy_cycles is None else self.dummy_cycles
        if self.kind != "sdram" and lines <= _MOST_SERIAL_LINES:
            # The command and the address go over the same lines. A quad's command takes only one.
            seek_ticks += (8 if lines < _MOST_SERIAL_LINES else 1) + _ADDRESS_BYTES * byte_ticks
        tick = divider * bus_divider
        return Outside(
            name=name,
            origin=self.origin,
            size=self.size,
            writable=self.writable,
            byte_cycles=byte_ticks * tick,
            seek_cycles=ceil(seek_ticks * tick),
        )

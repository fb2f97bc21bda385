"""The keys of board.yaml."""

import re
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from boards.clock import ClockTree
from boards.external import External
from boards.region import Address, Region
from boards.timing import Core, FpuName, Timing
from dse_base.validation import Hertz, Section


def _check_pin(pin: str) -> str:
    if not re.fullmatch(r"P[A-K](1[0-5]|[0-9])", pin.upper()):
        raise ValueError(f"{pin} is not a pin: write it as PA9.")
    return pin.upper()


Pin = Annotated[str, AfterValidator(_check_pin)]


class Serial(Section):
    """The port that reaches the host."""

    port: str
    tx: Pin | None = None
    rx: Pin | None = None
    af: Annotated[int, Field(ge=0, le=15)] | None = None
    baud: Annotated[int, Field(ge=9600, le=12_000_000)] = 115_200


class Uart(Section):
    kind: Literal["usart", "usart_sr", "lpuart"]
    address: Address
    enable: Address | None = None
    bit: Annotated[int, Field(ge=0, le=31)] = 0
    bus: Literal["apb1", "apb2"] = "apb1"


class Gpio(Section):
    """Port A's registers, and the register whose bit n clocks port n."""

    address: Address
    enable: Address


class Timer(Section):
    """A 32-bit timer on the core's clock, which counts the cycles where the core cannot."""

    address: Address
    enable: Address
    bit: Annotated[int, Field(ge=0, le=31)] = 0


class DeviceId(Section):
    address: Address
    value: Annotated[int, Field(ge=0, le=0xFFF)]


class Probe(Section):
    openocd: tuple[str, ...] = ()
    after_flash: tuple[str, ...] = ()
    board_ids: tuple[str, ...] = ()
    drive_label: str | None = None


class Facts(Section):
    description: str | None = None
    core: Core
    fpu: FpuName | None = None
    clock: Hertz
    supply: Literal["ldo", "smps"] | None = None
    part: str | None = None  # the chip's name, by which its price and its energy are found
    cycle_energy: str | None = None  # the user's own measurement, such as 150pJ
    flash: Region
    sram: Annotated[dict[str, Region], Field(min_length=1)]
    external: dict[str, External] = Field(default_factory=dict)
    serial: Serial
    probe: Probe = Probe()
    device_id: DeviceId | None = None
    gpio: Gpio | None = None
    timer: Timer | None = None
    uarts: dict[str, Uart]
    startup: str | None = None
    clock_tree: ClockTree | None = None
    timing: Timing = Timing()

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        serial = self.serial
        if serial.port not in self.uarts:
            raise ValueError(
                f"serial.port is {serial.port}, which is not under uarts. "
                f"Choose among {', '.join(self.uarts)}, or add it there."
            )
        if self.gpio and None in (serial.tx, serial.rx, serial.af):
            raise ValueError("serial needs tx, rx and af: the chip's datasheet lists them.")
        if self.fpu and self.core in ("cortex-m0", "cortex-m0plus", "cortex-m3"):
            raise ValueError(f"a {self.core} has no FPU: remove the key fpu.")
        for name in self.external:
            taken = name in (*self.sram, "flash", "sram", "auto")
            if taken or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
                raise ValueError(
                    f"external.{name} needs a name of its own, in small letters, such as qspi."
                )
        in_order = sorted(self.external.items(), key=lambda each: each[1].origin)
        for (name, lower), (other, upper) in pairwise(in_order):
            if lower.origin + lower.size > upper.origin:
                raise ValueError(f"external.{name} overlaps {other}: correct an origin or a size.")
        for name, region in self.sram.items():
            start = max(region.origin, self.flash.origin)
            if start < min(region.origin + region.size, self.flash.origin + self.flash.size):
                raise ValueError(f"sram.{name} overlaps the flash: check origins and sizes.")
        return self

"""The one interface behind which Renode and silicon sit."""

from typing import Protocol

import serial

from hil.build.image import Image
from hil.build.toolchain import BuildTarget
from hil.job import Timing


class Device(Protocol):
    """Any method may raise BoardFault."""

    timing: Timing
    silence_seconds: float  # how long it may say nothing before it counts as silent

    def start(self) -> None:
        """Get ready for `load`, if that takes time."""

    def load(self, image: Image, target: BuildTarget, under_reset: bool = False) -> None:
        """Flash an image and start it, if asked with the chip held in reset while connecting."""

    def open_port(self) -> serial.SerialBase: ...

    def reset(self) -> bool:
        """Start the loaded image again, with no erase. False if there is no way to."""

    def power_cycle(self) -> None:
        """Switch it off and on. An emulator forgets its image."""

    def count_cycles(self, on: bool) -> None:
        """Whether the coming runs' cycles matter. An emulator is faster when they do not."""

    def last_run(self) -> tuple[int | None, int]:
        """What only an emulator sees: instructions, and stack bytes reserved though not written."""

    def check(self) -> None:
        """Raise a fault that is known by other means than the serial port."""

    def close(self) -> None: ...

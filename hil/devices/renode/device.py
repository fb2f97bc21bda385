"""Renode behind the Device interface."""

import serial

from boards import Board
from hil.build.image import Image
from hil.build.toolchain import BuildTarget
from hil.devices.renode.machine import Machine
from hil.job import Timing
from hil.link.protocol import open_port


class RenodeDevice:
    timing: Timing = "modelled"
    silence_seconds = 90.0  # From one heartbeat to the next is slow while timing, on a busy host.

    def __init__(self, board: Board) -> None:
        self._board = board
        self._machine: Machine | None = None
        self._loaded: tuple[Image, int] | None = None

    @property
    def machine(self) -> Machine:
        self._machine = self._machine or Machine(self._board)
        return self._machine

    def start(self) -> None:
        _ = self.machine

    def load(self, image: Image, target: BuildTarget, under_reset: bool = False) -> None:
        self._loaded = image, target.clock_hz
        self.reset()

    def open_port(self) -> serial.SerialBase:
        return open_port(self.machine.port_path, self._board.facts.serial.baud)

    def reset(self) -> bool:
        assert self._loaded
        self.machine.load(*self._loaded)
        return True

    def power_cycle(self) -> None:
        self.close()
        self.start()

    def count_cycles(self, on: bool) -> None:
        self.machine.count_cycles(on)

    def last_run(self) -> tuple[int | None, int]:
        return self.machine.last_run()

    def check(self) -> None:
        self.machine.check()

    def close(self) -> None:
        machine, self._machine = self._machine, None
        if machine:
            machine.close()

"""The board that runs a build, whatever chip it was planned for."""

from dataclasses import dataclass, replace

import boards
from boards.timing import core_and_fpu
from dse import parts
from dse.compiling.chip import Chip, Hardware
from dse.errors import InputError
from dse_base.target import Target

_ROOMY_BOARD = "virtual-m4"


def board_of(hardware: Hardware, *, on_farm: bool = False) -> boards.Board:
    """Return a board as it is, and make a bare part into one that Renode runs."""
    if isinstance(hardware, boards.Board):
        return hardware
    if on_farm:
        raise InputError(
            f"{hardware.name} is a bare part, with no serial port, pins or clock set-up, so only "
            "Renode can run it. Leave the farm out, or name a board: `dse boards new` describes "
            "one of your own."
        )
    return parts.emulated(hardware)


def board_for(chip: Chip, *, on_farm: bool = False) -> boards.Board:
    """Return the chip's own board or, if no files describe it, one with its core and timing."""
    if chip.board:
        return board_of(chip.board, on_farm=on_farm)
    if on_farm:
        raise InputError("--farm needs --board too, to say which kind of board to take.")
    roomy, target = boards.load(_ROOMY_BOARD), chip.target
    core, fpu = core_and_fpu(target)
    changes = {"core": core, "fpu": fpu, "clock": chip.clock_hz}
    like = replace(
        roomy, name=f"virtual-{target.pipeline}", facts=roomy.facts.model_copy(update=changes)
    )
    return _StandIn(**vars(like), timed_as=target)


@dataclass(frozen=True, kw_only=True)
class _StandIn(boards.Board):
    """It has the roomy board's memories, and the timing that a config file records."""

    timed_as: Target

    def chip(self, clock_hz: int | None = None) -> Target:
        return self.timed_as

    def check_clock(self, clock_hz: int) -> None:
        """The emulator's serial port works at any clock."""

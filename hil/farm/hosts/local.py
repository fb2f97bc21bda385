"""Builds and boards in this process, and what is known of this host."""

import getpass
import os
from collections.abc import Callable
from typing import Any, TypeVar

from boards import Board
from hil.build.firmware import build
from hil.build.image import Image
from hil.build.toolchain import BuildTarget
from hil.devices.slot import Slot, this_host
from hil.errors import HilError
from hil.farm.file import Farm
from hil.farm.station import Station
from hil.job import Job

T = TypeVar("T")


class ThisProcess:
    def __init__(self, farm: Farm) -> None:
        self._farm = farm

    def build(self, target: BuildTarget, job: Job) -> Image:
        return build(target, job, threads=usable_cores())

    def station(self, board: Board, slot: Slot) -> Station:
        require_here(self._farm, slot)
        return Station(board, slot, self._farm.settings, self._farm.folder)

    def call(self, slot: Slot, function: Callable[..., T], *arguments: Any) -> T:
        require_here(self._farm, slot)
        return function(*arguments)

    def check(self) -> None:
        pass

    def interrupt(self) -> None:
        pass

    def close(self) -> None:
        pass


def require_here(farm: Farm, slot: Slot) -> None:
    if not slot.is_here:
        raise HilError(
            f"{slot.name} is on {slot.host}, and this is {this_host()}: give {farm.path} a "
            "cluster (see `dse farm head`), or correct the board's host."
        )


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def this_user() -> str:
    """What others are told of whoever holds a board."""
    try:
        name = getpass.getuser()
    except (KeyError, OSError):
        name = f"user {os.getuid()}"
    return f"{name} (process {os.getpid()} on {this_host()})"

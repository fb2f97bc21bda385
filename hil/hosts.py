"""Where builds and boards are: in this process, or on the nodes of a Ray cluster."""

import getpass
import os
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from boards import Board
from hil.build import build
from hil.errors import HilError
from hil.farm import Farm, Slot, this_host
from hil.image import Image
from hil.job import Job
from hil.station import Station
from hil.toolchain import Target

T = TypeVar("T")


class Hosts(Protocol):
    """A lost worker or node is a BoardFault of a station's methods, and an OSError of `build`."""

    def build(self, target: Target, job: Job) -> Image: ...

    def station(self, board: Board, slot: Slot) -> Station:
        """Not yet open. The caller closes it."""

    def call(self, slot: Slot, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function on the host of this board."""

    def check(self) -> None:
        """Raise FarmExhausted if the hosts are gone for good."""

    def interrupt(self) -> None:
        """Make calls in other threads return soon."""

    def close(self) -> None: ...


class ThisProcess:
    def __init__(self, farm: Farm) -> None:
        self._farm = farm

    def build(self, target: Target, job: Job) -> Image:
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


def hosts_of(farm: Farm) -> Hosts:
    """Ray only where the farm is a cluster."""
    if farm.settings.cluster is None:
        return ThisProcess(farm)
    from hil.ray_hosts import RayHosts

    return RayHosts(farm)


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

"""Where builds and boards are: in this process, or on the nodes of a Ray cluster."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from boards import Board
from hil.build.image import Image
from hil.build.toolchain import BuildTarget
from hil.devices.slot import Slot
from hil.farm.file import Farm
from hil.farm.hosts.local import ThisProcess
from hil.farm.hosts.on_ray import RayHosts
from hil.farm.station import Station
from hil.job import Job

T = TypeVar("T")


class Hosts(Protocol):
    """A lost worker or node is a BoardFault of a station's methods, and an OSError of `build`."""

    def build(self, target: BuildTarget, job: Job) -> Image: ...

    def station(self, board: Board, slot: Slot) -> Station:
        """Returns a station that is not yet open. The caller closes it."""

    def call(self, slot: Slot, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function on the host of this board."""

    def check(self) -> None:
        """Raise FarmExhausted if the hosts are gone for good."""

    def interrupt(self) -> None:
        """Make calls in other threads return soon."""

    def close(self) -> None: ...


def hosts_of(farm: Farm) -> Hosts:
    """Ray only where the farm is a cluster."""
    return RayHosts(farm) if farm.settings.cluster else ThisProcess(farm)

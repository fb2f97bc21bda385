"""One board, one job at a time. Ray is used only to reach the boards of a cluster."""

from typing import Self

from hil.build.image import Image
from hil.build.toolchain import BuildTarget
from hil.devices.slot import Slot
from hil.errors import BoardFault, BuildFault, FarmExhausted
from hil.farm.events import ERASE
from hil.farm.file import Farm, local_farm
from hil.farm.hosts import hosts_of
from hil.farm.hosts.local import this_user
from hil.farm.station import Order, Station, build_failure, order_for, stamped
from hil.job import Job, Measurement
from hil.link.self_test import self_test_job, unbuildable


class Bench:
    """Takes the first free board that works, and keeps it until it fails or the bench closes."""

    def __init__(
        self, target: BuildTarget, farm: Farm | None = None, *, slot: Slot | None = None
    ) -> None:
        self.target = target
        self._farm = farm or local_farm(1)
        self._untried = [slot] if slot else self._farm.slots_for(target.board)
        self._slot = self._untried[0]
        self.timing = self._slot.timing
        self._station: Station | None = None
        self._erases_left = 0
        self._problems: list[str] = []
        self._known_good: Image | None = None
        self._hosts = hosts_of(self._farm)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self._let_go()
        finally:
            self._hosts.close()

    def run(self, job: Job, target: BuildTarget | None = None) -> Measurement:
        """`target` may give another clock or compiler for the same board."""
        target = target or self.target
        try:
            image = self.build(job, target)
        except BuildFault as fault:
            return build_failure(target, self._slot, fault)
        return self.carry_out(order_for(target, job, image))

    def build(self, job: Job, target: BuildTarget) -> Image:
        try:
            self._known_good = self._known_good or self._hosts.build(self.target, self_test_job())
        except BuildFault as fault:
            raise unbuildable(self.target, fault) from None
        return self._hosts.build(target, job)

    def carry_out(self, order: Order) -> Measurement:
        """Raises FarmExhausted when no board is left to try."""
        assert self._known_good
        while True:
            station = self.take_board()
            try:
                report = station.measure(order, self._known_good, self.target, self._erases_left)
                self._erases_left -= sum(event.kind == ERASE for event in report.events)
                if report.measurement is None:
                    raise BoardFault(report.problem)
            except BoardFault as fault:
                self._give_up_board(fault)
            else:
                return stamped(report, order, self._slot.name)

    def take_board(self) -> Station:
        while self._station is None:
            if not self._untried:
                raise FarmExhausted(f"No board can be used. {'; '.join(self._problems)}")
            self._slot = self._untried.pop(0)
            self._erases_left = self._farm.settings.erase_budget
            try:
                self._station = self._hosts.station(self.target.board, self._slot)
                self._station.open(this_user())
            except BoardFault as fault:
                self._give_up_board(fault)
        return self._station

    def _give_up_board(self, fault: BoardFault) -> None:
        self._problems.append(f"{self._slot.name}: {fault}")
        self._let_go()

    def _let_go(self) -> None:
        station, self._station = self._station, None
        if station:
            station.close()


def run_job(target: BuildTarget, job: Job, farm: Farm | None = None) -> Measurement:
    with Bench(target, farm) as bench:
        return bench.run(job)

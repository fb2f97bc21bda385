"""Many jobs over many boards: compiling overlaps running, and no job is lost with a board."""

import itertools
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from boards import Board
from hil.build.image import Image
from hil.build.toolchain import BuildTarget
from hil.devices.renode.machine import require_platform
from hil.devices.slot import Slot
from hil.errors import BoardBusy, BoardFault, BuildFault, FarmExhausted, HilError
from hil.farm.events import ERASE, Event, EventLog
from hil.farm.file import Farm, local_farm
from hil.farm.hosts import Hosts
from hil.farm.hosts.local import require_here, this_user, usable_cores
from hil.farm.hosts.on_ray import RayHosts
from hil.farm.hosts.workers import Worker
from hil.farm.station import Order, Station, build_failure, order_for, stamped
from hil.job import Job, Measurement
from hil.link.self_test import self_test_job, unbuildable
from hil.setup import renode

MAX_LOCAL_INSTANCES = 8
MAX_BOARDS_TRIED = 5  # by one job, before it is given up as lost to the farm
MAX_QUARANTINE_DOUBLINGS = 5
_POLL_SECONDS = 0.1


@dataclass(order=True)
class _Built:
    ticket: int
    order: Order = field(compare=False)
    losses: int = field(default=0, compare=False)


@dataclass
class _Lane:
    """Boards that can take the same jobs. This machine's Renode instances take any."""

    slots: list[Slot]
    first: BuildTarget
    built: "queue.PriorityQueue[_Built]" = field(default_factory=queue.PriorityQueue)
    pending: set[int] = field(default_factory=set)


class Pool:
    """Each board and each compile slot has a thread here, which only waits on a Ray worker."""

    def __init__(
        self,
        targets: BuildTarget | Sequence[BuildTarget],
        farm: Farm | None = None,
        folder: Path | None = None,
        workers: int | None = None,
        on_event: Callable[[Event], None] | None = None,
        *,
        make_hosts: Callable[[Farm], Hosts] = RayHosts,
    ) -> None:
        self._farm = farm or local_farm(workers or min(usable_cores(), MAX_LOCAL_INSTANCES))
        # These are by the board's name. The known-good build runs at the first target's clock.
        self._targets: dict[str, BuildTarget] = {}
        self._lane_of: dict[str, _Lane] = {}
        self._known_good: dict[str, Image] = {}
        lanes: dict[str, _Lane] = {}
        for target in [targets] if isinstance(targets, BuildTarget) else targets:
            if self._targets.setdefault(target.board.name, target) is target:
                slots = self._farm.slots_for(target.board)
                self._check_possible(target.board, slots)
                lane = lanes.setdefault(slots[0].name, _Lane(slots, target))
                self._lane_of[target.board.name] = lane
        self._lanes = list(lanes.values())
        self._slots = [slot for lane in self._lanes for slot in lane.slots]
        self.capacity = len(self._slots) + (len(self._slots) + 1) // 2
        self._make_hosts = make_hosts
        self._events = EventLog(folder)
        self._on_event = on_event
        self._tickets = itertools.count()
        self._submitted: queue.SimpleQueue[tuple[int, Job, BuildTarget]] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[tuple[int, Measurement]] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._fatal: Exception | None = None
        self._absent: dict[str, tuple[float, str]] = {}  # since when, and why
        self._retired: set[str] = set()

    @property
    def pending(self) -> int:
        return sum(len(lane.pending) for lane in self._lanes)

    def __enter__(self) -> Self:
        self._hosts = self._make_hosts(self._farm)
        self._spawn(self._build_known_good)
        for lane in self._lanes:
            for slot in lane.slots:
                self._spawn(self._tend, slot, lane)
        for _ in range(self.capacity):
            self._spawn(self._compile)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._hosts.interrupt()
        try:
            deadline = time.monotonic() + 10
            for thread in self._threads:
                thread.join(max(0, deadline - time.monotonic()))
        finally:
            self._hosts.close()

    def submit(self, job: Job, target: BuildTarget | None = None) -> int:
        """The job goes to a board of its target's kind. By default that is the first target."""
        target = target or self._lanes[0].first
        target.board.region(job.arena_region)
        ticket = next(self._tickets)
        self._lane_of[target.board.name].pending.add(ticket)
        self._submitted.put((ticket, job, target))
        return ticket

    def wait(self, timeout: float = 1.0) -> list[tuple[int, Measurement]]:
        """The jobs that have finished, each exactly once; none if the time runs out first."""
        finished = []
        try:
            finished.append(self._finished.get(timeout=timeout))
            while True:
                finished.append(self._finished.get_nowait())
        except queue.Empty:
            for lane in self._lanes:
                lane.pending -= {ticket for ticket, _ in finished}
        for event in self._events.take_news():
            if self._on_event:
                self._on_event(event)
        if not finished:
            self._check_progress()
        return finished

    def workers(
        self, kind: type, arguments: Sequence[Any], *, cpus: int, gpus: float, most: int | None
    ) -> list[Worker]:
        """Returns as many of `kind(*arguments)` as the farm's hosts have room for."""
        assert isinstance(self._hosts, RayHosts)
        return self._hosts.workers(kind, arguments, cpus, gpus, most)

    def _check_possible(self, board: Board, slots: Sequence[Slot]) -> None:
        if slots[0].renode:
            require_platform(board)
        if self._farm.settings.cluster is None:
            for slot in slots:
                require_here(self._farm, slot)
            if slots[0].renode:
                renode.require()

    def _check_progress(self) -> None:
        if self._fatal:
            raise self._fatal
        self._hosts.check()
        for lane in self._lanes:
            if lane.pending and self._finished.empty():
                self._check_boards_left({slot.name for slot in lane.slots})

    def _check_boards_left(self, names: set[str]) -> None:
        absent = {name: why for name, why in dict(self._absent).items() if name in names}
        if len(absent) < len(names):
            return
        reasons = "; ".join(f"{name}: {reason}" for name, (_, reason) in sorted(absent.items()))
        if names <= self._retired:
            raise FarmExhausted(f"No board is left. {reasons}")
        waited = time.monotonic() - max(since for since, _ in absent.values())
        if waited > self._farm.settings.wait_for_boards:
            raise FarmExhausted(f"No board has worked for {waited:.0f} s. {reasons}")

    def _spawn(self, work: Callable[..., None], *arguments: object) -> None:
        def guarded() -> None:
            try:
                work(*arguments)
            except Exception as error:
                self._fatal = self._fatal or error

        self._threads.append(threading.Thread(target=guarded, daemon=True))
        self._threads[-1].start()

    def _build_known_good(self) -> None:
        for name, target in self._targets.items():
            try:
                self._known_good[name] = self._build(self_test_job(), target)
            except BuildFault as fault:
                raise unbuildable(target, fault) from None

    def _await_known_good(self, board: Board) -> Image:
        """Its build proves the flags and the board's files, so no trial is blamed for those."""
        while board.name not in self._known_good:
            if self._stop.wait(_POLL_SECONDS):
                raise FarmExhausted("interrupted")
        return self._known_good[board.name]

    def _compile(self) -> None:
        while not self._stop.is_set():
            try:
                ticket, job, target = self._submitted.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            self._await_known_good(target.board)
            lane = self._lane_of[target.board.name]
            try:
                lane.built.put(_Built(ticket, order_for(target, job, self._build(job, target))))
            except BuildFault as fault:
                self._finished.put((ticket, build_failure(target, lane.slots[0], fault)))

    def _build(self, job: Job, target: BuildTarget) -> Image:
        """Outlasts a lost worker, and for a time a full disk."""
        started, pause = time.monotonic(), 0.25
        while True:
            try:
                return self._hosts.build(target, job)
            except OSError as error:
                reason = error.strerror or str(error)
            overdue = time.monotonic() - started > self._farm.settings.wait_for_boards
            if overdue or self._stop.is_set():
                raise FarmExhausted(f"Nothing can be compiled: {reason}.")
            self._events.add(Event("compiler", "retry", reason))
            self._stop.wait(pause := min(2 * pause, 60))

    def _tend(self, slot: Slot, lane: _Lane) -> None:
        """A board's life: work, quarantine, a test, work again; or retirement."""
        settings = self._farm.settings
        failures = 0
        while not self._stop.is_set():
            try:
                self._work(slot, lane)
            except HilError as error:
                self._set_absent(slot, "retired", str(error))
                self._retired.add(slot.name)
                return
            except BoardBusy as busy:
                self._set_absent(slot, "busy", str(busy))
                self._stop.wait(min(settings.quarantine, 10))
            except (BoardFault, OSError) as fault:
                failures = failures + 1 if slot.name in self._absent else 0
                self._set_absent(slot, "quarantine", str(fault))
                self._stop.wait(settings.quarantine * 2 ** min(failures, MAX_QUARANTINE_DOUBLINGS))

    def _work(self, slot: Slot, lane: _Lane) -> None:
        board, station = lane.first.board, self._hosts.station(lane.first.board, slot)
        try:
            station.open(this_user())
            if slot.name in self._absent:
                self._measure(station, slot, board, None)
                del self._absent[slot.name]
                self._events.add(Event(slot.name, "back", "it runs the known-good build"))
            while not self._stop.is_set():
                try:
                    built = lane.built.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
                try:
                    if (wanted := built.order.target.board).name != board.name:
                        station.close()
                        board, station = wanted, self._hosts.station(wanted, slot)
                        station.open(this_user())
                    measurement = self._measure(station, slot, board, built.order)
                except (BoardFault, HilError, OSError) as fault:
                    self._hand_on(built, lane, fault)
                    raise
                self._finished.put((built.ticket, measurement))
        finally:
            station.close()

    def _measure(
        self, station: Station, slot: Slot, board: Board, order: Order | None
    ) -> Measurement:
        budget, known_good = self._farm.settings.erase_budget, self._await_known_good(board)
        erases_left = budget - self._events.erases[slot.name]
        try:
            report = station.measure(order, known_good, self._targets[board.name], erases_left)
        except BoardFault:
            if not slot.renode and erases_left > 0:
                self._events.add(Event(slot.name, ERASE, "presumed: its report was lost"))
            raise
        for event in report.events:
            self._events.add(event)
        if report.measurement:
            return stamped(report, order, slot.name) if order else report.measurement
        if not slot.renode and self._events.erases[slot.name] >= budget:
            raise HilError(
                f"this run has used its {budget} erases. Raise erase_budget in {self._farm.path} "
                "to go on; flash lasts about 10,000."
            )
        raise BoardFault(report.problem)

    def _hand_on(self, built: _Built, lane: _Lane, fault: Exception) -> None:
        built.losses += not isinstance(fault, HilError)
        if built.losses < MAX_BOARDS_TRIED:
            lane.built.put(built)
            return
        error = f"lost to the farm {built.losses} times, last because {fault}"
        self._events.add(Event("farm", "lost", f"{built.order.job.label}: {error}"))
        lost = Measurement(
            lane.slots[0].timing, built.order.target.clock_hz, error=error, fault="farm"
        )
        self._finished.put((built.ticket, lost))

    def _set_absent(self, slot: Slot, kind: str, reason: str) -> None:
        if self._stop.is_set():
            return
        since, earlier_reason = self._absent.get(slot.name, (time.monotonic(), None))
        if reason != earlier_reason:
            self._events.add(Event(slot.name, kind, reason))
        self._absent[slot.name] = since, reason
        if earlier_reason is None and len(self._absent) == len(self._slots) and kind != "retired":
            patience = f"no board works; waiting up to {self._farm.settings.wait_for_boards:g} s"
            self._events.add(Event("farm", "wait", patience))

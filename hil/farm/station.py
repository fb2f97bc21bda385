"""One board and all that is done to keep it working. It lives on the board's own host."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from boards import Board
from dse_base.errors import DseError
from hil.build.image import Image
from hil.build.toolchain import BuildTarget
from hil.devices.renode.device import RenodeDevice
from hil.devices.silicon import SiliconDevice
from hil.devices.slot import Slot
from hil.errors import BoardFault, BuildFault, FlashFault, ProbeUnreachable
from hil.farm.events import ERASE, Event
from hil.farm.file import Settings
from hil.farm.ledger import Ledger
from hil.job import Job, Measurement
from hil.link.device import Device
from hil.link.protocol import Link
from hil.link.self_test import check_clock, check_self_test, self_test_job
from hil.link.session import ARENA_OVERRUN, TICK_CYCLES, Session

T = TypeVar("T")

UNDER_RESET = "connect under reset"


@dataclass(frozen=True)
class Order:
    target: BuildTarget
    job: Job
    image: Image
    single_run: bool = False


@dataclass(frozen=True)
class Report:
    """With a `problem`, the board is unfit or out of erases, and the order should go elsewhere."""

    measurement: Measurement | None = None
    problem: str | None = None
    events: tuple[Event, ...] = field(default=())


class _OutOfErases(DseError):
    pass


class Station:
    def __init__(self, board: Board, slot: Slot, settings: Settings, folder: Path) -> None:
        self._board, self._slot, self._settings, self._folder = board, slot, settings, folder
        self._ledger = None if slot.renode else Ledger(slot)
        self._repeats = 1 if slot.renode else settings.repeats  # Renode repeats itself exactly
        self._device: Device = RenodeDevice(board)
        self._loaded: int | None = None
        self._erases_left = 0
        self._events: list[Event] = []

    def open(self, user: str) -> None:
        """Raises BoardBusy or BoardFault if it may work later, and HilError if it never will."""
        if self._ledger:
            timeout = self._settings.timeout
            self._device = SiliconDevice(self._board, self._slot, timeout, self._folder)
            self._ledger.acquire(user)
        self._device.start()

    def close(self) -> None:
        self._device.close()
        if self._ledger:
            self._ledger.release()

    def measure(
        self, order: Order | None, known_good: Image, target: BuildTarget, erases: int
    ) -> Report:
        """With no order, only run the known-good build. At most `erases` flashes are made."""
        self._erases_left, self._events = erases, []
        good = Order(target, self_test_job(), known_good)
        measurement, problem = None, None
        try:
            measurement = self._judge(order, good) if order else self._prove_board(good)
        except _OutOfErases:
            return Report(problem="its erase budget is spent", events=tuple(self._events))
        except (BoardFault, OSError) as fault:
            problem = str(fault)
        if self._ledger:
            self._ledger.note(problem)
        return Report(measurement, problem, tuple(self._events))

    def flash(self, order: Order) -> None:
        self._erases_left = 2
        try:
            self._flash(order)
        except FlashFault as fault:
            if not self._may_help_under_reset(fault):
                raise
            self._flash(order, under_reset=True)

    def examine(self, order: Order) -> float | None:
        """Run the self-test that `flash` put there, with no second chances.

        Returns the clock in hertz, by the host's time, on a real board.
        """

        def examine(session: Session) -> float | None:
            check_self_test(order.job, session.measure(order.job, self._repeats))
            return check_clock(session, order.target.clock_hz) if self._ledger else None

        return self._talk(order, examine)

    def note(self, problem: str | None) -> None:
        if self._ledger:
            self._ledger.note(problem)

    def _judge(self, order: Order, good: Order) -> Measurement:
        """A build is blamed only if it fails twice on a board that is sound before and after."""
        for _ in range(2):
            try:
                return self._persist(order)
            except (BuildFault, BoardFault) as caught:
                fault = caught
            self._loaded = None
            if self._slot.renode and isinstance(fault, BuildFault):
                break  # An emulator has no bad days.
            self._record("known-good build", f"{order.job.label or 'a build'} failed: {fault}")
            self._prove_board(good)
        error = str(fault)
        if isinstance(fault, BoardFault):
            error += ", with this build only: the board runs a known-good one"
        return Measurement(
            self._device.timing,
            order.target.clock_hz,
            error=error,
            fault="build",
            guards_intact=error != ARENA_OVERRUN,
        )

    def _prove_board(self, good: Order) -> Measurement:
        try:
            measurement = self._persist(good)
            check_self_test(good.job, measurement)
        except (BuildFault, BoardFault) as fault:
            self._loaded = None
            raise BoardFault(
                f"the known-good build fails: {with_causes(fault, self._board)}"
            ) from None
        return measurement

    def _persist(self, order: Order) -> Measurement:
        """Try, and answer each fault of the board's with the next stronger remedy."""

        def measure(session: Session) -> Measurement:
            if order.single_run:
                return session.invoke(order.job)
            return session.measure(order.job, self._repeats)

        remedies = ["restart"] if self._slot.renode else ["retry", "reset", UNDER_RESET]
        remedies += ["power-cycle"] if self._slot.power_cycle else []
        remedy, flash_failed = None, False
        while True:
            try:
                self._apply(remedy)
                if self._loaded != order.image.build_id:
                    self._flash(order, under_reset=remedy == UNDER_RESET)
                return self._talk(order, measure)
            except BoardFault as fault:
                if isinstance(fault, FlashFault) or self._slot.renode:
                    self._loaded = None
                flash_failed |= self._may_help_under_reset(fault)
                if remedies[:1] == [UNDER_RESET] and not flash_failed:
                    remedies.pop(0)
                if not remedies:
                    raise
                remedy = remedies.pop(0)
                self._record(remedy, str(fault))

    def _may_help_under_reset(self, fault: BoardFault) -> bool:
        reached_chip = isinstance(fault, FlashFault) and not isinstance(fault, ProbeUnreachable)
        return reached_chip and not self._slot.renode and self._slot.flasher is None

    def _apply(self, remedy: str | None) -> None:
        if remedy == "retry":
            time.sleep(self._settings.timeout / 10)
        elif remedy == UNDER_RESET or (remedy == "reset" and not self._device.reset()):
            self._loaded = None  # Flashing resets too.
        elif remedy in ("power-cycle", "restart"):
            self._device.power_cycle()

    def _flash(self, order: Order, under_reset: bool = False) -> None:
        self._loaded = None
        if self._ledger:
            if self._erases_left <= 0:
                raise _OutOfErases
            # Counted first: a flash that fails, or is killed, may have erased all the same.
            self._erases_left -= 1
            self._ledger.count_erases(1)
            self._record(ERASE, order.job.label)
        try:
            self._device.load(order.image, order.target, under_reset)
        except ProbeUnreachable:
            assert self._ledger
            self._erases_left += 1
            self._ledger.count_erases(-1)
            self._events.pop()
            raise
        self._loaded = order.image.build_id

    def _talk(self, order: Order, conversation: Callable[[Session], T]) -> T:
        with self._device.open_port() as port:
            link = Link(
                port,
                order.image.build_id,
                self._device.silence_seconds + TICK_CYCLES / order.target.clock_hz,
                on_retry=lambda reason: self._record("repeat", reason),
                check_alive=self._device.check,
            )
            return conversation(Session(self._device, link, order.target, order.image))

    def _record(self, kind: str, detail: str) -> None:
        self._events.append(Event(self._slot.name, kind, detail))


def order_for(target: BuildTarget, job: Job, image: Image, *, single_run: bool = False) -> Order:
    """The sources stay behind: a board needs only to know which files there were."""
    return Order(target, replace(job, files=dict.fromkeys(job.files, "")), image, single_run)


def stamped(report: Report, order: Order, station: str) -> Measurement:
    """A report's measurement, with what is known of its build and its way."""
    assert report.measurement
    story = [f"ran on {station}", *map(str, report.events), report.measurement.error or ""]
    return replace(
        report.measurement,
        station=station,
        build_id=f"{order.image.build_id:016x}",
        build_seconds=order.image.seconds,
        log=order.image.log + "".join(f"{line}\n" for line in story if line),
    )


def with_causes(fault: Exception, board: Board) -> str:
    """Why a board may not answer even to a build that is known to be good."""
    if not str(fault).startswith("no answer"):
        return str(fault)
    return (
        f"{fault}: is it a {board.name}, and is that its port? A wrong clock looks the same, "
        "since the baud rate is made from it"
    )


def build_failure(target: BuildTarget, slot: Slot, fault: BuildFault) -> Measurement:
    return Measurement(slot.timing, target.clock_hz, error=str(fault), fault="build", log=fault.log)

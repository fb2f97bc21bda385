"""One `dse run`, kept going to its end while a fault strikes after every few trials."""

import itertools
import os
import re
import resource
import signal
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from dse.results.runs.folder import RunFolder
from dse.results.runs.records import Record
from experiments.soak.commands import Command, SoakError, wait_until
from experiments.soak.nodes import MEMBER, TwoNodes
from hil.farm.events import read_events
from tests.stand_ins.board import FakeBoard, Fault

HasStruck = Callable[[], bool]

_FINISHED = re.compile(r"\] trial (\d+):")
_BRIEF_FAULTS: tuple[Fault, ...] = (
    "corrupt byte",
    "failed flash",
    "vanishing port",
    "dropped byte",
    "silent until reset",
    "boot noise",
    "ignored flash",
    "dropped request byte",
    "silent until power cycle",
)


class Night:
    def __init__(self, folder: Path, nodes: TwoNodes, shelf: Sequence[FakeBoard]) -> None:
        self.run = RunFolder(folder / "run")
        self.struck: Counter[str] = Counter()
        self.announced: list[int] = []  # the trials that a driver printed as finished
        self.seen: dict[int, Record] = {}  # each record as it was first read
        self.complaints: list[str] = []
        self._folder, self._nodes = folder, nodes
        self._shelf = deque(shelf)
        self._under_way: list[tuple[str, HasStruck]] = []

    @property
    def faults(self) -> dict[str, Callable[[], HasStruck]]:
        """Each sets a fault going. The harshest come first, for a short soak's sake."""
        return {
            "killed driver": self._kill_driver,
            "full disk": self._fill_disk,
            "killed worker": self._kill_worker,
            "killed node": self._kill_node,
            "killed Renode": self._kill_renode,
            "dead counter": partial(self._break_until_quarantined, "dead counter"),
            **{fault: partial(self._spoil, fault) for fault in _BRIEF_FAULTS},
            "silent": partial(self._break_until_quarantined, "silent"),
        }

    def carry_out(self, trials: int, every: int, say: Callable[[str], None]) -> None:
        self._start_driver()
        try:
            faults = itertools.cycle(self.faults.items())
            for due, (name, strike) in zip(range(1, trials, every), faults, strict=False):
                due = max(due, len(self.seen) + 1)  # Two never come at once.
                if not self._await(partial(self._has_finished, due), f"trial {due}"):
                    break
                say(f"after {len(self.seen)} trials: {name}")
                self._under_way.append((name, strike()))
            self._await(lambda: False, "the end of the run")
        finally:
            status = self._end_driver()
        if status != 0:
            raise SoakError(f"dse run ended with status {status}: see {self._folder}/driver.log")

    def _start_driver(self) -> None:
        self._driver = Command(self._folder, "driver", "run", "soak.yaml", "--out", self.run.path)

    def _end_driver(self) -> int:
        status = self._driver.stop()
        output = "".join(self._driver.lines)
        self.announced += map(int, _FINISHED.findall(output))
        self._has_finished(0)
        if "Traceback" in output:
            self.complaints.append(f"a traceback in {self._folder}/driver.log")
        return status

    def _has_finished(self, trials: int) -> bool:
        printed = len(self.announced) + sum("] trial " in line for line in self._driver.lines)
        if printed > len(self.seen) or not self._driver.running:
            self.seen = {record.trial: record for record in self.run.read_records()} | self.seen
        return len(self.seen) >= trials

    def _await(self, condition: Callable[[], object], what: str) -> bool:
        """False if the run ends first. Meanwhile, faults that have struck are counted."""

        def is_over() -> object:
            for name, has_struck in list(self._under_way):
                if has_struck():
                    self._under_way.remove((name, has_struck))
                    self.struck[name] += 1
            return condition() or not self._driver.running

        wait_until(is_over, what)
        return self._driver.running

    def _next_victim(self) -> FakeBoard:
        """Takes the boards in turn, passing over those that are still unwell."""
        for _ in range(len(self._shelf)):
            self._shelf.rotate(-1)
            if not self._shelf[0].faults:
                break
        return self._shelf[0]

    def _spoil(self, fault: Fault) -> HasStruck:
        victim = self._next_victim()
        victim.faults.add(fault)
        return lambda: fault not in victim.faults

    def _break_until_quarantined(self, fault: Fault) -> HasStruck:
        victim, since = self._next_victim(), time.time()
        victim.faults.add(fault)

        def heal_once_quarantined() -> bool:
            for event in read_events(self.run.path):
                is_news = event.station == victim.name and event.time > since
                if is_news and event.kind == "quarantine" and "known-good" in event.detail:
                    victim.faults.discard(fault)
            return fault not in victim.faults

        return heal_once_quarantined

    def _kill_renode(self) -> HasStruck:
        machine = (victim := self._next_victim()).machine
        with suppress(ProcessLookupError):
            os.killpg(machine.renode.pid, signal.SIGKILL)
        return lambda: victim.machine is not machine

    def _kill_worker(self) -> HasStruck:
        def kill_one() -> bool:
            for node in self._nodes.commands.values():
                for process in node.descendants():
                    with suppress(psutil.NoSuchProcess):
                        if "ray::Station.measure" in " ".join(process.cmdline()):
                            process.kill()
                            return True
            return False

        return kill_one

    def _kill_node(self) -> HasStruck:
        self._nodes.commands[MEMBER].kill()
        self._nodes.join()
        return lambda: True

    def _kill_driver(self) -> HasStruck:
        self._driver.kill()
        self._end_driver()
        self._start_driver()
        return lambda: True

    def _fill_disk(self) -> HasStruck:
        """With a limit of 0 on the size of its files, the driver's every write is refused."""
        resource.prlimit(self._driver.process.pid, resource.RLIMIT_FSIZE, (0, 0))
        self._driver.wait()
        status = self._end_driver()
        if status != 2 or "the same command resumes" not in "".join(self._driver.lines):
            self.complaints.append(f"on a full disk, dse run ended with {status} and no cure")
        self._start_driver()
        return lambda: True

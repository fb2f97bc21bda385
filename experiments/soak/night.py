"""One `dse run`, kept going to its end while a fault strikes after every few trials."""

import itertools
import re
import resource
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from dse.runs.folder import RunFolder
from dse.runs.records import Record
from experiments.fake_board import FakeBoard, Fault
from experiments.soak.commands import Command, SoakError, wait_until
from experiments.soak.nodes import MEMBER, TwoNodes
from hil.events import read_events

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
        self._victims = itertools.cycle(shelf)

    @property
    def faults(self) -> dict[str, Callable[[], bool]]:
        """Each returns whether it struck. The harshest come first, for a short soak's sake."""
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
                due = max(due, len(self.seen) + 1)  # The last fault may have taken long to end.
                if not self._await(partial(self._has_finished, due), f"trial {due}"):
                    break
                say(f"after {len(self.seen)} trials: {name}")
                if strike():
                    self.struck[name] += 1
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

    def _await(self, condition: Callable[[], bool], what: str) -> bool:
        """False if the run ends first."""
        wait_until(lambda: condition() or not self._driver.running, what)
        return self._driver.running

    def _spoil(self, fault: Fault) -> bool:
        victim = next(self._victims)
        victim.faults.add(fault)
        return self._await(lambda: fault not in victim.faults, f"{fault} on {victim.name}")

    def _break_until_quarantined(self, fault: Fault) -> bool:
        victim = next(self._victims)

        def quarantines() -> int:
            events = read_events(self.run.path)
            return sum(e.station == victim.name and e.kind == "quarantine" for e in events)

        before = quarantines()
        victim.faults.add(fault)
        struck = self._await(lambda: quarantines() > before, f"the quarantine of {victim.name}")
        victim.faults.discard(fault)
        return struck

    def _kill_renode(self) -> bool:
        victim = next(self._victims)
        launcher = psutil.Process(victim.machine.renode.pid)
        for process in [*launcher.children(recursive=True), launcher]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return True

    def _kill_worker(self) -> bool:
        def kill_one() -> bool:
            for node in self._nodes.commands.values():
                for process in node.descendants():
                    with suppress(psutil.NoSuchProcess):
                        if "ray::Station.measure" in " ".join(process.cmdline()):
                            process.kill()
                            return True
            return False

        return self._await(kill_one, "a worker that is measuring")

    def _kill_node(self) -> bool:
        self._nodes.commands[MEMBER].kill()
        self._nodes.join()
        return True

    def _kill_driver(self) -> bool:
        self._driver.kill()
        self._end_driver()
        self._start_driver()
        return True

    def _fill_disk(self) -> bool:
        """With a limit of 0 on the size of its files, the driver's every write is refused."""
        resource.prlimit(self._driver.process.pid, resource.RLIMIT_FSIZE, (0, 0))
        self._driver.wait()
        status = self._end_driver()
        if status != 2 or "the same command resumes" not in "".join(self._driver.lines):
            self.complaints.append(f"on a full disk, dse run ended with {status} and no cure")
        self._start_driver()
        return True

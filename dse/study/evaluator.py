"""Running Plans on boards and checking them against the oracle."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import codegen
import hil
from dse.study.progress import Progress
from dse.verify import Check


@dataclass(frozen=True)
class Result:
    measurement: hil.Measurement
    difference: str | None = None  # from the oracle, naming the first layer


class Evaluator(Protocol):
    @property
    def capacity(self) -> int:
        """How many Plans to keep in flight, so that compiling overlaps running."""

    def submit(self, plan: codegen.Plan, sources: Mapping[str, str]) -> int:
        """Start a trial and return its ticket."""

    def wait(self) -> Sequence[tuple[int, Result]]:
        """The trials that have ended, by ticket; perhaps none, after a second or so."""


class PoolEvaluator:
    def __init__(self, pool: "hil.Pool", check: Check) -> None:
        self._pool, self._check = pool, check
        self._plans: dict[int, codegen.Plan] = {}

    @property
    def capacity(self) -> int:
        return self._pool.capacity

    def submit(self, plan: codegen.Plan, sources: Mapping[str, str]) -> int:
        ticket = self._pool.submit(self._check.job(plan, sources=sources))
        self._plans[ticket] = plan
        return ticket

    def wait(self) -> list[tuple[int, Result]]:
        results = []
        for ticket, measurement in self._pool.wait(timeout=1.0):
            plan = self._plans.pop(ticket)
            difference = self._check.difference(plan, measurement) if measurement.ok else None
            results.append((ticket, Result(measurement, str(difference) if difference else None)))
        return results


@dataclass(frozen=True)
class Workshop:
    """Opens evaluators, and with them Ray, only when there is something to run."""

    target: hil.Target
    check: Check
    folder: Path
    workers: int | None
    progress: Progress

    @contextmanager
    def open(self, farm: "hil.Farm | None") -> Iterator[Evaluator]:
        with hil.Pool(
            self.target,
            farm=farm,
            folder=self.folder,
            workers=self.workers,
            on_event=lambda event: self.progress.say(str(event)),
        ) as pool:
            yield PoolEvaluator(pool, self.check)

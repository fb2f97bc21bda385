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

    def submit(self, plan: codegen.Plan, sources: Mapping[str, str], recipe: str) -> int:
        """Start a trial of the model that a recipe made, and return its ticket."""

    def wait(self) -> Sequence[tuple[int, Result]]:
        """The trials that have ended, by ticket; perhaps none, after a second or so."""


class PoolEvaluator:
    def __init__(self, pool: "hil.Pool", checks: Mapping[str, Check]) -> None:
        """Each recipe's trials are exact against its own model."""
        self._pool, self._checks = pool, checks
        self._plans: dict[int, tuple[codegen.Plan, Check]] = {}

    @property
    def capacity(self) -> int:
        return self._pool.capacity

    def submit(self, plan: codegen.Plan, sources: Mapping[str, str], recipe: str) -> int:
        ticket = self._pool.submit(self._checks[recipe].job(plan, sources=sources))
        self._plans[ticket] = plan, self._checks[recipe]
        return ticket

    def wait(self) -> list[tuple[int, Result]]:
        results = []
        for ticket, measurement in self._pool.wait(timeout=1.0):
            plan, check = self._plans.pop(ticket)
            difference = check.difference(plan, measurement) if measurement.ok else None
            results.append((ticket, Result(measurement, str(difference) if difference else None)))
        return results


@dataclass(frozen=True)
class Workshop:
    """Opens evaluators, and with them Ray, only when there is something to run."""

    target: hil.BuildTarget
    checks: Mapping[str, Check]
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
            yield PoolEvaluator(pool, self.checks)

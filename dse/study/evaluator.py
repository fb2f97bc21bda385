"""Running Plans on boards and checking them against the oracle."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import codegen
import hil
from dse.results.runs.records import TrackKey
from dse.study.progress import Progress
from dse.study.setup import Setup
from dse.verify import Check


@dataclass(frozen=True)
class Result:
    measurement: hil.Measurement
    difference: str | None = None  # from the oracle, naming the first layer


class Evaluator(Protocol):
    @property
    def capacity(self) -> int:
        """How many Plans to keep in flight, so that compiling overlaps running."""

    def submit(self, plan: codegen.Plan, sources: Mapping[str, str], track: TrackKey) -> int:
        """Start a trial of a track's model on its chip, and return its ticket."""

    def wait(self) -> Sequence[tuple[int, Result]]:
        """The trials that have ended, by ticket; perhaps none, after a second or so."""


class PoolEvaluator:
    def __init__(self, pool: "hil.Pool", setups: Mapping[TrackKey, Setup]) -> None:
        """Each track's trials are exact against its own model."""
        self._pool, self._setups = pool, setups
        self._plans: dict[int, tuple[codegen.Plan, Check]] = {}

    @property
    def capacity(self) -> int:
        return self._pool.capacity

    def submit(self, plan: codegen.Plan, sources: Mapping[str, str], track: TrackKey) -> int:
        setup = self._setups[track]
        ticket = self._pool.submit(setup.check.job(plan, sources=sources), setup.target)
        self._plans[ticket] = plan, setup.check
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

    setups: Mapping[TrackKey, Setup]
    folder: Path
    workers: int | None
    progress: Progress

    @contextmanager
    def open(self, farm: "hil.Farm | None", tracks: Iterable[TrackKey]) -> Iterator[Evaluator]:
        with self.pool(farm, [self.setups[track].target for track in tracks]) as pool:
            yield PoolEvaluator(pool, self.setups)

    def pool(self, farm: "hil.Farm | None", targets: Sequence[hil.BuildTarget]) -> "hil.Pool":
        return hil.Pool(
            targets,
            farm=farm,
            folder=self.folder,
            workers=self.workers,
            on_event=lambda event: self.progress.say(str(event)),
        )

"""Keeps the boards busy until a budget is spent."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import hil
from dse.results.runs.records import TrackKey
from dse.study.evaluator import Evaluator, Result
from dse.study.experiment.schema import Search
from dse.study.journal import Journal, Work
from dse.study.progress import Progress, Status
from dse.study.proposer import Proposal
from dse.study.tracks import Proposers
from dse.study.values import build_values, constraint_values, scaled_layer_cycles
from dse_base.units import format_seconds

_MOST_LOSSES = 5  # of one trial to the farm, each after the farm's own retries
_STANDARD_TRIALS = 3  # they keep their numbers, however many boards there are

_Tag = TypeVar("_Tag")


@dataclass
class _Flight(Generic[_Tag]):
    work: Work
    tag: _Tag
    ticket: int
    losses: int = 0
    result: Result | None = None


def evaluate_all(
    evaluator: Evaluator,
    supply: Callable[[int], tuple[Work, _Tag] | None],
    on_wait: Callable[[], None],
    *,
    in_order: float = 0,
) -> Iterator[tuple[Work, _Tag, Result]]:
    """Run what `supply` gives, which is told how many are in flight, and yield each result.

    The first `in_order` results come in the order of supply, and each is followed by one new
    proposal, so what the sampler knows at each proposal does not depend on timing.
    """
    flights: list[_Flight[_Tag]] = []
    while True:
        while len(flights) < evaluator.capacity and (supplied := supply(len(flights))):
            work, tag = supplied
            flights.append(
                _Flight(work, tag, evaluator.submit(work.plan, work.sources, work.track))
            )
        if not flights:
            return
        while not (landed := [f for f in flights[: 1 if in_order > 0 else None] if f.result]):
            for ticket, result in evaluator.wait():
                flight = next(flight for flight in flights if flight.ticket == ticket)
                if result.measurement.fault != "farm":
                    flight.result = result
                    continue
                flight.losses += 1
                if flight.losses == _MOST_LOSSES:
                    raise hil.FarmExhausted(
                        f"The farm lost one trial {_MOST_LOSSES} times "
                        f"({result.measurement.error}). Find the fault with `dse farm check`."
                    )
                lost = flight.work
                flight.ticket = evaluator.submit(lost.plan, lost.sources, lost.track)
            on_wait()
        for flight in landed:
            flights.remove(flight)
            in_order -= 1
            assert flight.result is not None
            yield flight.work, flight.tag, flight.result


def spent_budget(budget: Search, trials: int, seconds: float) -> str | None:
    if (most := budget.trial_budget) and trials >= most:
        return f"the budget of {most} trial{'s' * (most != 1)} is spent"
    if budget.time and seconds >= budget.time:
        return f"the time of {format_seconds(budget.time)} is spent"
    return None


class SearchLoop:
    def __init__(
        self, proposers: Proposers, journal: Journal, budget: Search, progress: Progress
    ) -> None:
        self._proposers, self._journal, self._budget = proposers, journal, budget
        self._progress = progress
        self._finish_times: list[float] = []
        self._next: tuple[TrackKey, Proposal] | None = None

    def has_work(self) -> bool:
        """Whether there is a trial to run, which is known before any board is started."""
        if self._next is None and not self.end_reason():
            self._next = self._ask()
        return self._next is not None

    def end_reason(self, in_flight: int = 0) -> str | None:
        journal = self._journal
        spent = spent_budget(self._budget, journal.searched + in_flight, journal.elapsed_seconds)
        return spent or self._proposers.end_reason

    def run(self, evaluator: Evaluator, *, in_order: bool) -> None:
        journal = self._journal
        for work, proposal, result in evaluate_all(
            evaluator,
            self._supply,
            lambda: self._progress.update(self._status()),
            in_order=math.inf if in_order else _STANDARD_TRIALS - journal.searched,
        ):
            record, row = journal.add(work, result)
            if record.outcome == "exact":
                manifest = journal.contents.of(record.candidate)
                self._proposers[work.track].tell(
                    proposal,
                    build_values(record, manifest),
                    constraint_values(record, manifest)["limits"],
                    scaled_layer_cycles(result.measurement.layer_cycles, record.cycles),
                )
            else:
                self._proposers[work.track].tell(proposal, None)
            self._finish_times = [*self._finish_times[-20:], time.monotonic()]
            self._progress.update(self._status(), row)
            journal.refresh_views()

    def _ask(self) -> tuple[TrackKey, Proposal] | None:
        return self._proposers.ask({row["candidate"] for row in self._journal.front})

    def _supply(self, in_flight: int) -> tuple[Work, Proposal] | None:
        asked, self._next = self._next, None
        if asked is None and not self.end_reason(in_flight):
            asked = self._ask()
        if asked is None:
            return None
        track, proposal = asked
        keys = (proposal.config_key, proposal.code_key)
        return Work(track, proposal.origin, proposal.plan, proposal.sources, *keys), proposal

    def _status(self) -> Status:
        journal, trials, times = self._journal, self._budget.trial_budget, self._finish_times
        estimates = []
        if self._budget.time:
            estimates.append(self._budget.time - journal.elapsed_seconds)
        if trials and len(times) > 2:
            each = (times[-1] - times[0]) / (len(times) - 1)
            estimates.append((trials - journal.searched) * each)
        left = max(min(estimates), 0) if estimates else None
        front, is_choice = tuple(journal.front), journal.contents.is_choice
        return Status("searching", journal.searched, trials, left, front, is_choice)

"""What the attempts so far mean for the next one."""

from collections.abc import Collection, Mapping, Sequence
from math import log
from typing import Any

from dse.limits import Limits
from dse.objectives import OBJECTIVES
from dse.results.runs.leaderboard import EXACT, Row, speed
from dse.search_spaces.fronts import costs_of
from dse.study.training.attempts import Attempt
from dse.study.training.steering import Curve, Lesson

_FAILURE = 1.0  # It counts as twice a limit, so that the sampler keeps away.


def lessons_of(
    attempts: Collection[Attempt],
    rows: Mapping[int, Sequence[Row]],
    costs: Sequence[str],
    limits: Limits,
) -> list[Lesson]:
    """`rows` are the trials by their attempt's number. One that is not judged yet is left out."""
    lessons = []
    for attempt in attempts:
        own, outlook = rows.get(attempt.number, ()), attempt.outlook
        figures: Mapping[str, Any] = outlook.figures if outlook else {}
        if exact := [row for row in own if row["state"] in EXACT]:
            figures = min(exact, key=lambda row: (row["state"] != "ok", *speed(row)))
            excess = max(limits.excess(figures).values(), default=0)
            excess = max(excess, 1e-6) if figures["state"] != "ok" else excess
        elif outlook and attempt.outcome in ("unfit", "pruned"):
            excess = outlook.excess  # With no accuracy, a pruned one is behind all its rivals.
        elif own:
            excess = _FAILURE
        else:
            continue
        values = [_cost(name, figures, attempt) for name in costs]
        lessons.append(Lesson(attempt.parameters, attempt.distributions, values, excess))
    return lessons


def taken_architectures(attempts: Collection[Attempt]) -> set[str]:
    """One is worth training again only if `train` has parameters of its own."""
    tunes = any(len(each.parameters) > len(each.of_build) for each in attempts)
    return {each.architecture for each in attempts if not (tunes and _reached_training(each))}


def rivals_of(attempt: Attempt, attempts: Collection[Attempt]) -> list[Curve]:
    """Returns the curves of the models that are no slower, since a small one may trail."""
    trained = (each for each in attempts if each.outcome == "trained")
    return [each.curve for each in trained if _latency(each) <= _latency(attempt)]


def _reached_training(attempt: Attempt) -> bool:
    return attempt.outcome == "open" or bool(attempt.seconds)


def _latency(attempt: Attempt) -> float:
    return (attempt.outlook and attempt.outlook.figures["latency_ms"]) or 0


def _cost(name: str, figures: Mapping[str, Any], attempt: Attempt) -> float:
    if name == "macs":
        return log(attempt.macs + 1)
    objective = OBJECTIVES[name]
    value = figures.get(objective.column)
    return 0.0 if value is None else float(costs_of(objective, [value])[0])

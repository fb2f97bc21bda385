"""Choosing a row of the leaderboard. `budget.js` does the same in the report."""

import math
from collections.abc import Sequence

from dse.errors import InputError, NoResultError
from dse.limits import Limits, tightness, wanted_headroom
from dse.objectives import OBJECTIVES, USUAL, Objective
from dse.results.runs.leaderboard import EXACT, Row, speed
from dse.results.runs.records import ORIGINAL, candidate_label
from dse.tables import timing_text
from dse_base.units import format_size

_COSTS = ("energy", "price")


def pick(
    rows: Sequence[Row],
    asked: Limits,
    experiment: Limits,
    objectives: Sequence[str] = USUAL,
    goal: Objective | None = None,
) -> Row:
    """Chooses among exact rows. An asked limit replaces the experiment's.

    Rows that leave their own headroom before a deadline come first, and failing those the safest.
    Accuracy is given up only as far as the limits force it or `limits.accuracy` allows.
    """
    limits = asked.over(experiment)
    fitting = [row for row in rows if not limits.describe_excess(row)]
    if not fitting:
        raise NoResultError(describe_misses(rows, limits))
    if goal and not (fitting := [row for row in fitting if row[goal.column] is not None]):
        raise InputError(f"No trial within the limits has a known {goal.label}: choose another.")
    if not limits.accuracy:
        fitting = _least_lossy(fitting)
    fitting = [
        row
        for row in fitting
        if not tightness(row["latency_ms"], limits.latency, headroom_for(row))
    ] or [min(fitting, key=lambda row: (row["latency_ms"] * (1 + headroom_for(row)), *speed(row)))]
    if goal:
        sign = 1 if goal.direction == "minimize" else -1
        return min(fitting, key=lambda row: (sign * row[goal.column], *speed(row)))
    if not asked and not limits.accuracy:
        return knee(fitting, objectives)
    if costs := [name for name in _COSTS if name in objectives and not getattr(asked, name)]:
        return _least_product(fitting, costs)
    if asked.sram or asked.flash or asked.energy or asked.price:
        return min(fitting, key=speed)
    if asked.latency:
        return min(fitting, key=lambda row: (row["sram_bytes"], *speed(row)))
    if len({row["candidate"] for row in fitting}) > 1:
        return _least_product(fitting, balanced(objectives))
    recipes = dict.fromkeys(row["recipe"] for row in fitting)
    knees = (knee([row for row in fitting if row["recipe"] == label]) for label in recipes)
    return min(knees, key=lambda row: row["flash_bytes"])


def best_timed(rows: Sequence[Row]) -> list[Row]:
    """Returns the exact rows. Where a candidate has measured ones, only those count for it."""
    exact = [row for row in rows if row["state"] in EXACT]
    measured = {row["candidate"] for row in exact if row["timing"] == "measured"}
    return [row for row in exact if row["timing"] == "measured" or row["candidate"] not in measured]


def headroom_for(row: Row) -> float:
    return wanted_headroom(row["timing"], row["rough"] or row["no_wait_states"])


def balanced(objectives: Sequence[str]) -> list[str]:
    """Returns the objectives whose product the knee keeps least."""
    return [name for name in objectives if name in (*USUAL, *_COSTS)] or ["latency"]


def knee(rows: Sequence[Row], objectives: Sequence[str] = USUAL) -> Row:
    """The most accurate model's point past which a share saved costs a larger share elsewhere."""
    return _least_product(_most_accurate(_least_lossy(rows)), balanced(objectives))


def _least_product(rows: Sequence[Row], names: Sequence[str]) -> Row:
    columns = [OBJECTIVES[name].column for name in names]
    return min(rows, key=lambda row: (math.prod(row[each] for each in columns), *speed(row)))


def _least_lossy(rows: Sequence[Row]) -> list[Row]:
    """The originals' rows, or failing those the most accurate recipe's."""
    return [row for row in rows if row["recipe"] == ORIGINAL] or _most_accurate(rows)


def _most_accurate(rows: Sequence[Row]) -> list[Row]:
    best = max(row["accuracy"] or 0 for row in rows)
    return [row for row in rows if (row["accuracy"] or 0) == best]


def nearest_misses(rows: Sequence[Row], limits: Limits, count: int = 3) -> list[Row]:
    exact = [row for row in rows if row["state"] in EXACT]

    def distance(row: Row) -> tuple[float, ...]:
        return (
            sum(max(share, 0) for share in limits.excess(row).values()),
            *speed(row),
        )

    return sorted(exact, key=distance)[:count]


def describe_misses(rows: Sequence[Row], limits: Limits) -> str:
    several = len({row["candidate"] for row in rows}) > 1
    lines = [
        f"  trial {row['trial']}: {f'{label_of(row)}, ' * several}"
        f"{row['latency_ms']:.2f} ms {timing_text(row)}, "
        f"SRAM {format_size(row['sram_bytes'])}, flash {format_size(row['flash_bytes'])} "
        f"({limits.describe_excess(row) or row['error']})"
        for row in nearest_misses(rows, limits)
    ]
    return "\n".join([f"No trial meets the limits ({limits}). The nearest misses:", *lines])


def label_of(row: Row) -> str:
    return candidate_label(row["model"], row["board"], row["clock_hz"])

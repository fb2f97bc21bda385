"""Pareto fronts, and the volume that they dominate. On every axis of a point, less is better."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import moocore
import numpy as np
from numpy.typing import NDArray

from dse.objectives import OBJECTIVES, USUAL, Objective

Points = NDArray[np.float64]  # a row for each point


def non_dominated(points: Points) -> NDArray[np.bool_]:
    """Tells which points are on the front. Of equal points, the first is."""
    on_front = np.zeros(len(points), dtype=np.bool_)
    if len(points):
        distinct, firsts = np.unique(points, axis=0, return_index=True)
        on_front[firsts] = moocore.is_nondominated(distinct)
    return on_front


def hypervolume(points: Points, reference: Points) -> float:
    return float(moocore.hypervolume(points, ref=reference)) if len(points) else 0.0


def improvements(points: Points, front: Points, reference: Points) -> NDArray[np.float64]:
    """Returns, for each new point, the volume below `reference` that it would add to `front`'s."""
    joined = [hypervolume(np.vstack([front, point]), reference) for point in points]
    base = hypervolume(front, reference)
    return np.array([max(volume - base, 0) for volume in joined], np.float64)


def reference_of(points: Points) -> Points:
    """Returns the corner that bounds a front's volume: a tenth of its span beyond its worst."""
    front = points[non_dominated(points)]
    span = np.ptp(front, axis=0)
    return np.asarray(front.max(axis=0) + np.where(span > 0, span / 10, 1))


def most_useful_first(points: Points, count: int) -> list[int]:
    """Returns places on the front, each being the one that adds most volume to those before."""
    reference, chosen = reference_of(points), list[int]()
    # A gain only shrinks as others are chosen, so most need not be worked out again.
    gains = [(-np.inf, int(place)) for place in np.flatnonzero(non_dominated(points))]
    while gains and len(chosen) < count:
        _, place = heapq.heappop(gains)
        entry = -improvements(points[[place]], points[chosen], reference)[0], place
        if gains and entry > gains[0]:
            heapq.heappush(gains, entry)
        else:
            chosen.append(place)
    return chosen


def costs_of(objective: Objective, values: Sequence[float]) -> NDArray[np.float64]:
    """Returns the values on the objective's own scale, turned so that less is better."""
    costs = np.array(values, dtype=np.float64)
    if objective.scale == "log":
        costs = np.log(np.maximum(costs, np.finfo(np.float64).tiny))
    return costs if objective.direction == "minimize" else -costs


class Objectives:
    """The objectives of one search, in the table's order, which is that of Optuna's values."""

    def __init__(self, names: Iterable[str] = USUAL) -> None:
        wanted = set(names)
        self._chosen = [objective for objective in OBJECTIVES.values() if objective.name in wanted]
        self.names = tuple(objective.name for objective in self._chosen)
        self.columns = tuple(objective.column for objective in self._chosen)
        self.directions = tuple(objective.direction for objective in self._chosen)

    def of_builds(self) -> "Objectives":
        """Returns those that a sampler trades off, which always include time and SRAM."""
        return Objectives([*USUAL, *(each.name for each in self._chosen if each.of_build)])

    def axis(self, name: str) -> int:
        return self.names.index(name)

    def values(self, row: Mapping[str, Any]) -> list[float]:
        """Returns a row's figures, as Optuna is told them."""
        return [row[column] for column in self.columns]

    def row(self, values: Sequence[float]) -> dict[str, float]:
        return dict(zip(self.columns, values, strict=True))

    def costs(self, rows: Sequence[Mapping[str, Any]]) -> NDArray[np.float64]:
        """Returns a point for each row."""
        columns = [costs_of(o, [row[o.column] for row in rows]) for o in self._chosen]
        return np.array(columns).reshape(len(columns), len(rows)).T

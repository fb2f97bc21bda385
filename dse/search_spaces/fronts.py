"""Pareto fronts, and the volume that they dominate. On every axis of a point, less is better."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import moocore
import numpy as np
from numpy.typing import NDArray

from dse.objectives import OBJECTIVES, USUAL, Objective

Points = NDArray[np.float64]  # one row a point, two or more columns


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
        return Objectives(objective.name for objective in self._chosen if objective.of_build)

    def axis(self, name: str) -> int:
        return self.names.index(name)

    def values(self, row: Mapping[str, Any]) -> list[float]:
        """Returns a row's figures, as Optuna is told them."""
        return [row[column] for column in self.columns]

    def row(self, values: Sequence[float]) -> dict[str, float]:
        return dict(zip(self.columns, values, strict=True))

    def costs(self, rows: Sequence[Mapping[str, Any]]) -> NDArray[np.float64]:
        """Returns a point for each row."""
        return np.column_stack([costs_of(o, [row[o.column] for row in rows]) for o in self._chosen])

"""Pareto fronts and the volume that they dominate. Every objective is minimised."""

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]  # one row a point, two or more columns


def non_dominated(points: Points) -> NDArray[np.bool_]:
    """Which points are on the front. Of equal points, the first is."""
    on_front = np.zeros(len(points), dtype=np.bool_)
    remaining = np.lexsort(points.T[::-1]) if len(points) else np.zeros(0, dtype=np.intp)
    while len(remaining):
        on_front[remaining[0]] = True
        remaining = remaining[(points[remaining] < points[remaining[0]]).any(axis=1)]
    return on_front


def improvements(candidates: Points, front: Points, reference: Points) -> NDArray[np.float64]:
    """For each candidate, the volume below `reference` that it would add to `front`'s."""
    front = front[(front < reference).all(axis=1)]
    front = front[np.argsort(front[:, -1], kind="stable")]
    # Slabs along the last objective: within slab k, the first k points of the front count.
    floors = np.concatenate([[-np.inf], front[:, -1]])
    ceilings = np.concatenate([front[:, -1], reference[-1:]])
    thickness = np.clip(ceilings - np.maximum(floors, candidates[:, -1:]), 0, None)
    if len(reference) == 2:
        edges = np.minimum.accumulate(np.concatenate([reference[:1], front[:, 0]]))
        sections = np.clip(edges - candidates[:, :1], 0, None)
    else:
        sections = np.column_stack(
            [
                improvements(candidates[:, :-1], front[:k, :-1], reference[:-1])
                for k in range(len(floors))
            ]
        )
    return np.asarray((thickness * sections).sum(axis=1))


def hypervolume(points: Points, reference: Points) -> float:
    corner = np.vstack([points, reference]).min(axis=0, keepdims=True)
    return float(np.prod(reference - corner) - improvements(corner, points, reference)[0])

"""The part of a front that people choose from, which its far ends can squeeze into a corner."""

from collections.abc import Sequence
from typing import NamedTuple

from dse.results.runs.choosing import knee
from dse.results.runs.leaderboard import EXACT, Row

_REACH = {"sram_bytes": 1.5, "latency_ms": 1.25}  # from the knee
_LEAST_ZOOM = 3
_PADDING = 0.1


class Window(NamedTuple):
    sram_kib: tuple[float, float]
    latency_ms: tuple[float, float]


def close_up(rows: Sequence[Row], front: Sequence[Row]) -> Window | None:
    """Returns None where the plot of all trials shows the knee well enough, or has two fronts."""
    if len({row["timing"] for row in front}) != 1:
        return None
    middle = knee(front)
    near = [r for r in front if all(r[key] <= middle[key] * by for key, by in _REACH.items())]
    exact = [row for row in rows if row["state"] in EXACT]
    spans, zoom = [], 0.0
    for key, unit in (("sram_bytes", 1024), ("latency_ms", 1)):
        values, everywhere = ([row[key] / unit for row in group] for group in (near, exact))
        low, high = min(values), max(values)
        if len(near) < 3 or low == high:
            return None
        zoom = max(zoom, (max(everywhere) - min(everywhere)) / (high - low))
        spans.append((low - (high - low) * _PADDING, high + (high - low) * _PADDING))
    return Window(*spans) if zoom >= _LEAST_ZOOM else None

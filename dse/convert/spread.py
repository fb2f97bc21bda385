"""The one judgement of a conversion: an output's error as a share of its spread.

The spread is how far each value moves from one sample to the next. An offset adds nothing to it,
so an output that has become a constant has an error of 100% or more, however large it is.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from dse.convert.network import Array
from dse.convert.parts import Grid, Part

RUINED = 0.3
"""A greater share of the spread ruins an output."""

# Values that move by less than this share of their size differ by float32's rounding alone.
_CONSTANT = 1e-6
# Fewer values do not show a channel's spread.
_FEWEST_VALUES = 8
# Among many channels, one in so many may hardly move by chance.
_IDLE_CHANNELS = 32
# Indices that seldom change count as if this share of them did, and at least so many.
_LEAST_CHANGING, _FEWEST_CHANGING = 0.25, 4


def errors_by_part(
    got: Array, wanted: Array, typical: Array, parts: Sequence[Part], step: float
) -> dict[str, float]:
    """Samples lie along the first axis. `typical` shows the spread if `wanted` shows less."""
    found: dict[str, float] = {}
    for part in parts:
        values = [each[:, part.where] for each in (got, wanted, typical)]
        if part.grid:
            shares = [(part.name, _on_grid(part.grid, *values))]
        else:
            shares = [*_of_quantities(part, step, len(parts) == 1, *values)]
        for name, share in shares:
            found[name] = max(share, found.get(name, 0))
    return found


def error_of_indices(got: Array, wanted: Array, typical: Array) -> float:
    """Indices are not near or far. Their spread is the share that are not the most common one."""
    changing = [1 - np.unique(v, return_counts=True)[1].max() / v.size for v in (wanted, typical)]
    spread = max(*changing, _LEAST_CHANGING, _FEWEST_CHANGING / wanted.size)
    return float(np.mean(got != wanted) / spread)


def _on_grid(grid: Grid, got: Array, wanted: Array, typical: Array) -> float:
    """Probabilities jump where classes are nearly tied, so their errors are not squared."""
    errors = np.maximum(np.abs(got - np.clip(wanted, *grid.limits)) - grid.step, 0)
    spreads = [np.abs(each - np.median(each, axis=0)).mean() for each in (wanted, typical)]
    return float(errors.mean() / max(*spreads, grid.least_spread))


def _of_quantities(
    part: Part, step: float, is_whole: bool, got: Array, wanted: Array, typical: Array
) -> Iterator[tuple[str, float]]:
    noise = np.mean((got - wanted) ** 2, axis=0)
    variance = np.maximum(wanted.var(axis=0), typical.var(axis=0))
    power = np.mean(wanted**2, axis=0)
    if variance.sum() <= _CONSTANT**2 * power.sum():
        # A constant has only its size, and zero has only the steps that it is given in.
        yield part.name, float(np.sqrt(noise.mean() / (power.mean() or (16 * step) ** 2)))
        return
    yield part.name, float(np.sqrt(noise.sum() / variance.sum()))
    if part.channels is None:
        return
    active = np.count_nonzero(typical, axis=0)
    noise, variance, power, active, places = (
        np.bincount(part.channels, each) for each in (noise, variance, power, active, None)
    )
    is_known = (active >= _FEWEST_VALUES) & (2 * active > places * len(typical))
    channels = np.flatnonzero(is_known & (variance > _CONSTANT**2 * power))
    shares = np.sqrt(noise[channels] / variance[channels])
    for place in np.argsort(-shares)[len(channels) // _IDLE_CHANNELS :]:
        of_part = "" if is_whole else f" of {part.name}"
        yield f"channel {channels[place]}{of_part}", float(shares[place])

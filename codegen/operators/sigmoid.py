"""LOGISTIC and TANH on int16, which TFLite interpolates in one table of the logistic function."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from codegen.graph import Array, Layer
from codegen.operators.checks import NEW_SCALES, UnsupportedError
from codegen.operators.per_value import PerValue

_KNOTS_A_UNIT = 24
_STEPS_A_UNIT = 3 * 2**12


def _knots() -> Array:
    """Each is raised by half of what the chord to the next one misses at its middle."""
    here, middle, after = (
        2**16 / (1 + np.exp(-(np.arange(255) + ahead) / _KNOTS_A_UNIT)) for ahead in (0, 0.5, 1)
    )
    return np.append(np.rint(here + (middle - (here + after) / 2) / 2), 2**16 - 1).astype(np.int64)


KNOTS = _knots()
"""The logistic function from 0 upwards, with 16 fractional bits."""


@dataclass(frozen=True, eq=False)
class Sigmoid(PerValue):
    """Its results have 15 fractional bits."""

    is_tanh: bool
    """tanh x = 2 × logistic 2x − 1."""
    multiplier: int
    shift: int
    """With the multiplier, it brings an input to the table's steps."""

    @classmethod
    def of(cls, scale: float, is_tanh: bool) -> Self:
        """Makes one for an input of this scale."""
        for doublings in range(1 + is_tanh):
            if abs(math.log2(scale) + 12 - doublings) < 1e-3:
                return cls(is_tanh, 3 << doublings, 0)
        multiplier, shift = scale * _STEPS_A_UNIT, 0
        while multiplier <= 32767 / 2 and shift <= 30:
            multiplier, shift = 2 * multiplier, shift + 1
        if not 1 <= multiplier < 2**16:
            raise UnsupportedError(f"the scale of its input is out of TFLite's range; {NEW_SCALES}")
        return cls(is_tanh, int(multiplier), shift)

    @property
    def bits(self) -> int:
        """The bits of the place between two knots."""
        return 9 - self.is_tanh

    @property
    def ceiling(self) -> int:
        """What it takes beyond the last knot."""
        return (0xFFFF if self.is_tanh else 0xFFFE) << self.bits

    def places(self, values: Array) -> Array:
        return (values.astype(np.int64) * self.multiplier + (1 << self.shift >> 1)) >> self.shift

    def results(self, values: Array) -> Array:
        places = self.places(values)
        knot, rest = np.divmod(np.abs(places), 1 << self.bits)
        below, above = (KNOTS[np.minimum(knot + ahead, len(KNOTS) - 1)] for ahead in (0, 1))
        level = (below << self.bits) + rest * (above - below)
        level = np.where(knot < len(KNOTS) - 1, level, self.ceiling)
        # For a negative input it is mirrored at one half, and a tie goes down.
        level = np.where(places < 0, (2**16 << self.bits) - 1 - level, level)
        return np.asarray((level - 2**23 + 2**7) >> 8 if self.is_tanh else (level + 2**9) >> 10)

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        return self.results(*values)

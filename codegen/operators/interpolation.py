"""Functions of an int16 value, which TFLite interpolates between 513 knots."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from codegen.dtype import DType
from codegen.graph import Array, Layer
from codegen.operators import reals
from codegen.operators.per_value import PerValue

_SEGMENTS, _BITS = 512, 7
_TWO = np.float32(2)


@dataclass(frozen=True, eq=False)
class Interpolated(PerValue):
    knots: Array

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        return interpolate(self.knots, *values)


def knots_of(
    function: Callable[[Array], Array], domain: tuple[float, float], span: tuple[float, float]
) -> Array:
    """`domain` and `span` are what the ends of int16 stand for in its input and its output.

    Each knot is moved by half of what the chord to the next one misses at its middle. TFLite Micro
    works in float32, and its rounding errors are part of the result.
    """
    (first, last), (least, most) = np.array([domain, span], np.float32)
    with np.errstate(all="ignore"):
        step, factor = (last - first) / np.float32(_SEGMENTS), np.float32(2**16) / (most - least)
        places = np.append(first + np.arange(_SEGMENTS, dtype=np.float32) * step, last)
        levels, middles = function(places) * factor, function(places[:-1] + step / _TWO) * factor
        knots = reals.rounded(levels).astype(np.float32)
        missed = reals.rounded((levels[1:] + knots[:-1]) / _TWO) - reals.rounded(middles)
        knots[:-1] -= reals.rounded(missed / _TWO)
        return reals.converted(knots, DType.INT16).astype(np.int64)


def interpolate(knots: Array, values: Array) -> Array:
    """TFLite keeps the slope and the result in 16 bits, where they may wrap."""
    knot, rest = np.divmod(values.astype(np.int64) + 2**15, 1 << _BITS)
    slope = (knots[knot + 1] - knots[knot]).astype(np.int16)
    results = knots[knot] + ((slope * rest + (1 << _BITS - 1)) >> _BITS)
    return np.asarray(results.astype(np.int16), np.int64)

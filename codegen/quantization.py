"""TFLite's fixed-point arithmetic, on numpy integers."""

import math

import numpy as np
from numpy.typing import ArrayLike

from codegen.graph import Array, Tensor

MAX_WIDE_EXPONENT = 14
"""The largest exponent of a factor for 64-bit sums."""


def round_half_away(value: float) -> int:
    return int(math.copysign(math.floor(abs(value) + 0.5), value))


def in_float32(real: float) -> float:
    """Rounds a factor that TFLite works out in single precision."""
    with np.errstate(over="ignore"):
        return float(np.float32(real))


def quantize_multiplier(real: float) -> tuple[int, int]:
    """A 31-bit multiplier and an exponent such that real ≈ multiplier × 2^(exponent − 31)."""
    fraction, exponent = math.frexp(real)
    multiplier = round_half_away(fraction * 2**31)
    if multiplier == 2**31:
        multiplier, exponent = multiplier // 2, exponent + 1
    return (0, 0) if exponent < -31 else (multiplier, exponent)


def rescale(values: ArrayLike, multiplier: ArrayLike, exponent: ArrayLike) -> Array:
    """Multiply with both of TFLite's roundings: to nearest, then to nearest away from zero."""
    exponent = np.asarray(exponent, np.int64)
    shifted = (np.asarray(values, np.int64) << np.maximum(exponent, 0)).astype(np.int32)
    high = (shifted * np.asarray(multiplier, np.int64) + (1 << 30)) >> 31
    right = np.maximum(-exponent, 0)
    nudge = ((1 << right) >> 1) - ((high < 0) & (right > 0))
    return np.asarray((high + nudge) >> right)


def top_half(multiplier: ArrayLike) -> Array:
    """Rounded to the 16 bits that TFLite uses of it on 64-bit sums. They stay in their place."""
    return np.asarray(np.minimum((np.asarray(multiplier, np.int64) + 2**15) >> 16, 0x7FFF) << 16)


def rescale_wide(sums: ArrayLike, multiplier: ArrayLike, exponent: ArrayLike) -> Array:
    """TFLite's product for 64-bit sums. It rounds once, upwards at a tie, and keeps 32 bits."""
    product = np.asarray(sums, np.int64) * (top_half(multiplier) >> 16)
    halves = product >> (MAX_WIDE_EXPONENT - np.asarray(exponent, np.int64))
    return np.asarray(((halves + 1) >> 1).astype(np.int32), np.int64)


def narrowed(clamp: tuple[int, int], low: int, high: int) -> tuple[int, int]:
    """The one clamp that does what `clamp` and then these bounds do."""
    return min(max(clamp[0], low), high), min(max(clamp[1], low), high)


def saturated(steps: Array, tensor: Tensor) -> Array:
    """Returns what the tensor stores for so many of its steps from zero."""
    return np.asarray(np.clip(steps + tensor.zero_point, *tensor.limits))

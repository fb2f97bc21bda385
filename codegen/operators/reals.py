"""Float32 functions, step by step as TFLite's reference kernels take them.

Where those call the C library, whose last bit differs from one library to the next, the result
here is computed in float64 and rounded once. kernels/templates/reals.c.j2 is the twin in C.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from codegen.dtype import DType
from codegen.graph import Array

ONE, HALF = np.float32(1), np.float32(0.5)
GREATEST = float(np.finfo(np.float32).max)


def _rounded_once(function: Callable[..., Any]) -> Callable[..., Array]:
    return lambda *values: np.asarray(function(*map(np.float64, values)), np.float32)


exp, expm1, log = map(_rounded_once, (np.exp, np.expm1, np.log))
sin, cos, tanh, power = map(_rounded_once, (np.sin, np.cos, np.tanh, np.power))
_erfc = _rounded_once(np.vectorize(math.erfc, otypes=[np.float64]))
floor_quotient = _rounded_once(lambda a, b: np.floor(a / b))


def elu(x: Array) -> Array:
    return np.where(x < 0, expm1(x), x)


def logistic(x: Array) -> Array:
    return np.where(x > np.float32(16.619047), ONE, np.where(x < -9, exp(x), ONE / (ONE + exp(-x))))


def gelu(x: Array) -> Array:
    return HALF * x * _erfc(x * np.float32(-(0.5**0.5)))


def gelu_by_tanh(x: Array) -> Array:
    cubic = x + np.float32(0.044715) * x * x * x
    return HALF * x * (ONE + tanh(np.float32((2 / math.pi) ** 0.5) * cubic))


def clamp(x: Array, low: float, high: float) -> Array:
    """NaN passes, and so does the sign of a zero."""
    return np.where(x < low, x.dtype.type(low), np.where(x > high, x.dtype.type(high), x))


def rounded(x: Array) -> Array:
    """Ties go away from zero. In float64, where adding a half is exact."""
    return np.asarray(np.trunc(x.astype(np.float64) + np.copysign(0.5, x)))


def converted(values: Array, dtype: DType) -> Array:
    """Converts as C converts, where it says how.

    A float out of range saturates, and NaN is the least.
    """
    if dtype is DType.FLOAT32:
        reals = values.astype(np.float32)
        # Cores disagree on the other bits of a NaN.
        return np.where(np.isnan(reals), np.float32("nan"), reals)
    if values.dtype.kind != "f" or dtype is DType.BOOL:
        return values.astype(dtype)
    low, high = dtype.limits
    above = values >= float(high + 1)
    inside = np.where((values > float(low)) & ~above, values, low).astype(dtype)
    return np.where(above, np.array(high, dtype), inside)

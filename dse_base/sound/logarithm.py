"""`log1pf`, rounded as Sun's maths library does it, and so as newlib and glibc 2.36 do.

That is not always the nearest float, and the last bit decides some of the microfrontend's weights.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_SERIES = np.array(
    [0.14798198640, 0.15313838422, 0.18183572590, 0.22222198546, 0.28571429849, 0.4, 2 / 3], "f4"
)
_LN2_HIGH, _LN2_LOW = np.array([0.69313812256, 9.0580006145e-06], "f4")
_ROOT_TWO, _ROOT_TWO_LESS_ONE = np.array([0x3FB504F7, 0x3ED413D7], "u4").view("f4")


def log1p(values: ArrayLike) -> NDArray[Any]:
    """It takes values of zero or more."""
    x = np.asarray(values, np.float32)
    whole, is_small = 1 + x, x < _ROOT_TWO_LESS_ONE
    half, exponent = np.frexp(whole)
    lost = np.where(exponent > 1, 1 - (whole - x), x - (whole - 1)) / whole
    is_low = 2 * half < _ROOT_TWO
    octaves = (exponent - is_low).astype(np.float32)
    near = np.where(is_small, x, np.where(is_low, 2 * half, half) - 1)
    ratio, half_square = near / (2 + near), near / 2 * near
    series = np.zeros_like(x)
    for coefficient in _SERIES:
        series = ratio * ratio * (coefficient + series)
    bend = ratio * (half_square + series)
    large = octaves * _LN2_HIGH - ((half_square - (bend + (octaves * _LN2_LOW + lost))) - near)
    return np.asarray(np.where(is_small, near - (half_square - bend), large))

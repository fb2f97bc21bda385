"""The Q-format functions that TFLite's LOGISTIC, TANH and SOFTMAX are defined by.

They run while the code is generated, to fill tables and to fold constants. Values are 32-bit
numbers in int64 arrays.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from codegen.graph import Array
from codegen.quantization import rescale

ONE = 2**31 - 1
"""This is as near to 1 as a number with no integer bits comes."""


def multiply(a: ArrayLike, b: ArrayLike) -> Array:
    """The rounded product. Its integer bits are those of both factors together."""
    return rescale(a, b, 0)


def shift_right(values: Array, bits: int) -> Array:
    """Divide by a power of two, rounding ties away from zero."""
    half = (1 << bits) >> 1
    return np.asarray(np.sign(values) * ((np.abs(values) + half) >> bits))


def input_radius(integer_bits: int, exponent: int) -> int:
    """The largest input that TFLite lets into a number with so many integer bits."""
    return math.floor(math.ldexp((1 << integer_bits) - 1, 31 - integer_bits - exponent))


def exp_of_negative(x: Array, integer_bits: int) -> Array:
    """e^x for x ≤ 0: a polynomial on the last quarter, and one factor for each bit above it."""
    quarter = 1 << (29 - integer_bits)
    rest = (x & (quarter - 1)) - quarter
    result = _exp_in_last_quarter(rest << integer_bits)
    for bit in range(integer_bits + 2):
        factor = _constant(math.exp(-(2.0**bit) / 4))
        result = np.where((rest - x) & (quarter << bit), multiply(result, factor), result)
    return np.where(x == 0, ONE, result)


def logistic(x: Array, integer_bits: int) -> Array:
    positive = reciprocal(exp_of_negative(-np.abs(x), integer_bits))
    return np.asarray(np.select([x > 0, x < 0], [positive, ONE - positive], 1 << 30))


def tanh(x: Array, integer_bits: int) -> Array:
    ratio = _two_over_one_plus(exp_of_negative(-np.abs(x), integer_bits + 1))
    return np.asarray(np.sign(x) * np.minimum((ratio - (1 << 29)) << 2, ONE))


def reciprocal(x: Array) -> Array:
    """1 / (1 + x), for x from 0 to 1."""
    return np.asarray(np.minimum(_two_over_one_plus(x) << 1, ONE))


def inverse_root(x: Array) -> tuple[Array, Array]:
    """1 / √x as a multiplier and its exponent, by five steps of Newton's method. 0 counts as 1."""
    large = np.maximum(x, 2)
    pairs = (leading_zeros(large) - 1) // 2 - 1
    half = (np.where(pairs < 0, large // 4, large << 2 * np.maximum(pairs, 0)) // 2 + 1) // 2
    estimate = np.full_like(half, _constant(1, 3))
    for _ in range(5):
        cube = multiply(multiply(estimate, estimate), estimate) << 6
        estimate = (multiply(_constant(1.5, 3), estimate) - multiply(half, cube)) << 3
    multiplier = multiply(estimate, _constant(0.5**0.5)) << np.maximum(pairs - 11, 0)
    return np.where(x > 1, multiplier, ONE), np.where(x > 1, np.minimum(pairs - 11, 0), 0)


def leading_zeros(positive: Array) -> Array:
    return np.asarray(32 - np.frexp(positive)[1], np.int64)


def logarithm(x: Array) -> Array:
    """Takes 12 integer bits and gives 5, for x ≥ 1.

    It is the twin of `logarithm` in softmax.c.j2.
    """
    root_half, fourth_root_half = _constant(0.5**0.5), _constant(0.5**0.25)
    zeros, spare = leading_zeros(x), leading_zeros(multiply(x, root_half)) - 1
    rest = np.minimum(multiply(x << (zeros - 1), root_half) << 1, np.minimum(x << spare, ONE))
    power = np.maximum(((12 - zeros) << 25) + 2**23, ((12 - spare) << 25) - 2**23)

    middle, q = (rest + fourth_root_half + 1) >> 1, (rest - fourth_root_half) * 2
    square = multiply(q, q)
    numerator = multiply(q, rest) + multiply(multiply(q, square), 117049297)
    excess = multiply(middle, 1057819769 + q + multiply(127690142, square)) + multiply(638450708, q)
    fraction = multiply(shift_right(numerator, 6), reciprocal(excess))
    return np.asarray((multiply(power, _constant(math.log(2))) + fraction) * 2)


def _constant(real: float, integer_bits: int = 0) -> int:
    return round(math.ldexp(real, 31 - integer_bits))


def _exp_in_last_quarter(a: Array) -> Array:
    """Taylor's series to the fourth power, around −1/8."""
    x = a + _constant(1 / 8)
    square = multiply(x, x)
    higher = shift_right(multiply(square, square), 2) + multiply(square, x)
    series = x + shift_right(multiply(higher, _constant(1 / 3)) + square, 1)
    centre = _constant(math.exp(-1 / 8))
    return np.asarray(centre + multiply(centre, series))


def _two_over_one_plus(x: Array) -> Array:
    """Computes it with two integer bits, by three steps of Newton's division."""
    half_divisor = (x + ONE + 1) >> 1
    estimate = _constant(48 / 17, 2) + multiply(half_divisor, _constant(-32 / 17, 2))
    for _ in range(3):
        error = _constant(1, 2) - multiply(half_divisor, estimate)
        estimate = estimate + (multiply(estimate, error) << 2)
    return np.asarray(estimate)

"""A convolution's filters, made ready for the SIMD kernels."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from codegen.graph import Array, Layer, Ranges
from codegen.kernels.requantize.rounding import Scalings
from codegen.operators.convolution import Conv

LAYERS_CACHED = 4096


def family_of(layer: Layer[Conv]) -> str:
    op = layer.op
    if op.groups > 1:
        return "depthwise" if op.weights.shape[3] == 1 else "grouped"
    if op.weights.shape[1:3] != (1, 1):
        return "dense"
    return "pointwise" if layer.output.size > layer.output.channels else "fully connected"


def with_dead_filters_plain(op: Conv, results: Ranges, multiplier: int, exponent: int) -> Conv:
    """Gives this scale and no weights to each filter whose result is constant.

    A dead filter has a tiny scale, and so a shift of about 30 and a huge bias. One of those would
    rule out the fast requantisation for the whole layer.
    """
    least, most = results
    dead, scale = least == most, multiplier * 2.0 ** (exponent - 31)
    if not dead.any():
        return op
    plain = replace(
        op,
        weights=np.where(dead[:, None, None, None], np.int8(0), op.weights),
        bias=np.where(dead, np.rint((least - op.output_zero_point) / scale).astype(int), op.bias),
        multipliers=np.where(dead, multiplier, op.multipliers),
        exponents=np.where(dead, exponent, op.exponents),
    )
    return plain if np.array_equal(plain.requantize(plain.bias)[dead], least[dead]) else op


@lru_cache(maxsize=LAYERS_CACHED)
def filters_of(layer: Layer[Conv]) -> tuple[Conv, Scalings]:
    """Returns the convolution as the fast kernels compute it, and what is done to its sums."""
    op = layer.op
    least, most = results = op.output_ranges(layer, layer.input.full_ranges())
    # With a live filter's scale, the dead ones can share whatever the live ones do.
    live = np.flatnonzero((least != most) & (op.exponents < 0))
    scale = (op.multipliers[live[0]], op.exponents[live[0]]) if len(live) else (2**30, -1)
    op = with_dead_filters_plain(op, results, *scale)
    sums, unsigned = op.accumulator_ranges(layer), layer.output.dtype == "uint8"
    return op, Scalings(
        op.multipliers,
        op.exponents,
        sums,
        op.output_zero_point,
        op.clamp,
        unsigned,
        8 * layer.output.dtype.size,
    )


def halves_to_words(low: Array, high: Array) -> Array:
    return np.asarray((low.astype(np.int64) & 0xFFFF) | (high.astype(np.int64) & 0xFFFF) << 16)


def bytes_to_halves(low: Array, high: Array) -> Array:
    return np.asarray((low.astype(np.int64) & 0xFF) | (high.astype(np.int64) & 0xFF) << 8)

"""A convolution's filters, made ready for the SIMD kernels."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from codegen.graph import Array, Layer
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


@lru_cache(maxsize=LAYERS_CACHED)
def tamed(layer: Layer[Conv]) -> tuple[Conv, Scalings]:
    """The same convolution, with the tiny scales of its constant filters replaced.

    One dead filter's shift of 30 would otherwise rule out the fast requantisation for all.
    """
    op = layer.op
    least, most = op.output_ranges(layer, layer.input.full_ranges())
    constant = least == most
    if constant.any():
        live = np.flatnonzero(~constant & (op.exponents < 0))
        multiplier, exponent = (
            (op.multipliers[live[0]], op.exponents[live[0]]) if len(live) else (2**30, -1)
        )
        scale = multiplier * 2.0 ** (exponent - 31)
        candidate = replace(
            op,
            weights=np.where(constant[:, None, None, None], np.int8(0), op.weights),
            bias=np.where(
                constant, np.rint((least - op.output_zero_point) / scale), op.bias
            ).astype(np.int64),
            multipliers=np.where(constant, multiplier, op.multipliers),
            exponents=np.where(constant, exponent, op.exponents),
        )
        if np.array_equal(candidate.requantize(candidate.bias)[constant], least[constant]):
            op = candidate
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

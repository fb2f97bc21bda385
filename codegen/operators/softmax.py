"""SOFTMAX and LOG_SOFTMAX, over the channels of each pixel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite

from codegen.dtype import SIGNED, DType
from codegen.graph import Array, Layer, Tensor
from codegen.operators import fixed_point, reals
from codegen.operators.checks import (
    NEW_SCALES,
    UnsupportedError,
    operands,
    quantized,
    require_quantization,
    scaling,
    symmetric,
)
from codegen.operators.elementwise import Elementwise
from codegen.operators.interpolation import interpolate, knots_of
from codegen.operators.node import Node
from codegen.operators.registry import imports
from codegen.quantization import quantize_multiplier, rescale, saturated

_LOGIT_INTEGER_BITS = 5
# The sum of the exponentials has 12 integer bits.
_MAX_CHANNELS = 2**12 - 1


@dataclass(frozen=True, eq=False)
class Softmax(Elementwise):
    exponentials: Array
    """They have 31 fractional bits, and go by how far a logit lies below the largest.

    Past the end they are 0.
    """

    def output_values(self, layer: Layer[Any]) -> Array:
        _, exponentials, sums = self._terms(layer)
        zeros = fixed_point.leading_zeros(sums)
        shares = fixed_point.multiply(fixed_point.reciprocal((sums << zeros) - 2**31), exponentials)
        shift = 43 - 8 * layer.output.dtype.size - zeros
        return saturated((shares + (1 << shift >> 1)) >> shift, layer.output)

    def _terms(self, layer: Layer[Any]) -> tuple[Array, Array, Array]:
        """How far each logit lies below the largest, its exponential, and each pixel's sum."""
        logits = layer.input.values.reshape(-1, layer.input.channels)
        distances = logits.max(axis=1, keepdims=True) - logits
        exponentials = np.pad(self.exponentials, (0, 256))[distances]
        sums = fixed_point.shift_right(exponentials, 12).sum(axis=1, keepdims=True)
        return distances, exponentials, np.minimum(sums, fixed_point.ONE)


@dataclass(frozen=True, eq=False)
class LogSoftmax(Softmax):
    logit_scaling: tuple[int, int]
    """Turns the difference of two logits into a number with 26 fractional bits."""

    def output_values(self, layer: Layer[Any]) -> Array:
        distances, _, sums = self._terms(layer)
        below = fixed_point.logarithm(sums) - rescale(-distances, *self.logit_scaling)
        results = saturated(-((below + 2**21) >> 22), layer.output)
        return np.where(distances < len(self.exponentials), results, layer.output.limits[0])


@dataclass(frozen=True, eq=False)
class InterpolatedSoftmax(Elementwise):
    """A softmax on int16, whose results have 15 fractional bits."""

    scaling: tuple[int, int]
    """Makes a logit that lies 10 below the largest −65,535."""

    exponentials = knots_of(reals.exp, (-10, 0), (-1, 1))
    reciprocals = knots_of(lambda x: reals.ONE / (reals.ONE + x), (0, 1), (-1, 1))

    def output_values(self, layer: Layer[Any]) -> Array:
        logits = layer.input.values.reshape(-1, layer.input.channels)
        below = rescale(logits - logits.max(axis=1, keepdims=True), *self.scaling)
        terms = interpolate(self.exponentials, np.maximum(below + 32767, -32768))
        sums = terms.sum(axis=1, keepdims=True)
        shift = 31 - fixed_point.leading_zeros(sums)
        fraction = (((sums << 30 - shift) + 2**13) >> 14) - 2**16
        inverse = interpolate(self.reciprocals, np.minimum(fraction - 32768, 32767))
        return saturated((terms * inverse + (1 << shift - 1)) >> shift, layer.output)


@imports("SOFTMAX", note="any beta; from int8 also to int16")
def _import_softmax(node: Node) -> None:
    (source,), output = operands(node.input(0)), quantized(node.output, SIGNED)
    if source.dtype is DType.INT16:
        _emit_interpolated(node, *symmetric(source, output))
        return
    low, high = output.limits
    require_quantization(output, high - low + 1, low)
    if output.dtype is DType.INT16:
        _check_depth(source)
    exponentials, _ = _exponentials(source, node.options(tflite.SoftmaxOptions).Beta())
    node.emit(Softmax(exponentials), (source,), node.shaped_like(source))


@imports("LOG_SOFTMAX", note=f"up to {_MAX_CHANNELS:,} classes")
def _import_log_softmax(node: Node) -> None:
    source, output = (quantized(tensor, [DType.INT8]) for tensor in (node.input(0), node.output))
    require_quantization(output, 16, 127)
    _check_depth(source)
    node.emit(LogSoftmax(*_exponentials(source, 1.0)), (source,), node.shaped_like(source))


def _emit_interpolated(node: Node, source: Tensor, output: Tensor) -> None:
    require_quantization(output, 2**15, 0)
    _check_depth(source, most=2**16)
    factor = source.scale * node.options(tflite.SoftmaxOptions).Beta() / (10 / 65535)
    if factor < 0:
        raise UnsupportedError("its beta is negative; negate the layer before it")
    node.emit(InterpolatedSoftmax(scaling(factor, 65535)), (source,), node.shaped_like(source))


def _check_depth(source: Tensor, most: int = _MAX_CHANNELS) -> None:
    if source.channels > most:
        raise UnsupportedError(
            f"TFLite's sum overflows beyond {most:,} classes; cut the model before it"
        )


def _exponentials(source: Tensor, beta: float) -> tuple[Array, tuple[int, int]]:
    step = beta * source.scale * 2 ** (31 - _LOGIT_INTEGER_BITS)
    if not step > 1:
        raise UnsupportedError(
            f"beta times its input's scale is too small for TFLite; {NEW_SCALES}"
        )
    multiplier, exponent = quantize_multiplier(min(step, 2**31 - 1))
    farthest = min(fixed_point.input_radius(_LOGIT_INTEGER_BITS, exponent), 255)
    logits = rescale(-np.arange(farthest + 1), multiplier, exponent)
    return fixed_point.exp_of_negative(logits, _LOGIT_INTEGER_BITS), (multiplier, exponent)

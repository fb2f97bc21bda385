"""Activation functions. On bytes each is a table, filled with TFLite's integer arithmetic."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import tflite

from codegen.dtype import DType
from codegen.graph import Array, Layer, Tensor
from codegen.operators import fixed_point
from codegen.operators.checks import (
    NEW_SCALES,
    RELU_BOUNDS,
    Bounds,
    UnsupportedError,
    largest_step,
    quantized,
    require_quantization,
    scaling,
    stored_range,
    symmetric,
)
from codegen.operators.functions import emit_function
from codegen.operators.node import Node
from codegen.operators.per_value import PerValue, centred
from codegen.operators.registry import imports
from codegen.operators.sigmoid import Sigmoid
from codegen.operators.table import emit_table
from codegen.quantization import narrowed, quantize_multiplier, rescale

_SIGMOID_INTEGER_BITS = 4
_INT16 = (-(2**15), 2**15 - 1)


@dataclass(frozen=True, eq=False)
class Rectifier(PerValue):
    above: tuple[int, int]
    below: tuple[int, int]
    """The scalings of values from zero upwards, and of negative ones."""
    clamp: tuple[int, int]

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        (steps,) = centred(layer, values)
        scaled = np.where(steps >= 0, rescale(steps, *self.above), rescale(steps, *self.below))
        return np.asarray(np.clip(scaled + layer.output.zero_point, *self.clamp))

    def clamped(self, low: int, high: int) -> Self:
        return replace(self, clamp=narrowed(self.clamp, low, high))


@imports("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", note="the output may have its own scale")
def _import_relu(node: Node) -> None:
    _emit_rectifier(node, 1.0, RELU_BOUNDS[node.operator])


@imports("LEAKY_RELU", note="any slope")
def _import_leaky_relu(node: Node) -> None:
    _emit_rectifier(node, node.options(tflite.LeakyReluOptions).Alpha(), (None, None))


def _emit_rectifier(node: Node, slope: float, bounds: Bounds) -> None:
    source, output = symmetric(node.input(0), node.output)
    above, below = (
        scaling(source.scale * factor / output.scale, largest_step(source))
        for factor in (1.0, slope)
    )
    emit_function(node, Rectifier(above, below, stored_range(bounds, output)))


@imports("LOGISTIC", note="output scale 1/256 and zero point −128; on int16, 1/32,768 and 0")
def _import_logistic(node: Node) -> None:
    _emit_sigmoid(node, 8, -128)


@imports("TANH", note="output scale 1/128 and zero point 0; on int16, 1/32,768")
def _import_tanh(node: Node) -> None:
    _emit_sigmoid(node, 7, 0)


def _emit_sigmoid(node: Node, fraction_bits: int, zero_point: int) -> None:
    source, output = symmetric(node.input(0), node.output)
    if source.dtype is DType.INT16:
        require_quantization(output, 2**15, 0)
        emit_function(node, Sigmoid.of(source.scale, is_tanh=node.operator == "TANH"))
        return
    require_quantization(output, 2**fraction_bits, zero_point)
    multiplier, exponent = quantize_multiplier(source.scale * 2 ** (31 - _SIGMOID_INTEGER_BITS))
    if not 0 <= exponent <= 31:
        raise UnsupportedError(f"the scale of {source.name} is out of TFLite's range; {NEW_SCALES}")
    radius = fixed_point.input_radius(_SIGMOID_INTEGER_BITS, exponent)
    x = _centred(source)
    function = fixed_point.tanh if node.operator == "TANH" else fixed_point.logistic
    reals = function(
        rescale(np.clip(x, -radius, radius), multiplier, exponent), _SIGMOID_INTEGER_BITS
    )
    codes = fixed_point.shift_right(reals, 31 - fraction_bits) + zero_point
    emit_table(node, np.select([x <= -radius, x >= radius], [-128, 127], codes))


@imports("HARD_SWISH", note="the output may have its own scale")
def _import_hard_swish(node: Node) -> None:
    """x × gate, where the gate rises from 0 at −3 to 1 at 3. TFLite works in 16 bits here."""
    source, output = _bytes(node)
    fine_scale = source.scale / 128
    if not 2.0**-15 <= fine_scale / output.scale < 1 or source.scale > 256:
        raise UnsupportedError(f"its scales are out of TFLite's range; {NEW_SCALES}")
    fine = _centred(source) << 7

    ramp, exponent = _times_16_bit(fine, fine_scale, 3 / 32768)
    gate = (fixed_point.shift_right(ramp, max(-exponent, 0)) + 2**15) >> 1
    value, exponent = _times_16_bit(fine, fine_scale, output.scale)
    product = np.sign(value) * (np.abs(gate * value) >> 15)
    emit_table(node, fixed_point.shift_right(product, max(-exponent, 0)) + output.zero_point)


def _times_16_bit(values: Array, scale: float, new_scale: float) -> tuple[Array, int]:
    """Values in the new scale but for any right shift, and the exponent that holds that shift."""
    multiplier, exponent = quantize_multiplier(float(np.float32(scale) / np.float32(new_scale)))
    multiplier = min((multiplier + 2**15) >> 16, _INT16[1])
    # The last bit of a left shift comes after the product, where saturating does no harm.
    widened = np.clip(values << max(exponent - 1, 0), *_INT16)
    product = (widened * multiplier + 2**14) >> 15
    return np.clip(product << (exponent > 0), *_INT16), exponent


def _bytes(node: Node) -> tuple[Tensor, Tensor]:
    """TFLite has it for no other type."""
    return quantized(node.input(0), [DType.INT8]), quantized(node.output, [DType.INT8])


def _centred(source: Tensor) -> Array:
    """Every int8 value, less the zero point."""
    return np.arange(-128, 128, dtype=np.int64) - source.zero_point

"""DIV, SQUARED_DIFFERENCE and the comparisons, on quantised tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite

from codegen.dtype import DType
from codegen.graph import Array, Layer
from codegen.operators import fixed_point
from codegen.operators.checks import (
    NEW_SCALES,
    UnsupportedError,
    activation_range,
    of_one_type,
    operands,
    scaling,
)
from codegen.operators.formula import COMPARISONS, Formula
from codegen.operators.node import Node
from codegen.operators.per_value import PerValue, centred, emit_per_value
from codegen.operators.registry import imports
from codegen.quantization import quantize_multiplier, rescale, saturated

_NOTE = "broadcasting, constant operands"
Scaling = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Divide(PerValue):
    """TFLite stops at a division by zero. Here it gives the bound on the dividend's side.

    TFLite also shifts a quotient far below half a step by more than 31 bits, which C does not
    define. Here that is 0.
    """

    scaling: Scaling
    clamp: tuple[int, int]

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        dividend, divisor = np.broadcast_arrays(*centred(layer, values))
        dividend, size = np.where(divisor < 0, -dividend, dividend), np.maximum(abs(divisor), 1)
        zeros = fixed_point.leading_zeros(size)
        inverse = fixed_point.reciprocal((size << zeros) - 2**31)
        headroom = fixed_point.leading_zeros(np.maximum(abs(dividend), 1)) - 1
        # Below zero, a power of two has one more bit to spare.
        headroom += (dividend < 0) & (-dividend & (-dividend - 1) == 0)
        multiplier, exponent = self.scaling
        product = fixed_point.multiply(rescale(dividend, inverse, headroom), multiplier)
        right = np.clip(31 - zeros + headroom - exponent, 0, 40)
        steps = np.sign(product) * ((abs(product) + (1 << right >> 1)) >> right)
        steps = np.where(divisor == 0, dividend << 17, np.where(right > 31, 0, steps))
        return np.asarray(np.clip(steps + layer.output.zero_point, *self.clamp))


@dataclass(frozen=True, eq=False, kw_only=True)
class Aligned(PerValue):
    """It first brings both inputs to one scale, with so many bits below their steps."""

    bits: int
    input_scalings: tuple[Scaling, ...]

    def aligned(self, layer: Layer[Any], values: Sequence[Array]) -> list[Array]:
        pairs = zip(centred(layer, values), self.input_scalings, strict=True)
        return [rescale(steps << self.bits, *factor) for steps, factor in pairs]


@dataclass(frozen=True, eq=False)
class SquaredDifference(Aligned):
    scaling: Scaling

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        first, second = self.aligned(layer, values)
        return saturated(rescale((first - second) ** 2, *self.scaling), layer.output)


@dataclass(frozen=True, eq=False)
class Compare(Aligned):
    name: str

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        return np.asarray(COMPARISONS[self.name](*self.aligned(layer, values)))


@imports("DIV", note=f"{_NOTE}, fused activations")
def _import_div(node: Node) -> None:
    first, second, output = operands(node.input(0), node.input(1), node.output)
    factor = first.scale / (second.scale * output.scale)
    op = Divide(
        scaling(factor, largest=2**16),
        activation_range(node.options(tflite.DivOptions).FusedActivationFunction(), output),
    )
    emit_per_value(node, op, first, second)


@imports("SQUARED_DIFFERENCE", note=_NOTE)
def _import_squared_difference(node: Node) -> None:
    *inputs, output = operands(node.input(0), node.input(1), node.output)
    bits, common = 7 if output.dtype is DType.INT8 else 0, 2 * max(t.scale for t in inputs)
    op = SquaredDifference(
        scaling(common**2 / (4**bits * output.scale), largest=1),
        bits=bits,
        input_scalings=tuple(quantize_multiplier(t.scale / common) for t in inputs),
    )
    emit_per_value(node, op, *inputs)


@imports(*COMPARISONS, note=_NOTE)
def _import_comparison(node: Node) -> None:
    if DType.FLOAT32 in (node.input(0).dtype, node.input(1).dtype):
        raise UnsupportedError(
            f"the converter quantised only one of its sides, which no runtime runs; {NEW_SCALES}"
        )
    inputs = operands(node.input(0), node.input(1))
    if inputs[0].dtype is DType.INT16:
        # Only LiteRT runs these, and it compares the stored values.
        of_one_type({DType.BOOL}, node.output)
        emit_per_value(node, Formula(node.operator), *inputs)
        return
    scalings = tuple(scaling(tensor.scale, largest=2**16) for tensor in inputs)
    emit_per_value(node, Compare(node.operator, bits=8, input_scalings=scalings), *inputs)

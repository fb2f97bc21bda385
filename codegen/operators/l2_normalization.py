"""L2_NORMALIZATION, over the channels of each pixel."""

import math
from typing import Any

import tflite

from codegen.dtype import DType
from codegen.graph import Array, Layer
from codegen.operators import fixed_point
from codegen.operators.checks import UnsupportedError, of_one_type, operands, require_quantization
from codegen.operators.elementwise import Elementwise
from codegen.operators.formula import Formula
from codegen.operators.node import Node
from codegen.operators.per_value import emit_per_value
from codegen.operators.plain_reduce import Reduce
from codegen.operators.registry import imports, imports_plain
from codegen.quantization import rescale, saturated

# The sum of the squares has 31 bits.
_MAX_CHANNELS = 2**31 // 255**2
_LEAST_FLOAT_NORM = 1e-6


class Normalize(Elementwise):
    def output_values(self, layer: Layer[Any]) -> Array:
        steps = layer.input.centred.reshape(-1, layer.input.channels)
        multiplier, exponent = fixed_point.inverse_root((steps**2).sum(axis=1, keepdims=True))
        return saturated(rescale(steps, multiplier, exponent + 7), layer.output)


@imports("L2_NORMALIZATION", note="output scale 1/128 and zero point 0")
def _import_l2_normalization(node: Node) -> None:
    source, output = operands(node.input(0), node.output)
    require_quantization(output, 128, 0)
    _refuse_activation(node)
    if source.channels > _MAX_CHANNELS:
        raise UnsupportedError(
            f"TFLite's sum overflows beyond {_MAX_CHANNELS:,} channels; cut the model before it"
        )
    node.emit(Normalize(), (source,), node.shaped_like(source))


@imports_plain("L2_NORMALIZATION")
def _import_in_float(node: Node) -> None:
    source, output = of_one_type({DType.FLOAT32}, node.input(0), node.output)
    _refuse_activation(node)
    pixels = (*source.shape[:-1], 1)
    node.emit(Formula("SQUARE"), (source,), squares := node.intermediate(output, *source.shape))
    total = node.intermediate(output, *pixels)
    node.emit(Reduce("SUM", source.channels), (squares,), total)
    norm = node.intermediate(output, *pixels)
    node.emit(Formula("SQRT", (_LEAST_FLOAT_NORM, math.inf)), (total,), norm)
    emit_per_value(node, Formula("DIV"), source, norm)


def _refuse_activation(node: Node) -> None:
    if node.options(tflite.L2NormOptions).FusedActivationFunction():
        raise UnsupportedError("it has a fused activation; make that an operator of its own")

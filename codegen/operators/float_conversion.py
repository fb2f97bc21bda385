"""DEQUANTIZE and QUANTIZE around a float island. At a model's boundary the importer peels them."""

from typing import Any

import numpy as np

from codegen.dtype import DType
from codegen.graph import Array, Layer
from codegen.operators.checks import quantized
from codegen.operators.node import Node
from codegen.operators.per_value import PerValue, centred, emit_per_value
from codegen.operators.quantize import emit_requantize_32, quantize_floats
from codegen.operators.registry import imports, imports_plain


class Dequantize(PerValue):
    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        with np.errstate(over="ignore"):
            return centred(layer, values)[0].astype(np.float32) * np.float32(layer.input.scale)


class QuantizeFloats(PerValue):
    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        output = layer.output
        return quantize_floats(values[0], output.scale, output.zero_point, output.dtype)


@imports(
    "DEQUANTIZE", note="to float32: on a model's output, or into a [float island](#float-islands)"
)
def _import_dequantize(node: Node) -> None:
    emit_per_value(node, Dequantize(), quantized(node.input(0)))


@imports_plain("QUANTIZE")
def _import_quantize(node: Node) -> None:
    if node.input(0).dtype is DType.INT32:
        emit_requantize_32(node)
        return
    quantized(node.output)
    emit_per_value(node, QuantizeFloats(), node.input(0))

"""QUANTIZE between integer types."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from codegen.dtype import BYTES, SIGNED, DType
from codegen.graph import Array, Layer
from codegen.operators.checks import UnsupportedError, quantized, scaling
from codegen.operators.elementwise import Elementwise
from codegen.operators.node import Node
from codegen.operators.per_value import PerValue, centred, emit_per_value
from codegen.operators.registry import imports
from codegen.operators.table import emit_table
from codegen.quantization import rescale, saturated


@dataclass(frozen=True, eq=False)
class Requantize(Elementwise):
    """Changes the scale to or from 16 bits. Between bytes, a table does it."""

    scaling: tuple[int, int]

    def output_values(self, layer: Layer[Any]) -> Array:
        return saturated(rescale(layer.input.centred, *self.scaling), layer.output)


@dataclass(frozen=True, eq=False)
class Requantize32(PerValue):
    """Changes the scale to or from int32.

    As in TFLite, a value wraps if it is shifted too far left.
    """

    scaling: tuple[int, int]

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        return saturated(rescale(centred(layer, values)[0], *self.scaling), layer.output)


def emit_requantize_32(node: Node) -> None:
    source, output = node.input(0), node.output
    wide, narrow = (source, output) if source.dtype is DType.INT32 else (output, source)
    if quantized(wide, [DType.INT32]).zero_point:
        raise UnsupportedError(f"{wide.name} is int32 with a zero point; quantise it with none")
    quantized(narrow, SIGNED)
    emit_per_value(node, Requantize32(scaling(source.scale / output.scale, largest=1)), source)


def quantize_floats(reals: Array, scale: float, zero_point: int, dtype: str) -> Array:
    """Divides in float32 and rounds ties away from zero, as TFLite's QUANTIZE does.

    NaN gives the least value.
    """
    codes = np.iinfo(dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = (reals.astype(np.float32) / np.float32(scale)).astype(np.float64)
        rounded = np.trunc(steps + np.copysign(0.5, steps))
    return np.asarray(np.fmin(np.fmax(rounded + zero_point, codes.min), codes.max), dtype)


@imports(
    "QUANTIZE",
    note="between any two of int8, int16 and int32, and between int8 and uint8; "
    "from float32 on a model's input, or out of a float island",
)
def _import_quantize(node: Node) -> None:
    source = node.input(0)
    if node.output.dtype is DType.INT32:
        emit_requantize_32(node)
        return
    output = quantized(node.output)
    if {quantized(source).dtype, output.dtype} == {DType.UINT8, DType.INT16}:
        raise UnsupportedError("TFLite has none between uint8 and int16; go through int8")
    low, high = source.limits
    factor = scaling(source.scale / output.scale, largest=high - low)
    if not {source.dtype, output.dtype} <= BYTES:
        node.emit(Requantize(factor), (source,), node.shaped_like(source))
    else:
        steps = np.arange(low, high + 1) - source.zero_point
        emit_table(node, rescale(steps, *factor) + output.zero_point)

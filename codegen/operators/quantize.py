"""QUANTIZE between integer types."""

from dataclasses import dataclass

import numpy as np

from codegen.graph import Array, Tensor
from codegen.operators.elementwise import Elementwise
from codegen.operators.node import (
    Node,
    UnsupportedError,
    imports,
    int8,
    quantized,
    same_shape,
    scaling,
)
from codegen.operators.table import emit_table
from codegen.quantization import rescale

_RESULT_TYPES = {
    "int8": ("int8", "uint8", "int16"),
    "uint8": ("int8", "uint8"),
    "int16": ("int8", "int16"),
}


@dataclass(frozen=True, eq=False)
class Requantize(Elementwise):
    """To or from 16 bits. Between bytes a table does it."""

    scaling: tuple[int, int]


def quantize_floats(reals: Array, scale: float, zero_point: int, dtype: str) -> Array:
    """As TFLite's QUANTIZE does it: divide in float32, and round ties away from zero."""
    codes = np.iinfo(dtype)
    with np.errstate(over="ignore"):
        steps = (reals.astype(np.float32) / np.float32(scale)).astype(np.float64)
    rounded = np.trunc(steps + np.copysign(0.5, steps))
    return np.asarray(np.clip(rounded + zero_point, codes.min, codes.max), dtype)


@imports(
    "QUANTIZE",
    note="int8 to and from int8, uint8 and int16; from float32 on a model's input or a constant",
)
def _import_quantize(node: Node) -> None:
    source = node.input(0)
    if source.dtype == "float32":
        _fold_floats(node, source, int8(node.output))
        return
    quantized(source, *_RESULT_TYPES)
    output = quantized(node.output, *_RESULT_TYPES[source.dtype])
    low, high = source.limits
    factor = scaling(source.scale / output.scale, largest=high - low)
    if "int16" in (source.dtype, output.dtype):
        node.emit(Requantize(factor), (source,), same_shape(source, output))
    else:
        centred = np.arange(low, high + 1) - source.zero_point
        emit_table(node, rescale(centred, *factor) + output.zero_point)


def _fold_floats(node: Node, source: Tensor, output: Tensor) -> None:
    if source.data is None or not np.isfinite(source.data).all():
        raise UnsupportedError(
            f"{source.name} is float32 inside the model; quantise the whole model to int8"
        )
    node.fold(quantize_floats(source.data, output.scale, output.zero_point, output.dtype))


@imports("DEQUANTIZE", note="to float32 on a model's output")
def _import_dequantize(node: Node) -> None:
    raise UnsupportedError(
        f"{node.output.name} is {node.output.dtype} inside the model; "
        "quantise the whole model to int8"
    )

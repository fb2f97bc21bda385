"""ARG_MAX."""

from dataclasses import dataclass
from math import prod
from typing import Any

import tflite

from codegen.graph import Layer
from codegen.operators.elementwise import Elementwise
from codegen.operators.node import Node, UnsupportedError, axis_of, imports, int8, require_shape

_INDEX_TYPES = {tflite.TensorType.INT32: "int32", tflite.TensorType.INT64: "int64"}


@dataclass(frozen=True, eq=False)
class ArgMax(Elementwise):
    """An input pixel holds `count` candidates for each output channel, a channel's far apart."""

    count: int

    def is_pixelwise(self, layer: Layer[Any], slot: int) -> bool:
        return False


@imports("ARG_MAX", note="any axis; int32 or int64 output")
def _import_arg_max(node: Node) -> None:
    source, output = int8(node.input(0)), node.output
    if _INDEX_TYPES.get(node.options(tflite.ArgMaxOptions).OutputType()) != output.dtype:
        raise UnsupportedError(f"{output.name} must be int32 or int64, as its options say")
    axis = axis_of(source, node.integer(1))
    outer, count, inner = source.shape[:axis], source.shape[axis], source.shape[axis + 1 :]
    require_shape(output, (*outer, *inner))
    source, output = source.view(*outer, count * prod(inner)), output.view(*outer, prod(inner))
    node.emit(ArgMax(count), (source,), output)

"""TRANSPOSE."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from codegen.graph import Array, Layer, Operator, Tensor
from codegen.operators.checks import UnsupportedError, axis_of, movable
from codegen.operators.node import Node
from codegen.operators.registry import imports
from codegen.operators.select import emit_selection

# A channel shuffle stays within each pixel. As a selection it can run in patches and streams.
_SHUFFLE, _MAX_SHUFFLED_GROUPS = [0, 1, 2, 4, 3], 16


@dataclass(frozen=True, eq=False)
class Transpose(Operator):
    computes = False

    strides: tuple[int, ...]
    """How many elements a step along each axis of the output moves in the input."""

    def is_rowwise(self, layer: Layer[Any]) -> bool:
        """An NCHW image is read whole, but its NHWC copy need never be."""
        shape = layer.output.shape
        return len(shape) == 4 and shape[0] == 1 and self.strides[1:3] == (shape[2], 1)

    def output_values(self, layer: Layer[Any]) -> Array:
        counters = np.ix_(*map(range, layer.output.shape))
        places = sum(c * stride for c, stride in zip(counters, self.strides, strict=True))
        return np.asarray(np.ravel(np.asarray(layer.input.data))[places])


@imports("TRANSPOSE", note="any order of axes")
def _import_transpose(node: Node) -> None:
    source = node.input(0)
    order = [axis_of(source, axis) for axis in node.integers(1)]
    if sorted(order) != list(range(len(source.shape))):
        raise UnsupportedError("its order must name each axis once; export the model again")
    output = node.shaped([source.shape[axis] for axis in order])
    movable(source, output)
    moved = [axis for axis in order if source.shape[axis] > 1]
    if moved == sorted(moved):
        node.alias(source)
    elif order == _SHUFFLE and output.channels <= _MAX_SHUFFLED_GROUPS:
        pixels = source.view(*source.shape[:3], prod(source.shape[3:]))
        picks = [np.arange(size) for size in pixels.shape]
        picks[3] = picks[3].reshape(source.shape[3:]).T.ravel()
        emit_selection(node, pixels, picks, output)
    else:
        node.emit(transposition(source, order), (source,), output)


def transposition(source: Tensor, order: Sequence[int]) -> Transpose:
    return Transpose(tuple(prod(source.shape[axis + 1 :]) for axis in order))

"""TRANSPOSE."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from codegen.graph import Operator, Tensor
from codegen.operators.node import Node, UnsupportedError, axis_of, imports, movable, require_shape


@dataclass(frozen=True, eq=False)
class Transpose(Operator):
    strides: tuple[int, ...]
    """For each axis of the output, how many elements a step along it moves in the input."""


@imports("TRANSPOSE", note="any order of axes")
def _import_transpose(node: Node) -> None:
    source, output = node.input(0), node.output
    order = [axis_of(source, axis) for axis in node.integers(1)]
    if sorted(order) != list(range(len(source.shape))):
        raise UnsupportedError("its order must name each axis once; export the model again")
    require_shape(output, tuple(source.shape[axis] for axis in order))
    movable(source, output)
    moved = [axis for axis in order if source.shape[axis] > 1]
    if source.data is not None:
        node.fold(source.data.transpose(order))
    elif moved == sorted(moved):
        node.alias(source)
    else:
        node.emit(transposition(source, order), (source,), output)


def transposition(source: Tensor, order: Sequence[int]) -> Transpose:
    return Transpose(tuple(prod(source.shape[axis + 1 :]) for axis in order))

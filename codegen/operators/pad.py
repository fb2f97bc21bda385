"""PAD. Before a convolution it is folded away."""

from dataclasses import dataclass

from codegen.graph import Operator
from codegen.operators.node import Node, UnsupportedError, imports, int8


@dataclass(frozen=True, eq=False)
class Pad(Operator):
    before: tuple[int, ...]
    value: int


@imports("PAD")
def _import_pad(node: Node) -> None:
    source, output, amounts = int8(node.input(0)), int8(node.output), node.constant(1)
    if amounts.shape != (len(source.shape), 2) or (amounts < 0).any():
        raise UnsupportedError("it needs two amounts, 0 or more, for each dimension")
    if tuple(amounts.sum(axis=1) + source.shape) != output.shape:
        raise UnsupportedError("its output's shape does not follow from its amounts")
    node.emit(Pad(tuple(amounts[:, 0].tolist()), output.zero_point), (source,), output)

"""PRELU: a slope for the negative values, for each channel or element."""

from dataclasses import dataclass

from codegen.operators.elementwise import Elementwise, broadcast
from codegen.operators.node import Node, imports, int8, scaling


@dataclass(frozen=True, eq=False)
class Prelu(Elementwise):
    positive_scaling: tuple[int, int]
    negative_scaling: tuple[int, int]
    """Applied to the input times the slope."""


@imports("PRELU", note="the slopes broadcast")
def _import_prelu(node: Node) -> None:
    source, slopes, output = int8(node.input(0)), int8(node.input(1)), int8(node.output)
    op = Prelu(
        scaling(source.scale / output.scale),
        scaling(source.scale * slopes.scale / output.scale, largest=255 * 255),
    )
    node.emit(op, broadcast(source, slopes, output), output)

"""A map of one row holds the same bytes as a map of one column, and so may be taken as either.

Streams go row by row, so they need time to run down the rows. Tiles need it to run across.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from codegen.graph import Graph, Layer, Tensor
from codegen.operators.binary import Binary
from codegen.operators.convolution import Conv
from codegen.operators.table import Table
from codegen.operators.window import Windowed

# A stream has a table entry for each row of each layer, and planning takes time for each.
_MOST_ROWS = 1024


def stand_sequences_up(graph: Graph) -> Graph:
    """Make the one-row maps of a 1-D network, as Keras writes them, into columns."""

    def lies_flat(layer: Layer[Any]) -> bool:
        tensors = (*layer.inputs, layer.output)
        return (
            isinstance(layer.op, Windowed | Binary | Table)
            and layer.op.is_rowwise(layer)
            and all(tensor.rows == 1 for tensor in tensors)
            and 1 < max(tensor.columns for tensor in tensors) <= _MOST_ROWS
        )

    layers = tuple(turned(layer) if lies_flat(layer) else layer for layer in graph.layers)
    return replace(graph, layers=layers)


@lru_cache(maxsize=4096)
def turned(layer: Layer[Any]) -> Layer[Any]:
    """The same layer with rows for columns. Each of its tensors must have only one of either."""
    op = layer.op
    if isinstance(op, Windowed):
        op = replace(op, rows=op.columns, columns=op.rows)
    if isinstance(op, Conv):
        op = replace(op, weights=op.weights.swapaxes(1, 2))
    inputs = tuple(map(_turned_view, layer.inputs))
    return replace(layer, op=op, inputs=inputs, output=_turned_view(layer.output))


def _turned_view(tensor: Tensor) -> Tensor:
    return tensor.view(1, tensor.columns, tensor.rows, tensor.channels)

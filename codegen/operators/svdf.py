"""SVDF: a matrix, a ring of its latest results, and a filter over time for each of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tflite

from codegen.dtype import SIGNED, DType
from codegen.graph import Array, Excerpt, Layer, State
from codegen.operators.checks import UnsupportedError, quantized, scaling
from codegen.operators.matrices import biases_of, stacked_matrices, weights_of
from codegen.operators.node import Node
from codegen.operators.registry import imports
from codegen.operators.ring import Append
from codegen.operators.window import Slide, Windowed

_STATE = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class TimeFilter(Windowed):
    """Each output is the sum of `rank` neighbouring channels, each filtered down all the rows."""

    weights: Array
    """They lie as [row, channel]."""
    rank: int
    bias: Array
    """It includes the share of the input's zero point."""
    scaling: tuple[int, int]

    def macs(self, layer: Layer[Any]) -> int:
        return int(self.weights.size)


@imports(
    "SVDF",
    note="[keeps its state](state.md), of int8 or int16; any rank, a batch of 1",
    state_slots=(_STATE,),
)
def _import_svdf(node: Node) -> None:
    source, output = (quantized(t, [DType.INT8]) for t in (node.input(0), node.output))
    state, rank = quantized(node.input(_STATE), SIGNED), node.options(tflite.SVDFOptions).Rank()
    features, taps = node.input(1), node.input(2)
    filters, memory = taps.columns, taps.channels
    if source.size != source.channels:
        raise UnsupportedError(f"{source.name} is a batch; export with batch size 1")
    if rank < 1 or filters % rank or state.size != filters * memory:
        raise UnsupportedError("its rank, weights and state do not agree; export the model again")
    source, units = source.view(1, 1, 1, source.size), filters // rank
    output = node.shaped((1, units)).view(1, 1, 1, units)

    newest = node.intermediate(node.memory.take(state), 1, 1, 1, filters)
    matrix = stacked_matrices(source, [features], filters, np.zeros(filters, np.int64), newest)
    node.emit(matrix, (source,), newest)

    # The file holds each filter's history in one piece, and a ring each step's.
    before = node.intermediate(state, 1, memory, 1, filters)
    ring = replace(before, index=state.index, excerpt=Excerpt(filters, memory, (0, memory)))
    first = np.full(ring.size, state.zero_point * (state.dtype is DType.INT8))
    node.memory.owned.append(State(before, ring, first, "ring"))
    node.emit(Append(), (newest, before), ring)

    weights = weights_of(taps, (filters, memory), state.dtype).astype(np.int64)
    offsets = state.zero_point * weights.reshape(units, -1).sum(axis=1)
    # Like TFLite Micro, it leaves the fused activation to the output's own range.
    op = TimeFilter(
        rows=Slide(memory),
        weights=weights.T,
        rank=rank,
        bias=biases_of(node.optional(3), units) - offsets,
        scaling=scaling(state.scale * taps.scale / output.scale, largest=1),
    )
    node.emit(op, (ring,), output)

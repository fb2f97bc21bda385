"""Passes over the layers that only copy."""

from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from codegen.graph import Array, Graph, Layer, Tensor
from codegen.operators.concatenation import Concatenate
from codegen.operators.depth_to_space import DepthMove
from codegen.operators.formula import MOST_OPERANDS
from codegen.operators.pad import Pad
from codegen.operators.rearrange import Rearrange
from codegen.operators.select import Lookup, Select
from codegen.operators.transpose import Transpose
from codegen.passes.fusion import drop_unused_layers

_LONGEST_CHAIN = 8


def merge_moves(graph: Graph) -> Graph:
    """Make one selection of a chain of moves that comes to no more than that.

    So Keras's UpSampling2D, and a channel shuffle spelt with transposes and a GATHER, stream.
    Only chains with a `Rearrange` are merged, as stored Configs name the layers of the others.
    """
    layers = tuple(_merged(graph, layer) or layer for layer in graph.layers)
    return drop_unused_layers(replace(graph, layers=layers))


def _merged(graph: Graph, last: Layer[Any]) -> Layer[Any] | None:
    chain: list[Layer[Any]] = []
    layer: Layer[Any] | None = last
    while layer is not None and only_moves(layer) and len(chain) < _LONGEST_CHAIN:
        chain.append(layer)
        position = graph.producers.get(layer.input.index)
        layer = None if position is None else graph.layers[position]
    if not any(isinstance(link.op, Rearrange) for link in chain):
        return None
    shapes = {view.shape for view in graph.views(last.output)}
    output = last.output.view(*shapes.pop()) if len(shapes) == 1 else last.output
    best, places, rearranged = None, np.arange(output.size), False
    for link in chain:
        numbered = replace(link.input, data=np.arange(link.input.size).reshape(link.input.shape))
        places = np.ravel(link.op.output_values(replace(link, inputs=(numbered,))))[places]
        rearranged |= isinstance(link.op, Rearrange)
        source = graph.tensors[link.input.index]
        if rearranged and (op := _as_selection(places, source, output)):
            best = replace(last, op=op, inputs=(source,), output=output)
    return best


def _as_selection(places: Array, source: Tensor, output: Tensor) -> Rearrange | None:
    """Returns a selection if each output row has one source row, and likewise the columns and the
    channels.
    """
    rows, columns, channels = np.unravel_index(places.reshape(output.geometry), source.geometry)
    picks = rows[:, :1, :1], columns[:1, :, :1], channels[:1, :1, :]
    if any(
        (pick != whole).any() for pick, whole in zip(picks, (rows, columns, channels), strict=True)
    ):
        return None
    rows, columns, channels = (pick.ravel() for pick in picks)
    return Rearrange(Lookup(rows, rows), Lookup(columns, columns), channels)


def only_moves(layer: Layer[Any]) -> bool:
    """Whether each output element is one of its only input's."""
    return isinstance(layer.op, Select | Transpose | DepthMove) and not isinstance(layer.op, Pad)


def reuse_concatenations(graph: Graph) -> Graph:
    """Let a concatenation read an earlier one in place of the parts that they share.

    The converter flattens a DenseNet block so that each lists every part so far. Those would all
    stay in the arena, beside their copies.
    """
    layers = list(graph.layers)
    joins = [p for p, layer in enumerate(layers) if isinstance(layer.op, Concatenate)]
    # Backwards, so that each finds the longest earlier one while that still lists its own parts.
    for position in reversed(joins):
        later = layers[position]
        sharing = {p for _, part in later.activations for p in graph.readers[part.index]}
        for earlier in sorted((p for p in sharing if p < position), reverse=True):
            if inputs := _reusing(graph, earlier, later):
                layers[position] = replace(later, inputs=inputs)
                break
    return replace(graph, layers=tuple(layers))


def _reusing(graph: Graph, position: int, later: Layer[Any]) -> tuple[Tensor, ...] | None:
    earlier = graph.layers[position]
    if not isinstance(earlier.op, Concatenate):
        return None
    for _, part in earlier.activations:
        others = (graph.layers[p].op for p in graph.readers[part.index] if p > position)
        if part.index in graph.output_indices or not all(
            isinstance(op, Concatenate) for op in others
        ):
            return None
    shared, parts = ([(t.index, t.shape) for t in layer.inputs] for layer in (earlier, later))
    if parts[: len(shared)] == shared:
        return earlier.output, *later.inputs[len(shared) :]
    if parts[-len(shared) :] == shared:
        return *later.inputs[: -len(shared)], earlier.output
    return None


def divide_concatenations(graph: Graph) -> Graph:
    """Join many tensors in groups first, since each is an argument of the layer's function."""
    layers: list[Layer[Any]] = []
    made_up = count(min(-1, *graph.tensors) - 1, -1)
    for layer in graph.layers:
        first, parts = len(layers) - layer.part, list(layer.inputs)
        while isinstance(layer.op, Concatenate) and len(groups := _grouped(parts)) > 1:
            parts = []
            for group in groups:
                shape = *layer.output.shape[:-1], sum(part.channels for part in group)
                parts.append(replace(layer.output, index=next(made_up), shape=shape))
                layers.append(
                    replace(layer, inputs=tuple(group), output=parts[-1], part=len(layers) - first)
                )
        layers.append(replace(layer, inputs=tuple(parts), part=len(layers) - first))
    return replace(graph, layers=tuple(layers))


def _grouped(parts: list[Tensor]) -> list[list[Tensor]]:
    groups: list[list[Tensor]] = [[]]
    activations = 0
    for part in parts:
        if part.data is None:
            if activations == MOST_OPERANDS:
                groups.append([])
            activations = activations % MOST_OPERANDS + 1
        groups[-1].append(part)
    return groups

"""Passes that make layers disappear into their neighbours."""

from dataclasses import replace
from typing import Any

import numpy as np

from codegen.dtype import DType
from codegen.graph import Graph, Layer
from codegen.operators.convolution import Conv
from codegen.operators.pad import Pad
from codegen.operators.per_value import PerValue
from codegen.operators.table import Table


def drop_unused_layers(graph: Graph) -> Graph:
    needed = set(graph.output_indices)
    kept = []
    for layer in reversed(graph.layers):
        if layer.output.index in needed:
            needed.update(tensor.index for tensor in layer.inputs)
            kept.append(layer)
    return replace(graph, layers=tuple(reversed(kept)))


def fold_padding(graph: Graph) -> Graph:
    """Let a convolution read the input of the PAD before it."""
    pads = {layer.output.index: layer for layer in graph.layers if isinstance(layer.op, Pad)}

    def folded(layer: Layer[Any]) -> Layer[Any]:
        op = layer.op
        pad = pads.get(layer.input.index) if isinstance(op, Conv) else None
        if pad is None or pad.op.value != op.input_zero_point:
            return layer
        before, after = pad.input.shape, layer.input.shape
        if after != pad.output.shape or len(after) != 4 or before[::3] != after[::3]:
            return layer
        op = replace(
            op,
            rows=replace(op.rows, pad=op.rows.pad + pad.op.before[1]),
            columns=replace(op.columns, pad=op.columns.pad + pad.op.before[2]),
            batches=after[0],
        )
        return replace(layer, op=op, inputs=pad.inputs)

    return drop_unused_layers(replace(graph, layers=tuple(map(folded, graph.layers))))


def fuse_tables(graph: Graph) -> Graph:
    """Merge a table into the table before it, and a mere clamp into the layer before it."""
    layers: list[Layer[Any]] = []
    writers: dict[int, int] = {}
    for layer in graph.layers:
        position, fused = None, None
        index = layer.activations[0][1].index
        is_private = len(graph.readers[index]) == 1 and index not in graph.output_indices
        if is_private and (position := writers.get(index)) is not None:
            fuse = _fused if isinstance(layer.op, Table) else _clamped
            fused = fuse(layers[position], layer)
        if position is None or fused is None:
            position = len(layers)
            layers.append(layer)
        else:
            layers[position] = fused
        writers[layer.output.index] = position
    return replace(graph, layers=tuple(layers))


def _fused(first: Layer[Any], table: Layer[Table]) -> Layer[Any] | None:
    results, output = table.op.results, table.output.view(*first.output.shape)
    low, high = table.input.limits
    if isinstance(first.op, Table):
        return replace(first, op=Table(results[first.op.results - low]), output=output)
    if output.dtype != first.output.dtype:
        return None
    bounds = int(results[0]), int(results[-1])
    is_clamp = np.array_equal(results, np.clip(np.arange(low, high + 1), *bounds))
    if is_clamp and (op := first.op.clamped(*bounds)):
        return replace(first, op=op, output=output)
    return None


def _clamped(first: Layer[Any], layer: Layer[Any]) -> Layer[Any] | None:
    """A function of int16 has no table, so it is tried: on a few values, and then on all."""
    constants = [tensor for tensor in layer.inputs if tensor.data is not None]
    if (
        not isinstance(layer.op, PerValue)
        or {first.output.dtype, layer.output.dtype} != {DType.INT16}
        or len(layer.activations) > 1
        or any(tensor.size > 1 for tensor in constants)
    ):
        return None
    for step in (2**8 + 1, 1):
        values = np.arange(-(2**15), 2**15, step, dtype=np.int16)
        arguments = (values if t.data is None else t.data.ravel() for t in layer.inputs)
        results = layer.op.apply(layer, *arguments)
        if not np.array_equal(results, np.clip(values, results[0], results[-1])):
            return None
    op = first.op.clamped(int(results[0]), int(results[-1]))
    return op and replace(first, op=op, output=layer.output.view(*first.output.shape))

"""Turns whatever follows from one byte, element by element, into a table of that byte.

A float island then costs one look-up, or after a mere move of its values, nothing.
"""

from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from codegen.dtype import BYTES, QUANTIZED, DType
from codegen.graph import Array, Graph, Layer, Tensor
from codegen.operators.concatenation import Concatenate
from codegen.operators.float_conversion import QuantizeFloats
from codegen.operators.pad import Pad
from codegen.operators.per_value import PerValue
from codegen.operators.table import Table
from codegen.passes.editing import Editor
from codegen.passes.fusion import drop_unused_layers
from codegen.passes.moves import only_moves


class _Function(NamedTuple):
    """Each element of a tensor is the result for the same element of `source`."""

    source: Tensor
    results: Array


def tabulate(graph: Graph) -> Graph:
    graph = _quantized_early(graph)
    functions: dict[int, _Function] = {}
    layers: list[Layer[Any]] = []
    parts = {layer.index: layer.part + 1 for layer in graph.layers}
    made_up = count(min(-1, *graph.tensors) - 1, -1)
    for layer in graph.layers:
        known = functions.get(layer.input.index)
        if known and layer.input.dtype not in QUANTIZED and only_moves(layer):
            # The bytes are moved in place of their results.
            source, output = known.source, layer.output
            moved = replace(source, index=next(made_up), name=output.name, shape=output.shape)
            layers.append(replace(layer, inputs=(source.view(*layer.input.shape),), output=moved))
            functions[output.index] = _Function(moved, known.results)
            table = _table(layer, functions[output.index])
            layers.append(replace(table, part=layer.part + parts[layer.index]))
        elif function := _function_of(layer, functions):
            functions[layer.output.index] = function
            layers.append(_table(layer, function) if _gains(layer, function) else layer)
        else:
            layers.append(layer)
    return _without_copies(drop_unused_layers(replace(graph, layers=tuple(layers))), graph)


def _quantized_early(graph: Graph) -> Graph:
    """Quantise floats before they are joined or padded, where the island may come to a table."""
    editor, writers = Editor(graph), {layer.output.index: layer for layer in graph.layers}

    def quantized(reals: Tensor, output: Tensor, last: Layer[Any]) -> Tensor:
        """Emits what writes `output`, in the place of the layer `last`."""
        if reals.data is not None:
            return replace(output, data=last.op.apply(last, reals.data))
        join = writers.get(reals.index)
        if (
            join is None
            or not isinstance(join.op, Concatenate | Pad)
            or len(graph.readers[reals.index]) > 1
        ):
            return editor.emit(last.operator, last.op, (reals,), output, last.index)
        parts = tuple(quantized(t, editor.tensor(output).view(*t.shape), last) for t in join.inputs)
        op = join.op
        if isinstance(op, Pad):
            op = replace(op, fill=last.op.apply(last, np.array(op.fill)).item())
        return editor.emit(join.operator, op, parts, output.view(*join.output.shape), join.index)

    for layer in graph.layers:
        join = writers.get(layer.input.index)
        if isinstance(layer.op, QuantizeFloats) and join and isinstance(join.op, Concatenate | Pad):
            quantized(layer.input, layer.output, layer)
        else:
            editor.layers.append(layer)
    return drop_unused_layers(replace(graph, layers=tuple(editor.layers)))


def _function_of(layer: Layer[Any], functions: dict[int, _Function]) -> _Function | None:
    if not isinstance(layer.op, PerValue | Table):
        return None
    sources, arguments = {}, []
    for tensor in layer.inputs:
        if tensor.data is not None:
            if (tensor.data != tensor.data.flat[0]).any():
                return None
            values = np.full(256, tensor.data.flat[0])
        elif tensor.size == layer.output.size and (known := _known(tensor, functions)):
            sources[known.source.index], values = known
        else:
            return None
        arguments.append(replace(tensor, shape=(256,), data=values))
    if len(sources) != 1:
        return None
    on_every_byte = replace(layer, inputs=tuple(arguments), output=layer.output.view(256))
    (source,) = sources.values()
    return _Function(source, layer.op.output_values(on_every_byte))


def _known(tensor: Tensor, functions: dict[int, _Function]) -> _Function | None:
    if tensor.index in functions or tensor.dtype not in BYTES:
        return functions.get(tensor.index)
    return _Function(tensor, np.arange(tensor.limits[0], tensor.limits[1] + 1, dtype=tensor.dtype))


def _gains(layer: Layer[Any], function: _Function) -> bool:
    """One step from the byte to a wide type is smaller than its table, and as fast."""
    direct = all(tensor.index == function.source.index for _, tensor in layer.activations)
    return isinstance(layer.op, PerValue) and (layer.output.dtype.size == 1 or not direct)


def _table(layer: Layer[Any], function: _Function) -> Layer[Table]:
    results, source = function.results, function.source.view(*layer.output.shape)
    results = results if layer.output.dtype is DType.FLOAT32 else results.astype(np.int64)
    return replace(layer, op=Table(results), inputs=(source,))


def _without_copies(graph: Graph, original: Graph) -> Graph:
    """A move that this pass made writes the output of a table that changes nothing."""
    layers: list[Layer[Any] | None] = list(graph.layers)
    for position, layer in enumerate(graph.layers):
        source = layer.input
        if source.index in original.tensors or not isinstance(layer.op, Table):
            continue
        unchanged = np.array_equal(layer.op.results, np.arange(256) + source.limits[0])
        if unchanged and source.dtype is layer.output.dtype and graph.reading(source) == [layer]:
            move = graph.layers[graph.producers[source.index]]
            output = layer.output.view(*move.output.shape)
            layers[graph.producers[source.index]] = replace(move, output=output)
            layers[position] = None
    return replace(graph, layers=tuple(filter(None, layers)))

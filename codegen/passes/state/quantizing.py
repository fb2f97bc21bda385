"""Keeps a state of floats quantised, where that is the only way in which it is read.

By default the converter leaves variables in float32, so a step would quantise a whole history.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from codegen.dtype import DType
from codegen.graph import Array, Graph, Layer, State, Tensor
from codegen.operators.concatenation import Concatenate
from codegen.operators.float_conversion import Dequantize, QuantizeFloats
from codegen.operators.select import Select
from codegen.passes.editing import Editor
from codegen.passes.fusion import drop_unused_layers


def quantize_float_states(graph: Graph) -> Graph:
    for position in range(len(graph.states)):
        state = graph.states[position]
        if state.kind == "copied" and state.read.dtype is DType.FLOAT32:
            held = _moved_from(graph, state.read)
            if quantize := _only_exit(graph, state, held):
                graph = drop_unused_layers(_in_codes(graph, state, held, quantize))
    return graph


def _moved_from(graph: Graph, read: Tensor) -> set[int]:
    """The tensor, and the slices and joins that hold some of its values."""
    held = {read.index}
    for layer in graph.layers:
        if type(layer.op) in (Select, Concatenate) and any(t.index in held for t in layer.inputs):
            held.add(layer.output.index)
    return held


def _only_exit(graph: Graph, state: State, held: set[int]) -> Layer[Any] | None:
    """The QUANTIZE through which alone those values reach the rest of the model."""
    leaving = (*graph.outputs, *(each.written for each in graph.states if each is not state))
    exits = [
        layer
        for layer in graph.layers
        if layer.output.index not in held and any(t.index in held for t in layer.inputs)
    ]
    if len(exits) != 1 or any(tensor.index in held for tensor in leaving):
        return None
    return exits[0] if isinstance(exits[0].op, QuantizeFloats) else None


def _in_codes(graph: Graph, state: State, held: set[int], quantize: Layer[Any]) -> Graph:
    editor, like = Editor(graph), quantize.output
    writers = {layer.output.index: layer for layer in graph.layers}
    twins = {index: editor.tensor(like) for index in sorted(held)} | {quantize.input.index: like}

    def codes(reals: Tensor) -> Tensor:
        if reals.data is not None:
            return replace(editor.tensor(like, *reals.shape), data=_apply(quantize, reals.data))
        if reals.index in twins:
            return twins[reals.index].view(*reals.shape)
        if (writer := writers.get(reals.index)) and _undoes(quantize, writer):
            return writer.input.view(*reals.shape)
        result = editor.tensor(like, *reals.shape)
        return editor.emit(quantize.operator, quantize.op, (reals,), result, quantize.index)

    for layer in graph.layers:
        if layer.output.index in held:
            inputs = tuple(map(codes, layer.inputs))
            editor.layers.append(replace(layer, inputs=inputs, output=codes(layer.output)))
        elif layer is not quantize:
            editor.layers.append(layer)
    kept = State(codes(state.read), codes(state.written), _apply(quantize, state.first))
    states = tuple(kept if each is state else each for each in graph.states)
    return replace(graph, layers=tuple(editor.layers), states=states)


def _undoes(quantize: Layer[Any], writer: Layer[Any]) -> bool:
    source, result = writer.input, quantize.output
    if not isinstance(writer.op, Dequantize) or source.dtype is not result.dtype:
        return False
    every = np.arange(source.limits[0], source.limits[1] + 1)
    return np.array_equal(_apply(quantize, _apply(writer, every)), every)


def _apply(layer: Layer[Any], values: Array) -> Array:
    return np.asarray(layer.op.apply(layer, values))

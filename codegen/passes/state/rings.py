"""Makes a ring of each state that only shifts, and copies what cannot be read where it lies."""

from dataclasses import replace
from math import gcd
from typing import Any, NamedTuple

import numpy as np

from codegen.graph import Array, Graph, Layer, State, Tensor
from codegen.operators.concatenation import Concatenate
from codegen.operators.convolution import Conv
from codegen.operators.elementwise import Elementwise
from codegen.operators.ring import Append
from codegen.operators.select import Select
from codegen.operators.window import Slide, Windowed
from codegen.passes.editing import Editor
from codegen.passes.fusion import drop_unused_layers


class _Shift(NamedTuple):
    """A state whose older part is joined to new values, and whose next value is the newer end."""

    state: State
    join: Layer[Concatenate]

    @property
    def first(self) -> Array:
        """The first values of the whole ring.

        The first step overwrites whatever the state does not give.
        """
        values, size = np.ravel(self.state.first), self.join.output.size
        kept = values[len(values) - self.join.input.size :]
        return np.resize(kept[::-1], size)[::-1]


def settle_states(graph: Graph) -> Graph:
    return _with_copies(_shaped_for_readers(_with_rings(graph)))


def _with_rings(graph: Graph) -> Graph:
    shifts = {shift.join: shift for state in graph.states if (shift := _shift(graph, state))}
    editor = Editor(graph)
    for layer in graph.layers:
        if shift := shifts.get(layer):
            new, window = layer.inputs[1], layer.output
            row = gcd(new.size, window.size)
            editor.append(new, window.view(1, window.size // row, 1, row), shift.first, layer.index)
        else:
            editor.layers.append(layer)
    shifted = {shift.state for shift in shifts.values()}
    states = (*(state for state in graph.states if state not in shifted), *editor.states)
    return drop_unused_layers(replace(graph, layers=tuple(editor.layers), states=states))


def _shift(graph: Graph, state: State) -> _Shift | None:
    """The old values are dropped before the join, after it, or both."""
    read, written = state.read, state.written
    if state.kind != "copied" or read.index in graph.output_indices:
        return None
    join = _only_reader(graph, read)
    if join and _takes_the_end(join):
        join = _only_reader(graph, join.output)
    if not join or not isinstance(join.op, Concatenate) or join.output.geometry[:2] != (1, 1):
        return None
    old, *new = join.inputs
    if len(new) != 1 or new[0].data is not None or not _is_end_of(graph, old, read):
        return None
    # Of a longer state, the part that the next step drops unread does not matter.
    fits = new[0].index != old.index and _is_end_of(graph, written, join.output)
    return _Shift(state, join) if fits else None


def _only_reader(graph: Graph, tensor: Tensor) -> Layer[Any] | None:
    readers = graph.reading(tensor)
    return readers[0] if len(readers) == 1 and tensor.index not in graph.output_indices else None


def _is_end_of(graph: Graph, part: Tensor, whole: Tensor) -> bool:
    if part.index == whole.index or part.index not in graph.producers:
        return part.index == whole.index
    writer = graph.layers[graph.producers[part.index]]
    return writer.input.index == whole.index and _takes_the_end(writer)


def _takes_the_end(layer: Layer[Any]) -> bool:
    if type(layer.op) is not Select:
        return False
    places = np.arange(layer.input.size)
    taken = layer.op.output_values(replace(layer, inputs=(replace(layer.input, data=places),)))
    return np.array_equal(taken.ravel(), places[len(places) - taken.size :])


def _shaped_for_readers(graph: Graph) -> Graph:
    """A ring takes the rows of its first reader that goes by rows, if a step adds whole ones."""
    layers, windows = list(graph.layers), {}
    for position, layer in enumerate(graph.layers):
        if not isinstance(layer.op, Append):
            continue
        new, window = layer.input, layer.output
        views = [
            view
            for reader in graph.reading(window)
            for view in reader.inputs
            if view.index == window.index and _goes_by_rows(reader, view)
        ]
        if shape := next((v.geometry for v in views if new.nbytes % v.row_bytes == 0), None):
            before, window = (tensor.view(1, *shape) for tensor in (layer.inputs[1], window))
            rows = new.view(1, new.nbytes // window.row_bytes, *shape[1:])
            layers[position] = replace(layer, inputs=(rows, before), output=window)
        windows[window.index] = layers[position]
    states = tuple(
        replace(state, read=ring.inputs[1], written=ring.output)
        if state.kind == "ring" and (ring := windows[state.written.index])
        else state
        for state in graph.states
    )
    return replace(graph, layers=tuple(layers), states=states)


def _goes_by_rows(layer: Layer[Any], view: Tensor) -> bool:
    """Whether its kernels find each row of this input on its own."""
    by_rows = isinstance(layer.op, Windowed | Select | Elementwise) and layer.op.is_rowwise(layer)
    return by_rows and view.rows > 1


def _with_copies(graph: Graph) -> Graph:
    editor, copies = Editor(graph), dict[int, Tensor]()

    def in_the_arena(view: Tensor) -> Tensor:
        if view.index not in copies:
            copies[view.index] = editor.copy(graph.tensors.get(view.index, view))
        return replace(view, index=copies[view.index].index, data=None, excerpt=None)

    def readable(layer: Layer[Any], view: Tensor) -> Tensor:
        if not graph.is_ring(view) or view.index not in graph.producers:
            return view
        as_it_lies = view.geometry == graph.tensors[view.index].geometry
        return view if as_it_lies and _goes_by_rows(layer, view) else in_the_arena(view)

    def outlasting(tensor: Tensor) -> Tensor:
        elsewhere = tensor.index in graph.kept or tensor.data is not None
        return in_the_arena(tensor) if elsewhere else tensor

    for layer in graph.layers:
        layer = _over_the_rows(graph, layer)
        inputs = tuple(readable(layer, view) for view in layer.inputs)
        editor.layers.append(replace(layer, inputs=inputs))
    outputs = tuple(map(outlasting, graph.outputs))
    states = tuple(
        replace(state, written=outlasting(state.written)) if state.kind == "copied" else state
        for state in graph.states
        if state.kind != "in place" or graph.readers[state.read.index]
    )
    return replace(graph, layers=tuple(editor.layers), outputs=outputs, states=states)


def _over_the_rows(graph: Graph, layer: Layer[Any]) -> Layer[Any]:
    """A fully connected layer on a flattened ring is a convolution as tall as that ring."""
    op, view = layer.op, layer.input
    if not isinstance(op, Conv) or not graph.is_ring(view) or view.geometry[:2] != (1, 1):
        return layer
    if not op.is_pointwise:
        return layer
    rows, columns, channels = graph.tensors[view.index].geometry
    weights = op.weights.reshape(-1, rows, columns, channels)
    op = replace(op, weights=weights, rows=Slide(rows), columns=Slide(columns))
    return replace(layer, op=op, inputs=(view.view(1, rows, columns, channels),))

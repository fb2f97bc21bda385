"""From a model of a sliding window to one that takes only the window's newest frames.

A layer that moves with the window computes only its new rows, and what its readers need of the
older ones stays in a ring. A reset fills the rings as a window of real zeros would, so every step
gives exactly what the whole model gives on the latest window.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import gcd
from typing import Any

import numpy as np

from codegen.errors import ConfigError
from codegen.graph import Array, Excerpt, Graph, Layer, Span, Tensor, Window
from codegen.operators.pool import Pool
from codegen.operators.select import Lookup, Select
from codegen.operators.transpose import transposition
from codegen.operators.window import Windowed
from codegen.passes.editing import Editor
from codegen.passes.state.motion import (
    Motions,
    Upright,
    brings_time_first,
    follow,
    input_motion,
    row_size,
)

_CURE = "Use input.delivery: whole."


def take_frames(graph: Graph, axis: int | None, hop: int | None) -> Graph:
    if graph.states:
        raise ConfigError(f"This model keeps state, so it takes a step at a time already. {_CURE}")
    if len(graph.inputs) > 1:
        raise ConfigError(f"This model cannot take frames: it has several inputs. {_CURE}")
    (source,) = graph.inputs
    axis = _time_axis(graph, axis)
    hop = hop or _least_hop(graph, axis)
    if hop > source.shape[axis]:
        raise ConfigError(f"input.hop cannot be {hop}: give 1 to {source.shape[axis]}, the window.")
    motions = follow(graph, input_motion(source, axis, hop))
    recomputed = (*_recomputed(graph, motions), *_walked_through(graph, motions))
    window = Window(source.source_spec, axis, hop, recomputed)
    return _Rewriter(graph, motions).rewritten(window)


def _time_axis(graph: Graph, given: int | None) -> int:
    """The first that is longer than 1, unless the model begins by moving another before it."""
    (source,) = graph.inputs
    long = [axis for axis, size in enumerate(source.shape) if size > 1]
    if not long:
        raise ConfigError(f"This model cannot take frames: its input is one value. {_CURE}")
    if given is None:
        first = graph.layers[0]
        turned = (axis for axis in long if brings_time_first(first, input_motion(source, axis, 1)))
        return next(turned, long[0])
    if not -len(source.shape) <= given < len(source.shape) or given % len(source.shape) not in long:
        raise ConfigError(
            f"input.time_axis cannot be {given}: the input is {'×'.join(map(str, source.shape))}, "
            f"so give {' or '.join(map(str, long))}."
        )
    return given % len(source.shape)


def _least_hop(graph: Graph, axis: int) -> int:
    """One frame, times each stride that alone keeps a layer from moving with the window."""
    (source,) = graph.inputs
    hop, motions = 1, follow(graph, input_motion(source, axis, 1))
    while True:
        for layer, obstacle in motions.obstacles.items():
            longer = hop * obstacle.factor
            if hop < longer <= source.shape[axis] // 2:
                trial = follow(graph, input_motion(source, axis, longer))
                if layer in trial.streamed or not obstacle.is_stride:
                    hop, motions = longer, trial
                    break
        else:
            return hop


def _recomputed(graph: Graph, motions: Motions) -> Iterator[str]:
    for position, layer in enumerate(graph.layers):
        name, upright = f"Operator {layer.index} ({layer.operator})", motions.streamed.get(layer)
        if upright and isinstance(layer.op, Pool) and upright.layer.output.rows == 1:
            yield f"{name} is recomputed at each step: it pools over the whole window."
        elif all(tensor.index in motions.moving for _, tensor in layer.activations) and not upright:
            last = _last_to_follow(graph, position)
            after = f", and so is what follows from it, up to operator {last}" * (
                last != layer.index
            )
            yield f"{name} is recomputed at each step{after}: {motions.obstacles[layer]}."


def _walked_through(graph: Graph, motions: Motions) -> Iterator[str]:
    """Tells whether the window is walked through, as an unrolled recurrent layer does."""
    for index in motions.moving:
        takers = [
            layer
            for layer in graph.reading(graph.tensors[index])
            if isinstance(layer.op, Select)
            and layer in motions.streamed
            and layer.output.index not in motions.moving
        ]
        if len(takers) > 1:
            yield (
                f"Operator {takers[0].index} ({takers[0].operator}) is recomputed at each step, "
                "and so is what follows from it: the model goes through the window's frames singly."
            )


def _last_to_follow(graph: Graph, position: int) -> int:
    last = graph.layers[position]
    following = {last.output.index}
    for layer in graph.layers[position + 1 :]:
        if any(tensor.index in following for tensor in layer.inputs):
            following.add((last := layer).output.index)
    return last.index


class _Rewriter:
    def __init__(self, graph: Graph, motions: Motions) -> None:
        self._graph, self._motions, self._editor = graph, motions, Editor(graph)
        self._fresh: dict[int, tuple[Tensor, int]] = {}
        """What a step computes of each moving tensor, and the element after its last."""
        self._parts: dict[tuple[int, Span], Tensor] = {}
        self._wholes: dict[int, Tensor] = {}
        self._at_rest = self._values_at_rest()

    def rewritten(self, window: Window) -> Graph:
        (source,), editor = self._graph.inputs, self._editor
        shape = list(source.shape)
        shape[window.axis] = window.hop
        frames = upright = source.view(*shape)
        if (lanes := self._motions.moving[source.index].lanes) > 1 and window.hop > 1:
            upright = self._transposed(frames, lanes, window.hop)
        self._fresh[source.index] = upright, source.size
        for layer in self._graph.layers:
            if streamed := self._motions.streamed.get(layer):
                self._stream(streamed)
            else:
                inputs = tuple(map(self._whole, layer.inputs))
                editor.layers.append(replace(layer, inputs=inputs))
        outputs = tuple(map(self._whole, self._graph.outputs))
        layers, states = tuple(editor.layers), tuple(editor.states)
        return Graph(layers, (frames,), outputs, states, window, sha256=self._graph.sha256)

    def _stream(self, upright: Upright) -> None:
        layer, slide, motion = upright
        output, op = layer.output, layer.op
        first, end = upright.rows_for(self._motions.wanted[output.index])
        first = max(first, end - motion.shift // row_size(output))
        low, high = upright.sources((first, end))

        def given(view: Tensor) -> Tensor:
            if view.data is not None:
                return view.view(1, *view.geometry)
            part = self._part(view.index, (low * row_size(view), high * row_size(view)))
            return _seen_as(view, part).view(1, high - low, view.columns, view.channels)

        if isinstance(op, Windowed):
            op = replace(op, rows=replace(slide, pad=0))
        elif isinstance(op, Select):
            picks = np.arange(end - first) * slide.stride
            op = Select(Lookup(picks, picks), op.columns, op.channels, op.fill)
        fresh = output.view(1, end - first, output.columns, output.channels)
        fresh = replace(fresh, excerpt=Excerpt(motion.lanes, output.rows, (first, end)))
        inputs = tuple(map(given, layer.inputs))
        self._editor.layers.append(replace(layer, op=op, inputs=inputs, output=fresh))
        self._fresh[output.index] = fresh, end * row_size(output)

    def _part(self, index: int, span: Span) -> Tensor:
        """These elements of a moving tensor, as they are in the latest window."""
        if (index, span) not in self._parts:
            self._parts[index, span] = self._new_part(index, span)
        return self._parts[index, span]

    def _new_part(self, index: int, span: Span) -> Tensor:
        (fresh, end), editor = self._fresh[index], self._editor
        if span == (end - fresh.size, end):
            return fresh
        if span[1] == end and end - span[0] > fresh.size:
            row = gcd(end - span[0], fresh.size)
            ring = editor.tensor(fresh, 1, (end - span[0]) // row, 1, row)
            return editor.append(fresh, ring, self._at_rest[index][span[0] : end])
        # What is copied anyway comes from one ring, however many readers there are.
        start = end - fresh.size
        start = start if span[0] >= start else self._motions.wanted[index][0]
        held, row = (
            self._part(index, (start, end)),
            gcd(span[0] - start, *(end - at for at in span)),
        )
        row = gcd(row, fresh.size)
        rows = (span[0] - start) // row, (span[1] - start) // row
        return editor.copy(held.view(1, held.size // row, 1, row), rows)

    def _whole(self, view: Tensor) -> Tensor:
        """Returns the tensor for a reader that takes it as the source file has it."""
        if (motion := self._motions.moving.get(view.index)) is None:
            return view
        if view.index not in self._wholes:
            whole = self._part(view.index, (0, view.size))
            if motion.lanes > 1:
                whole = self._transposed(whole, motion.steps, motion.lanes)
            self._wholes[view.index] = whole
        return _seen_as(view, self._wholes[view.index])

    def _transposed(self, tensor: Tensor, outer: int, inner: int) -> Tensor:
        rest = tensor.size // (outer * inner)
        source, output = (
            tensor.view(outer, inner, rest),
            self._editor.tensor(tensor, inner, outer, rest),
        )
        op = transposition(source, (1, 0, 2))
        return self._editor.emit("TRANSPOSE", op, (source,), output, None)

    def _values_at_rest(self) -> dict[int, Array]:
        """Gives the values of each moving tensor on a window of real zeros, with time outermost."""
        (source,) = self._graph.inputs
        values = {source.index: np.full(source.size, source.zero_point, source.dtype)}
        for original, (layer, _, _) in self._motions.streamed.items():
            if original.output.index in self._motions.moving:
                values[layer.output.index] = _evaluated(layer, values)
        return values


def _evaluated(layer: Layer[Any], values: dict[int, Array]) -> Array:
    inputs = tuple(
        t if t.data is not None else replace(t, data=values[t.index].reshape(t.shape))
        for t in layer.inputs
    )
    results = layer.op.output_values(replace(layer, inputs=inputs))
    return np.asarray(results).astype(layer.output.dtype).ravel()


def _seen_as(view: Tensor, holder: Tensor) -> Tensor:
    return replace(view, index=holder.index, excerpt=holder.excerpt)

"""Rolls the steps of an unrolled recurrent layer into a loop, so that they share code and weights.

Steps are runs of layers that are alike in every constant and scale, each of which begins by
taking the next row of one sequence. `dse convert` writes recurrent layers so.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np

from codegen.graph import Graph, Layer, Tensor
from codegen.operators.concatenation import Concatenate
from codegen.operators.formula import MOST_OPERANDS
from codegen.operators.loop import Loop
from codegen.operators.select import Select, selection
from codegen.passes.editing import Editor
from codegen.passes.fusion import drop_unused_layers, fuse_tables

Step = Sequence[Layer[Any]]


@dataclass(frozen=True)
class _Steps:
    start: int
    """The position of the first layer."""
    steps: Sequence[Step]
    rows: range

    @property
    def end(self) -> int:
        return self.start + len(self.steps) * len(self.steps[0])


def roll_steps(graph: Graph) -> Graph:
    for index in [i for i, readers in graph.readers.items() if len(readers) > 1]:
        found = _steps_over(graph, index) if index in graph.readers else None
        graph = (found and _rolled(graph, found)) or graph
    return graph


def _row_taken(layer: Layer[Any]) -> int | None:
    """Returns which of its input's equal pieces it copies, if it copies one."""
    op, source, size = layer.op, layer.input, layer.output.size
    if (
        type(op) is not Select
        or min(op.rows.first.min(), op.columns.first.min(), op.channels.min()) < 0
    ):
        return None
    pixels = op.rows.first[:, None] * source.columns + op.columns.first
    places = (pixels[..., None] * source.channels + op.channels).ravel()
    in_one_piece = np.array_equal(places, places[0] + np.arange(size))
    return int(places[0]) // size if in_one_piece and places[0] % size == 0 else None


def _steps_over(graph: Graph, index: int) -> _Steps | None:
    """Returns as many steps as are alike, from the last backwards.

    The first may have been folded.
    """
    rows = {
        p: row for p in graph.readers[index] if (row := _row_taken(graph.layers[p])) is not None
    }
    if len(rows) < 2:
        return None
    *_, before, start = rows
    length, direction = start - before, rows[start] - rows[before]
    steps, last_row = [graph.layers[start : start + length]], rows[start]
    if length < 2 or abs(direction) != 1 or len(steps[0]) < length:
        return None
    wiring = _wiring(steps[0], graph.layers[before:start])
    while rows.get(start - length) == rows[start] - direction:
        step = graph.layers[start - length : start]
        if _wiring(steps[-1], step) != wiring or not _alike(step, steps[0], wiring):
            break
        steps.append(step)
        start -= length
    taken = range(rows[start], last_row + direction, direction)
    return _Steps(start, steps[::-1], taken) if len(steps) > 1 else None


Wire = tuple[str, int]


def _wiring(step: Step, previous: Step) -> list[list[Wire]]:
    """Returns where each input of each layer comes from."""
    origins = {layer.output.index: ("carried", n) for n, layer in enumerate(previous)}
    origins |= {layer.output.index: ("own", n) for n, layer in enumerate(step)}
    return [
        [
            origins.get(t.index, ("shared", t.index)) if t.data is None else ("constant", 0)
            for t in layer.inputs
        ]
        for layer in step
    ]


def _alike(step: Step, model: Step, wiring: list[list[Wire]]) -> bool:
    """Whether it could be the first: what the others have carried, it may take from anywhere."""
    firsts: dict[int, Tensor] = {}
    for number, (layer, other, own) in enumerate(zip(step, model, _wiring(step, ()), strict=True)):
        if len(layer.inputs) != len(other.inputs) or _form(layer.output) != _form(other.output):
            return False
        if number and not _same(layer.op, other.op):
            return False
        for tensor, twin, wire, wanted in zip(
            layer.inputs, other.inputs, own, wiring[number], strict=True
        ):
            if wanted[0] == "carried":
                first = firsts.setdefault(wanted[1], tensor)
                fits = wire[0] != "own" and first.index == tensor.index
            else:
                fits = wire == wanted and _same(tensor.data, twin.data)
            if not fits or _form(tensor) != _form(twin):
                return False
    return True


def _form(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.dtype, tensor.scale, tensor.zero_point


def _same(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if is_dataclass(one):
        return all(_same(getattr(one, f.name), getattr(other, f.name)) for f in fields(one))
    if isinstance(one, tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(np.array_equal(one, other) if isinstance(one, np.ndarray) else one == other)


def _rolled(graph: Graph, found: _Steps) -> Graph | None:
    steps, editor = found.steps, Editor(graph)
    first, last = steps[0], steps[-1]

    def leaves(layer: Layer[Any]) -> bool:
        index = layer.output.index
        return index in graph.output_indices or max(graph.readers[index], default=0) >= found.end

    collected = {n for step in steps[:-1] for n, layer in enumerate(step) if leaves(layer)}
    finals = [layer.output for n, layer in enumerate(last) if leaves(layer) and n not in collected]
    in_order = [step[n].output for n in collected for step in steps[:: found.rows.step]]
    carried, given, shared = {}, {}, {}
    for layer, twin, wires in list(zip(last, first, _wiring(last, steps[-2]), strict=True))[1:]:
        for tensor, initial, (kind, n) in zip(layer.inputs, twin.inputs, wires, strict=True):
            if kind == "carried":
                carried[n], given[n] = (tensor, last[n].output), initial
            elif kind == "shared":
                shared[n] = tensor
    inputs, results = (first[0].input, *given.values(), *shared.values()), [*in_order, *finals]
    if not carried or not any(layer.op.macs(layer) for layer in last):
        return None
    if len(collected) > 1 or len({t.dtype for t in results}) != 1 or len(inputs) > MOST_OPERANDS:
        return None

    read = (last[0].output, *(tensor for tensor, _ in carried.values()), *shared.values())
    written = (*finals, *(last[n].output for n in (*carried, *collected)))
    op = Loop(
        body=fuse_tables(Graph(tuple(last[1:]), read, written)).layers,
        row=last[0].output,
        rows=found.rows,
        carried=tuple(carried.values()),
        shared=tuple(shared.values()),
        collected=next((last[n].output for n in collected), None),
        finals=tuple(finals),
    )
    output = editor.tensor(results[0], sum(tensor.size for tensor in results))
    editor.layers += graph.layers[: found.start]
    editor.emit("LOOP", op, inputs, output, first[0].index)
    _Results(editor, graph, output, results).hand_to(graph.layers[found.end :])
    return drop_unused_layers(replace(graph, layers=tuple(editor.layers)))


class _Results:
    """Gives the layers after a loop their pieces of its one output."""

    def __init__(self, editor: Editor, graph: Graph, whole: Tensor, pieces: list[Tensor]) -> None:
        self._editor, self._whole = editor, whole
        ends = np.cumsum([piece.size for piece in pieces]).tolist()
        self._spans = {t.index: (end - t.size, end) for t, end in zip(pieces, ends, strict=True)}
        for piece in pieces:
            writer = graph.layers[graph.producers[piece.index]]
            self._take(self._spans[piece.index], piece.view(piece.size), writer.index)

    def hand_to(self, layers: Step) -> None:
        for layer in layers:
            joins = isinstance(layer.op, Concatenate) and layer.output.geometry[:2] == (1, 1)
            self._editor.layers.append(self._in_runs(layer) if joins else layer)

    def _take(self, span: tuple[int, int], output: Tensor, index: int) -> Tensor:
        op = selection(self._whole.shape, [np.arange(*span)])
        return self._editor.emit("COPY", op, (self._whole,), output, index)

    def _in_runs(self, join: Layer[Any]) -> Layer[Any]:
        """A concatenation takes neighbouring pieces as one, so that it does not grow with them."""
        runs: list[Tensor | tuple[int, int]] = []
        for part in join.inputs:
            span = self._spans.get(part.index) if part.data is None else None
            if span and runs and isinstance(runs[-1], tuple) and runs[-1][1] == span[0]:
                runs[-1] = runs[-1][0], span[1]
            else:
                runs.append(span or part)
        if all(isinstance(run, Tensor) for run in runs):
            return join

        def held(run: Tensor | tuple[int, int]) -> Tensor:
            if isinstance(run, Tensor):
                return run
            piece = self._editor.tensor(join.output, *join.output.shape[:-1], run[1] - run[0])
            if piece.size == self._whole.size:
                return replace(piece, index=self._whole.index)
            self._take(run, piece.view(piece.size), join.index)
            return piece

        return replace(join, inputs=tuple(map(held, runs)))

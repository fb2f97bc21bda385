"""The order in which a run of layers computes its rows."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from codegen.graph import Axis, Graph, Span

FEED = -1
"""The position of the call that asks the application for input rows."""


# A stream has a table entry for each call, and planning takes time for each.
_MOST_SINGLE_STEPS, _CALLS_OF_A_LONG_SEQUENCE = 1024, 256


class Call(NamedTuple):
    """A layer computes some rows of its output. A running one takes some rows of its input."""

    position: int
    first: int
    end: int


def needs(graph: Graph, position: int, axis: Axis, span: Span) -> Iterator[tuple[int, Span]]:
    """Each tensor that a span of a layer's output reads, and the span that it reads of it."""
    layer = graph.layers[position]
    for slot, view in layer.activations:
        tensor = graph.tensors[view.index]
        if view.geometry == tensor.geometry:
            first, end = layer.op.reads(layer, slot, axis, span)
        else:
            first, end = 0, tensor.extent(axis)
        if end > first:
            yield view.index, (first, end)


def leaves(graph: Graph, position: int, last: int) -> bool:
    """Whether a layer's output is still needed after layer `last`."""
    index = graph.layers[position].output.index
    return index in graph.output_indices or graph.readers[index][-1] > last


def rows_per_call(graph: Graph, position: int, running: bool) -> int:
    """A stream takes one row in a call, or some steps of a long sequence."""
    layer = graph.layers[position]
    tensor = layer.input if running else layer.output
    long = tensor.columns == 1 and tensor.rows > _MOST_SINGLE_STEPS
    return -(-tensor.rows // _CALLS_OF_A_LONG_SEQUENCE) if long else 1


def patch_spans(graph: Graph, run: range, axis: Axis, count: int) -> dict[int, list[Span]]:
    """What each layer computes of an axis in each patch: its share, and the halo that others read.

    Every element is computed at least once, even one that a stride skips, so all can be checked.
    """
    spans: dict[int, list[Span]] = {position: [] for position in run}
    for patch in range(count):
        wanted: dict[int, Span] = {}
        for position in reversed(run):
            output = graph.layers[position].output
            done = spans[position][-1][1] if patch else 0
            first, end = wanted.get(output.index, (done, done))
            if patch == count - 1 or leaves(graph, position, run[-1]):
                end = max(end, output.extent(axis) * (patch + 1) // count)
            span = min(first, done), max(end, done)
            spans[position].append(span)
            for index, (low, high) in (
                needs(graph, position, axis, span) if span[1] > span[0] else ()
            ):
                other = wanted.get(index, (low, high))
                wanted[index] = min(low, other[0]), max(high, other[1])
    return spans


class RowReads:
    """What each call reads of each tensor, remembered: the planner asks again and again."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._known: dict[tuple[Call, bool], tuple[tuple[int, Span], ...]] = {}

    def __call__(self, call: Call, running: bool) -> tuple[tuple[int, Span], ...]:
        if (call, running) not in self._known:
            span = call.first, call.end
            self._known[call, running] = (
                ((self.graph.layers[call.position].input.index, span),)
                if running
                else tuple(needs(self.graph, call.position, Axis.ROWS, span))
            )
        return self._known[call, running]


def streamed_calls(
    reads: RowReads, spans: Mapping[int, Span], running: frozenset[int], fed: int | None
) -> list[Call]:
    """Rows, each computed only when a later layer is about to read it.

    `spans` has the rows that each layer goes through, and `fed` the tensor that comes by callback.
    """
    graph = reads.graph
    calls: list[Call] = []
    next_row = {position: span[0] for position, span in spans.items()}
    steps = {p: rows_per_call(graph, p, p in running) for p in spans}
    fed_rows = 0

    def pull(position: int, end: int) -> None:
        nonlocal fed_rows
        step, last = steps[position], spans[position][1]
        for row in range(next_row[position], end, step):
            call = Call(position, row, min(row + step, last))
            for index, (_, needed) in reads(call, position in running):
                if index == fed and needed > fed_rows:
                    calls.append(Call(FEED, fed_rows, needed))
                    fed_rows = needed
                elif (producer := graph.producers.get(index, -1)) in spans:
                    pull(producer, spans[producer][1] if producer in running else needed)
            calls.append(call)
            next_row[position] = call.end

    # The ends of different branches advance in step, so that what they share stays short.
    ends = [
        p for p in spans if not any(r in spans for r in graph.readers[graph.layers[p].output.index])
    ]
    progress = [
        ((row + 1 - spans[p][0]) / (spans[p][1] - spans[p][0]), p, row + 1)
        for p in ends
        for row in range(*spans[p], steps[p])
    ]
    for _, position, end in sorted(progress):
        pull(position, end)
    for position in reversed(list(spans)):
        pull(position, spans[position][1])
    return calls

"""A run of layers that executes as one: a whole layer, a stream, patches, or streamed patches."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from codegen.graph import Axis, Graph, Span
from codegen.kernels import Mode, Work
from codegen.schedule.calls import (
    FEED,
    Call,
    RowReads,
    leaves,
    patch_spans,
    rows_per_call,
    streamed_calls,
)

ALIGNMENT = 8

Life = int
"""The calls of a stage during which a buffer holds something, as a set of bits."""
_ALWAYS: Life = -1


def _during(first_call: int, last_call: int) -> Life:
    return (2 << last_call) - (1 << first_call)


def aligned(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT


class Ring(NamedTuple):
    """A tensor that is never whole. Row y lies in place y % rows, from its strip's first column."""

    offset: int
    """Within the stage's block."""
    rows: int
    row_bytes: int
    first_columns: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return self.rows * self.row_bytes


class Overlap(NamedTuple):
    """An output may lie over a spent input, if it starts `lead` bytes or more before it."""

    input: int
    output: int
    lead: int
    saved_bytes: int


class _Block(NamedTuple):
    rings: dict[int, Ring]
    states: dict[int, int]
    nbytes: int


@dataclass(frozen=True, eq=False)
class Stage:
    """Each band of calls runs once for each strip of columns."""

    reads: RowReads
    first: int
    last: int
    n_patches: int = 1
    streamed: bool = False
    fed: int | None = None
    """The tensor whose rows come from the application."""

    @property
    def graph(self) -> Graph:
        return self.reads.graph

    @property
    def positions(self) -> range:
        return range(self.first, self.last + 1)

    @property
    def mode(self) -> Mode:
        return "patches" if self.n_patches > 1 else "rows" if self.streamed else "whole"

    @cached_property
    def outputs(self) -> tuple[int, ...]:
        """The tensors that it writes whole into the arena."""
        graph = self.graph
        leaving = (graph.layers[p].output for p in self.positions if leaves(graph, p, self.last))
        return tuple(tensor.index for tensor in leaving if tensor.index not in graph.kept)

    @cached_property
    def running(self) -> frozenset[int]:
        """The layers that reduce their input a row at a time."""
        layers, tensors = self.graph.layers, self.graph.tensors
        return frozenset(
            p
            for p in (self.positions if self.mode == "rows" else ())
            if layers[p].op.running_state_bytes(layers[p])
            and layers[p].input.data is None
            and layers[p].input.geometry == tensors[layers[p].input.index].geometry
        )

    @cached_property
    def works(self) -> Mapping[int, Work]:
        rows, columns = (patch_spans(self.graph, self.positions, a, self.n_patches) for a in Axis)
        works = {}
        for p in self.positions:
            steps = sum(end - first for first, end in rows[p])
            steps = self.graph.layers[p].input.rows if p in self.running else steps
            steps = -(-steps // rows_per_call(self.graph, p, p in self.running))
            calls = (steps if self.streamed else self.n_patches) * self.n_patches
            # The rows of a ring in the state are no more in one piece than those of a stream.
            wraps = self.mode == "whole" and self._reads_a_ring(p)
            mode = "rows" if wraps else self.mode
            works[p] = Work(mode, tuple(rows[p]), tuple(columns[p]), calls, p in self.running)
        return works

    def _reads_a_ring(self, position: int) -> bool:
        layer = self.graph.layers[position]
        return layer.op.is_rowwise(layer) and any(map(self.graph.is_ring, layer.inputs))

    @cached_property
    def bands(self) -> tuple[Sequence[Call], ...]:
        return tuple(self._band(band) for band in range(self.n_patches))

    def _band(self, band: int) -> list[Call]:
        spans = {
            p: (0, self.graph.layers[p].input.rows) if work.running else work.bands[band]
            for p, work in self.works.items()
        }
        if self.streamed:
            fed = self.fed if self.n_patches == 1 else None
            calls = streamed_calls(self.reads, spans, self.running, fed)
        else:
            calls = [Call(p, *span) for p, span in spans.items() if span[1] > span[0]]
        if self.fed is not None and self.n_patches > 1:
            # Every strip reads the band's input rows again, so they come first and stay.
            ends = [span[1] for c in calls for index, span in self.read_by(c) if index == self.fed]
            calls.insert(0, Call(FEED, 0, max(ends, default=0)))
        return calls

    @cached_property
    def call_tables(self) -> tuple[Sequence[Call], ...]:
        """Each band's calls as the C makes them."""
        return tuple(map(self._merged, self.bands))

    def _merged(self, calls: Sequence[Call]) -> list[Call]:
        """Successive rows of a layer become one call, unless its ring is too short to trace."""
        merged: list[Call] = []
        for call in calls:
            if merged and (merged[-1].position, merged[-1].end) == call[:2]:
                ring = self.rings.get(self.written_by(call)[0])
                if ring is None or call.end - merged[-1].first <= ring.rows:
                    call = merged.pop()._replace(end=call.end)
            merged.append(call)
        return merged

    def read_by(self, call: Call) -> tuple[tuple[int, Span], ...]:
        return () if call.position == FEED else self.reads(call, call.position in self.running)

    def written_by(self, call: Call) -> tuple[int, Span]:
        if call.position == FEED:
            assert self.fed is not None
            return self.fed, (max(call.end - 1, 0), call.end)
        layer = self.graph.layers[call.position]
        if call.position in self.running:
            return layer.output.index, (0, int(call.end == layer.input.rows))
        return layer.output.index, (call.first, call.end)

    @property
    def rings(self) -> Mapping[int, Ring]:
        return self._block.rings

    @property
    def states(self) -> Mapping[int, int]:
        """The offset in the block of each running layer's state."""
        return self._block.states

    @property
    def block_bytes(self) -> int:
        return self._block.nbytes

    @cached_property
    def _block(self) -> _Block:
        """Rings and states, packed so that those never live together share their bytes."""
        if self.mode == "whole":
            return _Block({}, {}, 0)
        rows, lives = self._ring_rows(), self._lives()
        rings = {}
        if self.fed is not None:
            row_bytes = self.graph.tensors[self.fed].row_bytes
            rings[self.fed] = Ring(0, max(rows[self.fed], 1), row_bytes, (0,) * self.n_patches)
            lives[self.fed] = _ALWAYS
        for position, work in self.works.items():
            output = self.graph.layers[position].output
            if output.index not in self.outputs:
                row_bytes = max(end - first for first, end in work.strips) * output.pixel_bytes
                firsts = tuple(first for first, _ in work.strips)
                rings[output.index] = Ring(0, rows[output.index], row_bytes, firsts)
        layers = {position: self.graph.layers[position] for position in sorted(self.running)}
        buffers = [(aligned(ring.nbytes), lives[index]) for index, ring in rings.items()]
        buffers += [
            (aligned(layer.op.running_state_bytes(layer)), _ALWAYS) for layer in layers.values()
        ]
        offsets, nbytes = _packed(buffers)
        placed = {
            i: r._replace(offset=at) for (i, r), at in zip(rings.items(), offsets, strict=False)
        }
        return _Block(placed, dict(zip(layers, offsets[len(rings) :], strict=True)), nbytes)

    def _ring_rows(self) -> dict[int, int]:
        """The most rows of each tensor from the oldest that is still to be read to the newest."""
        rows: dict[int, int] = defaultdict(int)
        oldest: dict[int, int] = {}
        for calls in reversed(self.bands):
            oldest = {index: row for index, row in oldest.items() if index == self.fed}
            for call in reversed(calls):
                index, (first, end) = self.written_by(call)
                rows[index] = max(rows[index], end - min(oldest.get(index, first), first))
                for index, (first, _) in self.read_by(call):
                    oldest[index] = min(oldest.get(index, first), first)
        return rows

    def _lives(self) -> dict[int, Life]:
        """A row lives from the call that writes it to the last that reads it."""
        lives: dict[int, Life] = defaultdict(int)
        written_at: dict[tuple[int, int], int] = {}
        for time, call in enumerate(call for calls in self.bands for call in calls):
            for index, (first, _) in self.read_by(call):
                lives[index] |= _during(written_at.get((index, first), 0), time)
            index, span = self.written_by(call)
            lives[index] |= _during(time, time)
            for row in range(*span):
                written_at[index, row] = time
        return lives

    @cached_property
    def spent_inputs(self) -> tuple[int, ...]:
        """Whole tensors that it is the last to read."""
        graph = self.graph
        read = {t.index: None for p in self.positions for _, t in graph.layers[p].activations}
        return tuple(
            index
            for index in read
            if graph.producers.get(index, -1) < self.first
            and graph.readers[index][-1] <= self.last
            and index not in graph.output_indices
            and index not in graph.kept
            and index != self.fed
        )

    @cached_property
    def row_overlaps(self) -> tuple[Overlap, ...]:
        """What is safe for kernels that finish one row before they start the next."""
        if self.mode == "whole":
            layer = self.graph.layers[self.first]
            if not layer.op.is_rowwise(layer):
                return ()
            moments = [[Call(self.first, row, row + 1)] for row in range(layer.output.rows)]
        elif self.mode == "rows":
            moments = [[call] for call in self.bands[0]]
        else:
            moments = [list(calls) for calls in self.bands]
        return tuple(
            self._overlap(source, output, self._lead(moments, source, output))
            for source in self.spent_inputs
            for output in self.outputs
        )

    @cached_property
    def pixel_overlaps(self) -> tuple[Overlap, ...]:
        """What more is safe for a single layer's kernel that reads a pixel before it writes it."""
        layer, tensors = self.graph.layers[self.first], self.graph.tensors
        return tuple(
            self._overlap(i, layer.output.index, max(layer.output.nbytes - tensors[i].nbytes, 0))
            for i in self.spent_inputs
            if all(layer.op.is_pixelwise(layer, s) for s, t in layer.activations if t.index == i)
        )

    def further_ahead(self, overlap: Overlap, rows: int) -> Overlap:
        """Returns the overlap for a kernel that writes so many rows more before it is done with the
        first.
        """
        lead = overlap.lead + rows * self.graph.tensors[overlap.output].row_bytes
        return self._overlap(overlap.input, overlap.output, lead)

    def _lead(self, moments: list[list[Call]], source: int, output: int) -> int:
        tensors = self.graph.tensors
        lead, oldest = -tensors[source].nbytes, None
        for calls in reversed(moments):
            for call in calls:
                for index, (first, _) in self.read_by(call):
                    if index == source and (oldest is None or first < oldest):
                        oldest = first
            for call in calls if oldest is not None else ():
                index, (_, end) = self.written_by(call)
                if index == output and oldest is not None:
                    unspent = oldest * tensors[source].row_bytes
                    lead = max(lead, end * tensors[output].row_bytes - unspent)
        return lead

    def _overlap(self, source: int, output: int, lead: int) -> Overlap:
        before, after = (aligned(self.graph.tensors[index].nbytes) for index in (source, output))
        together = max(before + max(aligned(lead), 0), after)
        return Overlap(source, output, aligned(lead), before + after - together)


def _packed(buffers: list[tuple[int, Life]]) -> tuple[list[int], int]:
    """Offsets for (size, life) pairs: the largest first, each as low as it fits."""
    offsets = [0] * len(buffers)
    placed: list[tuple[int, int, int]] = []
    for number in sorted(range(len(buffers)), key=lambda number: -buffers[number][0]):
        (size, life), offset = buffers[number], 0
        for start, end, other_life in sorted(placed):
            if life & other_life and start < offset + size:
                offset = max(offset, end)
        offsets[number] = offset
        placed.append((offset, offset + size, life))
    return offsets, max((end for _, end, _ in placed), default=0)

"""Gives every buffer an offset in an arena no larger than the largest live set.

An output that overwrites its input starts below it, so a chain of them drifts down and would need
more and more room. Sliding a live tensor back up costs under a cycle a byte, and with slides the
live set always fits. A beam search finds the placement that slides the least.

Where only the arena's start is tightly coupled, each byte of scratch beyond it counts as a slide.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from codegen.schedule.stage import Overlap

_BEAM_WIDTH = 6
# With more buffers than this to place or to keep, only the first choice for each is tried.
_MOST_TO_VARY = 4

TEMPORARY = -(2**62)
"""Stands among tensor indices for a stage's rings and scratch."""

Layout = Mapping[int, int]
"""The offset of each live tensor."""


class Slide(NamedTuple):
    tensor: int
    source: int
    target: int
    nbytes: int


class Demand(NamedTuple):
    """What one stage needs."""

    new: Mapping[int, int]
    """The size of each buffer that it fills."""
    overlap: Overlap | None
    survivors: frozenset[int]
    coupled_bytes: int
    """How much of the arena's start is faster than the rest, or 0."""


class Placed(NamedTuple):
    slides: tuple[Slide, ...]
    offsets: Layout
    """The offsets of everything that is live during the stage, after the slides."""


class _Path(NamedTuple):
    burden: int
    layout: Layout
    placed: Placed
    previous: "_Path | None"


def place(inputs: Mapping[int, int], demands: Sequence[Demand], arena_bytes: int) -> list[Placed]:
    """The inputs' places, and then each stage's."""
    sizes = dict(inputs)
    stacked = dict(zip(inputs, accumulate(inputs.values(), initial=0), strict=False))
    starts = [_compacted(stacked, sizes, split, arena_bytes) for split in (0, len(inputs))]
    beam = [_Path(0, layout, Placed((), layout), None) for layout in starts]
    for demand in demands:
        sizes.update(demand.new)
        paths = [
            p for path in beam for p in _continued(path, path.layout, demand, sizes, arena_bytes)
        ]
        if all(path.burden > beam[0].burden for path in paths):
            for path in beam:
                for moved in _compactions(path.layout, demand, sizes, arena_bytes):
                    paths += _continued(path, moved, demand, sizes, arena_bytes)
        distinct: dict[frozenset[tuple[int, int]], _Path] = {}
        for path in sorted(paths, key=lambda path: path.burden):
            distinct.setdefault(frozenset(path.layout.items()), path)
        beam = sorted(
            distinct.values(),
            key=lambda path: (path.burden, -_widest_gap(path.layout, sizes, arena_bytes)),
        )[:_BEAM_WIDTH]
    result: list[Placed] = []
    last: _Path | None = beam[0]
    while last is not None:
        result.append(last.placed)
        last = last.previous
    return result[::-1]


def _compactions(
    layout: Layout, demand: Demand, sizes: Mapping[int, int], arena_bytes: int
) -> Iterator[Layout]:
    order = sorted(layout, key=layout.__getitem__)
    # Free space just below the overwritten input is what always suffices.
    sure = order.index(demand.overlap.input) if demand.overlap else len(order)
    for split in range(len(order) + 1) if len(order) <= _MOST_TO_VARY else (sure,):
        yield _compacted(layout, sizes, split, arena_bytes)


def _continued(
    path: _Path, moved: Layout, demand: Demand, sizes: Mapping[int, int], arena_bytes: int
) -> Iterator[_Path]:
    """The ways to run one more stage, once the live tensors have slid to `moved`."""
    slides = _slides(path.layout, moved, sizes)
    burden = path.burden + sum(slide.nbytes for slide in slides)
    overlapping = demand.overlap.output if demand.overlap else None
    buffers = sorted(demand.new, key=lambda index: (index == overlapping, index))
    seen = set()
    for order in (buffers, buffers[::-1])[: len(buffers) or 1]:
        for offsets in _placements(moved, order, demand.overlap, sizes, arena_bytes):
            if (
                places := tuple(offsets[index] for index in buffers if index != TEMPORARY)
            ) not in seen:
                seen.add(places)
                layout = {index: at for index, at in offsets.items() if index in demand.survivors}
                yield _Path(
                    burden + _strayed(offsets, demand), layout, Placed(slides, offsets), path
                )


def _strayed(offsets: Layout, demand: Demand) -> int:
    size = demand.new.get(TEMPORARY, 0) if demand.coupled_bytes else 0
    return size and min(max(offsets[TEMPORARY] + size - demand.coupled_bytes, 0), size)


def _placements(
    layout: Layout,
    buffers: list[int],
    overlap: Overlap | None,
    sizes: Mapping[int, int],
    arena_bytes: int,
) -> Iterator[Layout]:
    """Each buffer goes at an end of a gap."""
    partial = [layout]
    for buffer in buffers:
        size, longer = sizes[buffer], list[Layout]()
        for offsets in partial:
            barred = []
            for index, offset in offsets.items():
                shares = overlap is not None and (index, buffer) == overlap[:2]
                reach = min(size, overlap.lead) if overlap and shares else size
                barred.append((offset - reach, offset + sizes[index]))
            edges = sorted({0, arena_bytes - size, *(edge for ends in barred for edge in ends)})
            free = [
                at
                for at in edges
                if 0 <= at <= arena_bytes - size and not any(a < at < b for a, b in barred)
            ]
            varied = max(len(buffers), len(layout)) <= _MOST_TO_VARY
            longer += [{**offsets, buffer: at} for at in (free if varied else free[:1])]
        partial = longer
    yield from partial


def _compacted(layout: Layout, sizes: Mapping[int, int], split: int, arena_bytes: int) -> Layout:
    """The first `split` tensors pushed to the bottom, and the others to the top."""
    order = sorted(layout, key=layout.__getitem__)
    gap = arena_bytes - sum(sizes[index] for index in order)
    starts = accumulate((sizes[index] for index in order), initial=0)
    return {
        i: at + gap * (n >= split) for n, (i, at) in enumerate(zip(order, starts, strict=False))
    }


def _slides(old: Layout, new: Layout, sizes: Mapping[int, int]) -> tuple[Slide, ...]:
    """Returns the moves in an order in which none lands on a tensor that has yet to move."""
    slides = [Slide(i, old[i], new[i], sizes[i]) for i in sorted(old, key=old.__getitem__)]
    down = [slide for slide in slides if slide.target < slide.source]
    return (*down, *(slide for slide in reversed(slides) if slide.target > slide.source))


def _widest_gap(layout: Layout, sizes: Mapping[int, int], arena_bytes: int) -> int:
    widest = end = 0
    for index in sorted(layout, key=layout.__getitem__):
        widest, end = max(widest, layout[index] - end), layout[index] + sizes[index]
    return max(widest, arena_bytes - end)

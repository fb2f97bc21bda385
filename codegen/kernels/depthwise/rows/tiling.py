"""Cuts the rows of a depthwise layer into tiles."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, groupby
from typing import NamedTuple

from codegen.cost import Calls, Effort, Traffic, price
from codegen.cost.operations import (
    ALU,
    CALL,
    LOAD,
    LOOP,
    STORE,
)
from codegen.graph import Span
from codegen.kernels.depthwise.rows.row import Taps
from codegen.kernels.depthwise.rows.tile import Filter, tile_row
from codegen.operators.window import Slide

_MAX_TILE_PIXELS = 7
_CUTS_COMPARED = 4
_MOST_CODE_BYTES = 900
# Rough work around a kernel row. It only ranks the cuts: the winner's own code is then counted.
_CALL, _CHANNEL, _PIXEL = 3 * CALL + 10 * ALU, LOOP + 4 * LOAD + STORE + ALU, STORE + 4 * ALU
_UNROLLED_ROW, _LOOPED_ROW = LOAD + 2 * ALU, LOOP + 2 * LOAD + 3 * ALU
_CHANNEL_BYTES, _PIXEL_BYTES, _ROW_BYTES = 50, 20, 6


@dataclass(frozen=True)
class Direction:
    """One axis of the layer, with the kernel cut down to the taps that ever meet the input."""

    slide: Slide
    size: int
    outputs: int
    first_tap: int

    @classmethod
    def trimmed(cls, slide: Slide, size: int, outputs: int) -> "Direction | None":
        inside = [slide.taps_inside(output, size) for output in range(outputs)]
        if not all(inside):
            return None
        first, last = min(taps[0] for taps in inside), max(taps[-1] for taps in inside)
        slide = replace(slide, kernel=last - first + 1, pad=slide.pad - first * slide.dilation)
        return cls(slide, size, outputs, first)

    @property
    def taps(self) -> slice:
        return slice(self.first_tap, self.first_tap + self.slide.kernel)

    @cached_property
    def inside(self) -> list[list[int]]:
        return [self.slide.taps_inside(output, self.size) for output in range(self.outputs)]

    @cached_property
    def mean_taps(self) -> float:
        return sum(map(len, self.inside)) / self.outputs

    @property
    def is_padded(self) -> bool:
        return self.slide.is_padded(self.outputs, self.size)

    def tile(self, first: int, pixels: int) -> tuple[int, Taps]:
        """A tile's first input column, and its taps."""
        outputs = range(first, first + pixels)
        under = [[(tap, self.slide.source(x, tap)) for tap in self.inside[x]] for x in outputs]
        origin = min(pixel[0][1] for pixel in under)
        return origin, tuple(tuple((t, column - origin) for t, column in p) for p in under)


class Segment(NamedTuple):
    """Equal tiles side by side."""

    taps: Taps
    tiles: int
    first_column: int
    first_input_column: int


class Tiling(NamedTuple):
    price: float
    segments: tuple[Segment, ...]


@lru_cache(maxsize=16384)
def best_tiling(filter_: Filter, across: Direction, rows: float, span: Span) -> Tiling | None:
    """`rows` is how many kernel rows meet the input, on average."""
    if span[0] == span[1]:
        return Tiling(0, ())
    tilings: list[Tiling] = []
    for widths in _cuts(span[1] - span[0]):
        segments = _segments(across, span[0], widths)
        if (price := _price(filter_, rows, segments)) is not None:
            tilings.append(Tiling(price, segments))
        if len(tilings) == _CUTS_COMPARED:
            break
    return min(tilings, default=None)


def _cuts(width: int) -> Iterator[list[int]]:
    """The widest tiles first: all equal but the last, or as even as can be."""
    for pixels in range(min(width, _MAX_TILE_PIXELS), 0, -1):
        tiles, rest = divmod(width, pixels)
        yield [pixels] * tiles + [rest] * bool(rest)
        if 0 < rest < pixels - 1:
            short, longer = divmod(width, tiles + 1)
            yield [short + 1] * longer + [short] * (tiles + 1 - longer)


def _segments(across: Direction, first: int, widths: list[int]) -> tuple[Segment, ...]:
    starts = accumulate(widths, initial=first)
    tiles = [(x, *across.tile(x, width)) for x, width in zip(starts, widths, strict=False)]
    segments = []
    for taps, equal in groupby(tiles, key=lambda tile: tile[2]):
        (column, input_column, _), *others = equal
        segments.append(Segment(taps, 1 + len(others), column, input_column))
    return tuple(segments)


def _price(filter_: Filter, rows: float, segments: tuple[Segment, ...]) -> float | None:
    total, around_row = 0.0, _LOOPED_ROW if filter_.looped else _UNROLLED_ROW
    for segment in segments:
        if (found := tile_row(filter_, segment.taps)) is None:
            return None
        row, pixels = found[1], len(segment.taps)
        code = (row.code_bytes + _ROW_BYTES) * (1 if filter_.looped else filter_.rows)
        code += _CHANNEL_BYTES + pixels * _PIXEL_BYTES
        if code > _MOST_CODE_BYTES:
            return None
        passes = segment.tiles * filter_.channels
        channel = rows * around_row + _CHANNEL + pixels * (_PIXEL + filter_.looped * ALU)
        effort = Effort(
            _CALL + passes * channel,
            code,
            [Calls(row, passes * rows, {})],
            code=[Traffic(code, 1, 1)],
            constants=[Traffic(4 * filter_.channel_words, passes, passes)],
        )
        total += price(effort, filter_.target).cycles
    return total

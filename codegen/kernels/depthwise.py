"""SIMD kernels of depthwise layers of any size, stride and dilation. They need almost no scratch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import groupby

import numpy as np

from codegen.graph import Array, Layer, Span
from codegen.kernels.depthwise_asm import Filter, Taps, tile_routine
from codegen.kernels.filters import LAYERS_CACHED, bytes_to_halves, halves_to_words, tamed
from codegen.kernels.kernel import FLASH_DATA_CACHE_BYTES, Cost, Kernel, Order, register
from codegen.kernels.rounding import prove
from codegen.operators.convolution import Conv
from codegen.operators.window import Slide
from codegen.thumb import Routine

MAX_KERNEL_ROWS = 16
"""The routines keep a pointer to each on the stack, whose bound allows for this many."""
_MAX_KERNEL_COLUMNS = 64
_MAX_TILE_PIXELS = 8
_CODE_BUDGET_BYTES = 960
# Cycles and bytes of the C around the routines, at -O2.
_CALL_CYCLES, _KERNEL_ROW_CYCLES, _SEGMENT_CYCLES, _DRIVER_BYTES = 40, 13, 8, 150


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

    @property
    def is_padded(self) -> bool:
        return self.slide.is_padded(self.outputs, self.size)

    def tile(self, first: int, pixels: int) -> tuple[int, Taps]:
        """A tile's first input column, and its taps."""
        outputs = range(first, first + pixels)
        under = [[(tap, self.slide.source(x, tap)) for tap in self.inside[x]] for x in outputs]
        origin = min(pixel[0][1] for pixel in under)
        return origin, tuple(tuple((t, column - origin) for t, column in p) for p in under)


@dataclass(frozen=True)
class Segment:
    """Equal tiles side by side."""

    routine: Routine
    pixels: int
    tiles: int
    first_column: int
    first_input_column: int


@dataclass(frozen=True, eq=False)
class _Prepared:
    down: Direction
    across: Direction
    filter: Filter
    rounding_words: Array

    @cached_property
    def counts(self) -> dict[str, float]:
        """How much of a routine runs on an average row."""
        rows = sum(map(len, self.down.inside)) / self.down.outputs
        certain = len(self.filter.certain_rows)
        return {"rows": rows, "share": (rows - certain) / max(self.filter.rows - certain, 1)}


@lru_cache(maxsize=LAYERS_CACHED)
def _prepared(layer: Layer[Conv], wide: bool, turned: bool) -> _Prepared | None:
    op, source, output = layer.op, layer.input, layer.output
    down = Direction.trimmed(op.rows, source.rows, output.rows)
    across = Direction.trimmed(op.columns, source.columns, output.columns)
    proved = prove(tamed(layer)[1], spare_bits=int(wide))
    if down is None or across is None or proved is None:
        return None
    if turned:
        down, across = across, down
    width = across.slide.kernel
    if down.slide.kernel > MAX_KERNEL_ROWS or width > _MAX_KERNEL_COLUMNS:
        return None
    # At an even stride every window pairs its columns the same way; otherwise both ways occur.
    starts = range(0, width, 2) if across.slide.stride % 2 == 0 else range(max(width - 1, 1))
    filter_ = Filter(
        rows=down.slide.kernel,
        certain_rows=frozenset.intersection(*map(frozenset, down.inside)),
        looped=False,
        pairs=tuple((tap, tap + 1) for tap in starts),
        wide=wide,
        channels=source.channels,
        stride=across.slide.stride,
        unsigned=source.dtype == "uint8",
        subtracted=op.input_zero_point if down.is_padded or across.is_padded else 0,
        rounding=proved[0],
    )
    choices = [_Prepared(down, across, replace(filter_, looped=looped), proved[1]) for looped in (False, True)]
    # A layer that can be cut into single pixels can be cut along any patch's edge.
    usable = [choice for choice in choices if _segments(choice, 0, [1] * across.outputs)]
    return min(usable, key=lambda c: _row_price(c, _best_segments(c, (0, across.outputs))), default=None)


def _segments(prepared: _Prepared, first: int, widths: list[int]) -> list[Segment] | None:
    starts = (first + np.cumsum([0, *widths[:-1]])).tolist()
    tiles = [(x, *prepared.across.tile(x, n)) for x, n in zip(starts, widths, strict=True)]
    segments = []
    for taps, equal in groupby(tiles, key=lambda tile: tile[2]):
        routine = tile_routine(prepared.filter, taps)
        if routine is None or routine.code_bytes > _CODE_BUDGET_BYTES + 120:
            return None
        (column, input_column, _), *others = equal
        segments.append(Segment(routine, len(taps), 1 + len(others), column, input_column))
    return segments


def _cuts(width: int) -> Iterator[list[int]]:
    """Ways to cut a row into tiles: all equal but the last, or as even as can be."""
    for pixels in range(min(width, _MAX_TILE_PIXELS), 0, -1):
        tiles, rest = divmod(width, pixels)
        yield [pixels] * tiles + [rest] * bool(rest)
        if 0 < rest < pixels - 1:
            short, longer = divmod(width, tiles + 1)
            yield [short + 1] * longer + [short] * (tiles + 1 - longer)


@lru_cache(maxsize=4 * LAYERS_CACHED)
def _best_segments(prepared: _Prepared, span: Span) -> list[Segment]:
    options: list[list[Segment]] = []
    for widths in _cuts(span[1] - span[0]):
        if segments := _segments(prepared, span[0], widths):
            options.append(segments)
        # Narrower tiles only load more columns twice.
        if len(options) == 4:
            break
    return min(options, key=lambda segments: _row_price(prepared, segments))


def _row_cost(prepared: _Prepared, segments: list[Segment]) -> Cost:
    filter_ = prepared.filter
    cycles = sum(s.routine.cycles(tiles=s.tiles, **prepared.counts) for s in segments)
    cycles += filter_.rows * _KERNEL_ROW_CYCLES + len(segments) * _SEGMENT_CYCLES
    code = sum(routine.code_bytes for routine in {s.routine for s in segments})
    constants = 4 * filter_.channels * filter_.channel_words
    skipped = 4 * filter_.channels * filter_.row_words * (filter_.rows - prepared.counts["rows"])
    missed = (constants - skipped) * sum(s.tiles for s in segments)
    missed *= constants > FLASH_DATA_CACHE_BYTES
    return Cost(cycles, code, missed + code * (code + _DRIVER_BYTES > 1024))


def _row_price(prepared: _Prepared, segments: list[Segment]) -> float:
    cost = _row_cost(prepared, segments)
    return cost.cycles + cost.stall_cycles


@dataclass(frozen=True, eq=False)
class Depthwise(Kernel[Conv]):
    wide: bool

    template = "depthwise.c.j2"

    @property
    def family(self) -> str:
        return "depthwise"

    def applies(self) -> bool:
        op = self.op
        if op.groups == 1 or not op.is_depthwise or op.int4 or op.batches > 1:
            return False
        return self.layer.input.channels == op.groups and bool(_prepared(self.layer, self.wide, False))

    @cached_property
    def turned(self) -> bool:
        """A whole map of one column is the same bytes as one row, whose pixels can share a tile."""
        one_column = self.layer.input.columns == self.layer.output.columns == 1
        whole = self.work.mode == "whole"
        return whole and one_column and _prepared(self.layer, self.wide, True) is not None

    @property
    def order(self) -> Order:
        return "any" if self.turned else "rows"

    @cached_property
    def prepared(self) -> _Prepared:
        prepared = _prepared(self.layer, self.wide, self.turned)
        assert prepared is not None
        return prepared

    @property
    def scratch_bytes(self) -> int:
        return 4 * (self.prepared.filter.rows + 3)

    @cached_property
    def strips(self) -> list[list[Segment]]:
        spans = self.work.bands if self.turned else self.work.strips
        return [_best_segments(self.prepared, s) if s[1] > s[0] else [] for s in spans]

    @cached_property
    def routines(self) -> list[Routine]:
        return list(dict.fromkeys(s.routine for segments in self.strips for s in segments))

    @cached_property
    def cost(self) -> Cost:
        filter_, rows = self.prepared.filter, 1 if self.turned else self.work.rows
        costs = [_row_cost(self.prepared, segments) for segments in self.strips]
        code = sum(r.code_bytes for r in self.routines) + 20 * sum(map(len, self.strips))
        flash = code + _DRIVER_BYTES + 4 * filter_.channels * filter_.channel_words
        cycles = rows * sum(cost.cycles for cost in costs) + self.work.calls * _CALL_CYCLES
        return Cost(cycles, flash, flash + rows * sum(cost.missed_bytes for cost in costs))

    def constants(self) -> Array:
        """A row for each channel, laid out as `depthwise_asm` reads it."""
        (op, _), prepared = tamed(self.layer), self.prepared
        weights = op.weights[..., 0].astype(np.int64) << self.wide
        weights = weights.swapaxes(1, 2) if self.turned else weights
        weights = weights[:, prepared.down.taps, prepared.across.taps]
        bias = op.bias << self.wide
        if not prepared.filter.subtracted:
            bias = bias - op.input_zero_point * weights.sum(axis=(1, 2))
        pairs = np.pad(weights, ((0, 0), (0, 0), (0, 1)))[..., np.array(prepared.filter.pairs)]
        if not self.wide:
            pairs = np.pad(pairs, ((0, 0), (0, 0), (0, pairs.shape[2] % 2), (0, 0)))
            pairs = bytes_to_halves(pairs[:, :, ::2], pairs[:, :, 1::2])
        words = halves_to_words(pairs[..., 0], pairs[..., 1]).reshape(len(bias), -1)
        return np.hstack([bias[:, None], words, prepared.rounding_words])

    @property
    def tap_places(self) -> list[int]:
        """For each tap of a kernel row, the bit at which its weight starts."""
        pairs, places = self.prepared.filter.pairs, []
        for tap in range(self.prepared.across.slide.kernel):
            pair = next(i for i, pair in enumerate(pairs) if tap in pair)
            start = 32 * pair if self.wide else 32 * (pair // 2) + 8 * (pair % 2)
            places.append(start + 16 * pairs[pair].index(tap))
        return places


register(Conv, "row", partial(Depthwise, wide=False))
register(Conv, "row-wide", partial(Depthwise, wide=True))

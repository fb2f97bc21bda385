"""A depthwise layer of any size, stride and dilation, with almost no scratch."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from codegen.asm import (
    MAX_OFFSET,
    Routine,
)
from codegen.cost import Calls, Effort, Traffic
from codegen.cost.operations import (
    ALU,
    BRANCH,
    CALL,
    CLAMP,
    LOAD,
    LONG_MULTIPLY,
    LOOP,
    MULTIPLY,
    STORE,
)
from codegen.dtype import BYTES
from codegen.graph import Array, Layer
from codegen.kernels.convolution.filters import (
    LAYERS_CACHED,
    bytes_to_halves,
    filters_of,
    halves_to_words,
)
from codegen.kernels.depthwise.rows.row import RowFormat, Taps
from codegen.kernels.depthwise.rows.tile import Filter, tile_routine
from codegen.kernels.depthwise.rows.tiling import Direction, Segment, best_tiling
from codegen.kernels.kernel import EVERY_CORE, Kernel, Order
from codegen.kernels.registry import register
from codegen.kernels.requantize.rounding import prove
from codegen.kernels.signature import takes
from codegen.operators.convolution import Conv
from dse_base.target import Target

# The routines keep a pointer to each kernel row on the stack, whose bound allows for this many.
_MAX_KERNEL_ROWS = 16
# One pixel's kernel row still fits the instruction cache.
_MAX_KERNEL_COLUMNS = 40
# The C around the routines.
_CALL, _KERNEL_ROW, _SEGMENT = CALL + 20 * ALU, LOOP + STORE + 8 * ALU, BRANCH + 5 * ALU
_DRIVER_BYTES, _ROWS_BYTES, _SEGMENT_BYTES, _PLAIN_BYTES = 90, 35, 18, 400


class _Prepared(NamedTuple):
    down: Direction
    across: Direction
    filter: Filter
    rounding_words: Array


@lru_cache(maxsize=LAYERS_CACHED)
def _prepared(layer: Layer[Conv], wide: bool, target: Target) -> _Prepared | None:
    op, source, output = layer.op, layer.input, layer.output
    if max(op.rows.kernel, op.columns.kernel) > _MAX_KERNEL_COLUMNS:
        return None
    down = Direction.trimmed(op.rows, source.rows, output.rows)
    across = Direction.trimmed(op.columns, source.columns, output.columns)
    proved = prove(filters_of(layer)[1], spare_bits=int(wide))
    if down is None or across is None or proved is None:
        return None
    width, reach = across.slide.kernel, min(across.slide.reach, across.size)
    if down.slide.kernel > _MAX_KERNEL_ROWS or (reach - 1) * source.channels > MAX_OFFSET:
        return None
    # At an even stride every window pairs its columns the same way; otherwise both ways occur.
    starts = range(0, width, 2) if across.slide.stride % 2 == 0 else range(max(width - 1, 1))
    row = RowFormat(
        pairs=tuple((tap, tap + 1) for tap in starts),
        wide=wide,
        unsigned=source.dtype == "uint8",
        subtracts=op.input_zero_point != 0 and (down.is_padded or across.is_padded),
    )
    filter_ = Filter(
        rows=down.slide.kernel,
        certain_rows=frozenset.intersection(*map(frozenset, down.inside)),
        looped=True,
        row=row,
        channels=source.channels,
        stride=across.slide.stride,
        zero_point=op.input_zero_point,
        rounding=proved[0],
        target=target,
    )
    return _Prepared(down, across, filter_, proved[1])


@dataclass(frozen=True, eq=False)
class Depthwise(Kernel[Conv]):
    wide: bool

    template = "depthwise/rows/depthwise.c.j2"
    types = takes(BYTES, gives=BYTES)
    instruction_sets = EVERY_CORE

    @property
    def family(self) -> str:
        return "depthwise"

    def applies(self) -> bool:
        if not self.op.is_depthwise or self.op.batches > 1:
            return False
        return _prepared(self.layer, self.wide, self.target) is not None

    @cached_property
    def turned(self) -> bool:
        """A whole map of one column is the same bytes as one row, whose pixels can share a tile."""
        one_column = self.layer.input.columns == self.layer.output.columns == 1
        whole = self.work.mode == "whole"
        return (
            whole
            and one_column
            and _prepared(self.layer.turned, self.wide, self.target) is not None
        )

    @property
    def shaped(self) -> Layer[Conv]:
        return self.layer.turned if self.turned else self.layer

    @property
    def order(self) -> Order:
        return "any" if self.turned else "rows"

    @cached_property
    def prepared(self) -> _Prepared:
        prepared = _prepared(self.shaped, self.wide, self.target)
        assert prepared is not None
        return prepared

    @property
    def scratch_bytes(self) -> int:
        return 4 * (self.prepared.filter.rows + 3)

    @cached_property
    def _tiled(self) -> tuple[Filter, list[tuple[Segment, ...]]]:
        """With its kernel rows in a loop a layer can always be tiled; unrolled, often better."""
        down, across, looped, _ = self.prepared
        spans = self.work.bands if self.turned else self.work.strips
        options = []
        for filter_ in (replace(looped, looped=False), looped):
            found = [best_tiling(filter_, across, down.mean_taps, span) for span in spans]
            if len(tilings := [tiling for tiling in found if tiling]) == len(spans):
                options.append((filter_, tilings))
        filter_, tilings = min(options, key=lambda option: sum(t.price for t in option[1]))
        return filter_, [tiling.segments for tiling in tilings]

    @property
    def filter(self) -> Filter:
        return self._tiled[0]

    @property
    def strips(self) -> list[tuple[Segment, ...]]:
        return self._tiled[1]

    @cached_property
    def routines(self) -> dict[Taps, Routine]:
        return {s.taps: tile_routine(self.filter, s.taps) for strip in self.strips for s in strip}

    @property
    def effort(self) -> Effort:
        filter_, inside = self.filter, self.prepared.down.mean_taps
        rows, certain = 1 if self.turned else self.work.rows, len(filter_.certain_rows)
        counts = {"rows": inside, "share": (inside - certain) / max(filter_.rows - certain, 1)}
        constants = 4 * filter_.channels * filter_.channel_words
        read = constants - 4 * filter_.channels * filter_.row.words * (filter_.rows - inside)
        segments = [segment for strip in self.strips for segment in strip]
        code = [
            _DRIVER_BYTES + sum(self.routines[segment.taps].code_bytes for segment in strip)
            for strip in self.strips
        ]
        flash = constants + _DRIVER_BYTES + _SEGMENT_BYTES * len(segments)
        flash += _ROWS_BYTES * self.work.indirections
        row = len(self.strips) * filter_.rows * _KERNEL_ROW + len(segments) * _SEGMENT
        return Effort(
            rows * row + self.work.calls * _CALL,
            flash + sum(routine.code_bytes for routine in self.routines.values()),
            [Calls(self.routines[s.taps], rows, counts | {"tiles": s.tiles}) for s in segments],
            code=[Traffic(nbytes, rows, self.work.calls) for nbytes in code],
            constants=[
                Traffic(read, rows * sum(s.tiles for s in segments), self.work.calls, constants)
            ],
        )

    @property
    def plain_effort(self) -> Effort:
        filter_, (down, across, *_) = self.filter, self.prepared
        tap = 3 * LOAD + MULTIPLY + LOOP + 11 * ALU
        row = across.slide.kernel * tap + LOOP + 6 * ALU
        value = down.slide.kernel * row + 4 * LOAD + LONG_MULTIPLY + CLAMP + STORE + LOOP + 12 * ALU
        constants = 4 * filter_.channels * filter_.channel_words
        return Effort(
            self.work.pixels * filter_.channels * value + self.work.calls * _CALL,
            constants + _PLAIN_BYTES,
            constants=[Traffic(constants, self.work.pixels, self.work.calls)],
        )

    def constants(self) -> Array:
        """A row for each channel, laid out as `tile` reads it."""
        (op, _), prepared, row = filters_of(self.shaped), self.prepared, self.filter.row
        weights = op.weights[..., 0].astype(np.int64) << self.wide
        weights = weights[:, prepared.down.taps, prepared.across.taps]
        bias = op.bias << self.wide
        if not row.subtracts:
            bias = bias - op.input_zero_point * weights.sum(axis=(1, 2))
        pairs = np.pad(weights, ((0, 0), (0, 0), (0, 1)))[..., np.array(row.pairs)]
        if not self.wide:
            pairs = np.pad(pairs, ((0, 0), (0, 0), (0, pairs.shape[2] % 2), (0, 0)))
            pairs = bytes_to_halves(pairs[:, :, ::2], pairs[:, :, 1::2])
        words = halves_to_words(pairs[..., 0], pairs[..., 1]).reshape(len(bias), -1)
        return np.hstack([bias[:, None], words, prepared.rounding_words])

    @property
    def tap_places(self) -> list[int]:
        """The bit at which each tap's weight starts, in a kernel row."""
        halves = map(self.filter.row.pair_of, range(self.prepared.across.slide.kernel))
        if self.wide:
            return [32 * pair + 16 * half for pair, half in halves]
        return [32 * (pair // 2) + 8 * (pair % 2) + 16 * half for pair, half in halves]


register(Conv, "row", Depthwise, wide=False)
register(Conv, "row-wide", Depthwise, wide=True)

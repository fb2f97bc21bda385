"""SIMD kernels of depthwise layers of any size, stride and dilation, with almost no scratch."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from codegen.graph import Array, Layer
from codegen.kernels.depthwise_asm import Filter, tile_routine
from codegen.kernels.depthwise_row import RowFormat, Taps
from codegen.kernels.depthwise_tiling import Direction, Segment, best_tiling
from codegen.kernels.filters import LAYERS_CACHED, bytes_to_halves, halves_to_words, tamed
from codegen.kernels.kernel import (
    FLASH_DATA_CACHE_BYTES,
    INSTRUCTION_CACHE_BYTES,
    Cost,
    Kernel,
    Order,
    register,
)
from codegen.kernels.rounding import prove
from codegen.operators.convolution import Conv
from codegen.passes.sequences import turned
from codegen.thumb import MAX_OFFSET, Routine

# The routines keep a pointer to each kernel row on the stack, whose bound allows for this many.
_MAX_KERNEL_ROWS = 16
# One pixel's kernel row still fits the instruction cache.
_MAX_KERNEL_COLUMNS = 40
# Cycles and bytes of the C around the routines, at -O2.
_CALL_CYCLES, _KERNEL_ROW_CYCLES, _SEGMENT_CYCLES = 40, 13, 8
_DRIVER_BYTES, _SEGMENT_BYTES = 150, 20


class _Prepared(NamedTuple):
    down: Direction
    across: Direction
    filter: Filter
    rounding_words: Array


@lru_cache(maxsize=LAYERS_CACHED)
def _prepared(layer: Layer[Conv], wide: bool) -> _Prepared | None:
    op, source, output = layer.op, layer.input, layer.output
    if max(op.rows.kernel, op.columns.kernel) > _MAX_KERNEL_COLUMNS:
        return None
    down = Direction.trimmed(op.rows, source.rows, output.rows)
    across = Direction.trimmed(op.columns, source.columns, output.columns)
    proved = prove(tamed(layer)[1], spare_bits=int(wide))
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
    )
    return _Prepared(down, across, filter_, proved[1])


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
        return _prepared(self.layer, self.wide) is not None

    @cached_property
    def turned(self) -> bool:
        """A whole map of one column is the same bytes as one row, whose pixels can share a tile."""
        one_column = self.layer.input.columns == self.layer.output.columns == 1
        whole = self.work.mode == "whole"
        return whole and one_column and _prepared(turned(self.layer), self.wide) is not None

    @property
    def shaped(self) -> Layer[Conv]:
        return turned(self.layer) if self.turned else self.layer

    @property
    def order(self) -> Order:
        return "any" if self.turned else "rows"

    @cached_property
    def prepared(self) -> _Prepared:
        prepared = _prepared(self.shaped, self.wide)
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

    @cached_property
    def cost(self) -> Cost:
        filter_, inside = self.filter, self.prepared.down.mean_taps
        rows, certain = 1 if self.turned else self.work.rows, len(filter_.certain_rows)
        counts = {"rows": inside, "share": (inside - certain) / max(filter_.rows - certain, 1)}
        constants = 4 * filter_.channels * filter_.channel_words
        read = constants - 4 * filter_.channels * filter_.row.words * (filter_.rows - inside)
        cycles = missed = 0.0
        for strip in self.strips:
            cycles += filter_.rows * _KERNEL_ROW_CYCLES + len(strip) * _SEGMENT_CYCLES
            cycles += sum(self.routines[s.taps].cycles(tiles=s.tiles, **counts) for s in strip)
            code = _DRIVER_BYTES + sum(self.routines[s.taps].code_bytes for s in strip)
            missed += code * (code > INSTRUCTION_CACHE_BYTES or self.work.mode != "whole")
            missed += read * sum(s.tiles for s in strip) * (constants > FLASH_DATA_CACHE_BYTES)
        flash = constants + _DRIVER_BYTES + _SEGMENT_BYTES * sum(map(len, self.strips))
        flash += sum(routine.code_bytes for routine in self.routines.values())
        return Cost(rows * cycles + self.work.calls * _CALL_CYCLES, flash, rows * missed)

    def constants(self) -> Array:
        """A row for each channel, laid out as `depthwise_asm` reads it."""
        (op, _), prepared, row = tamed(self.shaped), self.prepared, self.filter.row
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
        """For each tap of a kernel row, the bit at which its weight starts."""
        halves = map(self.filter.row.pair_of, range(self.prepared.across.slide.kernel))
        if self.wide:
            return [32 * pair + 16 * half for pair, half in halves]
        return [32 * (pair // 2) + 8 * (pair % 2) + 16 * half for pair, half in halves]


register(Conv, "row", partial(Depthwise, wide=False))
register(Conv, "row-wide", partial(Depthwise, wide=True))

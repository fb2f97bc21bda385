"""SIMD kernels of pointwise, dense and fully connected layers: widen a strip, multiply its tiles."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np

from codegen.graph import Array, Layer, Span
from codegen.kernels.filters import (
    LAYERS_CACHED,
    bytes_to_halves,
    family_of,
    halves_to_words,
    tamed,
)
from codegen.kernels.kernel import FLASH_DATA_CACHE_BYTES, Cost, Kernel, Order, register
from codegen.kernels.rounding import Rounding, prove
from codegen.kernels.strip import Strip
from codegen.kernels.tile_asm import Packing, Tile, tile_routine
from codegen.kernels.widen_asm import fill_routine, widen_cycles, widen_routine
from codegen.operators.convolution import Conv
from codegen.thumb import MAX_OFFSET, Routine

# Past these sizes a longer strip saves under 1% of the time.
_STRIP_BYTES = {"pointwise": 1024, "dense": 4096}
# Of the 1 kB instruction cache: nearly all if a call runs long, else what the widening leaves.
_LONG_CALL_STEPS, _LONG_CALL_CODE_BYTES, _SHORT_CALL_CODE_BYTES = 200, 960, 640
# Cycles of the C around the routines, at -O2.
_CALL_CYCLES, _STRIP_CYCLES, _RUN_CYCLES, _PADDED_RUN_CYCLES = 40, 28, 10, 32
_DRIVER_BYTES, _PADDED_DRIVER_BYTES = 110, 260


@dataclass(frozen=True)
class _Grouping:
    """A layer's filters in groups, with their requantisation proved."""

    filters: Array
    """The filter in each lane of each group."""
    packing: Packing
    roundings: tuple[Rounding, Rounding]
    words: tuple[Array, Array]
    doubled: bool


@lru_cache(maxsize=LAYERS_CACHED)
def _grouping(layer: Layer[Conv], lanes: int, wide: bool) -> _Grouping | None:
    op, scalings = tamed(layer)
    channels, strip = len(op.weights), Strip(layer)
    starts = np.minimum(np.arange(0, channels, lanes), max(channels - lanes, 0))
    filters = np.minimum(starts[:, None] + np.arange(lanes), channels - 1)
    even, odd = filters[:, ::2].ravel(), filters[:, 1::2].ravel()
    doubled = wide or strip.widening.by_words
    plain = [prove(scalings.select(lane), doubled) for lane in (even, odd)]
    if plain[0] is None or plain[1] is None:
        return None
    packing: Packing = "wide" if wide else "bytes"
    (even_rounding, even_words), (odd_rounding, odd_words) = plain[0], plain[1]
    fits = not ((op.weights[odd] == -128) & (op.weights[even] < 0)).any()
    if not wide and fits and (stacked := prove(scalings.select(odd), doubled + 8)):
        # Stacking saves a cycle in each step, and costs one or two for each of about four pixels.
        extra = 1 + bool(stacked[0].pre_shift) - bool(odd_rounding.pre_shift)
        if strip.steps > extra * (8 // lanes):
            packing, (odd_rounding, odd_words) = "stacked", stacked
    return _Grouping(
        filters, packing, (even_rounding, odd_rounding), (even_words, odd_words), doubled
    )


@dataclass(frozen=True, eq=False)
class TiledConv(Kernel[Conv]):
    pixels: int
    max_filters: int
    wide: bool = False
    lean: bool = False
    """Widen one tile at a time, for the least scratch."""

    template = "tiled.c.j2"

    @property
    def family(self) -> str:
        return family_of(self.layer)

    def applies(self) -> bool:
        op, output = self.op, self.layer.output
        if op.groups > 1 or op.int4 or op.batches > 1 or self.grouping is None:
            return False
        if (
            output.rows * output.columns if op.is_pixelwise(self.layer, 0) else output.columns
        ) < self.pixels:
            return False
        if (
            self.lean
            and min(self._tiles_in_budget, output.size // output.channels / self.pixels) < 2
        ):
            return False
        # The depth loop unrolls fewer than 64 steps, which take offsets of their own.
        reach = max(2 * self.strip.pitch, output.channels) * (self.pixels - 1) + 256
        return reach <= MAX_OFFSET and self.layer.input.channels < 2**16

    @cached_property
    def strip(self) -> Strip:
        return Strip(self.layer)

    @property
    def lanes(self) -> int:
        """The group size that wastes the least on filters computed twice."""
        channels = self.layer.output.channels
        sizes = range(self.max_filters, 0, -2)
        return min(sizes, key=lambda lanes: -(-channels // lanes) * (2 * lanes + 1 + self.pixels))

    @cached_property
    def grouping(self) -> _Grouping | None:
        return _grouping(self.layer, self.lanes, self.wide)

    @property
    def flat(self) -> bool:
        """A whole pointwise layer is one long row, so that small maps fill their tiles too."""
        return self.work.mode == "whole" and self.op.is_pixelwise(self.layer, 0)

    @property
    def order(self) -> Order:
        return "pixels" if self.op.is_pixelwise(self.layer, 0) else "rows"

    @cached_property
    def _spans(self) -> tuple[Span, ...]:
        spans = ((0, self.work.pixels),) if self.flat else self.work.strips
        return tuple(span for span in spans if span[1] > span[0])

    @property
    def _tiles_in_budget(self) -> int:
        budget = _STRIP_BYTES["dense" if self.strip.shared else "pointwise"]
        return budget // (2 * self.pixels * self.strip.pitch)

    @cached_property
    def strip_pixels(self) -> int:
        tiles = 1 if self.lean or self.pixels == 1 else max(self._tiles_in_budget, 1)
        return min(tiles * self.pixels, max(end - first for first, end in self._spans))

    @property
    def scratch_bytes(self) -> int:
        return self.strip.nbytes(self.strip_pixels)

    @cached_property
    def _widths(self) -> Counter[int]:
        """How many strips of each width a row has."""
        widths = Counter[int]()
        for first, end in self._spans:
            full, rest = divmod(end - first, self.strip_pixels)
            widths.update({self.strip_pixels: full, rest: 1} if rest else {self.strip_pixels: full})
        return +widths

    @cached_property
    def tile(self) -> Tile:
        assert self.grouping is not None
        steps = self.strip.steps * self.grouping.filters.size // 2
        long_call = steps * max(self.strip_pixels // self.pixels, 1) >= _LONG_CALL_STEPS
        return Tile(
            self.pixels,
            self.lanes,
            self.strip.steps,
            self.strip.pitch,
            self.layer.output.channels,
            self.grouping.packing,
            self.grouping.roundings,
            _LONG_CALL_CODE_BYTES if long_call else _SHORT_CALL_CODE_BYTES,
        )

    @cached_property
    def tile_routines(self) -> dict[int, Routine]:
        """By pixels: the full tile, and each that finishes a strip."""
        sizes = {width % self.pixels for width in self._widths} - {0}
        sizes |= {self.pixels} if self.strip_pixels >= self.pixels else set()
        return {n: tile_routine(replace(self.tile, pixels=n)) for n in sorted(sizes, reverse=True)}

    @property
    def widen_routine(self) -> Routine:
        return widen_routine(self.strip.widening)

    @property
    def padding(self) -> int:
        return self.strip.widening.widened(self.op.input_zero_point)

    @property
    def fill_routine(self) -> Routine | None:
        padded = self.op.is_padded(self.layer)
        return fill_routine(self.strip.widening, self.padding) if padded else None

    @cached_property
    def cost(self) -> Cost:
        fill, runs = self.fill_routine, self.op.rows.kernel * self.strip.runs
        cycles, passes = 0.0, 0
        for width, count in self._widths.items():
            tiles, rest = divmod(width, self.pixels)
            each = _STRIP_CYCLES + runs * (_PADDED_RUN_CYCLES if fill else _RUN_CYCLES)
            each += runs * widen_cycles(self.strip.widening, self.strip.columns(width))
            each += self.tile_routines[self.pixels].cycles(tiles=tiles) if tiles else 0
            each += self.tile_routines[rest].cycles(tiles=1) if rest else 0
            cycles += count * each
            passes += count * (tiles + bool(rest))
        rows = 1 if self.flat else self.work.rows
        routines = [self.widen_routine, *self.tile_routines.values(), *([fill] if fill else [])]
        code = sum(r.code_bytes for r in routines) + (
            _PADDED_DRIVER_BYTES if fill else _DRIVER_BYTES
        )
        constants = 4 * self.tile.groups * self.tile.group_words
        cached = constants <= FLASH_DATA_CACHE_BYTES
        missed = constants * (self.work.calls if cached else rows * passes)
        missed += code * (self.work.calls if code <= 1024 else rows * self._widths.total())
        return Cost(rows * cycles + self.work.calls * _CALL_CYCLES, code + constants, missed)

    def constants(self) -> Array:
        """A row for each group, laid out as `tile_asm` reads it."""
        grouping, (op, _) = self.grouping, tamed(self.layer)
        assert grouping is not None
        filters, groups = grouping.filters, len(grouping.filters)
        weights = self.strip.arranged(op.weights)
        if self.wide and not self.strip.widening.by_words:
            weights *= 2
        # The zero point's share of every sum goes into the bias; padding holds the zero point.
        biases = ((op.bias << grouping.doubled) - self.padding * weights.sum(axis=1))[filters]
        lanes = weights[filters].swapaxes(1, 2)
        if grouping.packing == "stacked":
            biases[:, 1::2] = 256 * biases[:, 1::2] + biases[:, ::2]
            lanes = 256 * lanes[..., 1::2] + lanes[..., ::2]
        elif grouping.packing == "bytes":
            lanes = bytes_to_halves(lanes[..., ::2], lanes[..., 1::2])
        parts = [biases, halves_to_words(lanes[:, ::2], lanes[:, 1::2]), *grouping.words]
        if self.tile.overlapping:
            parts.append(np.diff(filters[:, 0], append=len(weights)))
        return np.hstack([part.reshape(groups, part.size // groups) for part in parts])


register(Conv, "4x2", partial(TiledConv, pixels=4, max_filters=2))
register(Conv, "4x2-lean", partial(TiledConv, pixels=4, max_filters=2, lean=True))
register(Conv, "4x2-wide", partial(TiledConv, pixels=4, max_filters=2, wide=True))
register(Conv, "3x2", partial(TiledConv, pixels=3, max_filters=2))
register(Conv, "2x4", partial(TiledConv, pixels=2, max_filters=4))
register(Conv, "1x8", partial(TiledConv, pixels=1, max_filters=8))

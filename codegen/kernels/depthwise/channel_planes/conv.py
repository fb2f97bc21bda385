"""A depthwise layer by planes, in bands of rows that fit a budget of scratch."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from codegen.asm import MAX_OFFSET
from codegen.cost import Calls, Effort, Traffic, core_alone
from codegen.cost.operations import ALU, BRANCH, CALL, LOAD, LOOP, MULTIPLY, STORE
from codegen.dtype import BYTES
from codegen.graph import Array, Layer
from codegen.kernels.convolution.filters import LAYERS_CACHED, filters_of
from codegen.kernels.depthwise.channel_planes.pairing import (
    COLUMN_BYTES,
    WEIGHT_BITS,
    WEIGHTS,
    pairing_routine,
)
from codegen.kernels.depthwise.channel_planes.tiles import LANES, Fixed, PlaneTile, fits_registers
from codegen.kernels.depthwise.rows.tiling import Direction
from codegen.kernels.kernel import DSP_CORES, Kernel
from codegen.kernels.registry import register
from codegen.kernels.requantize.compact import Compact, compact
from codegen.kernels.requantize.fitting import cheapest_rounding
from codegen.kernels.requantize.rounding import Rounding
from codegen.kernels.shared import Shared
from codegen.kernels.signature import takes
from codegen.operators.convolution import Conv

_LONGEST_SIDE, _LONGEST_STRIDE, _NIBBLE_BITS = 15, 4, 4
# Fewer widths make fewer routines to share.
_OWN_WIDTHS, _SHARED_WIDTHS = (1, 2, 3, 4, 5, 6), (1, 3, 5)
# So many fit each kB of the code cache, with the pairing and the C around them.
_UNROLLED_INSTRUCTIONS_A_KB = 110
_JOB_BYTES, _ROW_ENTRY_BYTES, _TILE_ENTRY_BYTES = 128, 8, 12
# The C around the routines.
_BAND = 3 * CALL + 14 * LOAD + 12 * STORE + 6 * MULTIPLY + 50 * ALU
_ROW, _TILE = LOOP + BRANCH + 2 * STORE + 8 * ALU, LOOP + LOAD + 3 * STORE + 2 * MULTIPLY + 5 * ALU
_QUAD = LOOP + 3 * BRANCH + 10 * LOAD + 4 * STORE + 14 * ALU
_WORD = LOAD + STORE + LOOP
_DRIVER_BYTES, _BAND_BYTES, _QUAD_BYTES = 200, 830, 130


class _Prepared(NamedTuple):
    down: Direction
    across: Direction
    weights: Array
    """They lie as [channel, kernel row, kernel column], less the taps that never meet the input."""
    form: Rounding | Compact
    words: Array
    """Each channel's bias and requantisation."""


@lru_cache(maxsize=LAYERS_CACHED)
def _prepared(layer: Layer[Conv], shares: bool) -> _Prepared | None:
    op, scalings = filters_of(layer)
    down = Direction.trimmed(op.rows, layer.input.rows, layer.output.rows)
    across = Direction.trimmed(op.columns, layer.input.columns, layer.output.columns)
    if down is None or across is None:
        return None
    weights, bits = (
        op.weights[:, down.taps, across.taps, 0].astype(np.int64),
        WEIGHT_BITS + _NIBBLE_BITS * op.int4,
    )
    biases = op.bias - op.input_zero_point * weights.sum(axis=(1, 2))
    if shares:
        form = compact(scalings, bits, biases)
        return form and _Prepared(down, across, weights, form, form.words(scalings, biases))
    if (proof := cheapest_rounding(scalings, bits)) is None:
        return None
    words = np.column_stack([biases + proof.bias_changes << bits, proof.words])
    return _Prepared(down, across, weights, proof.rounding, words)


@dataclass(frozen=True, eq=False)
class Planes(Kernel[Conv]):
    budget: int
    shares: bool = False
    """Its tiles' routine takes the layer's sizes as arguments, and so serves other layers too."""

    template = "depthwise/channel_planes/planes.c.j2"
    types = takes(BYTES, gives=BYTES)
    instruction_sets = DSP_CORES

    @property
    def family(self) -> str:
        return "depthwise"

    def applies(self) -> bool:
        op = self.op
        plain = op.is_depthwise and op.groups % LANES == 0 and op.batches == 1
        small = all(
            slide.dilation == 1
            and slide.kernel <= _LONGEST_SIDE
            and slide.stride <= _LONGEST_STRIDE
            for slide in (op.rows, op.columns)
        )
        return plain and small and _prepared(self.layer, self.shares) is not None

    @cached_property
    def prepared(self) -> _Prepared:
        prepared = _prepared(self.layer, self.shares)
        assert prepared is not None
        return prepared

    @cached_property
    def _widths(self) -> list[int]:
        return [end - first for first, end in self.work.strips if end > first]

    @property
    def plane_columns(self) -> int:
        return self._columns_under(max(self._widths))

    def _columns_under(self, pixels: int) -> int:
        slide = self.prepared.across.slide
        return (pixels - 1) * slide.stride + slide.kernel

    def _window_pairs(self, rows: int) -> int:
        """Counts the pairs of rows under one output row, in a band of so many."""
        slide = self.prepared.down.slide
        return (slide.kernel + (rows > 1 and slide.stride % 2) + 1) // 2

    def _plane_pairs(self, rows: int) -> int:
        return (rows - 1) * self.prepared.down.slide.stride // 2 + self.pairs

    @property
    def pairs(self) -> int:
        return self._window_pairs(self.rows_at_once)

    @cached_property
    def rows_at_once(self) -> int:
        """Equal bands, as few as the budget allows. A stream's rows come one by one."""
        stride, rows = self.prepared.down.slide.stride, self.layer.output.rows
        pairs = self.budget // (COLUMN_BYTES * self.plane_columns) - self._window_pairs(2)
        most = (2 * pairs + 1) // stride + 1 if self.work.mode == "whole" else 1
        return -(-rows // -(-rows // max(most, 1)))

    @cached_property
    def pixels(self) -> int:
        """The pixels in a tile. The last of a row overlaps the one before."""
        slide, channels = self.prepared.across.slide, self.layer.output.channels

        def instructions(pixels: int) -> int:
            tiles = sum(-(-width // pixels) for width in self._widths)
            return tiles * (self.pairs * self._pair_instructions(pixels) + 4 * pixels + 20)

        widths = (
            pixels
            for pixels in (_SHARED_WIDTHS if self.shares else _OWN_WIDTHS)
            if pixels <= min(self._widths)
            and fits_registers(pixels, slide.kernel, slide.stride)
            and (self.shares or (pixels - 1) * channels <= MAX_OFFSET)
        )
        return min(widths, key=instructions)

    def _pair_instructions(self, pixels: int) -> int:
        return (pixels + 1) * self.prepared.across.slide.kernel + self._columns_under(pixels)

    @cached_property
    def tile(self) -> PlaneTile:
        slide, form = self.prepared.across.slide, self.prepared.form
        pitch = COLUMN_BYTES * self.plane_columns
        written: Fixed | Compact
        if isinstance(form, Rounding):
            reach = (self.pairs - 1) * pitch + COLUMN_BYTES * self._columns_under(self.pixels)
            most = _UNROLLED_INSTRUCTIONS_A_KB * min(self.target.code_cache_bytes // 1024, 3)
            small = self.pairs * self._pair_instructions(self.pixels) <= most
            unrolled = small and reach <= MAX_OFFSET
            written = Fixed(self.layer.output.channels, self.pairs, pitch, form, unrolled)
        else:
            written = form
        bits = _NIBBLE_BITS * self.op.int4
        return PlaneTile(
            self.pixels, slide.kernel, slide.stride, written, bits, core_alone(self.target)
        )

    @cached_property
    def layout(self) -> dict[str, int]:
        """Where each part of the scratch starts, in words; and where the last ends."""
        rows, columns = self.rows_at_once, self.prepared.across.slide.kernel
        sizes = {
            "job": _JOB_BYTES,
            "rows": _ROW_ENTRY_BYTES * 2 * self._plane_pairs(rows),
            "outputs": 4 * rows,
            "tiles": _TILE_ENTRY_BYTES * rows * -(-max(self._widths) // self.pixels),
            "padding": self.layer.input.channels,
            "taps": 4 * ((2 * self.pairs + 1) * columns + 1),
            "weights": COLUMN_BYTES * 2 * self.pairs * columns,
            "planes": COLUMN_BYTES * self._plane_pairs(rows) * self.plane_columns,
        }
        starts = np.cumsum([0, *sizes.values()]) // 4
        return dict(zip([*sizes, "end"], starts.tolist(), strict=True))

    @property
    def scratch_bytes(self) -> int:
        return 4 * self.layout["end"]

    @property
    def shared(self) -> tuple[Shared, ...]:
        pieces = [Shared("planes", "depthwise/channel_planes/band.c.j2", None, _BAND_BYTES)]
        for kind in (self.layer.input.dtype, WEIGHTS):
            routine = pairing_routine(kind, self.target)
            shape, nbytes = (kind, routine), routine.code_bytes
            pieces.append(
                Shared(f"pair_{kind}", "depthwise/channel_planes/pairing.c.j2", shape, nbytes)
            )
        if self.shares:
            nbytes = self.tile.routine.code_bytes
            pieces.append(
                Shared(self.tile.name, "depthwise/channel_planes/any_layer.c.j2", self.tile, nbytes)
            )
        return tuple(pieces)

    @property
    def tap_words(self) -> int:
        return -(-int(self.prepared.weights[0].size) // (1 + self.op.int4))

    @property
    def effort(self) -> Effort:
        (down, across, *_), channels = self.prepared, self.layer.output.channels
        quads, size, routine = channels // LANES, self.rows_at_once, self.tile.routine
        full, rest = divmod(self.work.rows, size)
        taps = {"pairs": 1, "columns": 2 * self.pairs * across.slide.kernel}
        pairing = pairing_routine(self.layer.input.dtype, self.target)
        compiled, calls, bands = self.work.calls * CALL, [], 0
        for rows, times in ((size, full), (rest, int(rest > 0))):
            for width in self._widths if times else ():
                pairs, tiles = self._plane_pairs(rows), rows * -(-width // self.pixels)
                columns = min(self._columns_under(width), across.size)
                calls.append(Calls(pairing, times * quads, {"pairs": pairs, "columns": columns}))
                calls.append(Calls(pairing_routine(WEIGHTS, self.target), times * quads, taps))
                calls.append(Calls(routine, times * quads, {"tiles": tiles, "pairs": self.pairs}))
                filled = LANES * pairs * (self._columns_under(width) - columns) + quads
                filled += (2 * self.pairs + 1) * across.slide.kernel
                band = _BAND + (2 * pairs + rows) * _ROW + tiles * _TILE + filled * (STORE + LOOP)
                each = _QUAD + self.tap_words * (_WORD + self.op.int4 * (STORE + 3 * ALU))
                compiled, bands = compiled + times * (band + quads * each), bands + times
        constants = 4 * quads * (LANES * self.tile.lane_words + self.tap_words)
        looping = routine.code_bytes + 2 * pairing.code_bytes + _QUAD_BYTES
        once = looping + _BAND_BYTES + _DRIVER_BYTES - _QUAD_BYTES
        inputs = channels * across.size * (size * down.slide.stride + down.slide.kernel)
        return Effort(
            compiled,
            constants
            + _DRIVER_BYTES
            + 30 * self.work.indirections
            + routine.code_bytes * (not self.shares),
            calls,
            code=[
                Traffic(once, bands, self.work.calls),
                Traffic(looping, bands * quads, warm=True),
            ],
            constants=[Traffic(constants, bands, self.work.calls)],
            arena=[
                Traffic(
                    inputs * min(32 / channels, 1), bands * quads, 0, inputs + self.scratch_bytes
                )
            ],
        )

    def constants(self) -> Array:
        """A row for each four channels: their own words, and then a word of each tap."""
        _, _, weights, _, words = self.prepared
        taps = weights.reshape(len(weights) // LANES, LANES, -1).swapaxes(1, 2)
        if self.op.int4:
            taps = np.pad(taps, ((0, 0), (0, taps.shape[1] % 2), (0, 0)))
            taps = (taps[:, ::2] & 15) | taps[:, 1::2] << 4
        packed = np.ascontiguousarray(taps.astype(np.uint8)).view("<u4")[..., 0]
        return np.hstack([words.reshape(len(packed), -1), packed])


register(Conv, "planes-4k", Planes, budget=4096)
register(Conv, "planes-16k", Planes, budget=16384)
register(Conv, "planes-shared", Planes, budget=4096, shares=True)

"""A depthwise layer whose C points at each tile's inputs, and whose routine does the rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.cost import Calls, Effort, Traffic, routine_cycles
from codegen.cost.operations import ALU, BRANCH, CALL, LOAD, LOOP, STORE
from codegen.dtype import BYTES, DType
from codegen.graph import Array
from codegen.kernels.convolution.filters import filters_of
from codegen.kernels.depthwise.taps.tile import (
    MOST_INPUTS,
    MOST_PIXELS,
    MOST_TAPS,
    SHIFT_BYTE,
    TapTile,
)
from codegen.kernels.kernel import PLAIN_CORES, Kernel
from codegen.kernels.registry import register
from codegen.kernels.requantize.narrow import NarrowRounding, multiplier_words, zero_term_of
from codegen.kernels.shared import Shared
from codegen.kernels.signature import takes
from codegen.operators.convolution import Conv
from dse_base.instruction_sets import InstructionSet

# The library is exact on a 64-bit host too.
_POINTER_BYTES = 8
_CALL, _TILE = CALL + 8 * ALU + 3 * STORE, LOOP + BRANCH + 10 * ALU + 2 * LOAD
_RUN, _POINTER = LOOP + 6 * ALU + LOAD, STORE + LOOP + 0.6 * BRANCH + 1.5 * ALU
_DRIVER_BYTES = 230


@dataclass(frozen=True, eq=False)
class TapConv(Kernel[Conv]):
    template = "depthwise/taps/conv.c.j2"
    types = takes(BYTES, gives=BYTES)
    instruction_sets = PLAIN_CORES
    written_in = InstructionSet.THUMB

    @property
    def family(self) -> str:
        return "depthwise"

    def applies(self) -> bool:
        return self.op.is_depthwise and self._rounding is not None

    @property
    def _rounding(self) -> NarrowRounding | None:
        return NarrowRounding.of(filters_of(self.layer)[1])

    @property
    def zero_term(self) -> int:
        return zero_term_of(filters_of(self.layer)[1])

    @cached_property
    def tile(self) -> TapTile:
        """A row's last tile ends at its last pixel, and so may overlap the one before."""
        across = self.op.columns
        narrowest = min(end - first for first, end in self.work.strips if end > first)
        most = min(narrowest, MOST_PIXELS) if across.dilation == 1 else 1
        tiles = (self._tile_of(pixels) for pixels in range(1, most + 1))
        return min((tile for tile in tiles if tile.inputs <= MOST_INPUTS), key=self._cycles_with)

    def _tile_of(self, pixels: int) -> TapTile:
        """A lone pixel shares no inputs, so its runs go on from one kernel row to the next."""
        across, rounding = self.op.columns, self._rounding
        assert rounding is not None
        line = across.kernel * (self.op.rows.kernel if pixels == 1 else 1)
        taps = -(-line // -(-line // MOST_TAPS))
        stride = across.stride if pixels > 1 else 1
        return TapTile(pixels, taps, stride, self.layer.input.dtype is DType.INT8, rounding)

    def _runs_of(self, tile: TapTile) -> int:
        height, width = self.op.rows.kernel, self.op.columns.kernel
        return (
            -(-height * width // tile.taps) if tile.pixels == 1 else height * -(-width // tile.taps)
        )

    def _calls_of(self, tile: TapTile) -> Calls:
        across = sum(-((first - end) // tile.pixels) for first, end in self.work.strips)
        counts = {"channels": self.layer.output.channels, "runs": self._runs_of(tile)}
        return Calls(tile.routine, self.work.rows * across, counts)

    def _cycles_with(self, tile: TapTile) -> float:
        routine, times, counts = self._calls_of(tile)
        return times * routine_cycles(routine, self.target, counts)

    @property
    def runs(self) -> int:
        return self._runs_of(self.tile)

    @property
    def pointers(self) -> int:
        return self.runs * self.tile.inputs

    @property
    def row_runs(self) -> tuple[int, int]:
        """How many runs of pointers the C writes for a kernel row, and how long each is."""
        if self.tile.pixels == 1:
            return 1, self.op.columns.kernel
        return self.runs // self.op.rows.kernel, self.tile.inputs

    @property
    def has_padding(self) -> bool:
        """A run that is not full points its spare taps at the padding too."""
        taps = self.op.rows.kernel * self.op.columns.kernel
        return self.op.is_padded(self.layer) or self.runs * self.tile.taps > taps

    @property
    def scratch_bytes(self) -> int:
        return _POINTER_BYTES * self.pointers

    @property
    def shared(self) -> list[Shared]:
        tile = self.tile
        return [Shared(tile.name, "depthwise/taps/tile.c.j2", tile, tile.routine.code_bytes)]

    @property
    def constant_bytes(self) -> int:
        return self.layer.output.channels * (4 * (self.runs + 2) + self.has_padding)

    @property
    def effort(self) -> Effort:
        calls, entries = self._calls_of(self.tile), self.work.calls
        table = self.op.rows.kernel * self.row_runs[0] * _RUN + self.pointers * _POINTER
        read = 4 * self.layer.output.channels * (self.runs + 3)
        return Effort(
            calls.times * (_TILE + table) + entries * _CALL,
            self.constant_bytes + _DRIVER_BYTES + 50 * self.work.indirections,
            [calls],
            code=[Traffic(calls.routine.code_bytes, entries, entries)],
            constants=[Traffic(read, calls.times, entries)],
        )

    def constants(self) -> Array:
        op, tile = filters_of(self.layer)[0], self.tile
        lines = op.weights.astype(np.int64).reshape(len(op.weights), op.rows.kernel, -1)
        lines = lines.reshape(len(lines), 1, -1) if tile.pixels == 1 else lines
        filled = np.pad(lines, ((0, 0), (0, 0), (0, -lines.shape[2] % tile.taps)))
        runs = filled.reshape(len(lines), -1, tile.taps) % 256 << 8 * np.array(tile.weight_bytes)
        words = runs.sum(axis=2) + (-op.exponents[:, None] << 8 * SHIFT_BYTE)
        biases = op.bias - op.input_zero_point * lines.sum(axis=(1, 2))
        return np.column_stack([biases, words, multiplier_words(op.multipliers)])


register(Conv, "taps", TapConv)

"""Kernels that only move values: slices, padding, resizing, joins and transposes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.graph import Array, OperatorT
from codegen.kernels.kernel import PORTABLE, Cost, Kernel, register
from codegen.operators.concatenation import Concatenate
from codegen.operators.pad import Pad
from codegen.operators.select import FILL, Select
from codegen.operators.space_to_batch import BlockMove
from codegen.operators.transpose import Transpose

CALL_CYCLES = 25


@dataclass(frozen=True, eq=False)
class Positions:
    """Source positions along an axis: a formula where one gives them, and else a table."""

    values: Array

    @cached_property
    def inside(self) -> tuple[int, int]:
        """The span between the fill at either end."""
        found = np.flatnonzero(self.values != FILL)
        return int(found[0]), int(found[-1]) + 1

    @cached_property
    def line(self) -> tuple[int, int, int] | None:
        """(step, divisor, offset) if position i is i × step ÷ divisor + offset in `inside`."""
        places = np.arange(*self.inside)
        values = self.values[places]
        step = int(values[1] - values[0]) if len(values) > 1 else 1
        repeats = int((values == values[0]).sum())
        for times, divisor in ((step, 1), (1, repeats)):
            offsets = values - places * times // divisor
            if (offsets == offsets[0]).all():
                return times, divisor, int(offsets[0])
        return None

    @property
    def has_fill(self) -> bool:
        return bool((self.values == FILL).any())

    @property
    def ctype(self) -> str:
        return "int16_t" if self.values.max() < 2**15 else "int32_t"

    @property
    def table_bytes(self) -> int:
        return 0 if self.line else len(self.values) * (2 if self.ctype == "int16_t" else 4)


class _Moving(Kernel[OperatorT]):
    @property
    def family(self) -> str:
        return "data movement"


class SelectCopy(_Moving[Select]):
    template = "select.c.j2"

    @cached_property
    def axes(self) -> dict[str, Positions]:
        op = self.op
        sources = {"row": op.rows.first, "column": op.columns.first, "channel": op.channels}
        return {name: Positions(values) for name, values in sources.items()}

    @property
    def by_words(self) -> bool:
        """Whether each pixel is a run of whole, aligned words."""
        channels, source = self.axes["channel"], self.layer.input
        if source.dtype != "int8" or channels.has_fill or (channels.line or (0,))[:2] != (1, 1):
            return False
        return not (source.channels | len(channels.values) | int(channels.values[0])) % 4

    @property
    def cost(self) -> Cost:
        channels = self.layer.output.channels
        pixel = 14 + (2 * channels if self.by_words else 7 * channels)
        cycles = self.work.pixels * pixel + 15 * self.work.rows + CALL_CYCLES * self.work.calls
        return Cost(cycles, 140 + sum(axis.table_bytes for axis in self.axes.values()))


class ConcatenateCopy(_Moving[Concatenate]):
    template = "concatenate.c.j2"

    @property
    def by_words(self) -> bool:
        return all(
            part.dtype == "int8" and part.data is None and part.channels % 4 == 0
            for part in self.layer.inputs
        )

    @property
    def cost(self) -> Cost:
        parts, channels = self.layer.inputs, self.layer.output.channels
        pixel = 8 * len(parts) + (2 * channels if self.by_words else 7 * channels)
        cycles = self.work.pixels * pixel + 15 * self.work.rows + CALL_CYCLES * self.work.calls
        return Cost(cycles, 60 + 36 * len(parts))


class TransposeCopy(_Moving[Transpose]):
    template = "transpose.c.j2"

    @property
    def loops(self) -> list[tuple[int, int]]:
        """The count and the input stride of each loop. Axes that stay together share one."""
        loops = [(1, 0)]
        for size, stride in zip(self.layer.output.shape, self.op.strides, strict=True):
            if loops[-1][0] == 1 or loops[-1][1] == size * stride:
                loops[-1] = loops[-1][0] * size, stride
            elif size > 1:
                loops.append((size, stride))
        return loops

    @property
    def cost(self) -> Cost:
        size = self.layer.output.size
        return Cost(
            8 * size + 7 * size // self.loops[-1][0] + CALL_CYCLES, 30 + 20 * len(self.loops)
        )


class BlockMoveCopy(_Moving[BlockMove]):
    template = "block_move.c.j2"

    @property
    def cost(self) -> Cost:
        dealt = self.layer.output if self.op.to_batch else self.layer.input
        return Cost(dealt.rows * dealt.columns * (18 + 7 * dealt.channels) + CALL_CYCLES, 200)


register(Select, PORTABLE, SelectCopy)
register(Pad, PORTABLE, SelectCopy)
register(Concatenate, PORTABLE, ConcatenateCopy)
register(Transpose, PORTABLE, TransposeCopy)
register(BlockMove, PORTABLE, BlockMoveCopy)

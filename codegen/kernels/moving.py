"""Kernels that only move values: slices, padding, resizing, joins and transposes."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from codegen.graph import Array, OperatorT
from codegen.kernels.gather import LONGEST_PATTERN, Gather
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


class Piece(NamedTuple):
    """A part of each output pixel, from the channel `start` on."""

    start: int
    gather: Gather


class _Moving(Kernel[OperatorT]):
    @property
    def family(self) -> str:
        return "data movement"


class SelectCopy(_Moving[Select]):
    template = "select.c.j2"

    @cached_property
    def axes(self) -> dict[str, Positions]:
        return {"row": Positions(self.op.rows.first), "column": Positions(self.op.columns.first)}

    @cached_property
    def pieces(self) -> dict[str, Piece]:
        channels, output = self.op.channels, self.layer.output
        first, end = Positions(channels).inside
        item_bytes = output.pixel_bytes // output.channels
        starts = (first * item_bytes, int(channels[first]) * item_bytes)
        pitches = (self.layer.input.pixel_bytes, output.pixel_bytes)
        pieces = {
            "copy": Piece(first, Gather.of(channels[first:end], item_bytes, *starts, *pitches))
        }
        for name, start, count in (
            ("pad_before", 0, first),
            ("pad_after", end, len(channels) - end),
        ):
            if count:
                pieces[name] = Piece(start, Gather.run(count, len(channels), fill=self.op.fill))
        return pieces

    @property
    def padding(self) -> Gather | None:
        """What fills a pixel that has no source."""
        padded = any(axis.has_fill for axis in self.axes.values())
        return Gather.run(self.layer.output.pixel_bytes, fill=self.op.fill) if padded else None

    @property
    def _repeats(self) -> bool:
        """Whether a column's source takes a division or a table."""
        line = self.axes["column"].line
        return line is None or line[1] > 1

    @cached_property
    def cost(self) -> Cost:
        gathers = [piece.gather for piece in self.pieces.values()]
        pixel = sum(gather.cycles for gather in gathers) + 7 + 3 * self._repeats
        if self.padding:
            inside = prod(float((axis.values != FILL).mean()) for axis in self.axes.values())
            pixel = inside * pixel + (1 - inside) * (self.padding.cycles + 7) + 6
            gathers.append(self.padding)
        cycles = self.work.pixels * pixel + 12 * self.work.rows + CALL_CYCLES * self.work.calls
        tables = sum(axis.table_bytes for axis in self.axes.values())
        return Cost(cycles, 60 + tables + sum(gather.code_bytes for gather in gathers))


class ConcatenateCopy(_Moving[Concatenate]):
    template = "concatenate.c.j2"

    @cached_property
    def pieces(self) -> list[Piece]:
        output, pieces, start = self.layer.output, [], 0
        item_bytes = output.pixel_bytes // output.channels
        for part in self.layer.inputs:
            # A constant is aligned only as its type demands.
            alignment = 4 if part.data is None else item_bytes
            offsets = (start * item_bytes, output.pixel_bytes, alignment)
            pieces.append(Piece(start, Gather.run(part.pixel_bytes, *offsets)))
            start += part.channels
        return pieces

    @cached_property
    def cost(self) -> Cost:
        pixel = 5 + sum(piece.gather.cycles + 1 for piece in self.pieces)
        cycles = self.work.pixels * pixel + 12 * self.work.rows + CALL_CYCLES * self.work.calls
        return Cost(cycles, 40 + sum(piece.gather.code_bytes + 8 for piece in self.pieces))


class TransposeCopy(_Moving[Transpose]):
    template = "transpose.c.j2"

    @cached_property
    def nest(self) -> tuple[list[tuple[int, int]], Gather]:
        """The count and the input stride of each loop, and the copy inside them."""
        output, loops = self.layer.output, [(1, 0)]
        for size, stride in zip(output.shape, self.op.strides, strict=True):
            # Axes that stay together share a loop.
            if loops[-1][0] == 1 or loops[-1][1] == size * stride:
                loops[-1] = loops[-1][0] * size, stride
            elif size > 1:
                loops.append((size, stride))
        count, stride = loops.pop()
        positions = np.arange(count) * stride
        if loops and stride > 1 and count <= LONGEST_PATTERN:
            count, stride = loops.pop()
            positions = (np.arange(count)[:, None] * stride + positions).ravel()
        return loops, Gather.of(positions, output.pixel_bytes // output.channels)

    @cached_property
    def pixel(self) -> Gather:
        """In patches and streams, the copy of one output pixel."""
        output = self.layer.output
        positions = np.arange(output.channels) * self.op.strides[-1]
        return Gather.of(positions, output.pixel_bytes // output.channels, 1)

    @property
    def copies(self) -> int:
        return prod(count for count, _ in self.nest[0])

    @property
    def cost(self) -> Cost:
        if self.work.mode != "whole":
            cycles = self.work.pixels * (self.pixel.cycles + 7) + 12 * self.work.rows
            return Cost(cycles + CALL_CYCLES * self.work.calls, 60 + self.pixel.code_bytes)
        loops, gather = self.nest
        cycles = self.copies * (gather.cycles + 7) + CALL_CYCLES
        return Cost(cycles, 10 + 20 * len(loops) + gather.code_bytes)


class BlockMoveCopy(_Moving[BlockMove]):
    template = "block_move.c.j2"

    @property
    def copy(self) -> Gather:
        return Gather.run(self.layer.output.channels)

    @property
    def padding(self) -> Gather:
        return Gather.run(self.layer.output.channels, fill=self.layer.output.zero_point)

    @property
    def cost(self) -> Cost:
        source, output = self.layer.input, self.layer.output
        copied, dealt = sorted(tensor.rows * tensor.columns for tensor in (source, output))
        padded = (dealt - copied) * self.op.to_batch
        cycles = copied * self.copy.cycles + padded * self.padding.cycles + 18 * dealt
        return Cost(cycles + CALL_CYCLES, 130 + self.copy.code_bytes + self.padding.code_bytes)


register(Select, PORTABLE, SelectCopy)
register(Pad, PORTABLE, SelectCopy)
register(Concatenate, PORTABLE, ConcatenateCopy)
register(Transpose, PORTABLE, TransposeCopy)
register(BlockMove, PORTABLE, BlockMoveCopy)

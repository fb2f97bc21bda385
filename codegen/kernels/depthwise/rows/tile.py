"""A depthwise tile: some neighbouring pixels of one output row, a channel at a time.

Bytes are loaded straight from the input rows and packed in pairs, so nothing is copied first.
The tile's place is known when it is written, so taps over padding columns are simply left out;
padding rows are skipped at run time. A channel's constants are its bias, its weights row by row,
and its requantisation words.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

from codegen.asm import (
    MAX_OFFSET,
    REGISTERS,
    Block,
    Builder,
    Memory,
    Operand,
    Routine,
    Shifted,
    assemble,
)
from codegen.cost import core_alone, core_of
from codegen.kernels.depthwise.rows.row import ZERO_POINTS, Row, RowFormat, Taps, fastest_row
from codegen.kernels.requantize.rounding import Rounding
from dse_base.target import Target

_WEIGHTS, _INDEX, _TABLE = REGISTERS[:3]
_OUT, _FIRST_WEIGHTS, _WEIGHTS_END, _TILES = "output", "constants", "constants' end", "tiles left"
_TABLE_END, _BEFORE, _AFTER = "rows' end", "weights skipped above", "weights skipped below"

# What a requantisation may need at once, and the least that a kernel row does.
_LEAST_SPARE = 4


@dataclass(frozen=True)
class Filter:
    """What all the tiles of a layer have in common."""

    rows: int
    certain_rows: frozenset[int]
    """Kernel rows that never lie in the padding."""
    looped: bool
    """Kernel rows run in a loop, because unrolled they would outgrow the instruction cache."""
    row: RowFormat
    channels: int
    stride: int
    zero_point: int
    rounding: Rounding
    target: Target

    @property
    def channel_words(self) -> int:
        return 1 + self.rows * self.row.words + self.rounding.words

    @property
    def registers(self) -> tuple[str, ...]:
        """The registers that are left for the accumulators and for work."""
        return REGISTERS[2 + self.looped : len(REGISTERS) - self.row.subtracts]


def tile_row(filter_: Filter, taps: Taps) -> tuple[Row, Routine] | None:
    """One kernel row of the tile, if the registers and the offsets of a load reach."""
    last_column = max(column for pixel in taps for _, column in pixel)
    spare = len(filter_.registers) - len(taps)
    if max(last_column, len(taps) - 1) * filter_.channels > MAX_OFFSET or spare < _LEAST_SPARE:
        return None
    return fastest_row(filter_.row, taps, spare - 1, core_alone(filter_.target))


def tile_routine(filter_: Filter, taps: Taps) -> Routine:
    """`void (const model_word *table, void *out, int offset, int tiles)`.

    The table holds the constants' address and then the input rows. Unrolled, there is one for each
    kernel row, null in the padding. Looped, there are the first kernel row, a count, and the rows.
    """
    return _tile_routine(replace(filter_, target=core_alone(filter_.target)), taps)


@lru_cache(maxsize=4096)
def _tile_routine(filter_: Filter, taps: Taps) -> Routine:
    row = tile_row(filter_, taps)
    assert row is not None
    return _Writer(filter_, len(taps), row[0]).routine()


class _Writer:
    def __init__(self, filter_: Filter, pixels: int, row: Row) -> None:
        self.filter, self.kernel_row = filter_, row
        self.spare, self.sums = filter_.registers[:-pixels], filter_.registers[-pixels:]
        self.asm = Builder(slots=[f"row {row}" for row in range(filter_.rows)])

    def routine(self) -> Routine:
        asm, filter_, pixels = self.asm, self.filter, len(self.sums)
        self.enter()
        with asm.loop("tiles"):
            asm.save(_TILES, "r3")
            asm.restore(_FIRST_WEIGHTS, into=_WEIGHTS)
            with asm.loop(filter_.channels):
                if filter_.looped:
                    self.looped_rows()
                else:
                    self.unrolled_rows()
                self.finish()
            asm.note("next tile")
            asm.restore(_OUT, into="r2")
            asm.restore(_TILES, into="r3")
            asm.add("r2", "r2", (pixels - 1) * filter_.channels)
            asm.save(_OUT, "r2")
            asm.add(_INDEX, _INDEX, (pixels * filter_.stride - 1) * filter_.channels)
            asm.update("subs", "r3", 1)
        return assemble(asm.finish(), core_of(filter_.target))

    def enter(self) -> None:
        asm, filter_ = self.asm, self.filter
        asm.save(_OUT, "r1")
        asm.load("ldr", "r0", into="r4")
        asm.save(_FIRST_WEIGHTS, "r4")
        asm.add("r4", "r4", 4 * filter_.channels * filter_.channel_words)
        asm.save(_WEIGHTS_END, "r4")
        if filter_.looped:
            self.copy_rows_inside()
            asm.move(_INDEX, "r2")
        else:
            # One less in each pointer and one more in the index: their sum carries only for null.
            block = Block()
            for row in range(filter_.rows):
                pointer = block.op("sub", block.load("ldr", "r0", 4 + 4 * row), 1)
                block.save(f"row {row}", pointer)
            asm.place(block, REGISTERS[4:8])
            asm.add(_INDEX, "r2", 1)
        if filter_.row.subtracts:
            asm.constant((filter_.zero_point & 0xFFFF) * 0x10001, into=ZERO_POINTS)

    def copy_rows_inside(self) -> None:
        """Last row first, so that the row loop ends when it reaches the stack pointer."""
        asm = self.asm
        asm.load("ldr", "r0", 4, into="r4")
        asm.load("ldr", "r0", 8, into="r5")
        asm.op("add", "r4", "r5", into="r6")
        asm.update("rsb", "r6", self.filter.rows)
        asm.constant(4 * self.filter.row.words, into="r7")
        for rows, slot in (("r4", _BEFORE), ("r6", _AFTER)):
            asm.update("mul", rows, "r7")
            asm.save(slot, rows)
        asm.op("add", "sp", Shifted("r5", "lsl", 2), into="r4")
        asm.save(_TABLE_END, "r4")
        asm.add("r0", "r0", 12)
        with asm.loop("rows"):
            asm.load("ldr", "r0", step=4, into="r5")
            asm.store("str", "r5", "r4", step=-4)
            asm.compare("sp", "r4")

    def looped_rows(self) -> None:
        asm, row = self.asm, self.spare[0]
        asm.load("ldr", _WEIGHTS, memory=Memory.FLASH, into=self.sums[0])
        asm.restore(_TABLE_END, into=_TABLE)
        asm.restore(_BEFORE, into=row)
        asm.update("add", _WEIGHTS, row)
        self.spread_bias(self.sums[0])
        with asm.loop("rows"):
            asm.load("ldr", _TABLE, step=-4, into=row)
            asm.update("add", row, _INDEX)
            block = Block()
            self.row(block, row, 0)
            asm.place(block, self.spare[1:])
            asm.add(_WEIGHTS, _WEIGHTS, 4 * self.filter.row.words)
            asm.compare("sp", _TABLE)
        asm.restore(_AFTER, into=row)
        asm.update("add", _WEIGHTS, row)

    def unrolled_rows(self) -> None:
        asm, certain = self.asm, sorted(self.filter.certain_rows)
        # The bias waits in the accumulator that starts last.
        holder = self.sums[list(dict.fromkeys(p.pixel for p in self.kernel_row.products))[-1]]
        asm.load("ldr", _WEIGHTS, memory=Memory.FLASH, into=holder)
        if not certain:
            self.spread_bias(holder)
        block = Block()
        for row in certain:
            pointer = block.op("add", block.restore(f"row {row}"), _INDEX)
            self.row(block, pointer, row, holder if row == certain[0] else None)
        asm.place(block, self.spare)
        for row in sorted(set(range(self.filter.rows)) - set(certain)):
            asm.restore(f"row {row}", into=self.spare[0])
            asm.update("adds", self.spare[0], _INDEX)
            with asm.unless("cs", "share"):
                block = Block()
                self.row(block, self.spare[0], row)
                asm.place(block, self.spare[1:])

    def spread_bias(self, holder: str) -> None:
        for total in self.sums:
            if total != holder:
                self.asm.move(total, holder)

    def row(self, block: Block, pointer: Operand, row: int, bias: str | None = None) -> None:
        weights = _WEIGHTS, 4 * (1 + row * self.filter.row.words)
        self.kernel_row.write(block, self.sums, (pointer, self.filter.channels), weights, bias)

    def finish(self) -> None:
        filter_, block = self.filter, Block()
        ahead = 0 if filter_.looped else filter_.rows * filter_.row.words
        offsets = iter(range(4 * (1 + ahead), MAX_OFFSET, 4))

        def next_word() -> Operand:
            return block.load("ldr", _WEIGHTS, next(offsets), memory=Memory.FLASH)

        filter_.rounding.emit(block, self.sums, next_word)
        out = block.restore(_OUT)
        end = block.restore(_WEIGHTS_END)
        for pixel, total in reversed(list(enumerate(self.sums))):
            block.store("strb", total, out, pixel * filter_.channels, step=int(pixel == 0))
        block.save(_OUT, out)
        block.update("add", _INDEX, 1)
        block.update("addw", _WEIGHTS, next(offsets))
        block.compare(_WEIGHTS, end)
        self.asm.place(block, self.spare)

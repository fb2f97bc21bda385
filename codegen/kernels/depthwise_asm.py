"""A depthwise tile: some neighbouring pixels of one output row, a channel at a time.

Bytes are loaded straight from the input rows and packed in pairs, so nothing is copied first.
The tile's place is known when it is written, so taps over padding columns are simply left out;
padding rows are skipped at run time. A channel's constants are its bias, its weights row by row,
and its requantisation words.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from codegen.kernels.rounding import Rounding
from codegen.thumb import MAX_OFFSET, REGISTERS, Block, Operand, OutOfRegistersError, Routine

_WEIGHTS, _INDEX = REGISTERS[:2]
_OUT, _FIRST_WEIGHTS, _WEIGHTS_END, _TILES, _TABLE_END, _BEFORE, _AFTER = range(0, 28, 4)

TapPair = tuple[int, int]


@dataclass(frozen=True)
class Filter:
    """What all the tiles of a layer have in common."""

    rows: int
    certain_rows: frozenset[int]
    """Kernel rows that never lie in the padding."""
    looped: bool
    """Kernel rows run in a loop, because unrolled they would outgrow the instruction cache."""
    pairs: tuple[TapPair, ...]
    """The taps that share a register, for each register's worth of a kernel row."""
    wide: bool
    """Weights are doubled int16; otherwise int8, two pairs to a word."""
    channels: int
    stride: int
    unsigned: bool
    subtracted: int
    """The zero point, where it must come off each input because padding is skipped."""
    rounding: Rounding

    @property
    def row_words(self) -> int:
        return len(self.pairs) if self.wide else (len(self.pairs) + 1) // 2

    @property
    def channel_words(self) -> int:
        return 1 + self.rows * self.row_words + self.rounding.words


Taps = tuple[tuple[tuple[int, int], ...], ...]
"""For each pixel of a tile, its taps, each with the input column under it counted from 0."""


@dataclass(frozen=True)
class _Product:
    pixel: int
    columns: tuple[int, ...]
    """The one or two input columns in the register."""
    pair: int
    opcode: str


@lru_cache(maxsize=4096)
def tile_routine(filter_: Filter, taps: Taps) -> Routine | None:
    """`void (const void *const *rows, void *out, int offset, int tiles)`, if the registers suffice.

    `rows` holds the constants' address and then the input rows. Unrolled, there is one for each
    kernel row, null in the padding. Looped, there are the first kernel row, a count, and the rows.
    """
    last_column = max(column for pixel in taps for _, column in pixel)
    if max(last_column, len(taps) - 1) * filter_.channels > MAX_OFFSET:
        return None
    by_column = _products(filter_.pairs, taps)
    routines = []
    for products in (by_column, sorted(by_column, key=lambda product: product.pair)):
        try:
            routines.append(_Writer(filter_, len(taps), products).routine())
        except OutOfRegistersError:
            continue
    return min(routines, key=lambda r: r.cycles(tiles=1, rows=1, share=1), default=None)


@cache
def _products(pairs: tuple[TapPair, ...], taps: Taps) -> list[_Product]:
    tap_at = [{column: tap for tap, column in pixel} for pixel in taps]
    unpaired = sorted({column for pixel in tap_at for column in pixel})
    products = []
    while unpaired:
        first = unpaired.pop(0)
        partners = (
            second
            for second in unpaired
            if any((pixel.get(first), pixel.get(second)) in pairs for pixel in tap_at)
        )
        columns = (first, second) if (second := next(partners, None)) is not None else (first,)
        unpaired = [column for column in unpaired if column not in columns]
        for pixel, under in enumerate(tap_at):
            both = tuple(under.get(column) for column in columns)
            if both in pairs:
                products.append(_Product(pixel, columns, pairs.index(both), "smlad"))
                continue
            for half, tap in zip("bt", both, strict=False):
                if tap is not None:
                    pair = next(i for i, pair in enumerate(pairs) if tap in pair)
                    opcode = f"smla{half}{'bt'[pairs[pair].index(tap)]}"
                    products.append(_Product(pixel, columns, pair, opcode))
    return products


class _Writer:
    def __init__(self, filter_: Filter, pixels: int, products: Sequence[_Product]) -> None:
        self.filter, self.products = filter_, products
        free = list(REGISTERS[2:])
        self.table = free.pop() if filter_.looped else ""
        self.zero_points = free.pop() if filter_.subtracted else ""
        if pixels + 3 > len(free):
            raise OutOfRegistersError
        self.spare, self.sums = free[:-pixels], free[-pixels:]
        self.asm = Routine(frame_words=filter_.rows + (7 if filter_.looped else 4))

    def slot(self, offset: int) -> int:
        """The frame starts with the row pointers."""
        return 4 * self.filter.rows + offset

    def routine(self) -> Routine:
        asm, filter_, pixels = self.asm, self.filter, len(self.sums)
        self.enter()
        with asm.loop("tiles"):
            asm.store("str", "r3", "sp", self.slot(_TILES))
            asm.load("ldr", _WEIGHTS, "sp", self.slot(_FIRST_WEIGHTS))
            with asm.loop(filter_.channels):
                if filter_.looped:
                    self.looped_rows()
                else:
                    self.unrolled_rows()
                self.finish()
            asm.note("next tile")
            asm.load("ldr", "r2", "sp", self.slot(_OUT))
            asm.load("ldr", "r3", "sp", self.slot(_TILES))
            asm.add("r2", "r2", (pixels - 1) * filter_.channels)
            asm.store("str", "r2", "sp", self.slot(_OUT))
            asm.add(_INDEX, _INDEX, (pixels * filter_.stride - 1) * filter_.channels)
            asm.op("subs r3, #1", size=2)
        asm.leave()
        return asm

    def enter(self) -> None:
        asm, filter_ = self.asm, self.filter
        asm.store("str", "r1", "sp", self.slot(_OUT))
        asm.load("ldr", "r4", "r0")
        asm.store("str", "r4", "sp", self.slot(_FIRST_WEIGHTS))
        asm.add("r4", "r4", 4 * filter_.channels * filter_.channel_words)
        asm.store("str", "r4", "sp", self.slot(_WEIGHTS_END))
        if filter_.looped:
            self.copy_rows_inside()
            asm.op(f"mov {_INDEX}, r2", size=2)
        else:
            # One less in each pointer and one more in the index: their sum carries only for null.
            block = Block()
            for row in range(filter_.rows):
                pointer = block.compute("sub {}, {}, #1", block.load("ldr", "r0", 4 + 4 * row))
                block.store("str", pointer, "sp", 4 * row)
            block.emit(asm, REGISTERS[4:8])
            asm.add(_INDEX, "r2", 1)
        if filter_.subtracted:
            asm.constant(self.zero_points, (filter_.subtracted & 0xFFFF) * 0x10001)

    def copy_rows_inside(self) -> None:
        """Last row first, so that the row loop ends when it reaches the stack pointer."""
        asm = self.asm
        asm.load("ldr", "r4", "r0", 4)
        asm.load("ldr", "r5", "r0", 8)
        asm.op("add r6, r4, r5")
        asm.op(f"rsb r6, r6, #{self.filter.rows}")
        asm.constant("r7", 4 * self.filter.row_words)
        for rows, slot in (("r4", _BEFORE), ("r6", _AFTER)):
            asm.op(f"mul {rows}, {rows}, r7")
            asm.store("str", rows, "sp", self.slot(slot))
        asm.op("add r4, sp, r5, lsl #2")
        asm.store("str", "r4", "sp", self.slot(_TABLE_END))
        asm.add("r0", "r0", 12)
        with asm.loop("rows"):
            asm.load("ldr", "r5", "r0", step=4)
            asm.op("str r5, [r4, #-4]!")
            asm.op("cmp sp, r4", size=2)

    def looped_rows(self) -> None:
        asm, row = self.asm, self.spare[0]
        asm.load("ldr", self.sums[0], _WEIGHTS)
        asm.load("ldr", self.table, "sp", self.slot(_TABLE_END))
        asm.load("ldr", row, "sp", self.slot(_BEFORE))
        asm.op(f"add {_WEIGHTS}, {row}", size=2)
        self.spread_bias(self.sums[0])
        with asm.loop("rows"):
            asm.op(f"ldr {row}, [{self.table}, #-4]!", cycles=2)
            asm.op(f"add {row}, {_INDEX}", size=2)
            block = Block()
            self.row(block, row, 0)
            block.emit(asm, self.spare[1:])
            asm.add(_WEIGHTS, _WEIGHTS, 4 * self.filter.row_words)
            asm.op(f"cmp sp, {self.table}", size=2)
        asm.load("ldr", row, "sp", self.slot(_AFTER))
        asm.op(f"add {_WEIGHTS}, {row}", size=2)

    def unrolled_rows(self) -> None:
        asm, certain = self.asm, sorted(self.filter.certain_rows)
        # The bias waits in the accumulator that starts last.
        holder = self.sums[list(dict.fromkeys(p.pixel for p in self.products))[-1]]
        asm.load("ldr", holder, _WEIGHTS)
        if not certain:
            self.spread_bias(holder)
        block = Block()
        for row in certain:
            pointer = block.compute(f"add {{}}, {{}}, {_INDEX}", block.load("ldr", "sp", 4 * row))
            self.row(block, pointer, row, holder if row == certain[0] else None)
        block.emit(asm, self.spare)
        for row in sorted(set(range(self.filter.rows)) - set(certain)):
            asm.load("ldr", self.spare[0], "sp", 4 * row)
            asm.op(f"adds {self.spare[0]}, {_INDEX}", size=2)
            with asm.unless("cs", "share"):
                block = Block()
                self.row(block, self.spare[0], row)
                block.emit(asm, self.spare[1:])

    def spread_bias(self, holder: str) -> None:
        for total in self.sums:
            if total != holder:
                self.asm.op(f"mov {total}, {holder}", size=2)

    def row(self, block: Block, pointer: Operand, row: int, bias: str | None = None) -> None:
        filter_ = self.filter

        @cache
        def word(index: int) -> Operand:
            return block.load("ldr", _WEIGHTS, 4 * (1 + row * filter_.row_words + index))

        @cache
        def weights(pair: int) -> Operand:
            if filter_.wide:
                return word(pair)
            return block.compute("sxtb16 {}, {}" + ", ror #8" * (pair % 2), word(pair // 2))

        @cache
        def inputs(columns: tuple[int, ...]) -> Operand:
            opcode = "ldrb" if filter_.unsigned else "ldrsb"
            value, *other = (block.load(opcode, pointer, c * filter_.channels) for c in columns)
            if other:
                value = block.compute("pkhbt {}, {}, {}, lsl #16", value, *other)
            if filter_.subtracted:
                value = block.compute(f"ssub16 {{}}, {{}}, {self.zero_points}", value)
            return value

        started = set() if bias else set(self.sums)
        for product in self.products:
            total = self.sums[product.pixel]
            addend = total if total in started else bias
            started.add(total)
            operands = inputs(product.columns), weights(product.pair)
            block.op(f"{product.opcode} {total}, {{}}, {{}}, {addend}", *operands)

    def finish(self) -> None:
        filter_, block = self.filter, Block()
        passed = 0 if not filter_.looped else filter_.rows * filter_.row_words
        offsets = iter(range(4 * (1 + filter_.rows * filter_.row_words - passed), MAX_OFFSET, 4))
        filter_.rounding.emit(block, self.sums, lambda: block.load("ldr", _WEIGHTS, next(offsets)))
        out = block.load("ldr", "sp", self.slot(_OUT))
        end = block.load("ldr", "sp", self.slot(_WEIGHTS_END))
        for pixel, total in reversed(list(enumerate(self.sums))):
            block.store("strb", total, out, pixel * filter_.channels, step=int(pixel == 0))
        block.store("str", out, "sp", self.slot(_OUT))
        block.op(f"add {_INDEX}, {_INDEX}, #1")
        block.op(f"addw {_WEIGHTS}, {_WEIGHTS}, #{next(offsets)}")
        block.op(f"cmp {_WEIGHTS}, {{}}", end)
        block.emit(self.asm, [*self.spare, *filter(None, [self.table])])

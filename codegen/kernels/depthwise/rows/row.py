"""One kernel row of a depthwise tile: which bytes pair up, and which weights they meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from codegen.asm import (
    REGISTERS,
    Block,
    Memory,
    Operand,
    OutOfRegistersError,
    Routine,
    Shifted,
    assemble_block,
)
from codegen.cost import core_of, routine_cycles
from dse_base.target import Target

Taps = tuple[tuple[tuple[int, int], ...], ...]
"""The taps of each pixel of a tile, each with the input column under it, counted from 0."""

ZERO_POINTS = REGISTERS[-1]


@dataclass(frozen=True)
class RowFormat:
    pairs: tuple[tuple[int, int], ...]
    """The two taps in each register of weights."""
    wide: bool
    """Weights are doubled int16; otherwise int8, two pairs to a word."""
    unsigned: bool
    subtracts: bool
    """The zero point comes off each input, because padding is skipped."""

    @property
    def words(self) -> int:
        return len(self.pairs) if self.wide else (len(self.pairs) + 1) // 2

    def pair_of(self, tap: int) -> tuple[int, int]:
        """A register that holds a tap's weight, and which half."""
        return next((i, pair.index(tap)) for i, pair in enumerate(self.pairs) if tap in pair)


class Product(NamedTuple):
    pixel: int
    columns: tuple[int, ...]
    """The one or two input columns in the register."""
    pair: int
    opcode: str


@dataclass(frozen=True)
class Row:
    format: RowFormat
    products: tuple[Product, ...]

    def write(
        self,
        block: Block,
        sums: Sequence[str],
        source: tuple[Operand, int],
        weights: tuple[str, int],
        bias: str | None = None,
    ) -> None:
        """`source` is a pointer and a pixel's size, `weights` a pointer and an offset."""

        @cache
        def word(index: int) -> Operand:
            return block.load("ldr", weights[0], weights[1] + 4 * index, memory=Memory.FLASH)

        @cache
        def pair(index: int) -> Operand:
            if self.format.wide:
                return word(index)
            return block.op("sxtb16", Shifted(word(index // 2), "ror", 8 * (index % 2)))

        @cache
        def inputs(columns: tuple[int, ...]) -> Operand:
            opcode = "ldrb" if self.format.unsigned else "ldrsb"
            value, *other = (block.load(opcode, source[0], c * source[1]) for c in columns)
            if other:
                value = block.op("pkhbt", value, Shifted(other[0], "lsl", 16))
            if self.format.subtracts:
                value = block.op("ssub16", value, ZERO_POINTS)
            return value

        started = set[str]()
        for product in self.products:
            total = sums[product.pixel]
            addend = total if bias is None or total in started else bias
            started.add(total)
            operands = inputs(product.columns), pair(product.pair)
            block.op(product.opcode, *operands, addend, into=total)


@lru_cache(maxsize=4096)
def fastest_row(
    format_: RowFormat, taps: Taps, registers: int, target: Target
) -> tuple[Row, Routine] | None:
    """The better of sliding over the columns and over the weights, with a sample of its code."""
    by_column = _products(format_, taps)
    fitting = []
    for products in (by_column, sorted(by_column, key=lambda product: product.pair)):
        row, block = Row(format_, tuple(products)), Block()
        row.write(block, REGISTERS[-len(taps) :], ("r1", 1), ("r0", 0))
        try:
            fitting.append(
                (row, assemble_block(block, REGISTERS[2 : 2 + registers], core_of(target)))
            )
        except OutOfRegistersError:
            continue
    return min(fitting, key=lambda option: routine_cycles(option[1], target, {}), default=None)


def _products(format_: RowFormat, taps: Taps) -> list[Product]:
    pairs = format_.pairs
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
                products.append(Product(pixel, columns, pairs.index(both), "smlad"))
                continue
            for half, tap in zip("bt", both, strict=False):
                if tap is not None:
                    pair, side = format_.pair_of(tap)
                    products.append(Product(pixel, columns, pair, f"smla{half}{'bt'[side]}"))
    return products

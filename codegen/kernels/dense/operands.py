"""How the multiply loop loads the values and the weights of a step, two to a register."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from codegen.asm import Block, Memory, Operand, Shifted

Packing = Literal["halves", "bytes", "stacked", "raised", "chained", "nibbles"]
"""How a step holds the weights of some filters at two depths, one depth in each half of a word.

halves   One word for each filter.
bytes    One word for two filters. SXTB16 unpacks each.
stacked  One word for two, each half 256 × odd weight + even weight. SXTB16 unpacks the even one.
         The word as it is yields 256 × odd sum + even sum, which a subtraction parts.
raised   As `bytes`, with 128 added to the even weight. SXTB16 unpacks the odd one. The word as it
         is yields the even sum + 256 × the odd sum + 128 × the window's own sum.
chained  Three words for four, stacked in turn: filters 1 and 0, 2 and 1, 3 and 2. Nothing is
         unpacked, and three multiplies do the work of four. With their sums A, B and C,
         A − 2^8 B + 2^16 C is sum 0 + 2^24 × sum 3, which gives sum 0 if that fits 24 bits. Each
         of the others is then one subtraction away.
nibbles  Half a word of int4 for two. Two instructions spread it into `bytes` of 16 × the weights.
         Eight filters meet only one pixel, so that is much of their time. They have a register to
         spare, and take a word for four: two in the bytes' high nibbles, and two in the low ones.
"""
Reader = Callable[[int, int], Operand]
"""Loads the values of a step and a pixel."""

_HIGH_NIBBLES = 0xF0F0F0F0
_TAKEN_AS_IT_IS = {"stacked": 1, "raised": 0}


class Windows(NamedTuple):
    """The pixels' windows lie at known offsets from one pointer."""

    pointer: str
    pixel_bytes: int
    step_bytes: int = 4
    unpack: str | None = None
    """The instruction that widens two of a word's four bytes, if the windows are bytes."""

    def reader(self, block: Block, steps: range) -> Reader:
        def offset(step: int, pixel: int) -> int:
            return pixel * self.pixel_bytes + step * self.step_bytes & ~3

        if (unpack := self.unpack) is None:
            return lambda step, pixel: block.load("ldr", self.pointer, offset(step, pixel))
        word_at = cache(lambda place: block.load("ldr", self.pointer, place))

        def widened(step: int, pixel: int) -> Operand:
            if not pixel and (step - steps.start) % 4 == 0:
                # Two loads in a row take less than two apart.
                for early in range(step, min(step + 4, steps.stop)):
                    word_at(offset(early, 0))
            return block.op(unpack, Shifted(word_at(offset(step, pixel)), "ror", 8 * (step % 2)))

        return widened


class Cursors(NamedTuple):
    """Each pixel's window has a pointer of its own, which moves as it is read."""

    pointers: Sequence[str]

    def reader(self, block: Block, steps: range) -> Reader:
        return lambda step, pixel: block.load("ldr", self.pointers[pixel], step=4)


@dataclass
class Weights:
    """Reads a group's constants in the order in which they lie."""

    pointer: str
    packing: Packing
    memory: Memory = Memory.FLASH
    offset: int | None = None
    """Where the next constant lies, if the pointer stays still."""

    def word(self, block: Block, size: int = 4, into: Operand | None = None) -> Operand:
        opcode = "ldr" if size == 4 else "ldrh"
        return block.load(opcode, self.pointer, *self.advance(size), memory=self.memory, into=into)

    def advance(self, size: int) -> tuple[int, int]:
        """Returns the offset and the step of a load of the next constant."""
        if self.offset is None:
            return 0, size
        self.offset += size
        return self.offset - size, 0

    def step(
        self, block: Block, filters: int, low_first: bool = False
    ) -> Iterator[tuple[int, Operand]]:
        """Yields each filter's number and weights. They take a register only when asked for."""
        if self.packing in ("halves", "chained"):
            yield from ((filter_, self.word(block)) for filter_ in range(filters))
            return
        as_it_is = _TAKEN_AS_IT_IS.get(self.packing)
        for pair, word in enumerate(self._pairs(block, filters)):
            for odd in (0, 1) if low_first or as_it_is == 0 else (1, 0):
                unpacked = Shifted(word, "ror", 8 * odd)
                yield 2 * pair + odd, word if odd == as_it_is else block.op("sxtb16", unpacked)

    def _pairs(self, block: Block, filters: int) -> Iterator[Operand]:
        if self.packing != "nibbles":
            yield from (self.word(block) for _ in range(filters // 2))
        elif filters == 8:
            for _ in range(filters // 4):
                word = self.word(block)
                yield block.op("and", word, _HIGH_NIBBLES)
                yield block.op("and", block.op("lsl", word, 4), _HIGH_NIBBLES)
        else:
            for _ in range(filters // 2):
                half = self.word(block, size=2)
                spread = block.op("orr", half, Shifted(half, "lsl", 20))
                yield block.op("and", spread, _HIGH_NIBBLES)


def parted(
    block: Block, packing: Packing, sums: Sequence[Sequence[str]]
) -> list[Sequence[Operand]]:
    """Returns each filter's own sums. One that shared a word comes out times 256."""
    if packing == "stacked":
        for even, odd in zip(sums[::2], sums[1::2], strict=True):
            for low, both in zip(even, odd, strict=True):
                block.update("sub", both, low)
    if packing != "chained":
        return list(sums)
    firsts = []
    for a, b, c in zip(*sums, strict=True):
        ends = block.op("add", block.op("sub", a, Shifted(b, "lsl", 8)), Shifted(c, "lsl", 16))
        firsts.append(before := block.op("lsl", ends, 8))
        for both in (a, b, c):
            block.update("sub", both, Shifted(before, "asr", 8))
            before = both
    return [firsts, *sums]

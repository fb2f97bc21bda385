"""The routine that multiplies pixels by groups of one or two quads of filters.

A word W holds one weight of each of a quad's filters, made unsigned by an offset. A value times W,
times REV W and times REV16 W goes to three sums. With u = 256 and T0 to T3 the filters' own sums:

    A = T0 + u T1 + u^2 T2 + u^3 T3
    B = T3 + u T2 + u^2 T1 + u^3 T0
    C = T1 + u T0 + u^2 T3 + u^3 T2

Those 96 bits give back the four, if each fits 24 bits. The offset's share depends only on the
pixel, and the three sums start from its negative.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from codegen.asm import (
    HIGH_REGISTERS,
    LOW_REGISTERS,
    Block,
    Memory,
    NarrowBuilder,
    Operand,
    Routine,
    assemble,
)
from codegen.cost.cores.m0 import CortexM0
from codegen.kernels.requantize.narrow import ZERO_TERM, Halves, NarrowRounding

QUAD, UNROLL, SUM_BITS = 4, 8, 24

_WINDOW, _WORDS, *_OPERANDS, _STEPS_LEFT, _LOW_SUM = LOW_REGISTERS
_RESULTS, _FREE = _WINDOW, LOW_REGISTERS[2:]
_SUMS = HIGH_REGISTERS[:3], (*HIGH_REGISTERS[3:], _LOW_SUM)
_JOB = _PIXELS, _STEPS, _PITCH, _SKIP, _, _END = (
    "pixels left", "steps", "pitch", "output skip", ZERO_TERM, "words' end",
)  # fmt: skip
_FIRST, _OUT, _START = "window", "output", "words' start"
_OFFSET, _MASK, _WAITING = "offset's share", "low nibbles", "last sum"


class QuadTile(NamedTuple):
    filters: int
    """How many results a group has: 8, or up to 4."""
    signed: bool
    int4: bool
    """A word then holds both quads, the first in its bytes' low nibbles."""
    rounding: NarrowRounding | None
    """With none, the results are the sums themselves, with no bias."""

    @property
    def quads(self) -> int:
        return -(-self.filters // QUAD)

    @property
    def step_words(self) -> int:
        return 1 if self.int4 else self.quads

    @property
    def weight_offset(self) -> int:
        return 8 if self.int4 else 128

    @property
    def closing_words(self) -> int:
        """They follow the steps: each quad's shifts, and each filter's bias and multiplier."""
        return self.quads + 2 * self.filters if self.rounding else 0

    def group_words(self, steps: int) -> int:
        return steps * self.step_words + self.closing_words

    @property
    def name(self) -> str:
        values, weights = "s8" if self.signed else "u8", "int4_" * self.int4
        results = self.rounding.name if self.rounding else "sums"
        return f"{values}_by_{self.filters}_{weights}to_{results}"

    @property
    def routine(self) -> Routine:
        """`void (const void *window, void *out, const model_word *words, const struct job *)`."""
        return _routine(self)


@lru_cache(maxsize=256)
def _routine(tile: QuadTile) -> Routine:
    asm, sums = NarrowBuilder(slots=_JOB), _SUMS[: tile.quads]
    asm.note("r0: the window. r1: the words. r2 to r5: operands. r6: steps left. Above: sums.")
    for register, slot in zip(LOW_REGISTERS, (_FIRST, _OUT, _START), strict=False):
        asm.save(slot, register)
    asm.copy_to_frame("r3", _JOB, LOW_REGISTERS[4:])
    if tile.int4:
        block = Block()
        block.save(_MASK, _in_every_byte(block, block.op("movs", 0x0F)))
        asm.place(block, _FREE)

    def multiply(steps: int) -> None:
        block = Block()
        for value in _values(block, tile, steps):
            _step(block, value, _weights(block, tile), sums)
        asm.place(block, _OPERANDS)

    with asm.loop("pixels"):
        _note_offset(asm, tile)
        asm.restore(_START, into=_WORDS)
        with asm.loop("groups"):
            asm.note("products")
            asm.restore(_OFFSET, into=_WINDOW)
            for total in (total for quad in sums for total in quad):
                asm.move(total, _WINDOW)
            asm.restore(_FIRST, into=_WINDOW)
            asm.restore(_STEPS, into=_STEPS_LEFT)
            asm.unrolled(_STEPS_LEFT, UNROLL, multiply)
            asm.note("part the sums, and store the results")
            _finish(asm, tile)
        asm.note("next pixel")
        block = Block()
        for slot, step in ((_FIRST, _PITCH), (_OUT, _SKIP)):
            block.save(slot, block.op("adds", block.restore(slot), block.restore(step)))
        block.save(_PIXELS, block.op("subs", block.restore(_PIXELS), 1))
        asm.place(block, _FREE)
    return assemble(asm.finish(), CortexM0)


def _values(block: Block, tile: QuadTile, steps: int) -> Iterator[Operand]:
    """LDRSB takes no constant offset."""
    for step in range(steps):
        value = block.load("ldrb", _WINDOW, step)
        yield block.op("sxtb", value) if tile.signed else value
    block.update("adds", _WINDOW, steps)


def _weights(block: Block, tile: QuadTile) -> Sequence[Operand]:
    words = block.load_words(_WORDS, tile.step_words, Memory.FLASH)
    if tile.int4:
        words.append(block.op("lsrs", words[0], 4))
        mask = block.restore(_MASK)
        for word in words:
            block.update("ands", word, mask)
    return words


def _step(
    block: Block, value: Operand, words: Sequence[Operand], sums: Sequence[Sequence[str]]
) -> None:
    """A product overwrites one of its factors, so the word itself goes last."""
    for word, (a, b, c) in zip(words, sums, strict=True):
        for total, turn in ((b, "rev"), (c, "rev16"), (a, None)):
            factor = block.op(turn, word) if turn else word
            block.update("muls", factor, value)
            block.update("add", total, factor)


def _in_every_byte(block: Block, value: Operand) -> Operand:
    pair = block.op("adds", value, block.op("lsls", value, 8))
    return block.op("adds", pair, block.op("lsls", pair, 16))


def _note_offset(asm: NarrowBuilder, tile: QuadTile) -> None:
    def add_up(steps: int) -> None:
        block = Block()
        for value in _values(block, tile, steps):
            block.update("adds", _LOW_SUM, value)
        asm.place(block, _OPERANDS)

    asm.note("the window's own sum")
    asm.restore(_FIRST, into=_WINDOW)
    asm.restore(_STEPS, into=_STEPS_LEFT)
    asm.op("movs", 0, into=_LOW_SUM)
    asm.unrolled(_STEPS_LEFT, UNROLL, add_up)
    block = Block()
    share = block.op("lsls", _in_every_byte(block, _LOW_SUM), tile.weight_offset.bit_length() - 1)
    block.save(_OFFSET, block.op("negs", share))
    asm.place(block, _OPERANDS)


def _finish(asm: NarrowBuilder, tile: QuadTile) -> None:
    """Leaves the flags saying whether another group follows."""
    if tile.quads > 1:
        asm.save(_WAITING, _LOW_SUM)
    asm.restore(_OUT, into=_RESULTS)
    block = Block()
    for quad, registers in enumerate(_SUMS[: tile.quads]):
        a, b, c = (
            block.restore(_WAITING) if each == _LOW_SUM else block.op("mov", each)
            for each in registers
        )
        totals = _parted(block, a, b, c)[: tile.filters]
        if tile.rounding:
            _requantize(block, tile.rounding, totals, QUAD * quad)
        else:
            for number, total in enumerate(totals, QUAD * quad):
                block.store("str", total, _RESULTS, 4 * number)
    block.update("adds", _RESULTS, tile.filters * (1 if tile.rounding else 4))
    block.save(_OUT, _RESULTS)
    block.compare(_WORDS, block.restore(_END))
    asm.place(block, _FREE)


def _parted(block: Block, a: Operand, b: Operand, c: Operand) -> list[Operand]:
    """Returns T0 to T3. Each name says what it holds, modulo 2^32."""
    t1_u_t0 = block.op("subs", c, block.op("lsls", b, 16))
    t3_u_t2 = block.op("subs", b, block.op("lsls", t1_u_t0, 16))
    excess = block.op("lsls", block.op("subs", a, block.op("lsls", c, 8)), 8)
    u_t1 = block.op("lsls", block.op("subs", t1_u_t0, excess), 8)
    t1 = block.op("asrs", u_t1, 8)
    t0 = block.op("asrs", block.op("subs", t1_u_t0, t1), 8)
    top_of_a = block.op("subs", block.op("subs", a, u_t1), t0)
    spread = block.op("lsls", block.op("adds", t3_u_t2, block.op("lsls", t3_u_t2, 16)), 8)
    t3 = block.op("asrs", block.op("subs", spread, top_of_a), 8)
    return [t0, t1, block.op("asrs", block.op("subs", t3_u_t2, t3), 8), t3]


def _requantize(
    block: Block, rounding: NarrowRounding, totals: Sequence[Operand], first: int
) -> None:
    """All but the first wait in the registers that the first quad's sums have left."""
    waiting = _SUMS[0][: len(totals) - 1]
    for register, total in zip(waiting, totals[1:], strict=True):
        block.move(register, total)
    for number, total in enumerate((totals[0], *waiting)):
        *shift_word, biased, word = block.load_words(_WORDS, 2 if number else 3, Memory.FLASH)
        if shift_word:
            (shifts,) = shift_word
        else:
            block.update("lsrs", shifts, 8)
        block.update("add", biased, total)
        rounding.emit(block, biased, Halves.of(block, word), shifts)
        block.store("strb", biased, _RESULTS, first + number)

"""Copies groups of filters from flash into scratch, and chains their weights on the way.

In flash a step is the first and the last word of a chain, or for int4 one word: in each half, the
four weights plus 8, as the low nibbles of both bytes and then the high ones.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from codegen.asm import REGISTERS, Block, Builder, Memory, Operand, Routine, Shifted, assemble
from codegen.cost import core_of
from codegen.graph import Array
from codegen.kernels.convolution.filters import halves_to_words
from codegen.kernels.dense.tiled.packing import stacked
from codegen.kernels.dense.tiled.shape import CHAIN_WORDS
from dse_base.target import Target

_TO, _FROM, _GROUPS, _PASSES = REGISTERS[:4]
SPARE, _HIGH_BYTES, _OFFSETS = REGISTERS[4:12], *REGISTERS[12:]
_UNROLL = 4


class Staging(NamedTuple):
    steps: int
    closing_words: int
    int4: bool
    target: Target

    @property
    def group_words(self) -> int:
        """The words of a group in flash."""
        return CHAIN_WORDS + (1 if self.int4 else 2) * self.steps + self.closing_words


def stored_steps(lanes: Array, int4: bool) -> Array:
    """Packs weights that are given as [group, place in a window, filter]."""
    if int4:
        halves = ((lanes + 8) << np.array([0, 8, 4, 12])).sum(axis=2)
    else:
        halves = stacked(lanes[..., ::2], lanes[..., 1::2])
    return halves_to_words(halves[:, ::2], halves[:, 1::2])


@lru_cache(maxsize=1024)
def staging_routine(staging: Staging) -> Routine:
    """`void (model_word *to, const uint32_t *from, int groups)`."""
    asm = Builder()
    asm.note(f"{_TO}: to. {_FROM}: from. {_GROUPS}: groups left. {_PASSES}: passes left.")
    hold_masks(asm, staging.int4)
    passes, rest = divmod(staging.steps, _UNROLL)

    def write(copies: int, steps: int, counted: bool = False) -> None:
        block = Block()
        for _ in range(copies):
            put(block, take(block))
        for _ in range(steps):
            chain_step(block, staging.int4)
        if counted:
            block.update("subs", _PASSES, 1)
        asm.place(block, SPARE)

    with asm.loop("groups"):
        write(CHAIN_WORDS, rest)
        if passes:
            asm.constant(passes, into=_PASSES)
            with asm.loop(passes):
                write(0, _UNROLL, counted=True)
        write(staging.closing_words, 0)
        asm.update("subs", _GROUPS, 1)
    return assemble(asm.finish(), core_of(staging.target))


def hold_masks(asm: Builder, int4: bool) -> None:
    asm.constant(0xFF00FF00, into=_HIGH_BYTES)
    asm.constant(0x08080808 if int4 else 0x00800080, into=_OFFSETS)


def chain_step(block: Block, int4: bool) -> None:
    put(block, *(_chain_nibbles if int4 else _chain_bytes)(block))


def take(block: Block) -> Operand:
    return block.load("ldr", _FROM, step=4, memory=Memory.FLASH)


def put(block: Block, *words: Operand) -> None:
    for word in words:
        block.store("str", word, _TO, step=4)


def _chain_bytes(block: Block) -> tuple[Operand, Operand, Operand]:
    first, last = take(block), take(block)
    # Adding 128 to the lower weight gives the upper one back what was borrowed from it.
    upper = Shifted(block.op("sadd16", first, _OFFSETS), "ror", 8)
    return first, block.op("sxtab16", _raised(block, last), upper), last


def _chain_nibbles(block: Block) -> tuple[Operand, Operand, Operand]:
    word = take(block)
    first = block.op("and", word, 0x0F0F0F0F)
    last = block.op("and", block.op("lsr", word, 4), 0x0F0F0F0F)
    middle = block.op("uxtab16", _raised(block, last), Shifted(first, "ror", 8))
    a, b, c = (block.op("ssub16", each, _OFFSETS) for each in (first, middle, last))
    return a, b, c


def _raised(block: Block, word: Operand) -> Operand:
    """The low byte of each half, as its high byte."""
    return block.op("and", _HIGH_BYTES, Shifted(word, "lsl", 8))

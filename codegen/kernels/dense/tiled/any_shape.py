"""Chained tiles and their staging, for any depth and any number of filters.

In flash a group is each filter's first compact word, its steps, and then the four multipliers. In
scratch it is three biases, the chained steps, and each filter's multiplier, offset and shift.
"""

from functools import lru_cache
from typing import NamedTuple

from codegen.asm import REGISTERS, Block, Builder, Routine, Shifted, assemble
from codegen.cost import core_of
from codegen.kernels.dense.tiled import staging
from codegen.kernels.dense.tiled.shape import CHAIN_FILTERS, CHAIN_WORDS
from codegen.kernels.dense.tiled.steps import part_chain
from codegen.kernels.requantize.compact import Compact
from dse_base.target import Target

UNROLL = 4
CLOSING_WORDS = 3 * CHAIN_FILTERS
_WINDOW, _WEIGHTS, _SECOND_WINDOW, _STEPS_LEFT = REGISTERS[:4]
_SUMS = [REGISTERS[first : first + 2] for first in range(8, 14, 2)]
# The job, as the frame holds it; and then what else the frame holds.
_STEPS, _PITCH, _OUT_PITCH, _SKIP, _TILES, _END, _FIRST_WINDOW, _OUT, _START = range(0, 36, 4)


class AnyShape(NamedTuple):
    compact: Compact
    int4: bool
    target: Target

    @property
    def name(self) -> str:
        return f"multiply_{'int4_' * self.int4}to_{self.compact.name}"

    @property
    def tiles(self) -> Routine:
        return _tiles(self.compact, self.target)

    @property
    def stage(self) -> Routine:
        return _stage(self)


@lru_cache(maxsize=256)
def _tiles(compact: Compact, target: Target) -> Routine:
    """`void (const model_half *windows, const model_word *staged, void *out, struct job *)`."""
    asm = Builder(frame_words=9)
    asm.note("r0, r2: two pixels' windows. r1: the staged words. r3: steps left. r8 to lr: sums.")
    asm.note("[sp]: the job. +24: the first window. +28: the output. +32: the first staged word.")
    for register, slot in zip(REGISTERS, (_FIRST_WINDOW, _START, _OUT), strict=False):
        asm.store("str", register, "sp", slot)
    asm.copy_to_frame("r3", range(0, _FIRST_WINDOW, 4), REGISTERS[4:8])

    def multiply(steps: int) -> None:
        block = Block()
        for _ in range(steps):
            pixels = [block.load("ldr", window, step=4) for window in (_WINDOW, _SECOND_WINDOW)]
            for sums in _SUMS:
                weights = block.load("ldr", _WEIGHTS, step=4)
                for total, values in zip(sums, pixels, strict=True):
                    block.op("smlad", values, weights, total, into=total)
        asm.place(block, REGISTERS[4:8])

    with asm.loop("tiles"):
        asm.load("ldr", "sp", _START, into=_WEIGHTS)
        with asm.loop("groups"):
            asm.load("ldr", "sp", _FIRST_WINDOW, into=_WINDOW)
            asm.load("ldr", "sp", _PITCH, into=_SECOND_WINDOW)
            asm.load("ldr", "sp", _STEPS, into=_STEPS_LEFT)
            for first, _ in _SUMS:
                asm.load("ldr", _WEIGHTS, step=4, into=first)
            asm.update("add", _SECOND_WINDOW, _WINDOW)
            for first, second in _SUMS:
                asm.move(second, first)
            asm.unrolled(_STEPS_LEFT, UNROLL, multiply)
            asm.note("requantise and store")
            asm.place(_finish(compact), (_WINDOW, *REGISTERS[2:8]))
        asm.note("next tile")
        for register, slot in zip(
            REGISTERS, (_FIRST_WINDOW, _PITCH, _OUT, _SKIP, _TILES), strict=False
        ):
            asm.load("ldr", "sp", slot, into=register)
        asm.update("add", "r0", Shifted("r1", "lsl", 1))
        asm.update("add", "r2", "r3")
        asm.update("subs", "r4", 1)
        for register, slot in (("r0", _FIRST_WINDOW), ("r2", _OUT), ("r4", _TILES)):
            asm.store("str", register, "sp", slot)
    return assemble(asm.finish(), core_of(target))


def _finish(compact: Compact) -> Block:
    block = Block()
    filters = part_chain(block, _SUMS)
    for totals in filters:
        compact.rounding.emit(block, totals, lambda: block.load("ldr", _WEIGHTS, step=4))
    out, pitch, end = (block.load("ldr", "sp", slot) for slot in (_OUT, _OUT_PITCH, _END))
    for pixel, pointer in enumerate((out, block.op("add", out, pitch))):
        for filter_, totals in enumerate(filters):
            block.store("strb", totals[pixel], pointer, filter_)
    block.store("str", block.op("add", out, CHAIN_FILTERS), "sp", _OUT)
    block.compare(_WEIGHTS, end)
    return block


@lru_cache(maxsize=256)
def _stage(shape: AnyShape) -> Routine:
    """`void (model_word *to, const uint32_t *from, int groups, const struct model_filters *)`."""
    steps, zero_term, first_words = 0, 4, range(8, 24, 4)
    asm = Builder(frame_words=6)
    asm.note("r0: to. r1: from. r2: groups left. r3: steps left.")
    asm.note("[sp]: the steps. +4: the zero term. +8: each filter's bias and shift.")
    asm.copy_to_frame("r3", (steps, zero_term), staging.SPARE)
    staging.hold_masks(asm, shape.int4)

    def chain(count: int) -> None:
        block = Block()
        for _ in range(count):
            staging.chain_step(block, shape.int4)
        asm.place(block, staging.SPARE)

    with asm.loop("groups"):
        block = Block()
        words = [staging.take(block) for _ in first_words]
        for word, slot in zip(words, first_words, strict=True):
            block.store("str", word, "sp", slot)
        for lane in range(CHAIN_WORDS):
            upper = block.op("bic", words[lane + 1], 0xFF)
            staging.put(block, block.op("add", upper, Shifted(words[lane], "asr", 8)))
        block.load("ldr", "sp", steps, into="r3")
        asm.place(block, staging.SPARE)
        asm.unrolled("r3", UNROLL, chain)
        block = Block()
        zero = block.load("ldr", "sp", zero_term)
        for slot in first_words:
            multiplier, word = staging.take(block), block.load("ldr", "sp", slot)
            staging.put(block, multiplier, shape.compact.offset(block, word, zero), word)
        block.update("subs", "r2", 1)
        asm.place(block, staging.SPARE)
    return assemble(asm.finish(), core_of(shape.target))

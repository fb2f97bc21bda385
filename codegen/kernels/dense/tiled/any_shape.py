"""Chained tiles and their staging, for any depth and any number of filters.

In flash a group is each filter's first compact word, its steps, and then the four multipliers. In
scratch it is three biases, the chained steps, and each filter's multiplier, offset and shift.
"""

from functools import lru_cache
from typing import NamedTuple

from codegen.asm import REGISTERS, Block, Builder, Memory, Routine, Shifted, assemble
from codegen.cost import core_of
from codegen.kernels.dense.loop import Products, last_registers
from codegen.kernels.dense.operands import Cursors, Weights, parted
from codegen.kernels.dense.tiled import staging
from codegen.kernels.dense.tiled.shape import CHAIN_FILTERS, CHAIN_WORDS
from codegen.kernels.requantize.compact import Compact
from dse_base.target import Target

UNROLL = 4
CLOSING_WORDS = 3 * CHAIN_FILTERS
_WINDOW, _WEIGHTS, _SECOND_WINDOW, _STEPS_LEFT = REGISTERS[:4]
_SUMS = last_registers(CHAIN_WORDS, 2)
_JOB = _STEPS, _PITCH, _OUT_PITCH, _SKIP, _TILES, _END = (
    "steps", "pitch", "output pitch", "output skip", "tiles left", "staged words' end",
)  # fmt: skip
_FIRST_WINDOW, _OUT, _START = "first window", "output", "staged words' start"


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
    asm = Builder(slots=_JOB)
    asm.note("r0, r2: two pixels' windows. r1: the staged words. r3: steps left. r8 to lr: sums.")
    for register, slot in zip(REGISTERS, (_FIRST_WINDOW, _START, _OUT), strict=False):
        asm.save(slot, register)
    asm.copy_to_frame("r3", _JOB, REGISTERS[4:8])
    weights = Weights(_WEIGHTS, "chained", Memory.SRAM)
    products = Products(
        _SUMS, REGISTERS[4:8], Cursors((_WINDOW, _SECOND_WINDOW)), weights, "running"
    )

    def multiply(steps: int) -> None:
        products.steps(block := Block(), range(steps))
        asm.place(block, products.spare)

    with asm.loop("tiles"):
        asm.restore(_START, into=_WEIGHTS)
        with asm.loop("groups"):
            asm.restore(_FIRST_WINDOW, into=_WINDOW)
            asm.restore(_PITCH, into=_SECOND_WINDOW)
            asm.restore(_STEPS, into=_STEPS_LEFT)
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
            asm.restore(slot, into=register)
        asm.update("add", "r0", Shifted("r1", "lsl", 1))
        asm.update("add", "r2", "r3")
        asm.update("subs", "r4", 1)
        for register, slot in (("r0", _FIRST_WINDOW), ("r2", _OUT), ("r4", _TILES)):
            asm.save(slot, register)
    return assemble(asm.finish(), core_of(target))


def _finish(compact: Compact) -> Block:
    block = Block()
    filters = parted(block, "chained", _SUMS)
    for totals in filters:
        compact.rounding.emit(block, totals, lambda: block.load("ldr", _WEIGHTS, step=4))
    out, pitch, end = (block.restore(slot) for slot in (_OUT, _OUT_PITCH, _END))
    for pixel, pointer in enumerate((out, block.op("add", out, pitch))):
        for filter_, totals in enumerate(filters):
            block.store("strb", totals[pixel], pointer, filter_)
    block.save(_OUT, block.op("add", out, CHAIN_FILTERS))
    block.compare(_WEIGHTS, end)
    return block


@lru_cache(maxsize=256)
def _stage(shape: AnyShape) -> Routine:
    """`void (model_word *to, const uint32_t *from, int groups, const struct model_filters *)`."""
    steps, zero_term, asm = "steps", "zero term", Builder()
    first_words = [f"filter {number}'s first word" for number in range(CHAIN_FILTERS)]
    asm.note("r0: to. r1: from. r2: groups left. r3: steps left.")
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
            block.save(slot, word)
        for lane in range(CHAIN_WORDS):
            upper = block.op("bic", words[lane + 1], 0xFF)
            staging.put(block, block.op("add", upper, Shifted(words[lane], "asr", 8)))
        block.restore(steps, into="r3")
        asm.place(block, staging.SPARE)
        asm.unrolled("r3", UNROLL, chain)
        block = Block()
        zero = block.restore(zero_term)
        for slot in first_words:
            multiplier, word = staging.take(block), block.restore(slot)
            staging.put(block, multiplier, shape.compact.offset(block, word, zero), word)
        block.update("subs", "r2", 1)
        asm.place(block, staging.SPARE)
    return assemble(asm.finish(), core_of(shape.target))

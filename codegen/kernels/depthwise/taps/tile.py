"""The routine that computes a few neighbouring pixels, one channel after another.

It finds its inputs through a table of pointers, so padding, dilation and rings cost it nothing. A
run is up to three neighbouring taps. Their weights stay in registers while the run's inputs pass,
and each input is loaded once for all the pixels that it reaches.
"""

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

MOST_PIXELS, MOST_TAPS, MOST_INPUTS = len(HIGH_REGISTERS), 3, 32
SHIFT_BYTE = 2

_TABLE, _WORDS, _CHANNEL, *_OPERANDS = LOW_REGISTERS
_JOB = _CHANNELS, _, _END = "channels", ZERO_TERM, "table's end"
_START, _OUT, _THIS_CHANNEL = "table's start", "output", "channel"


class TapTile(NamedTuple):
    pixels: int
    taps: int
    stride: int
    signed: bool
    rounding: NarrowRounding

    @property
    def inputs(self) -> int:
        """The pointers of a run."""
        return (self.pixels - 1) * self.stride + self.taps

    @property
    def weight_bytes(self) -> tuple[int, ...]:
        """Where in a run's word each tap's weight lies, the cheapest to unpack first."""
        return (0, 3, 1)[: self.taps]

    @property
    def name(self) -> str:
        shape = f"{self.pixels}x{self.taps}_taps_every_{self.stride}"
        return f"{'s8' if self.signed else 'u8'}_by_{shape}_to_{self.rounding.name}"

    @property
    def routine(self) -> Routine:
        """`void (const model_tap *table, const model_word *words, void *out, struct job *)`."""
        return _routine(self)


@lru_cache(maxsize=256)
def _routine(tile: TapTile) -> Routine:
    asm, sums = NarrowBuilder(slots=_JOB), HIGH_REGISTERS[: tile.pixels]
    asm.note("r0: the table. r1: the words. r2: the channel. r3 to r7: operands. Above: sums.")
    asm.save(_START, _TABLE)
    asm.save(_OUT, "r2")
    asm.copy_to_frame("r3", _JOB, LOW_REGISTERS[4:])
    asm.op("movs", 0, into=_CHANNEL)
    with asm.loop("channels"):
        block = Block()
        (bias,) = block.load_words(_WORDS, 1, Memory.FLASH)
        for total in sums:
            block.move(total, bias)
        block.restore(_START, into=_TABLE)
        asm.place(block, _OPERANDS)
        with asm.loop("runs"):
            asm.place(_run(tile), _OPERANDS)
        asm.note("requantise and store")
        asm.save(_THIS_CHANNEL, _CHANNEL)
        asm.restore(_OUT, into=_TABLE)
        asm.update("adds", _TABLE, _CHANNEL)
        asm.place(_finish(tile, out=_TABLE), LOW_REGISTERS[2:])
        asm.update("adds", asm.restore(_THIS_CHANNEL, into=_CHANNEL), 1)
        asm.compare(_CHANNEL, asm.restore(_CHANNELS, into=_TABLE))
    return assemble(asm.finish(), CortexM0)


def _run(tile: TapTile) -> Block:
    block = Block()
    (word,) = block.load_words(_WORDS, 1, Memory.FLASH)
    weights = _unpacked(block, word, tile.taps)
    for place in range(tile.inputs):
        uses = [
            (total, weights[tap])
            for pixel, total in enumerate(HIGH_REGISTERS[: tile.pixels])
            if 0 <= (tap := place - pixel * tile.stride) < tile.taps
        ]
        if uses:
            pixel = block.load("ldr", _TABLE, 4 * place)
            value = block.load("ldrsb" if tile.signed else "ldrb", pixel, index=_CHANNEL)
        for number, (total, weight) in enumerate(uses, 1):
            product = value if number == len(uses) else block.op("movs", value)
            block.update("muls", product, weight)
            block.update("add", total, product)
    block.update("adds", _TABLE, 4 * tile.inputs)
    block.compare(_TABLE, block.restore(_END))
    return block


def _unpacked(block: Block, word: Operand, taps: int) -> list[Operand]:
    weights = [block.op("sxtb", word)]
    if taps > 1:
        weights.append(block.op("asrs", word, 24))
    if taps > 2:
        weights.append(block.op("asrs", block.op("sxth", word), 8))
    return weights


def _finish(tile: TapTile, out: str) -> Block:
    """The shift is in the last run's word, which is read again."""
    block = Block()
    block.update("subs", _WORDS, 4)
    shift, word = block.load_words(_WORDS, 2, Memory.FLASH)
    block.update("lsrs", shift, 8 * SHIFT_BYTE)
    multiplier = Halves.of(block, word)
    for pixel, register in enumerate(HIGH_REGISTERS[: tile.pixels]):
        if pixel:
            block.update("adds", out, block.restore(_CHANNELS))
        tile.rounding.emit(block, total := block.op("mov", register), multiplier, shift)
        block.store("strb", total, out)
    return block

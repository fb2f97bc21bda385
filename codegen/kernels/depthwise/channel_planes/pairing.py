"""Widens four channels of some rows, two rows to a word. The four planes' words lie in turn."""

from functools import lru_cache

from codegen.asm import REGISTERS, Block, Builder, Operand, Routine, Shifted, assemble
from codegen.cost import core_of
from codegen.dtype import DType
from dse_base.target import Target

COLUMN_BYTES = 16
WEIGHTS, WEIGHT_BITS = "weights", 8
"""A kind of value besides int8 and uint8. They come out times 256, for a cheaper rounding."""
_TO, _ROWS, _BASE, _ROW_END = REGISTERS[:4]
_SPARE, (_HIGH_BYTES, _UPPER, _UPPER_STEP, _LOWER, _LOWER_STEP) = REGISTERS[4:9], REGISTERS[9:]
_END, _ROW_BYTES, _GAP = "rows' end", "bytes of a row", "bytes between rows"


@lru_cache(maxsize=64)
def pairing_routine(kind: str, target: Target) -> Routine:
    """A `model_pair_rows`."""
    asm = Builder()
    asm.note("r0: to. r1: the rows. r2: their base. r3: where a row ends. r10 to lr: two rows.")
    asm.copy_to_frame("r3", (_END, _ROW_BYTES, _GAP), _SPARE)
    if kind == WEIGHTS:
        asm.constant(0xFF00FF00, into=_HIGH_BYTES)
    with asm.loop("pairs"):
        for register in (_UPPER, _UPPER_STEP, _LOWER, _LOWER_STEP):
            asm.load("ldr", _ROWS, step=4, into=register)
        asm.restore(_ROW_BYTES, into=_ROW_END)
        asm.update("add", _UPPER, _BASE)
        asm.update("add", _LOWER, _BASE)
        asm.update("add", _ROW_END, _TO)
        with asm.loop("columns"):
            block = Block()
            upper, lower = block.load("ldr", _UPPER), block.load("ldr", _LOWER)
            block.update("add", _UPPER, _UPPER_STEP)
            block.update("add", _LOWER, _LOWER_STEP)
            first = block.op("pkhbt", upper, Shifted(lower, "lsl", 16))
            last = block.op("pkhtb", lower, Shifted(upper, "asr", 16))
            planes = [_widened(block, kind, w, odd) for w in (first, last) for odd in (0, 1)]
            for word in planes:
                block.store("str", word, _TO, step=4)
            block.compare(_TO, _ROW_END)
            asm.place(block, _SPARE)
        asm.restore(_GAP, into="r4")
        asm.restore(_END, into="r5")
        asm.update("add", _TO, "r4")
        asm.compare(_ROWS, "r5")
    return assemble(asm.finish(), core_of(target))


def _widened(block: Block, kind: str, word: Operand, odd: int) -> Operand:
    """The even or the odd bytes."""
    if kind == WEIGHTS:
        return block.op("and", _HIGH_BYTES, Shifted(word, "lsl", 8 - 8 * odd))
    return block.op("uxtb16" if kind == DType.UINT8 else "sxtb16", Shifted(word, "ror", 8 * odd))

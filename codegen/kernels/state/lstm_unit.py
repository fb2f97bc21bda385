"""An LSTM's time step as one loop over its units, whose four gates never leave the registers.

For each unit the constants hold a step of weights for each two hidden values: one word for the
input and forget gates, and one for the cell and output gates, packed as a tile's are.
"""

from typing import NamedTuple

from codegen.asm import REGISTERS, Block, Builder, Memory, Operand, Routine, Shifted, assemble
from codegen.cost import core_of, loop_code_bytes
from codegen.kernels.dense.loop import Depth, Products, Unrolling
from codegen.kernels.dense.operands import Packing, Weights, Windows, parted
from codegen.kernels.requantize.rounding import Rounding, saturate
from codegen.operators.lstm import GATE_BITS
from dse_base.target import Target

CHORD_WORDS = 256
_GIVEN, _RESULT, _HIDDEN, _CELLS, _WEIGHTS, _CHORDS = REGISTERS[:6]
_PASSES_LEFT, _SUMS, _SPARE = _CHORDS, REGISTERS[6:10], REGISTERS[10:]
_GATES = [(total,) for total in _SUMS]
_CHORDS_SLOT, _END_SLOT = "chords", "results' end"
_MOST_STEPS_A_PASS, _STEP_CODE_BYTES, _CELL_CODE_BYTES = 5, 36, 820


class Units(NamedTuple):
    width: int
    stacked: bool
    gates: tuple[Rounding, ...]
    kept: Rounding
    added: Rounding
    shown: Rounding
    cell_bits: int
    cell_range: tuple[int, int]

    @property
    def packing(self) -> Packing:
        return "stacked" if self.stacked else "bytes"

    @property
    def steps(self) -> int:
        return (self.width + 1) // 2


def units_routine(units: Units, target: Target) -> Routine:
    """`void (const int16_t *given, int8_t *result, const void *hidden, int16_t *cells)`.

    `hidden` holds the constants' address, and then twice the hidden state less its zero point.
    """
    asm, room = Builder(), loop_code_bytes(target, _CELL_CODE_BYTES) // _STEP_CODE_BYTES
    most = min(max(room, 3), _MOST_STEPS_A_PASS)
    size = min(range(most, 2, -1), key=lambda steps: units.steps % steps)
    unrolling = Unrolling(size, units.steps // size) if units.steps > most else Unrolling()
    windows, weights = Windows(_HIDDEN, 0), Weights(_WEIGHTS, units.packing)
    depth = Depth(units.steps, unrolling, windows, _PASSES_LEFT, counts=True)
    products = Products(_GATES, _SPARE, windows, weights, "zero")
    asm.note(f"{_WEIGHTS}: weights. {_CHORDS}: chords, or passes left. {', '.join(_SUMS)}: gates.")
    asm.load("ldr", _HIDDEN, step=4, into=_WEIGHTS)
    asm.save(_CHORDS_SLOT, _WEIGHTS)
    asm.add(_WEIGHTS, _WEIGHTS, 4 * CHORD_WORDS)
    asm.add(_CHORDS, _RESULT, units.width)
    asm.save(_END_SLOT, _CHORDS)
    with asm.loop(units.width):
        asm.place(products.write(asm, depth), _SPARE)
        asm.add(_HIDDEN, _HIDDEN, -depth.moved_bytes)
        asm.note("the gates, the cell and the result")
        asm.restore(_CHORDS_SLOT, into=_CHORDS)
        for block in (_gates(units), _cell(units)):
            asm.place(block, _SPARE)
    return assemble(asm.finish(), core_of(target))


def _gates(units: Units) -> Block:
    block = Block()
    parted(block, units.packing, _GATES)
    # The first gate comes last, so that its load can move on to the next unit.
    for gate, total in reversed(list(enumerate(_SUMS))):
        _round(block, total, units.gates[gate])
        given = block.load("ldrsh", _GIVEN, 2 * gate * units.width, step=0 if gate else 2)
        block.update("add", total, given)
        block.op("ssat", 16, Shifted(total, "asr", 0), into=total)
    return block


def _cell(units: Units) -> Block:
    """Leaves the flags saying whether units are left."""
    block, (entry, forget, news, shown) = Block(), _SUMS
    _level(block, entry, is_tanh=False)
    _level(block, news, is_tanh=True)
    block.update("mul", entry, news)
    _round(block, entry, units.added)
    _level(block, forget, is_tanh=False)
    block.update("mul", forget, block.load("ldrsh", _CELLS))
    _round(block, forget, units.kept)
    cell = block.op("add", forget, entry, into=forget)
    _clip(block, cell, units.cell_range)
    block.store("strh", cell, _CELLS, step=2)
    _level(block, cell, is_tanh=True, finer_bits=units.cell_bits - GATE_BITS)
    _level(block, shown, is_tanh=False)
    block.update("mul", shown, cell)
    _round(block, shown, units.shown)
    block.store("strb", shown, _RESULT, step=1)
    block.compare(_RESULT, block.restore(_END_SLOT))
    return block


def _round(block: Block, value: Operand, rounding: Rounding) -> None:
    """Its multiplier and offset are the same for all units, so it reads no words."""
    assert rounding.constants
    multiplier, offset = rounding.constants
    halves = multiplier == 2**30 and rounding.pre_shift == 1 and rounding.sign == "always"
    if not (halves and rounding.shift and offset == 1 << rounding.shift - 1):
        rounding.emit(block, [value], block.value)
        return
    # Scales that are powers of two need no product.
    block.update("add", value, 1)
    block.update("asr", value, 1)
    block.update("add", value, Shifted(value, "asr", 31))
    block.update("add", value, offset)
    saturate(block, value, rounding.shift, rounding.clamp, rounding.unsigned, rounding.bits)


def _clip(block: Block, cell: Operand, limits: tuple[int, int]) -> None:
    """Moved to the top of a word, a saturating sum stops at the bound."""
    if limits[0] == -(2**15):
        saturate(block, cell, 0, limits, unsigned=False, bits=16)
        return
    room = block.constant(2**31 - 1 - limits[1])
    block.update("qadd", cell, room)
    block.update("sub", cell, room)
    block.update("add", room, 1)
    block.update("qsub", cell, room)
    block.update("add", cell, room)


def _level(block: Block, x: Operand, *, is_tanh: bool, finer_bits: int = 0) -> None:
    """Applies a gate's function in place, from 12 fractional bits and `finer_bits` more, to 15."""
    bits = 9 - is_tanh
    scaled = block.op("add", x, Shifted(x, "lsl", 1), into=None if is_tanh else x)
    if finer_bits > 0:
        block.update("add", scaled, 1 << finer_bits - 1)
    if finer_bits:
        block.update("asr" if finer_bits > 0 else "lsl", scaled, abs(finer_bits))
    # Only the logistic function needs its sign in a register, to shift it again.
    sign = Shifted(scaled, "asr", 31) if is_tanh else block.op("asr", x, 31)
    block.op("eor", scaled, sign, into=x)
    block.update("sub", x, sign)
    if is_tanh:
        block.op("usat", 16, Shifted(x, "asr", 0), into=x)
    place = block.op("lsr", x, bits - 2)
    block.update("bic", place, 3)
    chord = block.load("ldr", _CHORDS, index=place, memory=Memory.FLASH)
    block.update("ubfx", x, 0, bits)
    block.update("smulbt", x, chord)
    # The rise that this shifts in lies above the 15 bits that are kept, as does tanh's offset.
    block.update("add", x, Shifted(chord, "lsl", bits))
    block.update("add", x, 128 if is_tanh else 512)
    block.update("ubfx", x, 8 if is_tanh else 10, 15)
    # For a negative input, tanh changes its sign, and the logistic function is taken from 1.
    block.update("eor", x, sign if isinstance(sign, Shifted) else Shifted(sign, "lsr", 17))
    block.update("sub", x, sign)

"""A depthwise filter down one column, four channels at a time: a convolution over time.

The other depthwise kernels share a channel's weights between the pixels of a row, and a step of
a streaming model has only one pixel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.asm import REGISTERS, Block, Builder, Memory, Routine, Shifted, assemble
from codegen.cost import Calls, Effort, Traffic, core_of, loop_code_bytes
from codegen.cost.operations import ALU, CALL, CLAMP, LOAD, LONG_MULTIPLY, LOOP, MULTIPLY, STORE
from codegen.dtype import BYTES
from codegen.graph import Array
from codegen.kernels.convolution.filters import filters_of
from codegen.kernels.kernel import EVERY_CORE, Kernel
from codegen.kernels.registry import register
from codegen.kernels.requantize.rounding import Rounding, prove
from codegen.kernels.signature import takes
from codegen.operators.convolution import Conv

LANES = 4
_TABLE, _OUT, _WORDS, _CHANNEL = REGISTERS[:4]
_SUMS, _TAPS_LEFT, _SPARE = REGISTERS[4:8], REGISTERS[8], REGISTERS[9:]
_MOST_UNROLLED, _LOOPED, _TAP_CODE_BYTES, _BESIDE_TAPS_BYTES = 15, 6, 44, 360
_MOST_TAPS, _DRIVER_BYTES = 256, 90


@dataclass(frozen=True, eq=False)
class Column(Kernel[Conv]):
    template = "depthwise/column.c.j2"
    types = takes(BYTES, gives=BYTES)
    instruction_sets = EVERY_CORE

    @property
    def family(self) -> str:
        return "depthwise"

    def applies(self) -> bool:
        op = self.op
        if not op.is_depthwise or op.int4 or op.batches > 1:
            return False
        fits = op.columns.kernel == 1 and 1 < op.rows.kernel <= _MOST_TAPS and op.groups < 2**16
        whole = op.groups == self.layer.input.channels and op.groups % LANES == 0
        return fits and whole and not op.is_padded(self.layer) and self._proof is not None

    @cached_property
    def _proof(self) -> tuple[Rounding, Array] | None:
        return prove(filters_of(self.layer)[1], spare_bits=0)

    @property
    def rounding(self) -> Rounding:
        assert self._proof is not None
        return self._proof[0]

    @property
    def scratch_bytes(self) -> int:
        return 4 * self.op.rows.kernel

    @property
    def group_words(self) -> int:
        return LANES * (1 + self.rounding.words) + self.op.rows.kernel

    def constants(self) -> Array:
        """Each four channels have biases, a word of weights for each tap, and requantisation."""
        assert self._proof is not None
        op, groups = filters_of(self.layer)[0], self.op.groups // LANES
        weights = op.weights[:, :, 0, 0].astype(np.int64)
        biases = op.bias - op.input_zero_point * weights.sum(axis=1)
        octets = (weights & 0xFF).reshape(groups, LANES, -1)
        taps = (octets << 8 * np.arange(LANES)[:, None]).sum(axis=1)
        finishing = self._proof[1].reshape(groups, LANES * self.rounding.words)
        return np.hstack([biases.reshape(groups, LANES), taps, finishing])

    @cached_property
    def routine(self) -> Routine:
        """`void (const model_word *rows, void *out, const uint32_t *constants)`, for one pixel."""
        asm, taps = Builder(), self.op.rows.kernel
        room = loop_code_bytes(self.target, _BESIDE_TAPS_BYTES) // _TAP_CODE_BYTES
        passes = 0 if taps <= min(room, _MOST_UNROLLED) else taps // _LOOPED
        asm.constant(0, into=_CHANNEL)
        with asm.loop(self.op.groups // LANES):
            for total in _SUMS:
                asm.load("ldr", _WORDS, step=4, memory=Memory.FLASH, into=total)
            if passes:
                asm.constant(passes, into=_TAPS_LEFT)
                with asm.loop(passes):
                    asm.place(self._taps(_LOOPED), _SPARE)
                    asm.add(_TABLE, _TABLE, 4 * _LOOPED)
                    asm.update("subs", _TAPS_LEFT, 1)
            if rest := taps - passes * _LOOPED:
                asm.place(self._taps(rest), (_TAPS_LEFT, *_SPARE))
            asm.add(_TABLE, _TABLE, -4 * passes * _LOOPED)
            asm.note("requantise and store")
            asm.place(self._finish(), (_TAPS_LEFT, *_SPARE))
        return assemble(asm.finish(), core_of(self.target))

    def _taps(self, count: int) -> Block:
        block = Block()
        unpack = "uxtb16" if self.layer.input.dtype == "uint8" else "sxtb16"
        for tap in range(count):
            row = block.load("ldr", _TABLE, 4 * tap)
            weights = block.load("ldr", _WORDS, step=4, memory=Memory.FLASH)
            values = block.load("ldr", row, index=_CHANNEL)
            for odd in (0, 1):
                pair = block.op(unpack, Shifted(values, "ror", 8 * odd))
                factors = block.op("sxtb16", Shifted(weights, "ror", 8 * odd))
                for opcode, total in zip(("smlabb", "smlatt"), _SUMS[odd::2], strict=True):
                    block.op(opcode, pair, factors, total, into=total)
        return block

    def _finish(self) -> Block:
        """Leaves the flags saying whether channels are left."""
        block = Block()
        constants = [block.constant(number) for number in self.rounding.constants or ()]
        for lane, total in enumerate(_SUMS):
            self.rounding.emit(
                block,
                [total],
                lambda: block.load("ldr", _WORDS, step=4, memory=Memory.FLASH),
                constants,
            )
            block.store("strb", total, _OUT, lane)
        block.update("add", _OUT, LANES)
        block.update("add", _CHANNEL, LANES)
        block.compare(_CHANNEL, block.constant(self.op.groups))
        return block

    @property
    def effort(self) -> Effort:
        pixels, code = self.work.pixels, self.routine.code_bytes + _DRIVER_BYTES
        pixel = self.op.rows.kernel * (STORE + 5 * ALU + LOOP) + LOOP + 4 * ALU
        return self.plain_effort._replace(
            compiled=pixels * pixel + self.work.calls * CALL,
            flash_bytes=code + self._constant_bytes,
            calls=[Calls(self.routine, pixels, {})],
            code=[Traffic(code, pixels, self.work.calls)],
        )

    @property
    def plain_effort(self) -> Effort:
        tap = 2 * LOAD + MULTIPLY + 7 * ALU + LOOP
        value = self.op.rows.kernel * tap + 4 * LOAD + LONG_MULTIPLY + CLAMP + STORE + 12 * ALU
        pixels, constants = self.work.pixels, self._constant_bytes
        return Effort(
            pixels * self.op.groups * value + self.work.calls * CALL,
            constants + 200,
            constants=[Traffic(constants, pixels, self.work.calls)],
        )

    @property
    def _constant_bytes(self) -> int:
        return self.op.groups * self.group_words


register(Conv, "column", Column)

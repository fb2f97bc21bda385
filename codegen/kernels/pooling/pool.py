"""Kernels of pooling and MEAN, a channel or a word of four channels at a time."""

from dataclasses import dataclass

from codegen.cost import Effort
from codegen.cost.operations import (
    ALU,
    CALL,
    CLAMP,
    DIVIDE,
    LOAD,
    LOOP,
    NOTHING,
    RESCALE,
    STORE,
)
from codegen.dtype import DType
from codegen.kernels.kernel import EVERY_CORE, Kernel
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import keeps
from codegen.operators.pool import Pool

# Four sums share two words, 16 bits each, and are parted before they can overflow.
_MAX_PIXELS_IN_16_BITS = 257
_LONGEST_UNROLLED_SIDE = 3
# The greatest total, times the reciprocal's error, stays under 2^24.
_MOST_PIXELS_BY_RECIPROCAL = 361
_PLAIN_MAXIMA = 8 * ALU


@dataclass(frozen=True, eq=False)
class PoolKernel(Kernel[Pool]):
    lanes: int

    template = "pooling/pool.c.j2"
    types = keeps(DType.INT8)
    instruction_sets = EVERY_CORE

    @property
    def family(self) -> str:
        return "pooling"

    def applies(self) -> bool:
        if self.lanes == 1:
            return True
        fits = self.op.kind == "max" or self.op.columns.kernel <= _MAX_PIXELS_IN_16_BITS
        return fits and self.layer.input.channels % self.lanes == 0

    @property
    def parts_each_row(self) -> bool:
        return self.op.rows.kernel * self.op.columns.kernel > _MAX_PIXELS_IN_16_BITS

    @property
    def unrolled(self) -> bool:
        """A small window that always lies inside the map is written out, tap by tap."""
        small = max(self.op.rows.kernel, self.op.columns.kernel) <= _LONGEST_UNROLLED_SIDE
        return small and not self.work.running and not self.op.is_padded(self.layer)

    @property
    def reciprocal(self) -> int | None:
        """2^24 ÷ the window's size, where that divides exactly and the core needs the help."""
        op, source = self.op, self.layer.input
        count = (source.rows if self.work.running else op.rows.kernel) * op.columns.kernel
        fixed = not op.is_padded(self.layer) and count <= _MOST_PIXELS_BY_RECIPROCAL
        needed = self.target.instructions.is_narrow and source.dtype is DType.INT8
        return -(-(2**24) // count) if fixed and needed else None

    @property
    def effort(self) -> Effort:
        op, words = self.op, self.lanes > 1
        taps = op.rows.kernel * op.columns.kernel
        # With no DSP extension, the greatest of four pairs of bytes takes a dozen instructions.
        emulated = _PLAIN_MAXIMA * (words and op.kind == "max" and not self.runs_assembly)
        if self.unrolled:
            window = taps * (LOAD + emulated + (5 if words and op.kind != "max" else 1.6) * ALU)
        else:
            row = LOOP + 6 * ALU + self.work.running * self.lanes * (LOAD + STORE + 5 * ALU)
            tap = LOAD + LOOP + emulated + (6 if words else 2) * ALU
            window = op.rows.kernel * (op.columns.kernel * tap + row)
        finish = {
            "max": NOTHING,
            "average": (10 if words else 4) * ALU + op.is_padded(self.layer) * DIVIDE,
            "mean": RESCALE + CLAMP + 7 * ALU,
        }[op.kind]
        channels = window + self.lanes * (finish + STORE) + LOOP + ALU
        pixel = self.layer.output.channels / self.lanes * channels + LOOP + 11 * ALU
        flash = 110 + 40 * self.lanes + 12 * taps * self.unrolled + 110 * self.work.indirections
        return Effort(self.work.pixels * pixel + self.work.calls * (CALL + 10 * ALU), flash)


register(Pool, "words", PoolKernel, lanes=4)
register(Pool, PORTABLE, PoolKernel, lanes=1)

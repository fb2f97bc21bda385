"""Kernels of pooling and MEAN, a channel or a word of four channels at a time."""

from dataclasses import dataclass
from functools import partial

from codegen.kernels.kernel import PORTABLE, Cost, Kernel, register
from codegen.operators.pool import Pool

# Four sums share two words, 16 bits each, and are parted before they can overflow.
_MAX_PIXELS_IN_16_BITS = 257
_LONGEST_UNROLLED_SIDE = 3


@dataclass(frozen=True, eq=False)
class PoolKernel(Kernel[Pool]):
    lanes: int

    template = "pool.c.j2"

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
    def cost(self) -> Cost:
        """Cycles are those of GCC's code at -O2."""
        op, words = self.op, self.lanes > 1
        taps = op.rows.kernel * op.columns.kernel
        if self.unrolled:
            window = taps * ((3.6 if op.kind == "max" else 7) if words else 3.6)
        else:
            row = 10 + 8 * self.lanes if self.work.running else 10
            window = op.rows.kernel * (op.columns.kernel * (12 if words else 8) + row)
        finish = {"max": 1, "average": 11 if words else 5, "mean": 22}[op.kind] * self.lanes + 5
        pixel = self.layer.output.channels / self.lanes * (window + finish) + 15
        flash = 160 + 50 * self.lanes + 12 * taps * self.unrolled
        return Cost(self.work.pixels * pixel + 30 * self.work.calls, flash)


register(Pool, "words", partial(PoolKernel, lanes=4))
register(Pool, PORTABLE, partial(PoolKernel, lanes=1))

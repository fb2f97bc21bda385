"""Kernels of pooling and MEAN, a channel or a word of four channels at a time."""

from dataclasses import dataclass
from functools import partial

from codegen.kernels.kernel import PORTABLE, Cost, Kernel, register
from codegen.operators.pool import Pool

# Four sums share two words, 16 bits each, and are parted before they can overflow.
_MAX_PIXELS_IN_16_BITS = 257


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
    def cost(self) -> Cost:
        op, channels = self.op, self.layer.output.channels
        load = 7 if self.lanes == 1 else 11
        row = op.columns.kernel * load + (10 + 8 * self.lanes if self.work.running else 8)
        finish = {"max": 4, "average": 20, "mean": 22}[op.kind] * self.lanes + 8
        cycles = self.work.pixels * (channels / self.lanes * (op.rows.kernel * row + finish) + 15)
        return Cost(cycles + 30 * self.work.calls, 160 + 60 * self.lanes)


register(Pool, "words", partial(PoolKernel, lanes=4))
register(Pool, PORTABLE, partial(PoolKernel, lanes=1))

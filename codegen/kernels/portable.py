"""Plain C kernels for convolutions and tables, exact for any layer."""

import numpy as np

from codegen.graph import Array
from codegen.kernels.filters import family_of
from codegen.kernels.kernel import PORTABLE, Cost, Kernel, Order, register
from codegen.operators.convolution import Conv
from codegen.operators.table import Table

_CALL_CYCLES = 30


class PortableConv(Kernel[Conv]):
    template = "convolution.c.j2"

    @property
    def family(self) -> str:
        return family_of(self.layer)

    @property
    def per_channel(self) -> bool:
        return len(set(zip(self.op.multipliers, self.op.exponents, strict=True))) > 1

    @property
    def stored_weights(self) -> Array:
        """int4 weights stay two to a byte, the low nibble first."""
        weights = self.op.weights.ravel()
        if not self.op.int4:
            return weights
        nibbles = np.pad(weights, (0, weights.size % 2)).view(np.uint8) & 15
        return np.asarray(nibbles[::2] | nibbles[1::2] << 4).view(np.int8)

    @property
    def cost(self) -> Cost:
        filters, height, width, depth = self.op.weights.shape
        tap = depth * (16 if self.op.int4 else 9) + (3 if height * width == 1 else 7)
        cycles = self.work.pixels * filters * (height * (width * tap + 8) + 45)
        constants = self.op.weights.size // (1 + self.op.int4) + filters * (4 + 5 * self.per_channel)
        missed = constants * (self.work.pixels if constants > 256 else 1)
        return Cost(cycles + self.work.calls * _CALL_CYCLES, constants + 380, missed)


class TableLookup(Kernel[Table]):
    template = "table.c.j2"

    @property
    def family(self) -> str:
        return "table"

    @property
    def order(self) -> Order:
        return "pixels"

    @property
    def cost(self) -> Cost:
        cycles = 8 * self.work.pixels * self.layer.output.channels + 10 * self.work.rows
        return Cost(cycles + self.work.calls * _CALL_CYCLES, 256 + 80, 256 * self.work.calls)


register(Conv, PORTABLE, PortableConv)
register(Table, PORTABLE, TableLookup)

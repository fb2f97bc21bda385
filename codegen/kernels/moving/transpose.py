"""TRANSPOSE, as the fewest loops around one gather."""

from functools import cached_property
from math import prod

import numpy as np

from codegen.cost import Effort
from codegen.cost.operations import ALU, LOOP
from codegen.kernels.moving.gather import LONGEST_PATTERN, Gather
from codegen.kernels.moving.kernel import Moving
from codegen.kernels.registry import PORTABLE, register
from codegen.operators.transpose import Transpose


class TransposeCopy(Moving[Transpose]):
    template = "moving/transpose.c.j2"

    @cached_property
    def nest(self) -> tuple[list[tuple[int, int]], Gather]:
        """The count and the input stride of each loop, and the copy inside them."""
        output, loops = self.layer.output, [(1, 0)]
        for size, stride in zip(output.shape, self.op.strides, strict=True):
            # Axes that stay together share a loop.
            if loops[-1][0] == 1 or loops[-1][1] == size * stride:
                loops[-1] = loops[-1][0] * size, stride
            elif size > 1:
                loops.append((size, stride))
        count, stride = loops.pop()
        positions = np.arange(count) * stride
        if loops and stride > 1 and count <= LONGEST_PATTERN:
            count, stride = loops.pop()
            positions = (np.arange(count)[:, None] * stride + positions).ravel()
        return loops, Gather.of(positions, output.pixel_bytes // output.channels)

    @cached_property
    def pixel(self) -> Gather:
        """The copy of one output pixel, which patches and streams use."""
        output = self.layer.output
        positions = np.arange(output.channels) * self.op.strides[-1]
        return Gather.of(positions, output.pixel_bytes // output.channels, 1)

    @property
    def copies(self) -> int:
        return prod(count for count, _ in self.nest[0])

    @property
    def effort(self) -> Effort:
        if self.work.mode != "whole":
            pixel = self.pixel.operations + 3 * ALU
            return Effort(self.for_each_pixel(pixel), 60 + self.pixel.code_bytes)
        loops, gather = self.nest
        copies = self.copies * (gather.operations + LOOP + 3 * ALU)
        return Effort(copies + self.entering, 10 + 20 * len(loops) + gather.code_bytes)


register(Transpose, PORTABLE, TransposeCopy)

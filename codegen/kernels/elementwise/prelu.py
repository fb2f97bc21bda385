"""PRELU in plain C, with a table of its positive half."""

import numpy as np

from codegen.cost import Effort
from codegen.cost.operations import (
    ALU,
    BRANCH,
    CALL,
    HIGH_PRODUCT,
    LOAD,
    LOOP,
    STORE,
)
from codegen.dtype import DType
from codegen.graph import Array
from codegen.kernels.kernel import EVERY_CORE, Kernel, Order
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import keeps
from codegen.operators.prelu import Prelu
from codegen.quantization import rescale


class PreluKernel(Kernel[Prelu]):
    template = "elementwise/prelu.c.j2"
    types = keeps(DType.INT8)
    instruction_sets = EVERY_CORE

    @property
    def order(self) -> Order:
        return "pixels" if self.op.is_rowwise(self.layer) else "any"

    @property
    def positives(self) -> Array:
        values, output = np.arange(128 - self.layer.input.zero_point), self.layer.output
        scaled = rescale(values, *self.op.positive_scaling)
        return np.asarray(np.clip(scaled + output.zero_point, *output.limits))

    @property
    def effort(self) -> Effort:
        each = 2 * LOAD + BRANCH + HIGH_PRODUCT + STORE + LOOP + 6 * ALU
        pixel = self.layer.output.channels * each + LOOP + 12 * ALU
        flash = 120 + 128 - self.layer.input.zero_point
        return Effort(self.work.pixels * pixel + self.work.calls * (CALL + 5 * ALU), flash)


register(Prelu, PORTABLE, PreluKernel)

"""Elementwise operators and SOFTMAX on int16, in plain C."""

import numpy as np

from codegen.cost import Effort
from codegen.cost.operations import (
    ALU,
    BRANCH,
    CALL,
    CLAMP,
    FLOAT,
    HIGH_PRODUCT,
    LOAD,
    LOOP,
    MULTIPLY,
    RESCALE,
    STORE,
    Operations,
)
from codegen.dtype import SIGNED, DType
from codegen.graph import Array
from codegen.kernels.elementwise.per_value import PerValueKernel
from codegen.kernels.elementwise.reals import formula_work
from codegen.kernels.kernel import EVERY_CORE, Kernel, Order
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import keeps, takes
from codegen.operators.activation import Rectifier
from codegen.operators.binary import Add, Binary, Mul
from codegen.operators.functions import Root
from codegen.operators.interpolation import Interpolated
from codegen.operators.prelu import Prelu
from codegen.operators.quantize import Requantize32
from codegen.operators.sigmoid import KNOTS, Sigmoid
from codegen.operators.softmax import InterpolatedSoftmax

_SHORT_RESCALE = HIGH_PRODUCT + 7 * ALU
_HALVING = 2**30, 0
_INTERPOLATION = 2 * LOAD + MULTIPLY + 7 * ALU


class Int16Binary(PerValueKernel[Binary]):
    template = "int16/binary.c.j2"
    types = keeps(DType.INT16)

    @property
    def family(self) -> str:
        return "add" if isinstance(self.op, Add) else "mul"

    @property
    def formula(self) -> tuple[Operations, int]:
        if isinstance(self.op, Add):
            rescales = 1 + sum(scaling != _HALVING for scaling in self.op.input_scalings)
            return rescales * _SHORT_RESCALE + 3 * ALU, 90
        return MULTIPLY + RESCALE, 70


class Int16Rectifier(PerValueKernel[Rectifier]):
    template = "int16/rectifier.c.j2"
    types = keeps(DType.INT16)

    @property
    def formula(self) -> tuple[Operations, int]:
        return _SHORT_RESCALE + ALU + (ALU + BRANCH) * 0.5, 80


class Int16Prelu(PerValueKernel[Prelu]):
    template = "int16/prelu.c.j2"
    types = takes(DType.INT16, SIGNED, gives=DType.INT16)

    @property
    def formula(self) -> tuple[Operations, int]:
        return RESCALE + CLAMP + BRANCH, 110


class Requantize32Kernel(PerValueKernel[Requantize32]):
    template = "int16/requantize.c.j2"
    types = takes(DType.INT32, gives=SIGNED) + takes(SIGNED, gives=DType.INT32)

    @property
    def formula(self) -> tuple[Operations, int]:
        return RESCALE + CLAMP, 60


class RootKernel(PerValueKernel[Root]):
    template = "int16/root.c.j2"
    types = keeps(DType.INT16)

    @property
    def formula(self) -> tuple[Operations, int]:
        work, code_bytes = formula_work("SQRT", DType.FLOAT32)
        return work + 4 * FLOAT, code_bytes + 60


class SigmoidKernel(PerValueKernel[Sigmoid]):
    template = "int16/sigmoid.c.j2"
    types = keeps(DType.INT16)

    @property
    def farthest_knot(self) -> int:
        return int(abs(self.op.places(np.array(DType.INT16.limits))).max()) >> self.op.bits

    @property
    def knots(self) -> Array:
        """The knots that an input can reach."""
        return KNOTS[: self.farthest_knot + 2]

    @property
    def formula(self) -> tuple[Operations, int]:
        return _INTERPOLATION + MULTIPLY + 6 * ALU, 80 + 2 * len(self.knots)


class InterpolatedKernel(PerValueKernel[Interpolated]):
    template = "int16/interpolated.c.j2"
    types = keeps(DType.INT16)

    @property
    def formula(self) -> tuple[Operations, int]:
        return _INTERPOLATION, 40 + 2 * len(self.op.knots)


class Int16Softmax(Kernel[InterpolatedSoftmax]):
    template = "int16/softmax.c.j2"
    types = keeps(DType.INT16)
    instruction_sets = EVERY_CORE

    @property
    def order(self) -> Order:
        return "pixels"

    @property
    def effort(self) -> Effort:
        each = 3 * (LOAD + LOOP) + 2 * (STORE + CLAMP) + _SHORT_RESCALE + _INTERPOLATION + 5 * ALU
        pixel = self.layer.output.channels * each + _INTERPOLATION + 36 * ALU
        flash = 2 * (len(self.op.exponentials) + len(self.op.reciprocals)) + 320
        return Effort(self.work.pixels * pixel + self.work.calls * (CALL + 5 * ALU), flash)


register(Add, PORTABLE, Int16Binary)
register(Mul, PORTABLE, Int16Binary)
register(Rectifier, PORTABLE, Int16Rectifier)
register(Prelu, PORTABLE, Int16Prelu)
register(Requantize32, PORTABLE, Requantize32Kernel)
register(Root, PORTABLE, RootKernel)
register(Sigmoid, PORTABLE, SigmoidKernel)
register(Interpolated, PORTABLE, InterpolatedKernel)
register(InterpolatedSoftmax, PORTABLE, Int16Softmax)

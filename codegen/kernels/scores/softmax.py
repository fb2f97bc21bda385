"""SOFTMAX and LOG_SOFTMAX in plain C."""

from codegen.cost import Effort
from codegen.cost.operations import ALU, CALL, HIGH_PRODUCT, LOAD, LOOP, STORE
from codegen.dtype import DType
from codegen.kernels.kernel import EVERY_CORE, Kernel, Order
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import takes
from codegen.operators.softmax import LogSoftmax, Softmax


class SoftmaxKernel(Kernel[Softmax]):
    template = "scores/softmax.c.j2"
    types = takes(DType.INT8, gives=(DType.INT8, DType.INT16))
    instruction_sets = EVERY_CORE

    @property
    def order(self) -> Order:
        return "pixels" if self.layer.output.dtype == "int8" else "rows"

    @property
    def logarithmic(self) -> bool:
        return isinstance(self.op, LogSoftmax)

    @property
    def effort(self) -> Effort:
        each = 5 * LOAD + 3 * LOOP + HIGH_PRODUCT + STORE + (14 if self.logarithmic else 20) * ALU
        products, rest = (17, 198) if self.logarithmic else (7, 88)
        pixel = self.layer.output.channels * each + products * HIGH_PRODUCT + rest * ALU
        flash = 4 * len(self.op.exponentials) + (720 if self.logarithmic else 330)
        flash += 40 * self.work.indirections
        return Effort(self.work.pixels * pixel + self.work.calls * (CALL + 5 * ALU), flash)


register(Softmax, PORTABLE, SoftmaxKernel)
register(LogSoftmax, PORTABLE, SoftmaxKernel)

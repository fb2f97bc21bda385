"""QUANTIZE to or from 16 bits, in plain C."""

from codegen.cost import Effort
from codegen.cost.operations import ALU, CALL, HIGH_PRODUCT, LOAD, LOOP, STORE
from codegen.dtype import DType
from codegen.kernels.kernel import EVERY_CORE, Kernel
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import takes
from codegen.operators.quantize import Requantize


class RequantizeKernel(Kernel[Requantize]):
    template = "elementwise/requantize.c.j2"
    types = takes(DType.INT16, gives=(DType.INT8, DType.INT16)) + takes(
        DType.INT8, gives=DType.INT16
    )
    instruction_sets = EVERY_CORE

    @property
    def effort(self) -> Effort:
        each = LOAD + HIGH_PRODUCT + STORE + LOOP + 7 * ALU
        pixel = self.layer.output.channels * each + LOOP + 2 * ALU
        return Effort(self.work.pixels * pixel + self.work.calls * (CALL + 5 * ALU), 130)


register(Requantize, PORTABLE, RequantizeKernel)

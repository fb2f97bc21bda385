"""Plain C kernels of RESIZE_BILINEAR and TRANSPOSE_CONV."""

from codegen.kernels.kernel import PORTABLE, Cost, Kernel, register
from codegen.kernels.moving import CALL_CYCLES
from codegen.operators.resize import Bilinear
from codegen.operators.transpose_conv import TransposeConv


class BilinearKernel(Kernel[Bilinear]):
    template = "bilinear.c.j2"

    @property
    def cost(self) -> Cost:
        output = self.layer.output
        cycles = self.work.pixels * (26 * output.channels + 40) + CALL_CYCLES * self.work.calls
        return Cost(cycles, 260 + 4 * (output.rows + output.columns))


class TransposeConvKernel(Kernel[TransposeConv]):
    template = "transpose_conv.c.j2"

    @property
    def family(self) -> str:
        return "transposed"

    @property
    def cost(self) -> Cost:
        weights, output = self.op.filters.weights, self.layer.output
        taps = self.op.macs(self.layer) / weights.shape[3] / output.size
        cycles = self.work.pixels * (len(weights) * (taps * (9 * weights.shape[3] + 18) + 55) + 25)
        constants = weights.size + 9 * len(weights)
        missed = self.work.pixels * len(weights) * taps * weights.shape[3] * (constants > 256)
        return Cost(cycles + CALL_CYCLES * self.work.calls, constants + 400, missed)


register(Bilinear, PORTABLE, BilinearKernel)
register(TransposeConv, PORTABLE, TransposeConvKernel)

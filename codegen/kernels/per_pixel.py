"""Plain C kernels that work on each pixel alone: softmax, ARG_MAX, PRELU and 16-bit QUANTIZE."""

from codegen.kernels.kernel import PORTABLE, Cost, Kernel, Order, register
from codegen.kernels.moving import CALL_CYCLES
from codegen.operators.arg_max import ArgMax
from codegen.operators.prelu import Prelu
from codegen.operators.quantize import Requantize
from codegen.operators.softmax import LogSoftmax, Softmax


class SoftmaxKernel(Kernel[Softmax]):
    template = "softmax.c.j2"

    @property
    def order(self) -> Order:
        return "pixels" if self.layer.output.dtype == "int8" else "rows"

    @property
    def logarithmic(self) -> bool:
        return isinstance(self.op, LogSoftmax)

    @property
    def cost(self) -> Cost:
        pixel = 55 * self.layer.output.channels + (300 if self.logarithmic else 150)
        flash = 4 * len(self.op.exponentials) + (800 if self.logarithmic else 420)
        return Cost(self.work.pixels * pixel + CALL_CYCLES * self.work.calls, flash)


class ArgMaxKernel(Kernel[ArgMax]):
    template = "arg_max.c.j2"

    @property
    def cost(self) -> Cost:
        pixel = 11 * self.layer.input.channels + 8 * self.layer.output.channels
        return Cost(self.work.pixels * pixel + CALL_CYCLES * self.work.calls, 110)


class PreluKernel(Kernel[Prelu]):
    template = "prelu.c.j2"

    @property
    def order(self) -> Order:
        return "pixels" if self.op.is_rowwise(self.layer) else "any"

    @property
    def cost(self) -> Cost:
        cycles = self.work.pixels * (30 * self.layer.output.channels + 10)
        return Cost(cycles + CALL_CYCLES * self.work.calls, 200)


class RequantizeKernel(Kernel[Requantize]):
    template = "requantize.c.j2"

    @property
    def cost(self) -> Cost:
        cycles = 20 * self.work.pixels * self.layer.output.channels
        return Cost(cycles + CALL_CYCLES * self.work.calls, 130)


register(Softmax, PORTABLE, SoftmaxKernel)
register(LogSoftmax, PORTABLE, SoftmaxKernel)
register(ArgMax, PORTABLE, ArgMaxKernel)
register(Prelu, PORTABLE, PreluKernel)
register(Requantize, PORTABLE, RequantizeKernel)

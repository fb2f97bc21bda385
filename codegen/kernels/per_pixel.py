"""Plain C kernels that work on each pixel alone: softmax, ARG_MAX, PRELU and 16-bit QUANTIZE."""

import numpy as np

from codegen.graph import Array
from codegen.kernels.kernel import PORTABLE, Cost, Kernel, Order, register
from codegen.kernels.moving import CALL_CYCLES
from codegen.operators.arg_max import ArgMax
from codegen.operators.prelu import Prelu
from codegen.operators.quantize import Requantize
from codegen.operators.softmax import LogSoftmax, Softmax
from codegen.quantization import rescale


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
        each, once = (38, 215) if self.logarithmic else (44, 95)
        pixel = each * self.layer.output.channels + once
        flash = 4 * len(self.op.exponentials) + (800 if self.logarithmic else 420)
        return Cost(self.work.pixels * pixel + CALL_CYCLES * self.work.calls, flash)


class ArgMaxKernel(Kernel[ArgMax]):
    template = "arg_max.c.j2"

    @property
    def cost(self) -> Cost:
        # GCC peels a loop of two turns.
        each = 11 if self.op.count > 3 else 6
        pixel = each * self.layer.input.channels + 2 * self.layer.output.channels
        return Cost(self.work.pixels * pixel + CALL_CYCLES * self.work.calls, 110)


class PreluKernel(Kernel[Prelu]):
    template = "prelu.c.j2"

    @property
    def order(self) -> Order:
        return "pixels" if self.op.is_rowwise(self.layer) else "any"

    @property
    def positives(self) -> Array:
        values, output = np.arange(128 - self.layer.input.zero_point), self.layer.output
        scaled = rescale(values, *self.op.positive_scaling)
        return np.asarray(np.clip(scaled + output.zero_point, *output.limits))

    @property
    def cost(self) -> Cost:
        cycles = self.work.pixels * (19 * self.layer.output.channels + 16)
        return Cost(cycles + CALL_CYCLES * self.work.calls, 120 + 128 - self.layer.input.zero_point)


class RequantizeKernel(Kernel[Requantize]):
    template = "requantize.c.j2"

    @property
    def cost(self) -> Cost:
        cycles = self.work.pixels * (15 * self.layer.output.channels + 6)
        return Cost(cycles + CALL_CYCLES * self.work.calls, 130)


register(Softmax, PORTABLE, SoftmaxKernel)
register(LogSoftmax, PORTABLE, SoftmaxKernel)
register(ArgMax, PORTABLE, ArgMaxKernel)
register(Prelu, PORTABLE, PreluKernel)
register(Requantize, PORTABLE, RequantizeKernel)

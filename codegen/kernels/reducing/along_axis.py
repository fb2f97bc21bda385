"""Reductions of plain numbers, CUMSUM, L2_NORMALIZATION and the float softmax."""

from codegen.cost import Effort
from codegen.cost.operations import (
    ALU,
    CALL,
    CLAMP,
    FLOAT,
    LOAD,
    LOOP,
    MULTIPLY,
    NOTHING,
    RESCALE,
    STORE,
    Operations,
)
from codegen.dtype import INDICES, SIGNED, DType
from codegen.graph import OperatorT
from codegen.kernels.elementwise.reals import INVERSE_ROOT, formula_work
from codegen.kernels.kernel import EVERY_CORE, Kernel, Order
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import keeps
from codegen.operators.float_softmax import FloatSoftmax
from codegen.operators.l2_normalization import Normalize
from codegen.operators.plain_reduce import Reduce
from codegen.operators.sums import RunningSum

_NUMBERS = INDICES | {DType.FLOAT32}


class _AlongAxis(Kernel[OperatorT]):
    instruction_sets = EVERY_CORE

    def _effort(self, value: Operations, once: Operations, code_bytes: int) -> Effort:
        """`value` is the work for each input value, and `once` what a pixel takes beside that."""
        pixel = self.layer.input.channels * (value + LOAD + LOOP) + once + LOOP + 4 * ALU
        return Effort(self.work.pixels * pixel + self.work.calls * (CALL + 5 * ALU), code_bytes)


class ReduceKernel(_AlongAxis[Reduce]):
    template = "reducing/reduce.c.j2"
    types = keeps(SIGNED | _NUMBERS | {DType.BOOL})

    @property
    def effort(self) -> Effort:
        step = FLOAT if self.layer.input.dtype is DType.FLOAT32 else 2 * ALU
        totals = self.layer.output.channels * (STORE + LOOP + 3 * ALU)
        return self._effort(step, totals, 120)


class RunningSumKernel(_AlongAxis[RunningSum]):
    template = "reducing/running_sum.c.j2"
    types = keeps(_NUMBERS | {DType.INT8})

    @property
    def effort(self) -> Effort:
        step = FLOAT if self.layer.input.dtype is DType.FLOAT32 else 2 * ALU
        step += RESCALE + CLAMP if self.op.scaling else NOTHING
        return self._effort(step + STORE, NOTHING, 170)


class NormalizeKernel(_AlongAxis[Normalize]):
    template = "reducing/normalize.c.j2"
    types = keeps(DType.INT8)

    @property
    def order(self) -> Order:
        return "pixels"

    @property
    def effort(self) -> Effort:
        value = LOAD + MULTIPLY + RESCALE + CLAMP + STORE + LOOP + 9 * ALU
        return self._effort(value, INVERSE_ROOT, 400)


class FloatSoftmaxKernel(_AlongAxis[FloatSoftmax]):
    template = "reducing/float_softmax.c.j2"
    types = keeps(DType.FLOAT32)

    @property
    def effort(self) -> Effort:
        (exp, code_bytes), (log, _) = (formula_work(f, DType.FLOAT32) for f in ("EXP", "LOG"))
        value = exp + 5 * FLOAT + 2 * (LOAD + STORE + LOOP)
        return self._effort(value, self.op.logarithmic * log, 500 + code_bytes)


register(Reduce, PORTABLE, ReduceKernel)
register(RunningSum, PORTABLE, RunningSumKernel)
register(Normalize, PORTABLE, NormalizeKernel)
register(FloatSoftmax, PORTABLE, FloatSoftmaxKernel)

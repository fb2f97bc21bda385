"""TFLite Micro's Signal operators, each as a layer of its own."""

from codegen.cost import Effort, Traffic
from codegen.cost.operations import (
    ALU,
    CALL,
    CLAMP,
    LOAD,
    LONG_MULTIPLY,
    LOOP,
    MULTIPLY,
    STORE,
    Operations,
)
from codegen.dtype import DType
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signal.fixed_tables import LOG_CORRECTIONS
from codegen.kernels.signal.microfrontend import GAIN, LOG, NOISE, ROOT, FrontEndKernel
from codegen.kernels.signal.transform import Transform
from codegen.kernels.signature import takes
from codegen.operators.signal import Signal

_TYPES = {DType.INT16, DType.INT32, DType.UINT32, DType.UINT64}
# The work for each value of the input, beside loading it and the loop.
_WORK = {
    "window": LOAD + MULTIPLY + CLAMP + STORE,
    "headroom": 6 * ALU,
    "scale": MULTIPLY + STORE,
    "fft": 0.5 * LOAD + STORE + ALU,
    "energy": MULTIPLY + 0.5 * STORE,
    "bank": 2 * LOAD + 2 * LONG_MULTIPLY + 3 * ALU,
    "root": ROOT,
    "noise": 0.6 * NOISE,
    "subtract": 0.5 * NOISE,
    "gain": GAIN + LOAD + STORE,
    "log": LOG + STORE,
}
_BIT_LENGTHS = {"root": 2, "gain": 1, "log": 1}


class SignalStep(FrontEndKernel[Signal]):
    template = "signal/operators.c.j2"
    types = takes(_TYPES, gives=_TYPES)
    log_corrections = LOG_CORRECTIONS

    @property
    def transform(self) -> Transform:
        return Transform(self.op.options["fft_length"])

    @property
    def effort(self) -> Effort:
        step, source = self.op.step, self.layer.input
        each: Operations = _WORK[step] + _BIT_LENGTHS.get(step, 0) * self.bit_length + LOAD + LOOP
        work, tables, code = source.size * each, 2 * sum(map(len, self.op.tables.values())), 160
        if step == "fft":
            plan = self.transform
            work += source.size // source.channels * plan.fixed_work(self.runs_assembly)
            tables, code = 4 * plan.twiddles + plan.points, 300 + 220 * len(plan.passes)
        return Effort(work + CALL, tables + code, constants=[Traffic(tables, 1, 1)])


register(Signal, PORTABLE, SignalStep)

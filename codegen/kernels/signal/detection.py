"""From a step's scores to the class that it detects."""

from codegen.cost import Effort
from codegen.cost.operations import ALU, CALL, LOAD, LOOP, STORE
from codegen.dtype import QUANTIZED, DType
from codegen.kernels.kernel import EVERY_CORE, Kernel
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import takes
from codegen.operators.sound import Detection


class Detector(Kernel[Detection]):
    template = "signal/detection.c.j2"
    types = takes(QUANTIZED, DType.INT32, gives=DType.INT32)
    instruction_sets = EVERY_CORE

    @property
    def effort(self) -> Effort:
        classes, kept = len(self.op.classes), self.layer.inputs[1].size
        work = kept * (LOAD + STORE + ALU + LOOP) + classes * (14 * ALU + 2 * LOAD) + CALL
        return Effort(work, 2 * classes + 120)


register(Detection, PORTABLE, Detector)

"""What the pointwise kernels have in common."""

from codegen.cost import Effort
from codegen.cost.operations import (
    ALU,
    CALL,
    LOAD,
    LOOP,
    STORE,
    Operations,
)
from codegen.graph import OperatorT
from codegen.kernels.kernel import EVERY_CORE, Kernel, Order


class PerValueKernel(Kernel[OperatorT]):
    instruction_sets = EVERY_CORE

    @property
    def formula(self) -> tuple[Operations, int]:
        """The work for one value, and its bytes of code."""
        raise NotImplementedError

    @property
    def order(self) -> Order:
        return "pixels" if self.op.is_rowwise(self.layer) else "any"

    @property
    def effort(self) -> Effort:
        (work, code_bytes), operands = self.formula, len(self.layer.inputs)
        value = operands * LOAD + work + STORE + LOOP
        pixel = self.layer.output.channels * value + LOOP + (2 + 2 * operands) * ALU
        flash = 60 + 12 * operands + code_bytes
        return Effort(self.work.pixels * pixel + self.work.calls * (CALL + 5 * ALU), flash)

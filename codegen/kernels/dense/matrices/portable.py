"""BATCH_MATMUL in plain C."""

from codegen.cost import Effort
from codegen.cost.operations import (
    ALU,
    CALL,
    CLAMP,
    LOAD,
    LOOP,
    MULTIPLY,
    RESCALE,
    STORE,
)
from codegen.dtype import SIGNED
from codegen.kernels.kernel import EVERY_CORE, Kernel
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import keeps
from codegen.operators.matmul import MatMul


class PortableMatMul(Kernel[MatMul]):
    template = "dense/matrices/matmul.c.j2"
    types = keeps(SIGNED)
    instruction_sets = EVERY_CORE

    @property
    def depth(self) -> int:
        return self.op.depth(self.layer)

    def steps(self, slot: int) -> tuple[int, int]:
        """How far apart the lines that it sums along lie, and the values within one."""
        width = self.layer.inputs[slot].channels
        return (width, 1) if self.op.transposed[slot] == bool(slot) else (1, width)

    @property
    def effort(self) -> Effort:
        result = (
            self.depth * (2 * LOAD + MULTIPLY + 2 * ALU + LOOP) + RESCALE + CLAMP + STORE + LOOP
        )
        return Effort(self.layer.output.size * (result + 5 * ALU) + CALL, 260 + self.bias_bytes)

    @property
    def bias_bytes(self) -> int:
        return 0 if self.op.bias is None else 4 * len(self.op.bias)


register(MatMul, PORTABLE, PortableMatMul)

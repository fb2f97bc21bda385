"""The newest samples, which stay in the state from one step to the next."""

from codegen.cost import Effort
from codegen.cost.operations import CALL, LOAD, LOOP, STORE, Operations
from codegen.dtype import DType
from codegen.kernels.kernel import EVERY_CORE, Kernel
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import keeps
from codegen.operators.sound import Frame


def advancing(size: int, hop: int) -> Operations:
    """Returns the work of moving a history on. Even counts of samples go as words."""
    moves = size / 2 if size % 2 == hop % 2 == 0 else size
    return moves * (0.8 * LOAD + STORE + 0.2 * LOOP) + 2 * CALL


class TakeFrame(Kernel[Frame]):
    template = "signal/frame.c.j2"
    types = keeps(DType.INT16)
    instruction_sets = EVERY_CORE

    @property
    def family(self) -> str:
        return "front end"

    @property
    def effort(self) -> Effort:
        size = self.layer.output.size
        return Effort(advancing(size, self.layer.input.size) + advancing(size, size), 160)


register(Frame, PORTABLE, TakeFrame)

"""DEPTH_TO_SPACE and SPACE_TO_DEPTH."""

from codegen.cost import Effort
from codegen.cost.operations import (
    ALU,
    LOOP,
)
from codegen.dtype import STORABLE, DType
from codegen.kernels.moving.gather import Gather
from codegen.kernels.moving.kernel import Moving
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import keeps
from codegen.operators.depth_to_space import DepthMove


class DepthMoveCopy(Moving[DepthMove]):
    template = "moving/depth_move.c.j2"
    types = keeps(STORABLE - {DType.BOOL})

    @property
    def copy(self) -> Gather:
        """The copy of one output pixel, or of the input pixels that lie side by side in a block."""
        shallow = self.layer.output if self.op.to_space else self.layer.input
        return Gather.run(shallow.pixel_bytes * (1 if self.op.to_space else self.op.block))

    @property
    def effort(self) -> Effort:
        copies = 1 if self.op.to_space else self.op.block
        pixel = copies * (self.copy.operations + 6 * ALU) + (copies - 1) * LOOP
        return Effort(self.for_each_pixel(pixel), 90 + self.copy.code_bytes)


register(DepthMove, PORTABLE, DepthMoveCopy)

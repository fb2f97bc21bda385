"""SVDF's filters over time."""

from codegen.cost import Effort, Traffic
from codegen.cost.operations import ALU, CALL, CLAMP, LOAD, LOOP, MULTIPLY, RESCALE, STORE
from codegen.dtype import SIGNED, DType
from codegen.graph import Array
from codegen.kernels.kernel import EVERY_CORE, Kernel
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import takes
from codegen.operators.svdf import TimeFilter


class FilterOverTime(Kernel[TimeFilter]):
    template = "state/time_filter.c.j2"
    types = takes(SIGNED, gives=DType.INT8)
    instruction_sets = EVERY_CORE

    @property
    def family(self) -> str:
        return "depthwise"

    @property
    def lanes(self) -> int:
        """Channels that go down the rows together."""
        return next(lanes for lanes in (4, 2, 1) if self.layer.input.channels % lanes == 0)

    @property
    def weights(self) -> Array:
        """The weights, in reading order."""
        return self.op.weights.reshape(self.layer.input.rows, -1, self.lanes).swapaxes(0, 1)

    @property
    def scratch_bytes(self) -> int:
        return 4 * (self.layer.input.rows + self.layer.input.channels)

    @property
    def effort(self) -> Effort:
        source, units = self.layer.input, self.layer.output.channels
        products = source.size * (1.5 * LOAD + MULTIPLY + (LOAD + ALU + LOOP) * (1 / self.lanes))
        sums = source.channels * (STORE + LOAD + 3 * ALU) + source.rows * (STORE + 6 * ALU + LOOP)
        results = units * (LOAD + RESCALE + CLAMP + STORE + LOOP)
        constants = source.nbytes + 4 * units
        return Effort(
            products + sums + results + CALL, constants + 240, constants=[Traffic(constants, 1, 1)]
        )


register(TimeFilter, PORTABLE, FilterOverTime)

"""Every Formula: float islands, indices, MINIMUM, MAXIMUM, SELECT and CAST."""

from codegen.cost.operations import (
    Operations,
)
from codegen.dtype import CASTABLE
from codegen.kernels.elementwise.per_value import PerValueKernel
from codegen.kernels.elementwise.reals import formula_work
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import takes
from codegen.operators.formula import Formula


class FormulaKernel(PerValueKernel[Formula]):
    template = "elementwise/formula.c.j2"
    types = takes(CASTABLE, gives=CASTABLE)

    @property
    def formula(self) -> tuple[Operations, int]:
        return formula_work(self.op.name, self.layer.inputs[-1].dtype)


register(Formula, PORTABLE, FormulaKernel)

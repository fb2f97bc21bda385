"""The most stack that a Plan takes: the schedule's frame, and under it the deepest layer."""

from collections.abc import Mapping
from typing import Any

from codegen.config import OptLevel
from codegen.kernels import Kernel
from codegen.kernels.state.composite import Composite
from codegen.schedule.planner import Path
from codegen.schedule.sizes.forms import SCHEDULE, form_of, machine_of, stacked_arguments
from codegen.schedule.sizes.measured import ANY, Table
from dse_base.target import Target

LEAST_STACK_BYTES: Mapping[OptLevel, int] = {"Os": 320, "O2": 320, "O3": 448}
"""No less is ever stated. Most builds stay well below it, which covers other versions of GCC."""


def stack_of(path: Path, target: Target, level: OptLevel, table: Table) -> int:
    fused = any(choice.stage.mode != "whole" for choice in path)
    arguments = max((count for choice in path for count in stacked_arguments(choice)), default=0)
    schedule = frame_bytes(SCHEDULE, machine_of(target, SCHEDULE), level, fused, table)
    layers = (
        _depth(kernel, level, choice.stage.mode != "whole", table)
        for choice in path
        for kernel in choice.kernels
    )
    deepest = schedule + 4 * arguments + max(layers, default=0)
    return max(deepest + -deepest % 8, LEAST_STACK_BYTES[level])


def _depth(kernel: Kernel[Any], level: str, fused: bool, table: Table) -> int:
    form = form_of(kernel)
    callees = kernel.callees if isinstance(kernel, Composite) else ()
    inside = max((_depth(callee.kernel, level, False, table) for callee in callees), default=0)
    return frame_bytes(form, machine_of(kernel.target, form), level, fused, table) + inside


def frame_bytes(form: str, machine: str, level: str, fused: bool, table: Table) -> int:
    """A form that was never measured counts as the deepest that was."""
    forms = table[machine]["forms"]
    return forms.get(form, forms[ANY])["stack_bytes"][level][fused]

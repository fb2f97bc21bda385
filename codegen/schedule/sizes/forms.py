"""Names the groups of files that compile alike, by which the measured table is keyed."""

from collections.abc import Sequence
from typing import Any

from codegen.dtype import DType
from codegen.kernels import Kernel
from codegen.kernels.each_image import EachImage
from codegen.operators.softmax import LogSoftmax
from codegen.schedule.planner import Choice
from dse_base.target import Target

SCHEDULE, IN_FLOAT = "schedule", " in float"
_ONLY_COPYING = ("moving/", "state/", "elementwise/table")
_FLOATS_INSIDE = "int16/root"


def template_form(template: str) -> str:
    return template.removesuffix(".c.j2")


def form_of(kernel: Kernel[Any]) -> str:
    """Returns the name of the kernel's template, and whether it computes in floats."""
    form = template_form((kernel.image if isinstance(kernel, EachImage) else kernel).template)
    form += " of logarithms" * isinstance(kernel.layer.op, LogSoftmax)  # which shares little C
    floats = any(t.dtype is DType.FLOAT32 for t in (*kernel.layer.inputs, kernel.layer.output))
    floats = (floats and not form.startswith(_ONLY_COPYING)) or form == _FLOATS_INSIDE
    return form + IN_FLOAT * floats


def machine_of(target: Target, form: str = IN_FLOAT) -> str:
    """Returns the FPU where the form uses one, and otherwise the instruction set."""
    uses_fpu = target.has_fpu and form.endswith(IN_FLOAT)
    return target.fpu.value if uses_fpu else target.instruction_set.value


def stacked_arguments(choice: Choice) -> Sequence[int]:
    """Returns, for each layer of a stage, how many of its arguments find no register."""
    place = {"whole": 0, "rows": 2, "patches": 3}[choice.stage.mode]
    counts = (len(k.layer.activations) + 2 + k.work.running + place for k in choice.kernels)
    return [max(count - 4, 0) for count in counts]

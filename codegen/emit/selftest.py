"""The self-test: made-up inputs, and the checksum of every tensor that they must give.

Outputs alone would prove little, since a classifier's two bytes survive most wrong weights.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence

from codegen.checksum import MIXERS
from codegen.dtype import DType
from codegen.emit.rendering import render
from codegen.emit.site import sites_of
from codegen.graph import Array
from codegen.schedule.plan import Plan
from dse_base.seeded_inputs import C_TWIN, SEEDS_PER_INPUT, Seeded, form_of

Reference = Callable[[list[Array]], tuple[Mapping[int, Array], Sequence[Array]]]
"""A function from the source file's inputs to all its tensors by index, and its outputs.

For a library with state, each call is the next step of one sequence.
"""

# A small model uses each weight only once an input, and so needs more inputs.
_FEWEST_INPUTS, _MOST_INPUTS, _MAC_BUDGET = 4, 32, 100_000_000
_EXTREMES_EVERY = 4


def generate_selftest(
    plan: Plan, reference: Reference, name: str = "model", *, outputs_only: bool = False
) -> dict[str, str]:
    """One more file for the library. It includes the schedule a second time.

    With `outputs_only` it uses only the C interface, so it suits any build of the same model.
    """
    count = selftest_input_count(plan)
    plain_runs = count if outputs_only or plan.state_bytes else 1
    tensor_sum = output_crc = 0
    for number in range(count):
        tensors, outputs = reference(selftest_inputs(plan, number))
        tensor_sum += sum(each.checksum(tensors[each.tensor]) for each in plan.checked)
        if number < plain_runs:
            output_crc = zlib.crc32(b"".join(output.tobytes() for output in outputs), output_crc)
    source = render(
        "selftest.c.j2",
        name,
        plan=plan,
        sites=sites_of(plan),
        interface=plan.interface,
        mixers=MIXERS,
        seeded_inputs=C_TWIN.replace("MODEL_", f"{name.upper()}_"),
        form_of=form_of,
        seeds_per_input=SEEDS_PER_INPUT,
        extremes_every=_EXTREMES_EVERY,
        count=count,
        plain_runs=plain_runs,
        outputs_only=outputs_only,
        tensor_sum=tensor_sum % 2**32,
        output_crc=output_crc,
    )
    return {f"{name}_selftest.c": source}


def selftest_input_count(plan: Plan) -> int:
    if plan.state_bytes:
        return plan.interface.test_steps
    macs = sum(layer.macs for layer in plan.layers)
    return min(max(_MAC_BUDGET // max(macs, 1), _FEWEST_INPUTS), _MOST_INPUTS)


def selftest_inputs(plan: Plan, number: int) -> list[Array]:
    """Returns inputs as the source file takes them.

    Noise alone would not reach the ends of int16.
    """
    specs = [tensor.source_spec for tensor in plan.inputs]
    noise = Seeded(number).arrays(specs)
    if number % _EXTREMES_EVERY != 1:
        return noise
    extremes = Seeded(number, extremes=True).arrays(specs)
    return [b if a.dtype == DType.INT16 else a for a, b in zip(noise, extremes, strict=True)]

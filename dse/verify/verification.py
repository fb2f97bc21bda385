"""One build on one board against the oracle, with all that there is to say about it."""

from dataclasses import dataclass

import numpy as np

import codegen
import hil
from codegen.graph import Array
from dse.errors import InputError, NoResultError
from dse.verify.check import Check, Comparison, Difference
from dse.verify.probe import Damage, damage_in_layer, damage_in_output


@dataclass(frozen=True)
class Verification:
    comparison: Comparison
    measurement: hil.Measurement
    outputs: list[list[Array]]
    """What the board computed for each of the user's samples."""
    difference: Difference | None
    damage: Damage | str | None


def verify_plan(bench: "hil.Bench", check: Check, plan: codegen.Plan) -> Verification:
    """Raises NoResultError if the build does not run to its end."""
    job = check.job(plan, label="verify", keep_outputs=True)
    measurement = bench.run(job)
    if measurement.error:
        raise NoResultError(f"The build failed on {bench.target.board.name}: {measurement.error}")
    comparison = check.compare(plan, measurement)
    difference = comparison.first_difference()
    damage: Damage | str | None = None
    if difference:
        expected = check.expected(plan, difference.stimulus)
        if difference.layer is None:
            slot = int(comparison.wrong_outputs[difference.stimulus].argmax())
            got = measurement.results[difference.stimulus].outputs[slot]
            damage = damage_in_output(got, expected.outputs[slot])
        else:
            damage = damage_in_layer(bench.run, job, plan, difference, expected[difference.tensor])
    outputs = [
        [np.frombuffer(data, t.dtype) for data, t in zip(result.outputs, plan.outputs, strict=True)]
        for result in measurement.results[len(check.seeded) :]
    ]
    return Verification(comparison, measurement, outputs, difference, damage)


def predicted_class(values: Array, output: codegen.Tensor) -> int:
    """The greatest score's place; an ARG_MAX's own value; or whether a lone score says yes."""
    if values.size > 1:
        return int(values.argmax())
    if not output.scale:
        return int(values.item())
    is_probability = output.zero_point == output.limits[0]
    return int((values.item() - output.zero_point) * output.scale > 0.5 * is_probability)


def names_a_class(output: codegen.Tensor) -> bool:
    """Whether it is one row of scores or one index, and not a map, a list of boxes or a batch."""
    return output.size == (max(output.shape, default=1) if output.scale else 1)


def check_labels(labels: Array, output: codegen.Tensor) -> None:
    """Accuracy is taken from the first output, so labels must name its classes."""
    classes = max(output.size, 2) if output.scale else 2**31
    if not 0 <= labels.min() <= labels.max() < classes:
        raise InputError(
            f"The labels run from {labels.min()} to {labels.max()}, but the output {output.name} "
            f"has classes 0 to {classes - 1}. Number them from 0, or give the data without labels."
        )

"""Compares a run on a board with the oracle. The search and `dse verify` share this."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

import codegen
import hil
from codegen.checksum import CheckedTensor
from codegen.graph import Array, operator_label
from dse import oracle
from dse.stepping import Feeding, Stepper

_CACHED_EVALUATIONS = 64


@dataclass(frozen=True)
class Difference:
    """The first place at which a build departs from the oracle."""

    stimulus: int
    """Its position among the job's stimuli."""
    input_name: str
    tensor: int
    """The source file's tensor index."""
    name: str
    layer: int | None
    """The source file's operator index; None if only an output of the timed build differs."""
    operator: str = ""
    step: int | None = None
    """The first wrong step of a sequence, counted from 1, once that has been looked for."""

    def __str__(self) -> str:
        place = f"layer {operator_label(self.layer or 0)}, {self.operator} ({self.name}),"
        if self.layer is None:
            place = f"output {self.name} of the timed build"
        step = f", from step {self.step}" if self.step else ""
        return f"{place} differs from the oracle on {self.input_name}{step}"


@dataclass(frozen=True, eq=False)
class Comparison:
    """Flags for what differs from the oracle, with a row for each input."""

    plan: codegen.Plan
    checked: Sequence[CheckedTensor]
    input_names: Sequence[str]
    wrong_tensors: Array
    """A column for each of `checked`, from the traced build."""
    wrong_outputs: Array
    """A column for each of `plan.outputs`, from the timed build."""
    first_outputs: Sequence[Array]
    """The oracle's first output for each input, with a row for each step."""

    def operator_of(self, layer: int) -> str:
        return next(each.operator for each in self.plan.layers if each.index == layer)

    def first_difference(self) -> Difference | None:
        for slot, number in np.argwhere(self.wrong_tensors.T)[:1].tolist():
            wrong, name = self.checked[slot], self.input_names[number]
            operator = self.operator_of(wrong.layer)
            return Difference(number, name, wrong.tensor, wrong.name, wrong.layer, operator)
        for slot, number in np.argwhere(self.wrong_outputs.T)[:1].tolist():
            output = self.plan.outputs[slot]
            return Difference(number, self.input_names[number], output.index, output.name, None)
        return None


class Check:
    """A model and the inputs that its builds are tried on: seeded ones, then the user's.

    For a library with state each is a sequence, and the user's arrays have an axis of steps.
    """

    def __init__(
        self,
        model: bytes,
        samples: Sequence[Sequence[Array]] = (),
        seed: int = 0,
        names: Sequence[str] = (),
    ) -> None:
        self.model = model
        self.samples = samples
        self.seeded = tuple(hil.seeded_stimuli(seed=seed))
        self.input_names = [
            *(f"seeded input {number + 1}" for number in range(len(self.seeded))),
            *(names or [f"sample {number + 1}" for number in range(len(samples))]),
        ]
        self._evaluate = lru_cache(_CACHED_EVALUATIONS)(self._evaluate_afresh)

    def job(
        self,
        plan: codegen.Plan,
        label: str = "",
        keep_outputs: bool = False,
        sources: Mapping[str, str] | None = None,
    ) -> hil.Job:
        """The timed and the traced build of `plan`, with every input.

        `sources` is what `codegen.generate(plan)` gives, for a caller that has it already.
        """
        files = {**(sources or codegen.generate(plan)), **codegen.generate_traced(plan)}
        return replace(self.job_of(plan, files), label=label, keep_outputs=keep_outputs)

    def job_of(self, plan: codegen.Plan, files: Mapping[str, str]) -> hil.Job:
        """Any C that has the interface of `plan`, with every input."""
        explicit = (
            hil.Explicit(
                tuple(
                    as_stored(values, tensor.shifted).tobytes()
                    for values, tensor in zip(sample, plan.inputs, strict=True)
                ),
                len(sample[0]) if plan.state_bytes else 1,
            )
            for sample in self.samples
        )
        return hil.Job(
            files=files,
            inputs=tuple(tensor.spec for tensor in plan.inputs),
            stimuli=(*self.seeded, *explicit),
            opt_level=plan.config.opt_level,
            arena_region=plan.config.arena_region,
            expected_cycles=plan.cycles,
            steps=plan.interface.test_steps,
        )

    def expected(self, plan: codegen.Plan, stimulus: int) -> Sequence[oracle.Evaluation]:
        """What the oracle computes at each step of one of the job's stimuli."""
        steps = plan.interface.test_steps if plan.state_bytes else None
        return self._evaluate(Feeding.of(plan), steps, stimulus)

    def compare(
        self,
        plan: codegen.Plan,
        measurement: hil.Measurement,
        checked: Sequence[CheckedTensor] | None = None,
    ) -> Comparison:
        """Every checksum of a finished job against the oracle's. `checked` replaces the plan's."""
        names = self.input_names
        expected = (self.expected(plan, number) for number in range(len(names)))
        runs = zip(expected, measurement.results, strict=True)
        return compare_steps(plan, plan.checked if checked is None else checked, names, runs)

    def difference(self, plan: codegen.Plan, measurement: hil.Measurement) -> Difference | None:
        """The earliest layer that differs on any input, or None if the run is exact."""
        return self.compare(plan, measurement).first_difference()

    def _evaluate_afresh(
        self, feeding: Feeding, steps: int | None, stimulus: int
    ) -> list[oracle.Evaluation]:
        given: Iterable[Sequence[Array]]
        if stimulus >= len(self.seeded):
            sample = self.samples[stimulus - len(self.seeded)]
            given = zip(*sample, strict=True) if steps else [sample]
        else:
            seeded = self.seeded[stimulus]
            given = (seeded.at_step(step).arrays(feeding.inputs) for step in range(steps or 1))
        step = Stepper(self.model, feeding)
        return [step(list(inputs)) for inputs in given]


def compare_steps(
    plan: codegen.Plan,
    checked: Sequence[CheckedTensor],
    names: Sequence[str],
    runs: Iterable[tuple[Sequence[oracle.Evaluation], hil.StimulusResult]],
) -> Comparison:
    """Each run is the oracle's steps on one input, and what the board made of that input."""
    tensors = np.zeros((len(names), len(checked)), bool)
    outputs = np.zeros((len(names), len(plan.outputs)), bool)
    first_outputs = []
    for number, (steps, result) in enumerate(runs):
        tensors[number] = [
            sum(each.checksum(step[each.tensor]) for step in steps) % 2**32 != found
            for each, found in zip(checked, result.tensor_checksums, strict=True)
        ]
        outputs[number] = [
            hil.checksum(b"".join(step.outputs[slot].tobytes() for step in steps)) != found
            for slot, found in zip(range(len(plan.outputs)), result.output_checksums, strict=True)
        ]
        first_outputs.append(np.stack([step.outputs[0].ravel() for step in steps]))
    return Comparison(plan, checked, names, tensors, outputs, first_outputs)


def as_stored(values: Array, shifted: bool) -> Array:
    """A source tensor's values as the arena holds them."""
    return np.asarray(values.view(np.uint8) ^ 0x80) if shifted else values

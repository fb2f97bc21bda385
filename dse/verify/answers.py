"""What the board's first output says of each of the user's samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import codegen
from codegen.graph import Array
from dse.data.classes import names_a_class, predicted_class


@dataclass(frozen=True)
class Answer:
    plan: codegen.Plan
    last: Array
    """The output's values, flattened. Of a sequence they are the last step's."""
    steps: Array | None = None
    """A row of them for each step of a sequence, if the board's are known."""

    @property
    def output(self) -> codegen.Tensor:
        return self.plan.outputs[0]

    @property
    def is_index(self) -> bool:
        return self.last.size == 1 and not self.output.scale and self.last.dtype.kind != "f"

    @property
    def is_lone_score(self) -> bool:
        return self.last.size == 1 and not self.is_index

    @property
    def has_classes(self) -> bool:
        return names_a_class(self.output) and not self.is_lone_score

    @property
    def peak(self) -> tuple[int, float] | None:
        """The first step, counted from 1, with the sequence's greatest value; and that value."""
        if self.steps is None or self.is_index:
            return None
        return int(self.steps.max(axis=1).argmax()) + 1, self.steps.max().item()

    @property
    def classes_by_step(self) -> list[int]:
        return [] if self.steps is None else [predicted_class(s, self.output) for s in self.steps]

    @property
    def goes_by_peak(self) -> bool:
        """A detector says yes at any step. The model file gives one answer for one window."""
        window = self.plan.graph.window
        if self.steps is None or not self.is_lone_score:
            return False
        return len(self.steps) > (window.steps if window else 1)

    @property
    def at_last_step(self) -> int:
        return predicted_class(self.last, self.output)

    @property
    def decision(self) -> int:
        """What a label is compared with: a class, or 1 where a lone score says yes."""
        return max(self.classes_by_step) if self.goes_by_peak else self.at_last_step

    def real(self, stored: float) -> float:
        output = self.output
        return (stored - output.zero_point) * output.scale if output.scale else stored


def count_right(answers: Sequence[Answer], labels: Array) -> tuple[int, int]:
    """Count the right decisions, and those that the last steps alone would give."""
    both = np.array([(answer.decision, answer.at_last_step) for answer in answers])
    right, at_last_step = (both == labels[:, None]).sum(axis=0).tolist()
    return right, at_last_step

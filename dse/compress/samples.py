"""Parts a user's data into what rounds, what chooses and what judges, and checks its labels."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

import codegen
from codegen.graph import Array
from dse.compress.statistics import Share
from dse.data import Dataset
from dse.data.classes import labels_for, names_a_class
from dse.errors import InputError

LEAST_SAMPLES = 8
_MOST_CALIBRATING, _MOST_CHOOSING = 200, 2000
# Fewer cannot tell labels that do not belong from bad luck.
_SAMPLES_TO_DOUBT, _SAMPLES_TO_DOUBT_A_CLASS = 50, 10


@dataclass(frozen=True, eq=False)
class Part:
    samples: list[list[Array]]
    labels: Array | None

    def __len__(self) -> int:
        return len(self.samples)

    def first(self, count: int) -> "Part":
        return Part(self.samples[:count], None if self.labels is None else self.labels[:count])


@dataclass(frozen=True, eq=False)
class Split:
    """No sample is in two parts, and each part is in random order."""

    calibrating: Part
    choosing: Part
    held_out: Part
    notes: tuple[str, ...]

    @classmethod
    def of(cls, dataset: Dataset, output: codegen.Tensor, seed: int) -> Self:
        labels, notes = _labels(dataset, output)
        # A copy of a calibration sample among the held-out ones would flatter the result.
        digests = (hashlib.sha256(b"".join(map(np.ndarray.tobytes, s))) for s in dataset.samples)
        distinct = list({digest.digest(): n for n, digest in enumerate(digests)}.values())
        if len(distinct) < LEAST_SAMPLES:
            raise InputError(
                f"The data has {len(distinct)} different sample{'s' * (len(distinct) > 1)}, and "
                f"rounding, choosing and judging need {LEAST_SAMPLES} between them at the very "
                "least. Give 1,000 or more if you can."
            )
        if repeated := len(dataset.samples) - len(distinct):
            notes += (f"Samples that repeat another are left out: {repeated:,}.",)
        order = np.random.default_rng(seed).permutation(distinct)
        calibrating = min(len(order) // 4, _MOST_CALIBRATING)
        seen = min(len(order) // 2, calibrating + _MOST_CHOOSING)
        first, second, third = (
            Part([dataset.samples[n] for n in part], None if labels is None else labels[part])
            for part in np.split(order, [calibrating, seen])
        )
        return cls(first, second, third, notes)


def doubt_labels(labels: Array, predicted: Array) -> str | None:
    """Words for labels that seem to be numbered otherwise than the original model's classes."""
    cure = (
        "Number the classes as in training (folders count in sorted order), and prepare the "
        "samples as in training."
    )
    accuracy = Share.of(labels == predicted)
    size = max(labels.max(), predicted.max()) + 1
    pairs = int(np.bincount(labels, minlength=size) @ np.bincount(predicted, minlength=size))
    by_chance = 100 * pairs / len(labels) ** 2
    if len(labels) >= _SAMPLES_TO_DOUBT and accuracy.interval[0] <= min(by_chance, 50):
        return (
            f"The original model gets {accuracy.percent:.0f}% of the labels right, which is no "
            f"better than guessing: they do not match its classes. {cure}"
        )
    for label in np.unique(labels):
        given = np.bincount(predicted[labels == label], minlength=size)
        enough = given.sum() >= _SAMPLES_TO_DOUBT_A_CLASS
        if enough and given[label] < 0.1 * given.sum() and given.max() > 0.6 * given.sum():
            return (
                f"The original model takes {given.max() / given.sum():.0%} of the samples labelled "
                f"{label} for class {given.argmax()}: the labels may not match its classes. {cure}"
            )
    return None


def _labels(dataset: Dataset, output: codegen.Tensor) -> tuple[Array | None, tuple[str, ...]]:
    labels, remark = labels_for(dataset, output)
    if remark and names_a_class(output):
        raise InputError(remark.replace("The labels are not used", "The labels do not fit"))
    return labels, (*dataset.notes, *filter(None, [remark]))

"""`dse evaluate`: how right a model is, with the device's exact arithmetic, on this machine."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import codegen
from codegen.config import InputOptions
from codegen.graph import Array
from codegen.importer.boundary import real_values
from dse.compress.running import exact_outputs
from dse.compress.samples import doubt_labels
from dse.compress.statistics import Share
from dse.data import Dataset
from dse.data.classes import labels_for, names_a_class
from dse.errors import InputError
from dse.models.labelled import samples_for
from dse.models.sources import Data, ModelSource, hearing, load_model
from dse.stepping import Feeding, Stepper, load_samples
from dse.updates import input_options
from dse.verify.answers import Answer


@dataclass(frozen=True)
class Evaluation:
    """A classifier has an accuracy and a confusion matrix, and a regression has errors."""

    samples: int
    accuracy: float | None = None
    """It is in percent, as is its 95% interval."""
    interval: tuple[float, float] | None = None
    classes: tuple[str, ...] = ()
    confusion: Array | None = None
    """It has a row for each true class, and a column for each answer."""
    mean_absolute_error: float | None = None
    root_mean_square_error: float | None = None
    largest_error: float | None = None
    r_squared: float | None = None
    notes: tuple[str, ...] = ()
    doubt: str | None = None
    """It says so if the labels seem to be numbered otherwise than the model's classes."""


def evaluate(
    model: str | Path | bytes,
    data: Any,
    *,
    calibration: Any = None,
    updates: Mapping[str, Any] | None = None,
    input_shapes: Any = None,
    accept_loss: bool = False,
) -> Evaluation:
    """Judges the model's first output. `data` and `calibration` are as in an experiment."""
    source = load_model(
        model,
        Data.of(calibration, "calibration"),
        input_shapes=input_shapes,
        options=input_options(updates or {}),
        accept_loss=accept_loss,
    )
    if (given := Data.of(data, "data")) is None:
        raise InputError("Give the labelled samples as `data`.")
    options = source.configured(codegen.Config(), updates or {}).input
    dataset = samples_of(source, given, options)
    if dataset.labels is None and dataset.targets is None:
        raise InputError(
            "The data has no labels. Give an .npz with `labels`, a table with a label column, or "
            "a folder for each class."
        )
    return judge(source, dataset, options)


def samples_of(source: ModelSource, given: Data, options: InputOptions) -> Dataset:
    """For a model with state, each sample is a sequence of steps."""
    images = hearing(given.images, options.front_end)
    if source.graph.states or options.state:
        return load_samples(given.data, _interface(source, options), images)
    return samples_for(source, given.data, images)


def judge(source: ModelSource, dataset: Dataset, options: InputOptions) -> Evaluation:
    plan = _interface(source, options)
    answers = _answers(source, plan, dataset)
    notes = (*source.notes, *source.remarks, *dataset.notes)
    output = plan.outputs[0]
    counts = dataset.labels is not None and not dataset.classes and not {*dataset.labels} <= {0, 1}
    if dataset.targets is not None or (counts and answers[0].is_lone_score):
        return _regression(answers, dataset, notes)
    labels, remark = labels_for(dataset, output)
    if labels is None or not names_a_class(output):
        raise InputError((remark or "").replace("The labels are not used", "The labels do not fit"))
    decided = np.array([answer.decision for answer in answers])
    size = max(output.size, 2, labels.max() + 1, decided.max() + 1)
    named = [
        name
        for name in dataset.classes
        if len(dataset.classes) == size or name not in dataset.empty_classes
    ]
    share = Share.of(decided == labels)
    return Evaluation(
        len(labels),
        share.percent,
        share.interval,
        tuple(named if len(named) == size else map(str, range(size))),
        np.bincount(labels * size + decided, minlength=size**2).reshape(size, size),
        notes=notes,
        doubt=doubt_labels(labels, decided),
    )


def _interface(source: ModelSource, options: InputOptions) -> codegen.Plan:
    """Samples are whole, and are the model file's own codes, however the library takes them."""
    whole = InputOptions(state=options.state)
    return codegen.plan(source.graph, codegen.Config(input=whole, kernels="portable"), slack=0)


def _answers(source: ModelSource, plan: codegen.Plan, dataset: Dataset) -> list[Answer]:
    if not plan.state_bytes:
        macs = sum(layer.macs for layer in plan.layers)
        return [Answer(plan, row) for row in exact_outputs(source.data, dataset.samples, macs)[0]]
    answers = []
    for sequence in dataset.samples:
        step = Stepper(source.data, Feeding.of(plan))
        steps = np.array([step([*x]).outputs[0].ravel() for x in zip(*sequence, strict=True)])
        answers.append(Answer(plan, steps[-1], steps))
    return answers


def _regression(answers: list[Answer], dataset: Dataset, notes: tuple[str, ...]) -> Evaluation:
    truths = dataset.labels if dataset.targets is None else dataset.targets
    wanted = np.asarray(truths).reshape(len(answers), -1)
    output = answers[0].output
    if wanted.shape[1] != output.size:
        raise InputError(
            f"Each label has {wanted.shape[1]} real values, but the output {output.name} has "
            f"{output.size}. Give a value for each, or whole numbers for classes."
        )
    given = [real_values(output, each.last) if output.scale else each.last for each in answers]
    errors = np.reshape(given, wanted.shape) - wanted
    variance = wanted.var(axis=0).mean()
    return Evaluation(
        len(answers),
        mean_absolute_error=float(abs(errors).mean()),
        root_mean_square_error=float(np.sqrt(np.square(errors).mean())),
        largest_error=float(abs(errors).max()),
        r_squared=float(1 - np.square(errors).mean() / variance) if variance else None,
        notes=notes,
    )

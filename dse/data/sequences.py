"""Data for a model that runs step by step: each sample is a sequence, which starts with a reset."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from codegen.graph import Window
from dse.data import numpy_files
from dse.data.arrays import Array
from dse.data.dataset import Dataset
from dse.data.files import load
from dse.data.folders import files_of
from dse.data.images import ImageOptions
from dse.data.reading import Reading
from dse.errors import InputError
from dse_base.tensors import TensorSpec


def load_sequences(
    paths: Sequence[Path],
    specs: Sequence[TensorSpec],
    window: Window | None,
    images: ImageOptions | None = None,
    *,
    limit: int | None = None,
) -> Dataset:
    """`specs` are a step's. Each array of the result has the steps along a new first axis.

    A file is one sequence, unless it has an axis of sequences before that of the steps, holds
    whole windows, or gives each of its rows a label.
    """
    if window:
        with suppress(InputError):
            return _from_windows(load(paths, [window.spec], images, limit=limit), window)
    if steps := _steps_of_stacked_sequences(paths, specs[0]):
        stacked = [replace(spec, shape=(steps, *spec.shape)) for spec in specs]
        return load(paths, stacked, images, limit=limit)
    in_classes = all(any(files_of(path, Reading()).values()) for path in paths)
    if window and window.hop > 1:
        with suppress(InputError):
            frames = load(paths, [_frame(window)], images)
            return _in_hops(_by_file(frames, in_classes, limit), window)
    return _by_file(load(paths, specs, images), in_classes, limit)


def _steps_of_stacked_sequences(paths: Sequence[Path], spec: TensorSpec) -> int | None:
    """Reads an array of (sequences, steps, ...), with or without the step's batch of 1."""
    file = next(iter(files_of(paths[0], Reading())), None)
    if file is None or file.suffix.lower() not in numpy_files.SUFFIXES:
        return None
    step = [size for size in spec.shape if size > 1]
    for shape in numpy_files.shapes_in(file):
        of_steps = len(shape) > 2 and [size for size in shape[2:] if size > 1] == step
        if of_steps and (shape[1] > 1 or len(shape) == len(spec.shape) + 2):
            return shape[1]
    return None


def _by_file(steps: Dataset, in_classes: bool, limit: int | None) -> Dataset:
    """`in_classes` says that the files lie in their classes' folders, which label whole files."""
    # The reader numbers a file's samples from 0, and a lone one not at all.
    firsts = np.array([name.endswith("[0]") or not name.endswith("]") for name in steps.names])
    if steps.labels is not None and (
        not in_classes or firsts.all() or np.diff(steps.labels)[~firsts[1:]].any()
    ):
        note = "Each sample has a label, so each is run as a sequence of one step, after a reset."
        alone = [[values[None] for values in sample] for sample in steps.samples]
        names, labels, notes = steps.names[:limit], steps.labels[:limit], (*steps.notes, note)
        return replace(steps, samples=alone[:limit], names=names, labels=labels, notes=notes)
    names, samples = [], []
    starts = np.cumsum(firsts)
    for _, group in groupby(range(len(starts)), starts.__getitem__):
        rows = list(group)
        names.append(steps.names[rows[0]].removesuffix("[0]"))
        columns = zip(*(steps.samples[row] for row in rows), strict=True)
        samples.append([np.stack(column) for column in columns])
    if len(names) == len(steps.names) > 1:
        raise InputError(
            f"This model keeps state, and {names[0]}, {names[1]} and any other files hold one step "
            "each, so their order is unclear. Put a sequence's steps in one file, first to last."
        )
    of_files = None if steps.labels is None else steps.labels[firsts][:limit]
    return replace(steps, samples=samples[:limit], names=names[:limit], labels=of_files)


def _from_windows(windows: Dataset, window: Window) -> Dataset:
    """Each ends with the whole window in view. Before it come real zeros, as after a reset."""
    spec, samples = window.spec, []
    for (values,) in windows.samples:
        frames = np.moveaxis(values, window.axis, 0)
        before = [(window.steps * window.hop - len(frames), 0), *[(0, 0)] * (frames.ndim - 1)]
        samples.append([_hops(np.pad(frames, before, constant_values=spec.zero_point), window)])
    return replace(windows, samples=samples)


def _frame(window: Window) -> TensorSpec:
    shape = tuple(1 if axis == window.axis else n for axis, n in enumerate(window.spec.shape))
    return replace(window.spec, shape=shape)


def _in_hops(frames: Dataset, window: Window) -> Dataset:
    samples, spare = [], 0
    for (values,) in frames.samples:
        whole = len(values) // window.hop * window.hop
        if not whole:
            raise InputError(f"A step takes {window.hop} frames. Give at least that many.")
        samples.append([_hops(values[:whole].squeeze(window.axis + 1), window)])
        spare += len(values) - whole
    note = f"Frames left out, since a step takes {window.hop}: {spare:,}."
    return replace(frames, samples=samples, notes=(*frames.notes, *[note] * bool(spare)))


def _hops(frames: Array, window: Window) -> Array:
    """Cuts frames with time along the first axis into steps that have it where the model does."""
    steps = frames.reshape(math.ceil(len(frames) / window.hop), window.hop, *frames.shape[1:])
    return np.ascontiguousarray(np.moveaxis(steps, 1, window.axis + 1))

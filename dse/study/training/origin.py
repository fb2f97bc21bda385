"""What a search of architectures rests on, before it has any model."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from dse.errors import InputError
from dse.results.runs.records import Manifest
from dse.study.candidates import Study
from dse.study.experiment import Experiment
from dse.study.setup import describe_platform
from dse.study.training.functions import Functions
from dse.study.training.saving import Shapes


def origin_of(study: Study, functions: Functions) -> Manifest:
    """Returns a manifest in which the user's functions stand for the model."""
    experiment = study.experiment
    assert experiment.training
    assert experiment.evaluation
    if experiment.calibration:
        list(_files_of(experiment.calibration.data, "calibration"))
    digest = hashlib.sha256(
        repr((experiment.training.keep_back, experiment.evaluation.images)).encode()
    )
    for path in _files_of(experiment.evaluation.data, "evaluation"):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return describe_platform(
        study,
        study.platforms[0],
        name=experiment.name,
        sha256=functions.sha256,
        generator="",  # Its version is a digest of a model's C.
        evaluation=digest.hexdigest()[:16],
    )


def input_shapes(experiment: Experiment) -> Shapes:
    """Returns what the experiment states, or else the shape of a sample in NumPy's files."""
    if experiment.input_shape:
        return list(experiment.input_shape.values())
    for given in filter(None, (experiment.calibration, experiment.evaluation)):
        with suppress(OSError, ValueError, EOFError, BadZipFile):
            found = np.load(given.data[0], mmap_mode="r")
            arrays = [found] if isinstance(found, np.ndarray) else list(found.values())
            return [max(arrays, key=np.size).shape[1:]]
    return []


def _files_of(paths: tuple[Path, ...], key: str) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise InputError(f"{key}: {path} does not exist. Give the path of your samples.")
        inside = (each for each in path.rglob("[!.]*") if each.is_file())
        yield from sorted(inside) if path.is_dir() else [path]

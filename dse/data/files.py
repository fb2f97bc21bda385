"""Reads the files and folders that a user names, each with the reader of its kind."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dse.data import images as pictures
from dse.data import numpy_files, sound, tables
from dse.data.arrays import Array, as_samples, describe
from dse.data.dataset import Dataset
from dse.data.folders import FORMS, files_of
from dse.data.images import ImageOptions
from dse.data.reading import Reading, Sample, check_equal_counts, numbered
from dse.errors import InputError
from dse_base.tensors import TensorSpec


def load(
    paths: str | Path | Sequence[str | Path],
    specs: Sequence[TensorSpec],
    images: ImageOptions | None = None,
    *,
    limit: int | None = None,
) -> Dataset:
    """Read at most `limit` samples. Float data for a quantised input is quantised.

    A model with several inputs takes .npz files, or one path for each input, in order.
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    options, reading = images or ImageOptions(), Reading()
    listed = [files_of(path, reading) for path in given]

    def read(
        listings: Sequence[Mapping[Path, str | None]], inputs: Sequence[TensorSpec]
    ) -> list[Sample]:
        entries = [entry for files in listings for entry in files.items()]
        reader = _Reader(inputs, options, [file for file, _ in entries], reading)
        found: list[Sample] = []
        for file, label in entries:
            room = None if limit is None else limit - len(found)
            if room == 0:
                break
            for sample in reader.read(file, label, room):
                found.append(replace(sample, label=label) if sample.label is None else sample)
        return found

    only_npz = all(file.suffix.lower() == ".npz" for files in listed for file in files)
    if len(given) == len(specs) > 1 and not only_npz:
        columns = [read([files], [spec]) for files, spec in zip(listed, specs, strict=True)]
        check_equal_counts([(str(p), len(c)) for p, c in zip(given, columns, strict=True)])
        found = [
            replace(row[0], arrays=[sample.arrays[0] for sample in row])
            for row in zip(*columns, strict=True)
        ]
    else:
        found = read(listed, specs)
    if not found:
        raise InputError(f"No samples were given. Give {FORMS}.")
    return Dataset.of(found, reading)


class _Reader:
    """Reads the files that feed the same inputs."""

    def __init__(
        self,
        specs: Sequence[TensorSpec],
        images: ImageOptions,
        files: Sequence[Path],
        reading: Reading,
    ) -> None:
        self._specs, self._reading, self._features_of = specs, reading, images.features_of
        photos = [file for file in files if file.suffix.lower() in pictures.SUFFIXES]
        self._images = pictures.ImageReader(specs[0], images, photos, reading)
        self._tables = tables.TableReader(specs[0], reading)

    def read(self, file: Path, folder_label: str | None, limit: int | None) -> list[Sample]:
        suffix, specs, spec = file.suffix.lower(), self._specs, self._specs[0]
        if suffix in numpy_files.SUFFIXES and numpy_files.holds_names(file):
            return numpy_files.read_named_arrays(file, specs, limit)
        if len(specs) > 1:
            raise InputError(
                f"{file} feeds one input, but the model has {len(specs)} "
                f"({', '.join(repr(each.name) for each in specs)}). "
                "Give an .npz with those names, or one file for each input, in that order."
            )
        if suffix in numpy_files.SUFFIXES:
            return numpy_files.read_array(file, spec, limit)
        if suffix in tables.SUFFIXES or suffix == ".txt":  # which in a folder is a README
            return self._tables.read(file, folder_label, limit)
        if suffix in sound.SUFFIXES and self._features_of:
            rows = self._features_of(file, self._reading)
            return sound.cut_features(file, rows, spec, self._reading, limit)
        if suffix in sound.SUFFIXES:
            return sound.read_sound(file, spec, self._reading, limit)
        if suffix in pictures.SUFFIXES:
            return self._images.read(file, limit)
        if suffix == ".bin":
            return numbered(file, [as_samples(_read_raw(file, spec), spec, str(file))], 1)
        raise InputError(f"{file} is not a known kind of data. Give {FORMS}.")


def _read_raw(file: Path, spec: TensorSpec) -> Array:
    """A raw file has no shape, so only one whole sample can be told from a mistake."""
    count, size = math.prod(spec.shape), file.stat().st_size
    for dtype in (spec.dtype, np.dtype("<f4")):
        if size == count * dtype.itemsize:
            return np.fromfile(file, dtype).reshape(spec.shape)
    raise InputError(
        f"{file} has {size:,} bytes, but the model's {describe(spec)}, which takes "
        f"{count * spec.dtype.itemsize:,}. Give one sample a file, "
        "in that type or in float32."
    )

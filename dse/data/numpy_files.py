"""Reads .npy and .npz files, and of a large one only the samples that are wanted."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from dse.data.arrays import Array, count_samples, fitted
from dse.data.reading import Label, Sample, check_equal_counts, numbered
from dse.errors import InputError
from dse_base.tensors import TensorSpec

SUFFIXES = {".npy", ".npz"}
_LABEL_KEYS = ("labels", "label", "y")
_CHUNK_VALUES = 1 << 20
_DAMAGE = (
    *(EOFError, OSError, RuntimeError, SyntaxError, TokenError, TypeError, ValueError),
    *(zipfile.BadZipFile, zlib.error),
)


def holds_names(file: Path) -> bool:
    """Whatever its suffix: numpy.savez writes to any open file."""
    with _undamaged(file), file.open("rb") as stream:
        return stream.read(2) == b"PK"


def shapes_in(file: Path) -> list[tuple[int, ...]]:
    """Returns the shape of each of its arrays."""
    with _undamaged(file), ExitStack() as opened:
        streams: list[IO[bytes]] = [opened.enter_context(file.open("rb"))]
        if holds_names(file):
            archive = opened.enter_context(zipfile.ZipFile(file))
            streams = [opened.enter_context(archive.open(name)) for name in archive.namelist()]
        return [_header(stream)[0] for stream in streams]


def read_array(file: Path, spec: TensorSpec, limit: int | None) -> list[Sample]:
    with _undamaged(file), file.open("rb") as stream:
        samples, total = _first_samples(stream, spec, str(file), limit)
    return numbered(file, [samples], total)


def read_named_arrays(file: Path, specs: Sequence[TensorSpec], limit: int | None) -> list[Sample]:
    with _undamaged(file), ExitStack() as opened:
        archive = opened.enter_context(zipfile.ZipFile(file))
        stored = {name.removesuffix(".npy"): name for name in archive.namelist()}
        keys = [next((k for k in _spellings(spec.name) if k in stored), None) for spec in specs]
        label_key = next((key for key in _LABEL_KEYS if key in stored and key not in keys), None)
        others = [key for key in stored if key != label_key]
        chosen = others if keys == [None] else [key for key in keys if key is not None]
        if len(chosen) != len(specs):
            raise InputError(
                f"{file} holds {', '.join(map(repr, stored)) or 'nothing'}, but the model's inputs "
                f"are {', '.join(repr(spec.name) for spec in specs)}. "
                "Name the arrays after the inputs."
            )

        def member(key: str) -> IO[bytes]:
            return opened.enter_context(archive.open(stored[key]))

        sources = [f"{key!r} in {file}" for key in chosen]
        read = [
            _first_samples(member(key), spec, source, limit)
            for key, spec, source in zip(chosen, specs, sources, strict=True)
        ]
        check_equal_counts([(source, n) for source, (_, n) in zip(sources, read, strict=True)])
        total, labels = read[0][1], None
        if label_key is not None:
            values = npy.read_array(member(label_key), allow_pickle=False)
            labels = _class_numbers(values, total, f"{label_key!r} in {file}")
    return numbered(file, [samples for samples, _ in read], total, labels)


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    short = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if short else npy.read_array_header_2_0)(stream)


def _first_samples(
    stream: IO[bytes], spec: TensorSpec, source: str, limit: int | None
) -> tuple[list[Array], int]:
    """Returns the first samples, and how many there are in all."""
    shape, by_columns, dtype = _header(stream)
    if dtype.hasobject:
        raise ValueError(dtype)
    total, size = count_samples(shape, dtype, spec, source), math.prod(spec.shape)
    wanted = total if limit is None else min(total, limit)

    def read(count: int) -> Array:
        return np.frombuffer(stream.read(count * dtype.itemsize), dtype, count)

    if by_columns:  # every sample is spread over the whole file
        flat = read(total * size).reshape(shape, order="F").flat[: wanted * size]
        return fitted(np.asarray(flat), spec, source), total
    samples: list[Array] = []
    while count := min(wanted - len(samples), max(_CHUNK_VALUES // size, 1)):
        samples += fitted(read(count * size), spec, source)
    return samples, total


@contextmanager
def _undamaged(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(
            f"{file} cannot be read as NumPy arrays of numbers. "
            "Save it again with numpy.save or numpy.savez, without Python objects."
        ) from None


def _spellings(name: str) -> list[str]:
    """TensorFlow's converter turns a Keras input `x` into `serving_default_x:0`."""
    return [name, name.removeprefix("serving_default_").removesuffix(":0")]


def _class_numbers(labels: Array, count: int, source: str) -> list[Label]:
    if labels.dtype.kind in "biuf":
        is_table = labels.ndim == 2 and len(labels) == count and labels.shape[1] > 1
        if is_table and labels.min() >= 0 and np.allclose(labels.sum(axis=1), 1, atol=0.01):
            labels = labels.argmax(axis=1)
        if labels.size == count and np.isfinite(labels).all() and not (labels % 1).any():
            return [int(label) for label in labels.ravel()]
        if labels.shape[:1] == (count,) and np.isfinite(labels).all():
            return [tuple(row) for row in labels.reshape(count, -1).astype(float).tolist()]
    raise InputError(
        f"{source} is {labels.dtype} {labels.shape}, beside {count} samples. "
        "Give a whole class number, or a one-hot row, for each sample."
    )

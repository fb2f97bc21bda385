"""Sample inputs in the source model's layout: from files, from arrays, or made up."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dse import data
from dse.convert.network import REAL, Array, Port, Quantization
from dse.convert.source import Source
from dse.data.arrays import as_samples
from dse.errors import InputError

Samples = list[list[Array]]


def load_calibration(
    given: Any, ports: Sequence[Port], images: data.ImageOptions | None
) -> data.Dataset:
    """Refuses blank data, whose ranges would clip every real input."""
    dataset = load(given, ports, images)
    found = dataset.samples
    blank = [port.name for n, port in enumerate(ports) if _is_blank([s[n] for s in found], port)]
    if len(blank) == len(ports):
        raise InputError(
            "The calibration data is constant, so it shows none of the model's ranges. "
            "Give typical inputs, and check that the files hold what you expect."
        )
    notes = [f"The calibration data for {name} is constant." for name in blank]
    return replace(dataset, notes=(*dataset.notes, *notes))


def _is_blank(arrays: Sequence[Array], port: Port) -> bool:
    """One value everywhere, or one for each channel, as a mean and a deviation make of black."""
    channel_axis = 1 if port.channels_first else -1
    if len(port.shape) == 4 and port.shape[channel_axis] < math.prod(port.shape):
        corner = np.moveaxis(arrays[0], channel_axis, -1)[0, 0, 0]
        return all((np.moveaxis(each, channel_axis, -1) == corner).all() for each in arrays)
    return all((each == arrays[0].flat[0]).all() for each in arrays)


def load(given: Any, ports: Sequence[Port], images: data.ImageOptions | None) -> data.Dataset:
    """Paths; or an array of samples for each input, as a mapping by name or a tuple in order."""
    items = list(given) if isinstance(given, list | tuple) else [given]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return data.load([Path(item) for item in items], ports, images)
    found = _from_arrays(given, items, ports)
    return data.Dataset(found, [f"sample {number}" for number in range(len(found))])


def _from_arrays(given: Any, items: list[Any], ports: Sequence[Port]) -> Samples:
    names = [port.name for port in ports]
    if isinstance(given, Mapping):
        items = [given[name] for name in names if name in given]
    elif len(ports) == 1:
        arrays = [as_samples(_array(item), ports[0], "The data") for item in items]
        return [[sample] for samples in arrays for sample in samples]
    if len(items) != len(ports):
        raise InputError(f"The data must have one array for each input: {', '.join(names)}.")
    columns = [
        as_samples(_array(item), spec, f"The data for {spec.name}")
        for item, spec in zip(items, ports, strict=True)
    ]
    if len({len(column) for column in columns}) > 1:
        counts = ", ".join(f"{n} has {len(c)}" for n, c in zip(names, columns, strict=True))
        raise InputError(f"Every input needs the same number of samples, but {counts}.")
    return [list(row) for row in zip(*columns, strict=True)]


def to_tflite(source: Source, sample: Sequence[Array]) -> list[Array]:
    types = ["float32" if each.dtype == REAL else each.dtype for each in source.network.inputs]
    return [
        port.to_tflite(np.asarray(port.reals(values), dtype).reshape(port.shape))
        for port, values, dtype in zip(source.inputs, sample, types, strict=True)
    ]


def noise(ports: Sequence[Port], scales: Sequence[Quantization | None], count: int) -> Samples:
    """Seeded values in the middle half of each input's range; indices are 0 and 1."""
    random = np.random.default_rng(0)

    def values(port: Port, scale: Quantization | None) -> Array:
        if scale is None:
            return random.integers(0, 2, port.shape)
        reals = scale.dequantize(random.integers(-64, 64, port.shape))
        return reals if port.dtype.kind == "f" else data.quantize(reals, port)

    return [list(map(values, ports, scales)) for _ in range(count)]


def _array(values: Any) -> Array:
    try:
        return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    except (TypeError, ValueError) as error:
        raise InputError(f"The data is no array ({error}). Stack the samples in one.") from error

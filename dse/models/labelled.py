"""A user's samples, as one model takes them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dse import data
from dse.errors import InputError
from dse.models.sources import Data, ModelSource
from dse_base.tensors import TensorSpec


def samples_for(
    model: ModelSource, paths: Sequence[Path], images: data.ImageOptions
) -> data.Dataset:
    """The samples of a converted model may be in its own layout, or in its source's."""
    try:
        return data.load(paths, [t.spec for t in model.graph.inputs], images)
    except InputError:
        if (conversion := model.conversion) is None:
            raise
    reals = data.load(paths, conversion.specs, images)
    return replace(reals, samples=list(map(conversion.quantize, reals.samples)))


def holds_codes(given: Data, model: ModelSource) -> bool:
    """Whether the samples are quantised already, so that a float input could not take them."""
    if any(path.suffix.lower() == ".bin" for path in given.data):
        return True
    floats = [TensorSpec(tensor.name, tensor.shape) for tensor in model.graph.inputs]
    for specs in [floats, model.conversion.specs] if model.conversion else [floats]:
        with suppress(InputError):
            return not data.load(list(given.data), specs, given.images, limit=1)
    return True

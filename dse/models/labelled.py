"""A user's samples, as one model takes them."""

from dataclasses import replace

from dse import data
from dse.errors import InputError
from dse.models.sources import Data, ModelSource


def samples_for(model: ModelSource, given: Data) -> data.Dataset:
    """The samples of a converted model may be in its own layout, or in its source's."""
    try:
        return data.load(list(given.data), [t.spec for t in model.graph.inputs], given.images)
    except InputError:
        if (conversion := model.conversion) is None:
            raise
    reals = data.load(list(given.data), conversion.specs, given.images)
    return replace(reals, samples=list(map(conversion.quantize, reals.samples)))

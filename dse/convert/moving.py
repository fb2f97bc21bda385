"""Where the values of a tensor go in a layer that only moves them."""

from collections.abc import Sequence

import numpy as np

from dse.convert.calibration import trace
from dse.convert.kinds import MOVES
from dse.convert.network import REAL, Array, Layer, Network
from dse.convert.writing import write_float


def only_moves(layer: Layer) -> bool:
    """Whether it moves real values to places that do not depend on the data."""
    is_fixed = all(each.dtype == REAL or each.data is not None for each in layer.inputs)
    return layer.kind in MOVES and is_fixed and bool(layer.activations)


def moved(layer: Layer, numbers: Sequence[Array]) -> Array:
    """Runs it on whole numbers, with an array for each real operand. Padding is 0."""
    if layer.kind == "CONCATENATION":
        return np.concatenate(numbers, layer.options["axis"])
    if layer.kind == "RESHAPE":
        return numbers[0].reshape(layer.output.shape)
    alone = write_float(Network(layer.inputs[:1], [layer.output], [layer]))
    (tensors,) = trace(alone, [[numbers[0].astype(np.float32)]])
    return np.asarray(tensors[layer.output], int)

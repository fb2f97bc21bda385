"""A quick int8 form of a model that may be untrained. Only its sizes and speed mean anything."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dse.convert import loader_of, variables
from dse.convert.conversion import set_width
from dse.convert.network import REAL
from dse.convert.passes import simplify
from dse.convert.quantizing import Quantized
from dse.convert.scales import missing_scales
from dse.convert.states import StateOption, pair_states

_SAMPLES = 2


def sketch(
    model: Any, example_inputs: Any, shapes: Mapping[str, Sequence[int]], state: StateOption
) -> bytes:
    """Seeded noise stands in for calibration data, and nothing is compared."""
    source = loader_of(model, example_inputs)({k: tuple(v) for k, v in shapes.items()}, ())
    network, random = source.network, np.random.default_rng(0)
    set_width(source, "int8")
    pair_states(source, state)
    simplify(network)
    samples = [
        [
            random.uniform(-1, 1, each.shape).astype(np.float32)
            if each.dtype in (REAL, "float32")
            else np.zeros(each.shape, each.dtype)
            for each in network.inputs
        ]
        for _ in range(_SAMPLES * bool(missing_scales(network)))
    ]
    quantized = Quantized.of(network, samples)
    return variables.enclosed(quantized.file, replace(source, network=quantized.network)).data

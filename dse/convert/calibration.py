"""Run the float network on samples, and find the range of each tensor."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dse import oracle
from dse.convert.network import Array, Network, Range, Tensor
from dse.convert.writing import ModelFile
from dse.errors import InputError

# Beyond these, an operator's int8 output no longer changes.
_SATURATION: dict[str, Range] = {
    "HARD_SWISH": (-3.0, math.inf),
    "LOGISTIC": (-6.5, 6.5),
    "TANH": (-3.25, 3.25),
}


@dataclass(frozen=True)
class Statistics:
    range: Range
    channel_means: Array


def trace(file: ModelFile, samples: Sequence[Sequence[Array]]) -> Iterator[dict[Tensor, Array]]:
    """Every activation of a written network, for each sample."""
    for sample in samples:
        tensors = oracle.run(file.data, list(sample)).tensors
        yield {tensor: tensors[index] for tensor, index in file.indices.items()}


def calibrate(
    network: Network, file: ModelFile, samples: Sequence[Sequence[Array]]
) -> dict[Tensor, Statistics]:
    """`file` is the network in float, and the samples are in its layout."""
    tensors = [tensor for tensor in network.activations() if not tensor.holds_indices]
    peaks: dict[Tensor, list[Range]] = {tensor: [] for tensor in tensors}
    means = {tensor: np.zeros(tensor.shape[-1:] or 1) for tensor in tensors}
    for number, values in enumerate(trace(file, samples)):
        for tensor in tensors:
            array = values[tensor].reshape(-1, len(means[tensor]))
            if not math.isfinite(array.max()):
                raise InputError(
                    f"Tensor {tensor.name!r} is not finite for calibration sample {number}. "
                    "Check the sample's scale, and the model's weights."
                )
            peaks[tensor].append((float(array.min()), float(array.max())))
            means[tensor] += array.mean(axis=0, dtype=np.float64) / len(samples)

    needed = needed_ranges(network)
    return {
        tensor: Statistics(
            (
                max(min(low for low, _ in peaks[tensor]), needed[tensor][0]),
                min(max(high for _, high in peaks[tensor]), needed[tensor][1]),
            ),
            means[tensor],
        )
        for tensor in tensors
    }


def needed_ranges(network: Network) -> dict[Tensor, Range]:
    """The values of each tensor that its readers tell apart."""
    needed: dict[Tensor, Range] = dict.fromkeys(network.activations(), (0.0, 0.0))
    needed |= dict.fromkeys(network.outputs, (-math.inf, math.inf))
    for layer in network.layers:
        low, high = _SATURATION.get(layer.kind, (-math.inf, math.inf))
        if layer.kind == "CLIP":
            low, high = layer.clip
        for tensor in layer.activations:
            needed[tensor] = min(needed[tensor][0], low), max(needed[tensor][1], high)
    return needed

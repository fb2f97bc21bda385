"""Even out the channels of a tensor, so that the weak ones get more of its 256 steps.

A channel is scaled up in the layer that makes it and down again in the layers that read it.
Weights have a scale for each output channel, so the first costs nothing. It pays around
depthwise convolutions, which mix no channels and so cannot make up for a coarse one.
"""

import math
from collections import defaultdict

import numpy as np

from dse.convert.calibration import Channels
from dse.convert.kinds import WEIGHT_AXIS
from dse.convert.network import Array, Layer, Network, Tensor, along, floats

# Half the gap in logarithmic terms: each channel keeps room for values that calibration missed.
_STRENGTH = 0.5
_LARGEST_FACTOR = 4.0
# A channel never rises above the strongest one, so a ReLU6 cuts none of the values seen.
_CLIPS = ((-math.inf, math.inf), (0, math.inf), (0, 6))


def equalize(network: Network, seen: dict[Tensor, Channels]) -> None:
    """Changes the weights, and `seen` to match."""
    readers: dict[Tensor, list[Layer]] = defaultdict(list)
    for layer in network.layers:
        for tensor in layer.activations:
            readers[tensor].append(layer)
    for layer in network.layers:
        if layer.kind not in WEIGHT_AXIS or layer.clip not in _CLIPS or layer.output.step:
            continue
        tensors, ends = [layer.output], []
        for tensor in tensors:
            for reader in readers[tensor]:
                if reader.kind in ("PAD", "MAX_POOL_2D", "AVERAGE_POOL_2D"):
                    tensors.append(reader.output)
                else:
                    ends.append(reader)
        count = layer.output.shape[-1]
        if (
            all(each.kind != "DEPTHWISE_CONV_2D" for each in (layer, *ends))
            or any(tensor in network.outputs or tensor.shape[-1] != count for tensor in tensors)
            or any(reader.output.step for reader in ends)
            or not all(_reads_channels(reader, count) for reader in ends)
            or not (peaks := np.maximum(seen[layer.output].high, -seen[layer.output].low)).any()
        ):
            continue
        ratios = peaks.max() / np.where(peaks > 0, peaks, peaks.max())
        factors = np.minimum(ratios.astype(np.float64) ** _STRENGTH, _LARGEST_FACTOR)
        _scale_outputs(layer, factors)
        for reader in ends:
            _scale_inputs(reader, 1 / factors)
        for tensor in tensors:
            seen[tensor] = seen[tensor].scaled(factors)


def _reads_channels(layer: Layer, count: int) -> bool:
    if layer.kind == "DEPTHWISE_CONV_2D":
        return True
    return layer.kind in WEIGHT_AXIS and layer.inputs[1].shape[-1] == count


def _scale_outputs(layer: Layer, factors: Array) -> None:
    _, weights, bias = layer.inputs
    spread = along(factors, WEIGHT_AXIS[layer.kind], len(weights.shape))
    layer.inputs[1:] = floats(weights.values * spread), floats(bias.values * factors)


def _scale_inputs(layer: Layer, factors: Array) -> None:
    weights = layer.inputs[1].values
    layer.inputs[1] = floats(weights * np.repeat(factors, weights.shape[-1] // len(factors)))

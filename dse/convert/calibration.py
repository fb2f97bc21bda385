"""Run the float network on samples, and find the range of each tensor."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dse import oracle
from dse.convert.kinds import WEIGHT_AXIS
from dse.convert.network import (
    REAL,
    UNBOUNDED,
    Array,
    Network,
    Range,
    Tensor,
    intersect,
)
from dse.convert.writing import ModelFile
from dse.errors import InputError

_BINS = 1024
# Beyond these, an operator's int8 output no longer changes.
_SATURATION: dict[tuple[str, str], Range] = {
    ("HARD_SWISH", "int8"): (-3.0, math.inf),
    ("LOGISTIC", "int8"): (-6.5, 6.5),
    ("TANH", "int8"): (-3.25, 3.25),
}
# A saturated value costs this many times its squared error: the largest activations tend to be
# the ones that matter, and inputs yet unseen reach further.
_SATURATION_WEIGHT = 32.0
# Calibration sees few scores, so new inputs soon pass their range, and two that saturate are tied.
_SCORE_HEADROOM = 1.2
# int16 has a bit to spare for what calibration missed.
_INT16_HEADROOM = 2.0
# A masked score lies this far below every other, so that a softmax gives it nothing.
_MASK_DEPTH = 8.0
_FINEST_SHARE = 4096
# In spans of the sum. Both runtimes abort on an ADD whose constant is many times larger.
_LARGEST_TERM = {"int8": 2**16, "int16": 2**12}


@dataclass(frozen=True)
class Channels:
    """What a tensor held, for each index of its last axis."""

    low: Array
    high: Array
    mean: Array

    def scaled(self, factors: Array) -> "Channels":
        return Channels(self.low * factors, self.high * factors, self.mean * factors)


def trace(file: ModelFile, samples: Sequence[Sequence[Array]]) -> Iterator[dict[Tensor, Array]]:
    """Every activation of a written network, for each sample."""
    for sample in samples:
        tensors = oracle.run(file.data, list(sample)).tensors
        yield {tensor: tensors[index] for tensor, index in file.indices.items() if index in tensors}


def observe(file: ModelFile, samples: Sequence[Sequence[Array]]) -> dict[Tensor, Channels]:
    """`file` is the network in float, and the samples are in its layout."""
    seen: dict[Hashable, Channels] = {}
    reals = [tensor for tensor in file.indices if tensor.dtype == REAL]
    repeats = Counter((tensor.role, tensor.shape) for tensor in reals)
    for number, tensors in enumerate(trace(file, samples)):
        for tensor in reals:
            values, key = tensors[tensor], (tensor.role, tensor.shape)
            rows = values.reshape(-1, *values.shape[-1:] or (1,))
            low, high = rows.min(axis=0), rows.max(axis=0)
            if not np.isfinite(high).all():
                raise InputError(
                    f"Tensor {tensor.name!r} is not finite for calibration sample {number}. "
                    "Check the sample's scale, and the model's weights."
                )
            mean = rows.mean(axis=0, dtype=np.float64) / (len(samples) * repeats[key])
            if old := seen.get(key):
                low, high = np.minimum(old.low, low), np.maximum(old.high, high)
                mean += old.mean
            seen[key] = Channels(low, high, mean)
    return {tensor: seen[tensor.role, tensor.shape] for tensor in reals}


def choose_ranges(
    network: Network,
    file: ModelFile,
    samples: Sequence[Sequence[Array]],
    seen: dict[Tensor, Channels],
) -> dict[Tensor, Range]:
    """Inputs and outputs keep all that was seen; inside, rare extremes give way to finer steps."""
    needed = needed_ranges(network)
    ranges = {
        tensor: intersect(
            (min(float(channels.low.min()), 0), max(float(channels.high.max()), 0)), needed[tensor]
        )
        for tensor, channels in seen.items()
    }
    if network.dtype == "int16":
        ranges = {
            tensor: each if tensor.is_narrow else _widened(each, _INT16_HEADROOM)
            for tensor, each in ranges.items()
        }
    else:
        ranges |= _trimmed(network, file, samples, ranges, needed)
        ranges |= {each: _widened(ranges[each], _SCORE_HEADROOM) for each in _scores(network)}
    for layer in network.layers:
        if layer.kind in ("MEAN", "SUM", "ADD", "SUB") and layer.output in ranges:
            # What cancels out, as the mean of centred values does, is float32's rounding alone.
            least = max(np.ptp(ranges[each]) for each in layer.activations) / _FINEST_SHARE
            for term in (t.data for t in layer.inputs if t.data is not None and t.dtype == REAL):
                least = max(least, float(abs(term).max()) / _LARGEST_TERM[network.dtype])
            if np.ptp(ranges[layer.output]) < least:
                ranges[layer.output] = ranges[layer.output][0], ranges[layer.output][0] + least
        if layer.masks:
            ranges[layer.output] = ranges[layer.inputs[0]][0] - _MASK_DEPTH, 0.0
    return ranges


def _widened(limits: Range, factor: float) -> Range:
    return limits[0] * factor, limits[1] * factor


def _trimmed(
    network: Network,
    file: ModelFile,
    samples: Sequence[Sequence[Array]],
    ranges: dict[Tensor, Range],
    needed: dict[Tensor, Range],
) -> dict[Tensor, Range]:
    whole = {*network.inputs, *network.outputs, *_scores(network)}
    inner = [t for t, (low, high) in ranges.items() if high - low > 1e-30 and t not in whole]
    counts = {(tensor.role, ranges[tensor]): np.zeros(_BINS) for tensor in inner}
    for tensors in trace(file, samples):
        for tensor in inner:
            (low, high), values = ranges[tensor], tensors[tensor]
            # Zero is always exact, and so is what saturates anyway.
            values = values[(values != 0) & (values > needed[tensor][0])]
            bins = np.clip((values - low) * (_BINS / (high - low)), 0, _BINS - 1)
            counts[tensor.role, (low, high)] += np.bincount(bins.astype(np.intp), minlength=_BINS)
    chosen = {key: _least_error(histogram, key[1]) for key, histogram in counts.items()}
    return {tensor: chosen[tensor.role, ranges[tensor]] for tensor in inner}


def _scores(network: Network) -> list[Tensor]:
    """The unclipped results of layers with weights that leave the model or enter a softmax."""
    ends = set(network.outputs)
    for layer in reversed(network.layers):
        is_softmax = layer.kind in ("SOFTMAX", "LOG_SOFTMAX")
        if is_softmax or (layer.kind == "RESHAPE" and layer.output in ends):
            ends.add(layer.inputs[0])
    return [
        layer.output
        for layer in network.layers
        if layer.output in ends and layer.kind in WEIGHT_AXIS and layer.clip == UNBOUNDED
    ]


def _least_error(histogram: Array, whole: Range) -> Range:
    """The range with the least squared error of rounding and of saturation together."""
    centres = whole[0] + (np.arange(_BINS) + 0.5) * (whole[1] - whole[0]) / _BINS
    shares = np.linspace(1, 0.25, 31)
    lows, highs = whole[0] * shares, whole[1] * shares
    below = np.maximum(lows[:, None] - centres, 0) ** 2 @ histogram
    above = np.maximum(centres - highs[:, None], 0) ** 2 @ histogram
    rounding = histogram.sum() * ((highs - lows[:, None]) / 255) ** 2 / 12
    errors = rounding + _SATURATION_WEIGHT * (below[:, None] + above)
    low, high = np.unravel_index(errors.argmin(), errors.shape)
    return float(lows[low]), float(highs[high])


def needed_ranges(network: Network) -> dict[Tensor, Range]:
    """The values of each tensor that its readers tell apart."""
    needed: dict[Tensor, Range] = dict.fromkeys(network.activations(), (0.0, 0.0))
    needed |= dict.fromkeys(network.outputs, UNBOUNDED)
    for layer in reversed(network.layers):
        low, high = _SATURATION.get((layer.kind, network.dtype), UNBOUNDED)
        if layer.kind == "CLIP":
            low, high = layer.clip
        elif layer.kind in ("RESHAPE", "SLICE", "STRIDED_SLICE") and layer.output in needed:
            low, high = needed[layer.output]
        for tensor in layer.activations:
            needed[tensor] = min(needed[tensor][0], low), max(needed[tensor][1], high)
        if layer.pads_with_lowest or layer.masks:
            needed[layer.output] = 0, 0  # It has its input's values, and so its range.
    for layer in network.layers:
        if layer.kind == "RESHAPE" and needed.get(layer.inputs[0]) == (0, 0) and layer.activations:
            needed[layer.output] = 0, 0
    return needed

"""Choose the quantisation of every activation, within the rules of TFLite's int8 kernels."""

import math
from collections.abc import Hashable, Iterator, Mapping

from dse.convert.kinds import KEEP_SCALE, KINDS
from dse.convert.network import (
    ACTIVATIONS,
    REAL,
    Layer,
    Network,
    Quantization,
    Range,
    Tensor,
    intersect,
)

Scales = dict[Tensor, Quantization]

_JOINS = ("CONCATENATION", "MAXIMUM", "MINIMUM")


def fixed_scale(layer: Layer, dtype: str) -> Quantization | None:
    """What a layer's output must have, whatever the data."""
    if layer.output.dtype != REAL:
        return None
    if layer.kind in ("GATHER", "GATHER_ND") and (table := layer.inputs[0]).data is not None:
        # Calibration does not see every row of an embedding.
        return Quantization.covering(table.data.min(), table.data.max(), dtype)
    fixed = KINDS[layer.kind].fixed_scales.get(dtype)
    return Quantization(*fixed, dtype) if fixed else None


def _keeps_scale(layer: Layer) -> bool:
    # TFLite Micro's RELU6 is wrong when the scales differ.
    keeps = layer.kind in KEEP_SCALE or (layer.kind == "CLIP" and layer.clip == (0, 6))
    return keeps and layer.output.dtype == REAL and bool(layer.activations)


def known_scales(network: Network) -> Scales:
    """Returns the scales that the source file states, and those that follow from them or from an
    operator.
    """
    scales = {t: t.quantization for t in network.activations() if t.quantization}
    for layer in network.layers:
        given = {scales.get(tensor) for tensor in layer.activations}
        if fixed := fixed_scale(layer, network.width(layer.output)):
            scales.setdefault(layer.output, fixed)
        elif (_keeps_scale(layer) or layer.kind == "CLIP") and len(given) == 1:
            is_whole = layer.kind not in _JOINS or layer.activations == layer.inputs
            if (only := given.pop()) and is_whole:
                scales.setdefault(layer.output, only)
    uses = network.uses()
    for layer in reversed(network.layers):
        # Saturating before these gives what saturating after them does.
        commutes = KINDS[layer.kind].values == "rearranged" or layer.kind == "MAX_POOL_2D"
        if commutes and layer.output in scales:
            for tensor in layer.activations:
                if uses[tensor] == 1:
                    scales.setdefault(tensor, scales[layer.output])
    # A state starts on the grid that its steps keep it on.
    for first, second in _twins(network):
        if second in scales:
            scales.setdefault(first, scales[second])
    return scales


def _twins(network: Network) -> Iterator[tuple[Tensor, Tensor]]:
    """Tensors that stand for one another at another step or call, the earlier first."""
    latest: dict[Hashable, Tensor] = {}
    for tensor in reversed(network.activations()):
        if (later := latest.setdefault(tensor.role, tensor)) is not tensor:
            yield tensor, later
    yield from network.states.items()


def missing_scales(network: Network) -> list[Tensor]:
    """The tensors that need calibration, less those that only take another's scale."""
    unknown = _unknown(network, known_scales(network))
    followers = {
        layer.output
        for layer in filter(_keeps_scale, network.layers)
        if any(tensor in unknown for tensor in layer.inputs)
    }
    return [tensor for tensor in unknown if tensor not in followers]


def _unknown(network: Network, known: Scales) -> list[Tensor]:
    return [t for t in network.activations() if t not in known]


def assign_scales(network: Network, ranges: Mapping[Tensor, Range]) -> Scales:
    """Adds a QUANTIZE wherever a tensor's scale is not the one that a kernel demands."""
    scales = known_scales(network)
    groups = {tensor: [tensor] for tensor in _unknown(network, scales)}
    keeping = filter(_keeps_scale, network.layers)
    kept = [(tensor, layer.output) for layer in keeping for tensor in layer.activations]
    for first, second in (*kept, *_twins(network)):
        if first in groups and groups.get(second, groups[first]) is not groups[first]:
            small, large = sorted((groups[first], groups[second]), key=len)
            large += small
            groups |= dict.fromkeys(small, large)
    for tensor, members in groups.items():
        if tensor not in scales:
            lows, highs = zip(*(ranges[member] for member in members), strict=True)
            shared = Quantization.covering(min(lows), max(highs), network.width(tensor))
            scales |= dict.fromkeys(members, shared)

    layers, network.layers = network.layers, []
    for layer in layers:
        if layer.kind in _JOINS and _keeps_scale(layer):
            for index, tensor in enumerate(layer.inputs):
                if tensor.data is None and scales[tensor] != scales[layer.output]:
                    name = f"{tensor.name}/requantized"
                    layer.inputs[index] = network.add("QUANTIZE", [tensor], name, tensor.shape)
                    scales[layer.inputs[index]] = scales[layer.output]
        network.layers.append(layer)
        if (demanded := _demanded_scale(network, layer, scales)) and demanded != scales[
            layer.output
        ]:
            inner = layer.output.helper("unscaled")
            scales[inner] = demanded
            network.layers.append(Layer("QUANTIZE", [inner], layer.output))
            layer.output = inner
    return scales


def _demanded_scale(network: Network, layer: Layer, scales: Scales) -> Quantization | None:
    if layer.output not in scales:
        return None
    if fixed := fixed_scale(layer, network.width(layer.output)):
        return fixed
    if _keeps_scale(layer):
        return scales[layer.activations[0]]
    if _is_saturating(layer):
        scale = scales[layer.output]
        low, high = intersect(scale.range, layer.clip)
        if max(low - scale.range[0], scale.range[1] - high) > scale.scale * 0.51:
            return Quantization.covering(low, high)
    return None


def _is_saturating(layer: Layer) -> bool:
    """Whether its clip is no operator or activation of TFLite's, and int8's limits must do it."""
    if layer.kind == "CLIP":
        return layer.clip not in ((0, math.inf), (0, 6))
    return layer.clip not in ACTIVATIONS

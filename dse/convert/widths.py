"""What a network needs before its activations can be int16."""

import math

from dse.convert.kinds import KINDS
from dse.convert.network import ACTIVATIONS, REAL, UNBOUNDED, Layer, Network, floats


def widen(network: Network) -> None:
    layers, network.layers = network.layers, []
    for layer in layers:
        if KINDS[layer.kind].among_int16 == "int8":
            _add_narrow(network, layer)
        elif layer.output.dtype != REAL:
            network.layers.append(layer)
        elif layer.kind == "SQUARED_DIFFERENCE":
            gap = layer.output.helper("difference")
            network.layers.append(Layer("SUB", layer.inputs, gap))
            network.layers.append(Layer("MUL", [gap, gap], layer.output))
        elif layer.kind == "PRELU":
            _add_prelu(network, layer)
        elif layer.clip not in ACTIVATIONS or (layer.kind == "CLIP" and layer.clip[0] != 0):
            _add_limits(network, layer)
        else:
            network.layers.append(layer)


def _add_narrow(network: Network, layer: Layer) -> None:
    source, result = layer.inputs[0], layer.output
    layer.inputs[0] = result.helper("int8_input", source.shape)
    layer.inputs[0].dtype, layer.inputs[0].is_narrow = REAL, True
    network.layers += [Layer("QUANTIZE", [source], layer.inputs[0]), layer]
    if result.dtype == REAL:
        layer.output = result.helper("int8")
        layer.output.is_narrow = True
        network.layers.append(Layer("QUANTIZE", [layer.output], result))


def _add_prelu(network: Network, layer: Layer) -> None:
    source, slopes = layer.inputs
    above, below, leak = map(layer.output.helper, ("above", "below", "leak"))
    network.layers += [
        Layer("MAXIMUM", [source, floats(0)], above),
        Layer("MINIMUM", [source, floats(0)], below),
        Layer("MUL", [below, slopes], leak),
        Layer("ADD", [above, leak], layer.output),
    ]


def _add_limits(network: Network, layer: Layer) -> None:
    """An int16 range is symmetric, so saturation cannot stand in for a clip."""
    result, limits, tensor = layer.output, layer.clip, layer.inputs[0]
    if layer.kind != "CLIP":
        tensor = layer.output = result.helper("unclipped")
        layer.clip = UNBOUNDED
        network.layers.append(layer)
    for kind, limit in zip(("MAXIMUM", "MINIMUM"), limits, strict=True):
        if math.isfinite(limit):
            inputs, tensor = [tensor, floats(limit)], result.helper(kind.lower())
            network.layers.append(Layer(kind, inputs, tensor))
    network.layers[-1].output = result

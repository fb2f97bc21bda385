"""Put unrolled loops in the form that the compiler rolls up again.

The input's weights are applied to the whole sequence at once. Each step then starts with its
row of that, and whatever joins the steps' results comes after the last.
"""

import math
from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from dse.convert.network import Layer, Network, Tensor, integers


def arrange_loops(network: Network) -> None:
    _hoist_dense_layers(network)
    inner = {t for layer in network.layers if layer.output.step for t in layer.inputs}
    for layer in network.layers:
        numbers = {each.step.number for each in layer.inputs if each.step}
        if layer.kind == "CONCATENATION" and len(numbers) > 1 and layer.output not in inner:
            layer.output.step = None
    for loop in dict.fromkeys(t.step.loop for t in network.activations() if t.step):
        _close_ranks(network, loop)


def take_parts_directly(network: Network) -> None:
    """A model that wants only the last step's output need not collect the others."""
    producers, uses = {layer.output: layer for layer in network.layers}, network.uses()
    for layer in network.layers:
        if layer.kind != "SLICE" or not (span := _flat_span(layer)):
            continue
        joined = _behind_reshapes(layer.inputs[0], producers, uses)
        if not joined or joined.kind != "CONCATENATION" or joined.output.quantization:
            continue
        if math.prod(joined.output.shape[: joined.options["axis"]]) > 1:
            continue
        start = 0
        for each in joined.inputs:
            if span == (start, start := start + math.prod(each.shape)) and each.data is None:
                layer.kind, layer.inputs = "RESHAPE", [each, integers(layer.output.shape)]


def _behind_reshapes(
    tensor: Tensor, producers: dict[Tensor, Layer], uses: dict[Tensor, int]
) -> Layer | None:
    """The layer that makes its values, for it alone."""
    while uses[tensor] == 1 and (layer := producers.get(tensor)):
        if layer.kind != "RESHAPE":
            return layer
        tensor = layer.inputs[0]
    return None


def _flat_span(layer: Layer) -> tuple[int, int] | None:
    """Returns where a SLICE starts and ends in its flattened input, if it leaves no gaps."""
    shape, begin = layer.inputs[0].shape, layer.inputs[1].values
    first = int(np.ravel_multi_index(tuple(begin), shape))
    last = int(np.ravel_multi_index(tuple(begin + layer.output.shape - 1), shape))
    return (first, last + 1) if last + 1 - first == math.prod(layer.output.shape) else None


def _hoist_dense_layers(network: Network) -> None:
    producers, uses = {layer.output: layer for layer in network.layers}, network.uses()
    alike: dict[Hashable, list[Layer]] = defaultdict(list)
    for layer in network.layers:
        if layer.kind == "FULLY_CONNECTED" and layer.output.step:
            alike[layer.output.role].append(layer)
    for layers in alike.values():
        first, (units, depth) = layers[0], layers[0].inputs[1].shape
        rows = [_behind_reshapes(layer.inputs[0], producers, uses) for layer in layers]
        slices = [row for row in rows if row and row.kind == "SLICE"]
        spans = [span for span in map(_flat_span, slices) if span and span[0] % depth == 0]
        if len(spans) < len(layers) or len({row.inputs[0] for row in slices}) > 1:
            continue
        sequence, name = slices[0].inputs[0], f"{first.output.name}/sequence"
        count, rest = divmod(math.prod(sequence.shape), depth)
        if rest or len(first.output.shape) != 2:
            continue
        driven = Tensor(name, (count, units))
        hoisted = Layer(first.kind, [sequence, *first.inputs[1:]], driven, {}, first.clip)
        network.layers.insert(network.layers.index(first), hoisted)
        for layer, (start, _) in zip(layers, spans, strict=True):
            inputs = [driven, integers([start // depth, 0]), integers(layer.output.shape)]
            network.layers[network.layers.index(layer)] = Layer("SLICE", inputs, layer.output)


def _close_ranks(network: Network, loop: str) -> None:
    before: list[Layer] = []
    after: list[Layer] = []
    places: dict[Layer, tuple[int, bool, int]] = {}
    ranks: dict[str, int] = {}
    late: set[Tensor] = set()
    for layer in network.layers:
        follows = not late.isdisjoint(layer.inputs)
        if (step := layer.output.step) and step.loop == loop:
            rank = ranks.setdefault(step.place, len(ranks)) if step.number >= 0 else 0
            places[layer] = step.number, follows or layer.kind != "SLICE", rank
        elif follows:
            after.append(layer)
        else:
            before.append(layer)
            continue
        late.add(layer.output)
    layers = before + sorted(places, key=places.__getitem__) + after
    order = {layer.output: index for index, layer in enumerate(layers)}
    if all(order.get(t, -1) < order[layer.output] for layer in layers for t in layer.inputs):
        network.layers = layers

"""Finds the loops that an exporter has unrolled, as PyTorch does an RNN and Keras on request."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from dse.convert.network import Layer, Network, Step, Tensor

_FEWEST_STEPS = 3


def find_loops(network: Network) -> None:
    """A dense layer that reads what it made before, again and again, begins each step."""
    alike: dict[Hashable, list[Layer]] = defaultdict(list)
    for layer in network.layers:
        if layer.kind == "FULLY_CONNECTED" and not (layer.output.step or layer.output.quantization):
            alike[_signature(layer)].append(layer)
    for anchors in alike.values():
        if len(anchors) >= _FEWEST_STEPS and not anchors[0].output.step:
            _mark(network, anchors)


def _signature(layer: Layer, with_constants: bool = True) -> Hashable:
    constants = [each.data.tobytes() for each in layer.inputs if each.data is not None]
    shapes = tuple(each.shape for each in (*layer.inputs, layer.output))
    return layer.kind, layer.clip, shapes, str(layer.options), tuple(constants * with_constants)


def _mark(network: Network, anchors: Sequence[Layer]) -> None:
    starts = {layer: number for number, layer in enumerate(anchors)}
    numbers: dict[Tensor, int] = {}
    places: dict[Tensor, int] = {}
    known: dict[Hashable, int] = {}
    columns: dict[int, list[Layer]] = defaultdict(list)
    for layer in network.layers:
        behind = max(numbers.get(each, -1) for each in layer.inputs)
        if layer in starts and starts[layer] != behind + 1:
            return
        if (number := starts.get(layer, behind)) >= 0:
            within = tuple(places[t] if numbers.get(t) == number else None for t in layer.inputs)
            place = known.setdefault((_signature(layer), within), len(known))
            numbers[layer.output], places[layer.output] = number, place
            columns[place].append(layer)

    producers = {layer.output: layer for layer in network.layers if layer.output not in numbers}
    every_step = list(range(len(anchors)))
    pending = [c for c in columns.values() if [numbers[each.output] for each in c] == every_step]
    for place, column in enumerate(pending):
        if any(layer.output.step for layer in column):
            continue
        for number, layer in enumerate(column):
            layer.output.step = Step(anchors[0].output.name, str(place), number)
        # What prepares each step's input belongs to the step.
        for operands in zip(*(layer.inputs for layer in column), strict=True):
            feeders = [producers[each] for each in dict.fromkeys(operands) if each in producers]
            kinds = {_signature(each, each.kind != "SLICE") for each in feeders}
            if len(feeders) == len(column) and len(kinds) == 1:
                pending.append(feeders)

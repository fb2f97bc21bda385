"""What the rewrites of a network share."""

from collections.abc import Callable

from dse.convert.network import (
    Layer,
    Network,
    Tensor,
)


def drop_unused(network: Network) -> None:
    needed, live = set(network.outputs), []
    for layer in reversed(network.layers):
        if layer.output in needed:
            live.append(layer)
            needed.update(layer.inputs)
    network.layers = live[::-1]


class Editor:
    """Knows who makes and who reads each tensor while a rewrite goes through the layers."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.producers = {layer.output: layer for layer in network.layers}
        self.uses = network.uses()
        self.replaced: dict[Tensor, Tensor] = {}

    def private_producer(self, tensor: Tensor) -> Layer | None:
        """The layer that makes it, if nothing else reads it and the file gave it no scale."""
        is_private = self.uses[tensor] == 1 and tensor.quantization is None
        return self.producers.get(tensor) if is_private else None

    def absorb(self, producer: Layer, layer: Layer) -> None:
        """`producer` now does the work of both."""
        producer.output = layer.output
        self.producers[layer.output] = producer
        self.network.layers.remove(layer)

    def insert(self, before: Layer, layer: Layer) -> None:
        self.network.layers.insert(self.network.layers.index(before), layer)

    def bypass(self, layer: Layer, tensor: Tensor) -> None:
        """Later layers read `tensor` in place of the layer's output."""
        if layer.output not in self.network.outputs:
            self.replaced[layer.output] = tensor
            self.uses[tensor] += self.uses[layer.output] - 1


def apply(network: Network, rewrite: Callable[[Editor, Layer], None]) -> None:
    editor = Editor(network)
    for layer in list(network.layers):
        layer.inputs = [editor.replaced.get(tensor, tensor) for tensor in layer.inputs]
        rewrite(editor, layer)
    drop_unused(network)

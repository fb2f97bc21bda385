"""LSTM, GRU and RNN nodes."""

import math

import numpy as np

from dse.convert import operations, recurrent
from dse.convert.from_onnx.builder import Builder, translates
from dse.convert.from_onnx.graph import Node
from dse.convert.from_onnx.layout import Value, plain
from dse.convert.from_onnx.reference import DEFAULT_ACTIVATIONS, activations_of
from dse.convert.network import Array, Network, Tensor, floats
from dse.convert.source import UnsupportedError


@translates(*DEFAULT_ACTIVATIONS)
def _recurrent(builder: Builder, node: Node) -> list[Value]:
    network, attributes = builder.network, node.attributes
    batch_first = bool(attributes.get("layout"))
    layout = (1, 0, 2) if batch_first else plain(3)
    sequence = builder.place(builder.value(node), layout)
    (steps, batch, _), (sides, gates, units) = sequence.shape, builder.constant(node, 2).shape
    if np.any(builder.constant(node, 4, steps) != steps):
        raise UnsupportedError("its sequences differ in length; export without packing them")
    if (
        builder.constant(node, 7, 0).any()
        or attributes.get("clip")
        or attributes.get("input_forget")
    ):
        raise UnsupportedError("it has peepholes, coupled gates or a clip")
    if gates != units * {"RNN": 1, "GRU": 3, "LSTM": 4}[node.operator]:
        raise UnsupportedError(
            "its weights contradict its size, as PyTorch's do with proj_size; "
            "use a Linear after the layer instead"
        )
    biases = builder.constant(node, 3, np.zeros((sides, 2 * gates)))
    activations = [_activation(*each) for each in activations_of(node.operator, attributes)]
    count, name = len(DEFAULT_ACTIVATIONS[node.operator]), next(filter(None, node.outputs))
    firsts = [
        builder.operand(node, index, layout)
        if index < len(node.inputs) and node.inputs[index]
        else floats(np.zeros((sides, batch, units)))
        for index in ((5, 6) if node.operator == "LSTM" else (5,))
    ]

    results = []
    for side in range(sides):
        cell = recurrent.Cell(
            node.operator,
            input_weights=builder.constant(node, 1)[side],
            state_weights=builder.constant(node, 2)[side],
            input_bias=biases[side, :gates],
            state_bias=biases[side, gates:],
            activations=activations[side * count : (side + 1) * count],
            resets_after=bool(attributes.get("linear_before_reset")),
        )
        here = f"{name}/backward" if side else name
        states = [
            network.reshape(operations.part(network, each, 0, side, 1, here), (batch, units))
            for each in firsts
        ]
        reverse = bool(side) or attributes.get("direction") == "reverse"
        joined, lasts = recurrent.unroll(network, cell, sequence, states, reverse, here)
        results.append([joined, *lasts])

    # The directions lie side by side, as the next layer wants them.
    values = []
    for index, tensors in enumerate(zip(*results, strict=True)):
        tensor = operations.concatenate(network, tensors, 1, f"{name}/both")
        positions: Array = np.arange(math.prod(tensor.shape), dtype=np.int32)
        positions = positions.reshape(-1, batch, sides, units)
        positions = positions.swapaxes(0, 1) if batch_first else positions.swapaxes(1, 2)
        last = positions[:, 0] if batch_first else positions[0]
        values.append(Value(tensor, last if index else positions))
    return values[: len(node.outputs)]


def _activation(name: str, alpha: float, beta: float) -> recurrent.Activation:
    def hard_sigmoid(network: Network, tensor: Tensor, label: str) -> Tensor:
        return operations.clip(network, network.affine(tensor, label, alpha, beta), (0, 1), label)

    known = {
        "sigmoid": recurrent.activation("LOGISTIC"),
        "tanh": recurrent.activation("TANH"),
        "relu": recurrent.activation("CLIP", (0, math.inf)),
        "hardsigmoid": hard_sigmoid,
    }
    if name not in known:
        raise UnsupportedError(f"its activation is {name}, not one of {', '.join(known)}")
    return known[name]

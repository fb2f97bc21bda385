"""LSTM, GRU and simple RNN layers as steps that are all alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dse.convert import operations
from dse.convert.network import UNBOUNDED, Array, Network, Range, Step, Tensor, integers
from dse.convert.source import MAX_NODES, UnsupportedError

Activation = Callable[[Network, Tensor, str], Tensor]


def activation(kind: str, clip: Range = UNBOUNDED) -> Activation:
    return lambda network, tensor, name: network.add(kind, [tensor], name, tensor.shape, clip)


@dataclass(frozen=True)
class Cell:
    """One direction of one layer. Gates lie in ONNX's order: i, o, f, c and z, r, h."""

    kind: str
    input_weights: Array
    state_weights: Array
    input_bias: Array
    state_bias: Array
    activations: Sequence[Activation]
    resets_after: bool = False
    """A GRU's reset gate scales the product with the state, not the state."""
    cell_limit: float = 0.0


def unroll(
    network: Network,
    cell: Cell,
    sequence: Tensor,
    states: Sequence[Tensor],
    reverse: bool,
    name: str,
) -> tuple[Tensor, list[Tensor]]:
    """Takes steps × batch × features, and returns every step's output and the last states."""
    steps, batch, _ = sequence.shape
    driven = operations.dense(network, sequence, cell.input_weights, cell.input_bias, f"{name}/in")
    driven = network.reshape(driven, (steps * batch, len(cell.input_weights)))
    first = states = [held(network, each, f"{name}/start") for each in states]
    outputs = []
    for number, time in enumerate(range(steps)[:: -1 if reverse else 1]):
        start, here = len(network.layers), f"{name}/step{number}"
        row = operations.part(network, driven, 0, time * batch, batch, f"{here}/in")
        states = _CELLS[cell.kind](_Builder(network, cell, here), row, *states)
        outputs.append(states[0])
        network.mark(start, Step(name, "cell", number) if steps > 1 else None)
        if len(network.layers) > MAX_NODES:
            raise UnsupportedError(too_long(steps))
    for before, after in zip(first, states, strict=True):
        if after.step and before.name == f"{name}/start":
            before.step = after.step.at(-1)
    joined = operations.concatenate(network, outputs[:: -1 if reverse else 1], 0, name)
    return joined, list(states)


def too_long(steps: int | str) -> str:
    return (
        f"its {steps} steps make more than {MAX_NODES:,} nodes; export one step, with its state "
        "as inputs and outputs, or shorten the sequence with a strided convolution or pooling"
    )


def held(network: Network, tensor: Tensor, name: str) -> Tensor:
    """A first state as an activation, so that no pass makes the first step unlike the others."""
    if tensor.data is None:
        return tensor
    return network.add("RESHAPE", [tensor, integers(tensor.shape)], name, tensor.shape)


@dataclass(frozen=True)
class _Builder:
    network: Network
    cell: Cell
    name: str

    def recur(self, state: Tensor, gates: slice = slice(None)) -> Tensor:
        weights, bias = self.cell.state_weights[gates], self.cell.state_bias[gates]
        return operations.dense(self.network, state, weights, bias, f"{self.name}/recurrent")

    def part(self, tensor: Tensor, first: int, count: int = 1) -> Tensor:
        units = self.cell.state_weights.shape[1]
        name = f"{self.name}/gate{first}"
        return operations.part(self.network, tensor, 1, first * units, count * units, name)

    def activate(self, index: int, tensor: Tensor) -> Tensor:
        return self.cell.activations[index](self.network, tensor, f"{tensor.name}/activated")

    def add(self, left: Tensor, right: Tensor, name: str) -> Tensor:
        return self.network.arithmetic("ADD", left, right, f"{self.name}/{name}")

    def multiply(self, left: Tensor, right: Tensor, name: str) -> Tensor:
        return self.network.arithmetic("MUL", left, right, f"{self.name}/{name}")


def _simple(step: _Builder, row: Tensor, state: Tensor) -> list[Tensor]:
    return [step.activate(0, step.add(row, step.recur(state), "sum"))]


def _lstm(step: _Builder, row: Tensor, state: Tensor, memory: Tensor) -> list[Tensor]:
    sums = step.add(row, step.recur(state), "gates")
    admit, emit, keep = (step.activate(0, step.part(sums, index)) for index in range(3))
    news = step.multiply(admit, step.activate(1, step.part(sums, 3)), "admitted")
    memory = step.add(step.multiply(keep, memory, "kept"), news, "cell")
    if limit := step.cell.cell_limit:
        memory = operations.clip(step.network, memory, (-limit, limit), memory.name)
    return [step.multiply(emit, step.activate(2, memory), "state"), memory]


def _gru(step: _Builder, row: Tensor, state: Tensor) -> list[Tensor]:
    gated = 2 * state.shape[1]
    sums = step.add(step.part(row, 0, 2), step.recur(state, slice(gated)), "gates")
    keep, reset = (step.activate(0, step.part(sums, index)) for index in range(2))
    if step.cell.resets_after:
        recalled = step.multiply(reset, step.recur(state, slice(gated, None)), "reset")
    else:
        recalled = step.recur(step.multiply(reset, state, "reset"), slice(gated, None))
    candidate = step.activate(1, step.add(step.part(row, 2), recalled, "candidate"))
    admit = step.network.affine(keep, f"{step.name}/admit", -1, np.ones(1))
    news = step.multiply(admit, candidate, "admitted")
    return [step.add(step.multiply(keep, state, "kept"), news, "state")]


_CELLS: dict[str, Callable[..., list[Tensor]]] = {"RNN": _simple, "LSTM": _lstm, "GRU": _gru}

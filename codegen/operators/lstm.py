"""UNIDIRECTIONAL_SEQUENCE_LSTM, with TFLite Micro's arithmetic.

The input's share of every gate does not depend on the state, so it is one convolution over all
the time steps. A second layer goes through them, and updates the state where it lies.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite

from codegen.dtype import DType
from codegen.graph import Axis, Layer, Operator, Span, State, Tensor
from codegen.operators.checks import NEW_SCALES, UnsupportedError, operands, quantized, scaling
from codegen.operators.convolution import Conv
from codegen.operators.matrices import biases_of, stacked_matrices
from codegen.operators.node import Node
from codegen.operators.registry import imports

# Each of these lists the gates in the order input, forget, cell, output.
_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES = range(1, 5), range(5, 9), range(12, 16)
_HIDDEN, _CELL = 18, 19
_EXTRAS = {"peepholes": range(9, 12), "a projection": (16, 17), "layer norms": range(20, 24)}
GATE_BITS, LEVEL_BITS = 12, 15
"""Fractional, before and after a gate's function."""

Scaling = tuple[int, int]


@dataclass(frozen=True, eq=False, kw_only=True)
class Lstm(Operator):
    """Takes the input's share of the gates, with time down the rows, and the two states."""

    recurrent: Layer[Conv]
    """The layer from the hidden state to its share of the gates."""
    kept: Scaling
    """The scaling of the forget gate times the cell."""
    added: Scaling
    """The scaling of the input gate times the cell gate."""
    shown: Scaling
    """The scaling of the output gate times the cell's tanh."""
    cell_bits: int
    cell_range: tuple[int, int]

    def is_rowwise(self, layer: Layer[Any]) -> bool:
        """A map of one column has no patches, so each row is computed once, and in order."""
        return True

    def reads(self, layer: Layer[Any], slot: int, axis: Axis, span: Span) -> Span:
        return super().reads(layer, slot, axis, span) if slot else span

    def macs(self, layer: Layer[Any]) -> int:
        return layer.output.rows * self.recurrent.op.macs(self.recurrent)


@imports(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    note="[keeps its state](state.md); a batch of 1, either time order, cell clip",
    state_slots=(_HIDDEN, _CELL),
)
def _import_lstm(node: Node) -> None:
    options = node.options(tflite.UnidirectionalSequenceLSTMOptions)
    _refuse_extras(node, options)
    source, hidden, _ = operands(node.input(0), node.input(_HIDDEN), node.output)
    cell = quantized(node.input(_CELL), [DType.INT16])
    if len(source.shape) != 3 or source.shape[options.TimeMajor()] != 1:
        raise UnsupportedError(
            f"{source.name} is no batch of one sequence; export with batch size 1"
        )
    steps, units = source.columns * source.rows, node.input(_RECURRENT_WEIGHTS[0]).channels
    if hidden.size != units or cell.size != units:
        raise UnsupportedError("its states and its weights differ in size; export the model again")
    output = node.shaped((*source.shape[:2], units)).view(1, steps, 1, units)
    source = source.view(1, steps, 1, source.channels)
    hidden, cell = (node.memory.take(state).view(1, 1, 1, units) for state in (hidden, cell))

    gate = Tensor(-1, f"gates of {output.name}", (), DType.INT16, 2.0**-GATE_BITS)
    gates = node.intermediate(gate, 1, steps, 1, 4 * units)
    bias = np.hstack([biases_of(node.input(s), units, source.dtype.accumulator) for s in _BIASES])
    weights = [node.input(slot) for slot in _INPUT_WEIGHTS]
    node.emit(stacked_matrices(source, weights, units, bias, gates), (source,), gates)

    weights = [node.input(slot) for slot in _RECURRENT_WEIGHTS]
    matrix = stacked_matrices(hidden, weights, units, np.zeros_like(bias), gates)
    shares = gate.view(1, 1, 1, 4 * units)
    recurrent = Layer(node.index, node.operator, matrix, (hidden,), shares, part=1)
    op = _recurrence(recurrent, hidden, cell, options.CellClip())
    node.layers.append(Layer(node.index, node.operator, op, (gates, hidden, cell), output, part=2))
    # TFLite resets a state of bytes to its zero point, and any other to 0.
    for state in (hidden, cell):
        first = np.full(units, state.zero_point * (state.dtype is DType.INT8))
        node.memory.owned.append(State(state, state, first, "in place"))


def _refuse_extras(node: Node, options: Any) -> None:
    extras = [name for name, slots in _EXTRAS.items() if any(map(node.optional, slots))]
    extras += ["no input gate"] * (node.optional(_INPUT_WEIGHTS[0]) is None)
    extras += ["diagonal weights"] * bool(options.DiagonalRecurrentTensors())
    if options.FusedActivationFunction() != tflite.ActivationFunctionType.TANH:
        extras.append("an activation other than tanh")
    if extras:
        raise UnsupportedError(
            f"it has {' and '.join(extras)}, which TFLite Micro does not compute; use a plain LSTM"
        )


def _recurrence(recurrent: Layer[Conv], hidden: Tensor, cell: Tensor, clip: float) -> Lstm:
    level, cell_bits = 2.0**-LEVEL_BITS, -round(math.log2(cell.scale))
    if not 0 <= cell_bits <= 24:
        raise UnsupportedError(f"the scale of {cell.name} is out of range; {NEW_SCALES}")
    most = int(min(clip / cell.scale, 2**15 - 1)) if clip > 0 else None
    return Lstm(
        recurrent=recurrent,
        kept=scaling(level, largest=2**30),
        added=scaling(level * level / cell.scale, largest=2**30),
        shown=scaling(level * level / hidden.scale, largest=2**30),
        cell_bits=cell_bits,
        cell_range=cell.limits if most is None else (-most, most),
    )

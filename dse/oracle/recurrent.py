"""The integer LSTM and SVDF as TFLite Micro computes them. LiteRT's own round differently."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from dse.oracle import rewrite
from dse.oracle.arithmetic import times
from dse.oracle.litert import interpreter_of
from dse.oracle.stand_ins import Array, Tensors, quantization_of, steps_of
from dse.tflite.writer import OMITTED, Quantization, Writer

Step = Callable[[Tensors], Tensors]
_STATE_SLOTS = {"UNIDIRECTIONAL_SEQUENCE_LSTM": (18, 19), "SVDF": (4,)}
_GATE_SCALE, _LEVEL_SCALE = 2.0**-12, 2.0**-15


def states_of(file: Writer, operator: Any) -> Tensors:
    """The variable tensors of an operator that is computed here, as a reset leaves them."""
    slots, tensors = _STATE_SLOTS.get(file.operator_name(operator), ()), file.graph.tensors
    if not slots or rewrite.dtype_of(tensors[operator.inputs[0]]) == "float32":
        return {}
    states = {}
    for index in (int(operator.inputs[slot]) for slot in slots):
        dtype = rewrite.dtype_of(tensors[index])
        zero = quantization_of(tensors[index])[1] if dtype == "int8" else 0
        states[index] = np.full(rewrite.shape_of(tensors[index]), zero, dtype)
    return states


def stand_in(file: Writer, operator: Any) -> Step | None:
    """It gives the operator's output, and its states' next values."""
    if not states_of(file, operator):
        return None
    cell = _Cell(file, operator)
    return cell.svdf if file.operator_name(operator) == "SVDF" else cell.lstm


class _Cell:
    def __init__(self, file: Writer, operator: Any) -> None:
        self._options, self._output = operator.builtinOptions, int(operator.outputs[0])
        self._indices = [int(index) for index in operator.inputs]
        self._tensors = [file.graph.tensors[index] for index in self._indices]
        self._result = file.graph.tensors[self._output]
        self._constants = {
            slot: rewrite.values_of(file, index).astype(np.int64)
            for slot, index in enumerate(self._indices)
            if slot and index != OMITTED and not self._tensors[slot].isVariable
        }

    def lstm(self, known: Tensors) -> Tensors:
        source, hidden, cells = (known[self._indices[slot]] for slot in (0, 18, 19))
        (hidden_scale, hidden_zero), cell_scale = (
            quantization_of(self._tensors[18]),
            self._scale(19),
        )
        sequences = source.swapaxes(0, 1) if not self._options.timeMajor else source
        state, cell = (x.reshape(sequences.shape[1], -1).astype(np.int64) for x in (hidden, cells))
        clip, results = min(self._options.cellClip / cell_scale, 2**15 - 1), []
        for values in sequences:
            entry, forget, news, exit_ = (
                _function("TANH" if gate == 2 else "LOGISTIC", _GATE_SCALE)[
                    _within(
                        _within(self._product(0, values, 1 + gate, _GATE_SCALE, 12 + gate))
                        + _within(self._product(18, state, 5 + gate, _GATE_SCALE))
                    )
                ]
                for gate in range(4)
            )
            added = _within(times(entry * news, _LEVEL_SCALE**2 / cell_scale))
            cell = _within(_within(times(forget * cell, _LEVEL_SCALE)) + added)
            cell = np.clip(cell, -int(clip), int(clip)) if clip > 0 else cell
            squashed = _function("TANH", 2.0 ** round(np.log2(cell_scale)))[cell]
            shown = times(exit_ * squashed, _LEVEL_SCALE**2 / hidden_scale) + hidden_zero
            results.append(state := _within(shown, hidden.dtype))
        return {
            self._output: np.stack(results, int(not self._options.timeMajor)).astype(hidden.dtype),
            self._indices[18]: state.astype(hidden.dtype).reshape(hidden.shape),
            self._indices[19]: cell.astype(cells.dtype).reshape(cells.shape),
        }

    def svdf(self, known: Tensors) -> Tensors:
        source, before, taps = known[self._indices[0]], known[self._indices[4]], self._constants[2]
        scale, zero_point = quantization_of(self._tensors[4])
        newest = _within(self._product(0, source, 1, scale) + zero_point, before.dtype)
        history = np.dstack([before.reshape(-1, *taps.shape)[..., 1:], newest])
        sums = ((history - zero_point) * taps).sum(axis=2)
        sums = sums.reshape(len(sums), -1, self._options.rank).sum(axis=2) + self._constants.get(
            3, 0
        )
        output_scale, output_zero = quantization_of(self._result)
        results = times(sums, scale * self._scale(2) / output_scale) + output_zero
        return {
            self._output: _within(results, np.int8).astype(np.int8),
            self._indices[4]: history.astype(before.dtype).reshape(before.shape),
        }

    def _product(
        self, slot: int, values: Array, weights: int, scale: float, bias: int = OMITTED
    ) -> Array:
        """Returns the product of the values of one input and the weights in another, in steps of
        `scale`.
        """
        sums = steps_of(self._tensors[slot], values) @ self._constants[weights].T
        sums += self._constants.get(bias, 0)
        factor = self._scale(slot) * self._scale(weights) / scale
        wide = rewrite.dtype_of(self._tensors[slot]) == "int16"
        return _times_once(sums, factor) if wide else times(sums, factor)

    def _scale(self, slot: int) -> float:
        return quantization_of(self._tensors[slot])[0]


def _times_once(sums: Array, factor: float) -> Array:
    """TFLite's product with a 64-bit sum: a multiplier of 15 bits, and one rounding."""
    fraction, exponent = np.frexp(factor)
    multiplier = min((int(fraction * 2**31 + 0.5) + 2**15) >> 16, 2**15 - 1)
    return np.asarray((sums * multiplier + (1 << 14 - int(exponent))) >> 15 - int(exponent))


def _within(values: Array, dtype: Any = np.int16) -> Array:
    return np.asarray(np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max))


@cache
def _function(name: str, scale: float) -> Array:
    """LiteRT's result for every int16 value. A negative one indexes it from the end."""
    values, file = np.arange(2**16).astype(np.int16), Writer()
    source = file.tensor("values", values.shape, "int16", Quantization(scale))
    result = file.tensor("levels", values.shape, "int16", Quantization(_LEVEL_SCALE))
    file.operator(name, [source], [result])
    interpreter = interpreter_of(file.finish([source], [result]))
    interpreter.set_tensor(source, values)
    interpreter.invoke()
    return np.asarray(interpreter.get_tensor(result), np.int64)

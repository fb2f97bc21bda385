"""The time steps of an LSTM: any convolution kernel and C for the cell, or one routine for both."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from codegen.asm import MAX_OFFSET, Routine
from codegen.cost import Calls, Effort, Traffic
from codegen.cost.operations import ALU, CALL, HIGH_PRODUCT, LOAD, LOOP, MULTIPLY, STORE
from codegen.dtype import DType
from codegen.graph import Array, Layer
from codegen.kernels.convolution.filters import bytes_to_halves, halves_to_words
from codegen.kernels.kernel import DSP_CORES, EVERY_CORE, Kernel
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.requantize.rounding import Scalings, prove
from codegen.kernels.signature import takes
from codegen.kernels.state.composite import Composite, padded
from codegen.kernels.state.lstm_unit import Units, units_routine
from codegen.operators.lstm import Lstm
from codegen.operators.sigmoid import KNOTS
from dse_base.target import Target

_GATE, _LEVEL = 2 * LOAD + 2 * ALU, LOAD + MULTIPLY + 14 * ALU
_UNIT = 4 * _GATE + 5 * _LEVEL + 3 * MULTIPLY + HIGH_PRODUCT + 22 * ALU + LOAD + 3 * STORE + LOOP
_CODE_BYTES, _DRIVER_BYTES = 560, 130
# Each knot of the logistic function in a low half, and the rise to the next in the high one.
_CHORDS: Array = np.diff(KNOTS, append=KNOTS[-1]) << 16 | KNOTS
_PRODUCTS = np.array([1 - 2**30]), np.array([2**30 - 1])
_MOST_FUSED_UNITS = MAX_OFFSET // 6


def _look_ups(units: int, target: Target) -> Traffic:
    """Each unit makes five. Values cluster, so about half of them miss a small cache."""
    return Traffic(target.flash_line_bytes, 2.5 * units, 0, 4 * len(_CHORDS))


class LstmSteps(Composite[Lstm]):
    template = "state/lstm.c.j2"
    types = takes(DType.INT16, DType.INT8, DType.INT16, gives=DType.INT8) + takes(
        DType.INT16, gives=DType.INT16
    )
    instruction_sets = EVERY_CORE

    @property
    def inner_layers(self) -> Sequence[Layer[Any]]:
        return [self.op.recurrent]

    @property
    def turns(self) -> int:
        return self.work.rows

    @property
    def buffer_bytes(self) -> int:
        return padded(self.op.recurrent.output.nbytes)

    def constants(self) -> Array:
        return _CHORDS

    @property
    def effort(self) -> Effort:
        units = self.turns * self.layer.output.channels
        return Effort(
            units * _UNIT + self.turns * (LOOP + 12 * ALU) + self.work.calls * CALL,
            _CODE_BYTES + 4 * len(_CHORDS),
            code=[Traffic(_CODE_BYTES, self.turns, self.turns)],
            constants=[_look_ups(units, self.target)],
        )


class FusedLstm(Kernel[Lstm]):
    """In a small layer, finishing the gates costs as much as their products."""

    template = "state/lstm_fused.c.j2"
    types = takes(DType.INT16, DType.INT8, DType.INT16, gives=DType.INT8)
    instruction_sets = DSP_CORES

    @property
    def family(self) -> str:
        return "recurrent"

    def applies(self) -> bool:
        fits = self.layer.output.channels <= _MOST_FUSED_UNITS and self.op.cell_bits <= 20
        return fits and self.op.cell_range[1] > 0 and self._proved is not None

    @cached_property
    def _proved(self) -> Units | None:
        weights = self._weights
        # 256 × −128 leaves a half no room for less.
        stackable = not ((weights[1::2] == -128) & (weights[::2] < 0)).any()
        return (self._proof(stacked=True) if stackable else None) or self._proof(stacked=False)

    @property
    def units(self) -> Units:
        assert self._proved is not None
        return self._proved

    @property
    def _weights(self) -> Array:
        """The recurrent weights, as [gate, unit, hidden value]."""
        count = self.layer.output.channels
        return self.op.recurrent.op.weights.reshape(4, count, count).astype(np.int64)

    def _proof(self, *, stacked: bool) -> Units | None:
        op, matrix, hidden = self.op, self.op.recurrent, self.layer.inputs[1]
        count, sums = hidden.channels, matrix.op.accumulator_ranges(matrix)
        every = Scalings(
            matrix.op.multipliers, matrix.op.exponents, sums, 0, matrix.op.clamp, False, 16
        )
        proofs = [
            prove(every.select(np.arange(count) + gate * count), 1 + 8 * (stacked and gate % 2))
            for gate in range(4)
        ]
        for scaling, like in (
            (op.kept, matrix.output),
            (op.added, matrix.output),
            (op.shown, hidden),
        ):
            multiplier, exponent = np.array(scaling)[:, None]
            form = like.zero_point, like.limits, False, 8 * like.dtype.size
            proofs.append(prove(Scalings(multiplier, exponent, _PRODUCTS, *form), 0))
        roundings = [proof[0] for proof in proofs if proof and proof[0].constants]
        if len(roundings) < len(proofs):
            return None
        *gates, kept, added, shown = roundings
        return Units(count, stacked, tuple(gates), kept, added, shown, op.cell_bits, op.cell_range)

    @cached_property
    def routine(self) -> Routine:
        return units_routine(self.units, self.target)

    def constants(self) -> Array:
        weights = np.pad(self._weights, ((0, 0), (0, 0), (0, self.units.width % 2)))
        lower, upper = weights[::2], weights[1::2]
        halves = (upper << 8) + lower if self.units.stacked else bytes_to_halves(lower, upper)
        words = halves_to_words(halves[..., ::2], halves[..., 1::2])
        return np.concatenate([_CHORDS, words.transpose(1, 2, 0).ravel()])

    @property
    def scratch_bytes(self) -> int:
        """An address, the widened hidden state and, for plain C, its share of the gates."""
        return 4 + 4 * self.units.steps + 8 * self.units.width

    @property
    def effort(self) -> Effort:
        steps, entries, count = self.work.rows, self.work.calls, self.units.width
        code, weights = self.routine.code_bytes + _DRIVER_BYTES, 8 * count * self.units.steps
        widening = count * (LOAD + 2 * STORE + 2 * ALU + LOOP)
        return Effort(
            (steps + entries) * widening + steps * (LOOP + 10 * ALU) + entries * CALL,
            code + weights + 4 * len(_CHORDS),
            [Calls(self.routine, steps, {})],
            code=[Traffic(code, steps, entries)],
            constants=[Traffic(weights, steps, entries), _look_ups(steps * count, self.target)],
        )


register(Lstm, "fused", FusedLstm)
register(Lstm, PORTABLE, LstmSteps, portable=True)
register(Lstm, "fastest", LstmSteps, portable=False)

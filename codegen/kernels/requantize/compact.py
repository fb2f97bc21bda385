"""A channel's constants in two words, for routines that serve many layers.

The first holds the bias above the right shift, and the second is the multiplier. The offset follows
from the shift and the layer's zero point.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from codegen.asm import Block, Operand
from codegen.graph import Array
from codegen.kernels.requantize.rounding import Rounding, Scalings, prove


class Compact(NamedTuple):
    """The same for all layers with this kind of result."""

    rounding: Rounding
    """It takes a multiplier, an offset and a shift."""
    extra_bits: int
    """How much finer than the plainest rounding's its product is."""

    @property
    def name(self) -> str:
        """Tells it from any other, in C."""
        rounding = self.rounding
        parts = ["u8" if rounding.unsigned else "s8", *["ties"] * (rounding.sign != "none")]
        if shift := rounding.pre_shift - self.extra_bits:
            parts.append(f"{'left' if shift > 0 else 'right'}{abs(shift)}")
        parts += ["fine"] * rounding.finer
        if rounding.clamp != rounding.limits:
            parts += [str(bound - rounding.limits[0]) for bound in rounding.clamp]
        return "_".join(parts)

    @property
    def nudge(self) -> int:
        """The first rounding, where the offset holds it."""
        return 1 << self.extra_bits >> 1

    def words(self, scalings: Scalings, biases: Array) -> Array:
        """A row for each channel."""
        shifts = np.maximum(-scalings.exponents, 0) + self.extra_bits
        return np.stack([(biases << 8) + shifts, scalings.multipliers], axis=1)

    def offset(self, block: Block, first_word: Operand, zero_term: Operand) -> Operand:
        """`zero_term` is twice the zero point, plus one. A shift looks only at the low byte."""
        offset = block.op("asr", block.op("lsl", zero_term, first_word), 1)
        return block.op("add", offset, self.nudge) if self.nudge else offset


def compact(scalings: Scalings, spare_bits: int, biases: Array) -> Compact | None:
    """Returns None unless every channel shifts right and its bias fits three bytes."""
    proved = prove(scalings, spare_bits)
    if proved is None or scalings.exponents.max() >= 0 or abs(biases).max() >= 2**23:
        return None
    rounding = replace(proved[0], shift=None, constants=None, packed=False)
    return Compact(rounding, (spare_bits - 1) * rounding.finer)

"""TFLite's requantisation on Armv6-M, which has no 64-bit product and no saturation.

The sum and the multiplier are each split into signed halves, whose four products give the high
word. A right shift leaves the last bit that it drops in the carry, so each rounding is one ADCS.
Nothing branches, so the time does not depend on the data.
"""

from typing import NamedTuple

import numpy as np

from codegen.asm import Block, Operand
from codegen.graph import Array
from codegen.kernels.requantize.rounding import Scalings

ZERO_TERM = "zero term"
"""The slot that holds the zero point less the upper end of the clamp."""
# Up to this, the products of the halves can be added in a word.
_LARGEST_SUM = 2**31 - 2**17


class Halves(NamedTuple):
    high: Operand
    low: Operand

    @classmethod
    def of(cls, block: Block, word: Operand) -> "Halves":
        """Unpacks a word of `multiplier_words`."""
        return cls(block.op("lsrs", word, 16), block.op("sxth", word))


class NarrowRounding(NamedTuple):
    """The same for all layers with this kind of result."""

    ties: bool
    """Negative results are kept, so it matters that their ties round away from zero."""
    lowest: int
    """The lower end of the clamp, as a byte."""
    width: int

    @classmethod
    def of(cls, scalings: Scalings) -> "NarrowRounding | None":
        """Returns None unless the results are bytes and every channel shifts right."""
        (low, high), (least, most) = scalings.sums, scalings.clamp
        too_large = np.maximum(-low, high).max() > _LARGEST_SUM
        if scalings.bits != 8 or scalings.exponents.max() >= 0 or too_large:
            return None
        return cls(least < scalings.zero_point, least % 256, most - least)

    @property
    def name(self) -> str:
        """Tells it from any other, in C."""
        whole = {0: "u8", 128: "s8"}.get(self.lowest) if self.width == 255 else None
        return (whole or f"{self.lowest}_plus_{self.width}") + "_ties" * self.ties

    def emit(self, block: Block, total: Operand, multiplier: Halves, shift: Operand) -> None:
        """Turns a sum into a result, which is in its low byte. So is `shift`."""
        middle = block.op("sxth", total)
        block.update("subs", total, middle)
        lowest = block.op("movs", middle)
        block.update("muls", lowest, multiplier.low)
        block.update("asrs", lowest, 16)
        block.update("muls", middle, multiplier.high)
        block.update("adds", middle, lowest)
        crossed = block.op("asrs", total, 16)
        block.update("muls", crossed, multiplier.low)
        block.update("adds", middle, crossed)
        block.update("asrs", total, 15)
        block.update("muls", total, multiplier.high)
        block.update("asrs", middle, 15)
        block.update("adcs", total, middle)
        if self.ties:
            block.update("adds", total, block.op("asrs", total, 31))
        zero_term = block.restore(ZERO_TERM)
        block.update("asrs", total, shift)
        block.update("adcs", total, zero_term)
        block.update("ands", total, block.op("asrs", total, 31))
        block.update("adds", total, self.width)
        block.update("bics", total, block.op("asrs", total, 31))
        if self.lowest:
            block.update("adds", total, self.lowest)


def multiplier_words(multipliers: Array) -> Array:
    """The low half is signed, so the high one takes up its sign."""
    return np.asarray(multipliers + ((multipliers & 0x8000) << 1))


def zero_term_of(scalings: Scalings) -> int:
    return scalings.zero_point - scalings.clamp[1]

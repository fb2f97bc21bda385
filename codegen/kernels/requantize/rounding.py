"""TFLite's double-rounding requantisation in three to five instructions.

With multiplier M, right shift s and zero point z, both roundings of a sum x come to

    (SMMULR(2x, M) + (1 << s >> 1) + (z << s) - (x < 0 and s > 0)) >> s

SMMLAR adds the constant for free. Under a ReLU the sign term changes nothing. Each shortcut is
taken only where the bounds on the sums prove it; `prove` gives None where the whole form could
overflow, and the layer then keeps its portable kernel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from codegen.asm import (
    Block,
    Operand,
    Shifted,
)
from codegen.graph import Array, Ranges

Sign = Literal["none", "always", "if_shifted"]


@dataclass(frozen=True)
class Scalings:
    """What is to be done to the sums of some channels."""

    multipliers: Array
    exponents: Array
    sums: Ranges
    zero_point: int
    clamp: tuple[int, int]
    unsigned: bool
    bits: int = 8
    """The width of a result."""

    def select(self, channels: Array) -> "Scalings":
        sums = self.sums[0][channels], self.sums[1][channels]
        return Scalings(
            self.multipliers[channels],
            self.exponents[channels],
            sums,
            self.zero_point,
            self.clamp,
            self.unsigned,
            self.bits,
        )


@dataclass(frozen=True)
class Rounding:
    """The instructions that turn a sum into a byte, and the words that they read."""

    pre_shift: int
    """Left, or right if negative: brings the accumulator to the scale that the rest expects."""
    left_shifts: bool
    """Multipliers of 1 or more differ in their left shifts, so each channel has its own."""
    finer: bool
    """The accumulator keeps more than one spare bit, and the offset holds the rounding."""
    sign: Sign
    shift: int | None
    """The right shift, if all channels share it."""
    constants: tuple[int, int] | None
    """The multiplier and the offset, if all channels share them."""
    packed: bool
    """One word holds the offset and, in its low byte where ASR looks, the shift."""
    clamp: tuple[int, int]
    unsigned: bool
    bits: int = 8

    @property
    def limits(self) -> tuple[int, int]:
        return _limits(self.unsigned, self.bits)

    @property
    def words(self) -> int:
        if self.constants:
            return 0
        return 2 + self.left_shifts + (self.shift is None and not self.packed)

    def emit(
        self,
        block: Block,
        sums: Sequence[Operand],
        next_word: Callable[[], Operand],
        constants: Sequence[Operand] = (),
    ) -> None:
        """Requantise one channel's `sums` in place."""
        for total in sums if self.pre_shift else ():
            block.update("lsl" if self.pre_shift > 0 else "asr", total, abs(self.pre_shift))
        if self.left_shifts:
            left = next_word()
            for total in sums:
                block.update("lsl", total, left)
        if self.constants:
            multiplier, offset = constants or [block.constant(c) for c in self.constants]
        else:
            multiplier, offset = next_word(), next_word()
        shift = offset
        if self.packed:
            offset = block.op("asr", shift, 8)
        elif self.shift is None:
            shift = next_word()
        for total in sums:
            addend = self._addend(block, total, offset, shift)
            block.update("smmla" if self.finer else "smmlar", total, multiplier, addend)
            if self.shift is None:
                block.update("asr", total, shift)
            saturate(block, total, self.shift or 0, self.clamp, self.unsigned, self.bits)

    def _addend(self, block: Block, total: Operand, offset: Operand, shift: Operand) -> Operand:
        if self.sign == "none":
            return offset
        sign = Shifted(total, "asr", 31)
        if self.sign == "always":
            return block.op("add", offset, sign)
        borrow = block.op("and", shift, sign)
        block.op("usat", 1, borrow, into=borrow)
        return block.op("sub", offset, borrow)


def _limits(unsigned: bool, bits: int) -> tuple[int, int]:
    return (0, 2**bits - 1) if unsigned else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def saturate(
    block: Block, value: Operand, shift: int, clamp: tuple[int, int], unsigned: bool, bits: int = 8
) -> None:
    """Shift right and clamp; in one instruction when the clamp is the type's own."""
    opcode, limits = "usat" if unsigned else "ssat", _limits(unsigned, bits)
    block.op(opcode, bits, Shifted(value, "asr", shift), into=value)
    for bound, limit, beyond in zip(clamp, limits, ("lt", "gt"), strict=True):
        if bound != limit:
            block.compare(value, bound)
            block.set_if(beyond, value, bound)


def prove(scalings: Scalings, spare_bits: int) -> tuple[Rounding, Array] | None:
    """The cheapest exact Rounding of accumulators that hold sum × 2^spare_bits.

    Also gives the words that it reads, a row for each channel.
    """
    left, right = np.maximum(scalings.exponents, 0), np.maximum(-scalings.exponents, 0)
    offsets = (1 << right >> 1) + (scalings.zero_point << right)
    if not _nothing_overflows(scalings, np.maximum(spare_bits, left + 1), offsets):
        return None
    sign, extra = _sign_term(scalings, right), spare_bits - 1
    finer = sign == "none" and not left.any() and _offset_holds_rounding(offsets, right, extra)
    if finer:
        offsets, right = (offsets << extra) + (1 << extra >> 1), right + extra

    one_shift = sign != "if_shifted" and len(set(right)) == 1
    one_left = len(set(left)) == 1
    uniform = one_shift and one_left and len(set(scalings.multipliers)) == 1
    packed = not one_shift and sign != "if_shifted" and _leaves_a_byte_free(offsets)
    rounding = Rounding(
        pre_shift=0 if finer else one_left * int(left[0]) - extra,
        left_shifts=not one_left,
        finer=finer,
        sign=sign,
        shift=int(right[0]) if one_shift else None,
        constants=(int(scalings.multipliers[0]), int(offsets[0])) if uniform else None,
        packed=packed,
        clamp=scalings.clamp,
        unsigned=scalings.unsigned,
        bits=scalings.bits,
    )
    words = [left] * rounding.left_shifts + [scalings.multipliers]
    words += [(offsets << 8) + right] if packed else [offsets, right]
    return rounding, np.stack(words, axis=1)[:, : rounding.words]


def _nothing_overflows(scalings: Scalings, bits: Array, offsets: Array) -> bool:
    """A sum shifted left by `bits` fits a word. Its product and its offset are under 2^30."""
    low, high = scalings.sums
    return bool((np.maximum(-low, high) < 2**31 >> bits).all() and abs(offsets).max() < 2**30)


def _sign_term(scalings: Scalings, right: Array) -> Sign:
    """Ties round away from zero, which shows only in a negative sum that is shifted and kept."""
    negative = scalings.sums[0] < 0
    if scalings.clamp[0] >= scalings.zero_point or not (negative & (right > 0)).any():
        return "none"
    return "if_shifted" if (negative & (right == 0)).any() else "always"


def _offset_holds_rounding(offsets: Array, right: Array, extra: int) -> bool:
    """With `extra` more bits in the product, adding half of their unit is the first rounding."""
    return bool(extra > 0 and abs(offsets).max() < 2**29 >> extra and right.max() + extra < 32)


def _leaves_a_byte_free(offsets: Array) -> bool:
    return bool(abs(offsets).max() < 2**23)

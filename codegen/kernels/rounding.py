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

from codegen.graph import Array, Ranges
from codegen.thumb import Block, Operand


@dataclass(frozen=True)
class Scalings:
    """What is to be done to the sums of some channels."""

    multipliers: Array
    exponents: Array
    sums: Ranges
    zero_point: int
    clamp: tuple[int, int]
    unsigned: bool

    def select(self, channels: Array) -> "Scalings":
        sums = self.sums[0][channels], self.sums[1][channels]
        return Scalings(
            self.multipliers[channels],
            self.exponents[channels],
            sums,
            self.zero_point,
            self.clamp,
            self.unsigned,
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
    sign: Literal["none", "always", "if_shifted"]
    shift: int | None
    """The right shift, if all channels share it."""
    constants: tuple[int, int] | None
    """The multiplier and the offset, if all channels share them."""
    packed: bool
    """One word holds the offset and, in its low byte where ASR looks, the shift."""
    clamp: tuple[int, int]
    unsigned: bool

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
            opcode = "lsl" if self.pre_shift > 0 else "asr"
            block.op(f"{opcode} {{0}}, {{0}}, #{abs(self.pre_shift)}", total)
        if self.left_shifts:
            left = next_word()
            for total in sums:
                block.op("lsl {0}, {0}, {1}", total, left)
        if self.constants:
            multiplier, offset = constants or [block.constant(c) for c in self.constants]
        else:
            multiplier, offset = next_word(), next_word()
        shift = offset
        if self.packed:
            offset = block.compute("asr {}, {}, #8", shift)
        elif self.shift is None:
            shift = next_word()
        for total in sums:
            addend = self._addend(block, total, offset, shift)
            opcode = "smmla" if self.finer else "smmlar"
            block.op(f"{opcode} {{0}}, {{0}}, {{1}}, {{2}}", total, multiplier, addend)
            if self.shift is None:
                block.op("asr {0}, {0}, {1}", total, shift)
            saturate(block, total, self.shift or 0, self.clamp, self.unsigned)

    def _addend(self, block: Block, total: Operand, offset: Operand, shift: Operand) -> Operand:
        if self.sign == "none":
            return offset
        if self.sign == "always":
            return block.compute("add {}, {}, {}, asr #31", offset, total)
        borrow = block.compute("and {}, {}, {}, asr #31", shift, total)
        block.op("usat {0}, #1, {0}", borrow)
        return block.compute("sub {}, {}, {}", offset, borrow)


def saturate(
    block: Block, value: Operand, shift: int, clamp: tuple[int, int], unsigned: bool
) -> None:
    """Shift right and clamp; in one instruction when the clamp is the type's own."""
    opcode, limits = ("usat", (0, 255)) if unsigned else ("ssat", (-128, 127))
    block.op(f"{opcode} {{0}}, #8, {{0}}" + (f", asr #{shift}" if shift else ""), value)
    for bound, limit, beyond in zip(clamp, limits, ("lt", "gt"), strict=True):
        if bound != limit:
            block.op(f"cmp {{}}, #{bound}" if bound >= 0 else f"cmn {{}}, #{-bound}", value)
            block.op(f"it {beyond}")
            move = f"mov{beyond} {{}}, #{bound}" if bound >= 0 else f"mvn{beyond} {{}}, #{~bound}"
            block.op(move, value)


def prove(scalings: Scalings, spare_bits: int) -> tuple[Rounding, Array] | None:
    """The cheapest exact Rounding of accumulators that hold sum × 2^spare_bits.

    Also gives the words that it reads, a row for each channel.
    """
    low, high = scalings.sums
    left, right = np.maximum(scalings.exponents, 0), np.maximum(-scalings.exponents, 0)
    largest = np.maximum(-low, high)
    offsets = (1 << right >> 1) + (scalings.zero_point << right)
    if (largest >= 2**31 >> np.maximum(spare_bits, left + 1)).any() or abs(offsets).max() >= 2**30:
        return None

    signed = (low < 0) & (scalings.clamp[0] < scalings.zero_point)
    sign: Literal["none", "always", "if_shifted"] = "none"
    if (signed & (right > 0)).any():
        sign = "if_shifted" if (signed & (right == 0)).any() else "always"
    if sign == "always" and ((low < 0) & (right == 0)).any():
        sign = "if_shifted"

    extra = spare_bits - 1
    finer = bool(extra > 0 and sign == "none" and not left.any())
    finer = finer and abs(offsets).max() < 2**29 >> extra and right.max() + extra < 32
    if finer:
        offsets, right = (offsets << extra) + (1 << extra >> 1), right + extra

    one_shift = sign != "if_shifted" and len(set(right)) == 1
    one_left = len(set(left)) == 1
    uniform = one_shift and one_left and len(set(scalings.multipliers)) == 1
    packed = not one_shift and sign != "if_shifted" and abs(offsets).max() < 2**23
    rounding = Rounding(
        pre_shift=0 if finer else one_left * int(left[0]) - extra,
        left_shifts=not one_left,
        finer=bool(finer),
        sign=sign,
        shift=int(right[0]) if one_shift else None,
        constants=(int(scalings.multipliers[0]), int(offsets[0])) if uniform else None,
        packed=bool(packed),
        clamp=scalings.clamp,
        unsigned=scalings.unsigned,
    )
    words = [left] * rounding.left_shifts + [scalings.multipliers]
    words += [(offsets << 8) + right] if packed else [offsets, right]
    return rounding, np.stack(words, axis=1)[:, : rounding.words]

"""Requantisation in two instructions, with one shift for channels whose scales differ.

Under a ReLU, TFLite's two roundings come to one: a staircase with up to 255 steps, at sums that
are known. Any line whose floor has its steps at the same sums gives the same bytes. So each
channel's multiplier is rounded to suit a shift that all can share, and an offset is found that
leaves every step where it was. The offset is in two parts: a word that SMMLA adds, and a small
number that joins the bias and supplies the fraction.
"""

from typing import NamedTuple

import numpy as np

from codegen.graph import Array
from codegen.kernels.requantize.rounding import Rounding, Scalings, prove

# Products of a step's sum and a multiplier must stay within 63 bits.
_LONGEST_SHIFT = 21
_BIAS_CHANGES = np.arange(4096)
_MULTIPLIER_CHANGES = (0, 1, -1)
_FAR = 2**62


class Proof(NamedTuple):
    rounding: Rounding
    words: Array
    """What the rounding reads: a row for each channel."""
    bias_changes: Array
    """What must be added to each channel's bias."""


def cheapest_rounding(scalings: Scalings, spare_bits: int) -> Proof | None:
    """Does what `prove` does, but may change the biases to save an instruction or two for each
    value.
    """
    proved = prove(scalings, spare_bits)
    if proved is None:
        return None
    rounding, words = proved
    one_line = rounding.sign == "none" and scalings.bits == 8 and (scalings.multipliers > 0).all()
    if (
        one_line
        and (rounding.shift is None or rounding.pre_shift)
        and scalings.exponents.max() <= 0
    ):
        return _fitted(scalings, spare_bits) or _unchanged(rounding, words)
    return _unchanged(rounding, words)


def _unchanged(rounding: Rounding, words: Array) -> Proof:
    return Proof(rounding, words, np.zeros(len(words), np.int64))


def _fitted(scalings: Scalings, spare_bits: int) -> Proof | None:
    right, (low, high) = -scalings.exponents, scalings.sums
    shift = min(int(right.min()) + spare_bits - 1, _LONGEST_SHIFT)
    too_large = np.maximum(-low, high + len(_BIAS_CHANGES)).max() >= 2**31 >> spare_bits
    if shift < 0 or right.max() > _LONGEST_SHIFT or too_large:
        return None
    dropped = right + spare_bits - 1 - shift
    nearest = (scalings.multipliers + (1 << dropped >> 1)) >> dropped
    levels, steps = _staircase(scalings)
    words, changes = np.zeros((len(right), 2), np.int64), np.zeros(len(right), np.int64)
    left = np.arange(len(right))
    for change in _MULTIPLIER_CHANGES:
        multipliers = np.clip(nearest[left] + change, 1, 2**31 - 1)
        slopes, reach = multipliers << spare_bits, (low[left], high[left])
        least, beyond = _offsets(levels << 32 + shift, steps[left], reach, slopes)
        words[left, 0] = multipliers
        words[left, 1], changes[left], found = _split(least, beyond, slopes)
        if not len(left := left[~found]):
            break
    if len(left) or abs(words[:, 1]).max() >= 2**30:
        return None
    rounding = Rounding(
        pre_shift=0,
        left_shifts=False,
        finer=True,
        sign="none",
        shift=shift,
        constants=None,
        packed=False,
        clamp=scalings.clamp,
        unsigned=scalings.unsigned,
    )
    return Proof(rounding, words, changes)


def _staircase(scalings: Scalings) -> tuple[Array, Array]:
    """Each result above the least, and for each channel the least sum that gives it."""
    levels = np.arange(scalings.clamp[0], scalings.clamp[1], dtype=np.int64) + 1
    right = -scalings.exponents[:, None]
    halves = 2**30 + ((1 << right >> 1) << 31)
    needed = ((levels - scalings.zero_point) << 31 + right) - halves
    return levels, -(-needed // scalings.multipliers[:, None])


def _offsets(
    heights: Array, steps: Array, reach: tuple[Array, Array], slopes: Array
) -> tuple[Array, Array]:
    """The least offset that gets to each height by its step, and the least that gets there early.

    A step that no sum reaches, or that all do, binds only at the end of the sums' range.
    """
    low, high, slopes = reach[0][:, None], reach[1][:, None], slopes[:, None]
    by_then = np.where(steps <= high, heights - np.clip(steps, low, high) * slopes, -_FAR)
    early = np.where(steps > low, heights - np.clip(steps - 1, low, high) * slopes, _FAR)
    least, beyond = by_then.max(axis=1, initial=-_FAR), early.min(axis=1, initial=_FAR)
    return np.where(least == -_FAR, beyond - 2**33, least), beyond


def _split(least: Array, beyond: Array, slopes: Array) -> tuple[Array, Array, Array]:
    """A word and a change of bias with word × 2^32 + change × slope in the range, where found."""
    changes = np.zeros(len(least), np.int64)
    width = beyond - least
    hard = np.flatnonzero((-least % 2**32 >= width) & (width > 0))
    excess = (_BIAS_CHANGES * slopes[hard, None] - least[hard, None]) % 2**32
    changes[hard] = (excess < width[hard, None]).argmax(axis=1)
    words = -((changes * slopes - least) >> 32)
    return words, changes, (words << 32) + changes * slopes < beyond

"""How a routine turns 32-bit sums into int16 results, and the proof that it may."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from codegen.asm import Block, Operand, Shifted
from codegen.dtype import DType
from codegen.graph import Array
from codegen.kernels.convolution.filters import LAYERS_CACHED, with_dead_filters_plain
from codegen.operators.convolution import Conv

_LEAST, _GREATEST = DType.INT16.limits


@dataclass(frozen=True)
class Scaling:
    """A multiply that keeps the high word and adds half a step, a shift, and a saturation.

    To round once, the high word is that of the sum and a 16-bit multiplier. It is exact because
    the half step is a multiple of what the low bits can hold. To round twice, the sum is doubled
    and the multiply rounds too.
    """

    rounds_once: bool
    clamp: tuple[int, int]
    shared: tuple[int, int, int] | None
    """The multiplier, the half step and the shift, if all filters have the same."""

    @property
    def words(self) -> int:
        """The words for each filter. A 16-bit multiplier leaves room for its shift."""
        return 0 if self.shared else 3 - self.rounds_once

    def constants(self, conv: Conv) -> Array:
        """Returns them as [filter, word]."""
        multipliers, halves, shifts = _factors(conv)
        columns = (multipliers | shifts * self.rounds_once, halves, shifts)
        return np.stack(columns, axis=1)[:, : self.words]

    def emit(
        self, block: Block, sums: Sequence[Sequence[str]], constant: Callable[[], Operand]
    ) -> None:
        """`sums` has each filter's registers, and `constant` loads the next word."""
        words = [block.constant(number) for number in (self.shared or ())[:2]]
        saturation = ("usat", 15) if self.clamp[0] >= 0 else ("ssat", 16)
        for registers in sums:
            words = words if self.shared else [constant() for _ in range(self.words)]
            for total in registers:
                if self.rounds_once:
                    block.update("smlawt", total, *words[:2])
                else:
                    upper = block.op("smmlar", block.op("lsl", total, 1), *words[:2])
                    block.op("add", upper, Shifted(total, "asr", 31), into=total)
            for total in registers:
                if not self.shared:
                    block.update("asr", total, words[0 if self.rounds_once else 2])
                shifted = Shifted(total, "asr", self.shared[2] if self.shared else 0)
                block.op(*saturation, shifted, into=total)
        low, high = self.clamp
        totals = [total for registers in sums for total in registers]
        if low not in (0, _LEAST):
            limit = block.constant(low)
            for total in totals:
                block.op("add", _excess(block, total, limit), limit, into=total)
        if high != _GREATEST:
            limit = block.constant(high)
            for total in totals:
                block.op("sub", limit, _excess(block, limit, total), into=total)


def _excess(block: Block, a: Operand, b: Operand) -> Operand:
    """Returns by how much a is greater than b, or else 0."""
    return block.op("usat", 31, block.op("sub", a, b))


def largest_products(conv: Conv) -> Array:
    """Returns, for each filter, what no sum of some of its products can exceed in size."""
    return np.asarray(-_LEAST * np.abs(conv.weights.astype(np.int64)).sum(axis=(1, 2, 3)))


@lru_cache(maxsize=LAYERS_CACHED)
def scaled(conv: Conv) -> tuple[Conv, Scaling | None]:
    """The same filters, and their Scaling if every sum is proved to suit one."""
    reach = largest_products(conv)
    results = conv.result_ranges(conv.bias - reach, conv.bias + reach)
    conv = with_dead_filters_plain(conv, results, multiplier=2**30, exponent=-2)
    multipliers, _, shifts = factors = _factors(conv)
    room = 2 ** (30 + conv.wide) - largest_products(conv)
    if (np.abs(conv.bias.astype(float)) >= room).any() or min(shifts) < 1 or min(multipliers) < 0:
        return conv, None
    first, *others = set(zip(*(each.tolist() for each in factors), strict=True))
    return conv, Scaling(conv.wide, conv.clamp, None if others else first)


def _factors(conv: Conv) -> tuple[Array, Array, Array]:
    shifts = -conv.exponents - conv.wide
    return conv.multipliers, 1 << np.maximum(shifts - 1, 0), shifts

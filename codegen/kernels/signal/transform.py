"""The plan of an FFT of real samples, which runs in place on them as half as many complex ones."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from codegen.cost.operations import ALU, LOAD, LOOP, MULTIPLY, STORE, Operations
from codegen.graph import Array


class Pass(NamedTuple):
    """Joins `radix` transforms of `span` points into one, in each of `groups` places."""

    radix: int
    span: int
    groups: int


@dataclass(frozen=True)
class Transform:
    length: int

    @property
    def points(self) -> int:
        return self.length // 2

    @cached_property
    def passes(self) -> list[Pass]:
        """They are in the order that KISS FFT takes, since fixed point rounds in each."""
        radices, rest = [], self.points
        for radix in (4, 2, 3, 5, 7):
            while rest % radix == 0:
                radices.append(radix)
                rest //= radix
        passes = (Pass(r, prod(radices[n + 1 :]), prod(radices[:n])) for n, r in enumerate(radices))
        return list(passes)[::-1]

    @property
    def places(self) -> Array:
        """Where each pair of samples goes before the first pass."""
        pairs = np.arange(self.points)
        return np.asarray(
            sum(pairs // groups % radix * span for radix, span, groups in self.passes)
        )

    @property
    def place_type(self) -> str:
        return "uint8_t" if self.points <= 256 else "uint16_t"

    def turns(self, each: Pass) -> Array:
        """Returns the angles of a pass's twiddles, in the order in which it reads them."""
        steps = np.arange(each.span)[:, None] * np.arange(1, each.radix) * each.groups
        return np.ravel(-2 * np.pi * steps / self.points)

    @property
    def split_turns(self) -> Array:
        """The angles with which the two interleaved spectra are joined."""
        return -np.pi * (np.arange(1, self.points // 2 + 1) / self.points + 0.5)

    @property
    def twiddles(self) -> int:
        return sum(len(self.turns(each)) for each in self.passes[1:]) + self.points // 2

    @staticmethod
    def fixed(angles: Array) -> Array:
        """Returns words with the cosine in the low half and the sine in the high one."""
        cosines, sines = (
            np.floor(0.5 + 32767 * f(angles)).astype(np.int64) for f in (np.cos, np.sin)
        )
        return np.asarray(cosines & 0xFFFF | (sines & 0xFFFF) << 16)

    @staticmethod
    def floats(angles: Array) -> Array:
        return np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)

    def fixed_work(self, packed: bool) -> Operations:
        """With `packed`, one instruction works on both parts of a complex number."""
        shrink = 2 * MULTIPLY + (1 if packed else 4) * ALU
        turn = 2 * MULTIPLY + 2 * ALU if packed else 4 * MULTIPLY + 6 * ALU
        add, move = (ALU, LOAD + STORE) if packed else (2 * ALU, 3 * (LOAD + STORE))
        work = self.points // 2 * (2 * (move + shrink) + turn + 7 * add + LOAD + LOOP)
        for radix, span, _ in self.passes:
            twiddled = (radix - 1) * (turn + 0.6 * LOAD) if span > 1 else radix * 2 * ALU
            sums = radix * (radix // 2) * add
            work += self.points // radix * (radix * (move + shrink) + twiddled + sums + LOOP)
        return work

"""A dense layer whose routine takes each pixel all the way from its window to its bytes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from codegen.asm import unrolled_counts
from codegen.cost import Calls, Effort, Traffic
from codegen.cost.operations import ALU, BRANCH, LOAD, LOOP, STORE
from codegen.dtype import BYTES
from codegen.graph import Array
from codegen.kernels.convolution.filters import filters_of
from codegen.kernels.dense.quads.tile import QUAD, UNROLL, QuadTile
from codegen.kernels.dense.quads.windows import (
    WindowedQuads,
    arranged_weights,
    in_bytes,
    segments_of,
    step_words,
)
from codegen.kernels.registry import register
from codegen.kernels.requantize.narrow import NarrowRounding, multiplier_words, zero_term_of
from codegen.kernels.signature import takes
from codegen.operators.convolution import Conv

_PASS, _PASS_BYTES = 4 * STORE + BRANCH + 4 * ALU, 50
_STAGING, _STAGING_BYTES = 0.7 * (LOAD + STORE) + LOOP, 30
_MOST_STAGED_BYTES = 48 * 1024


class Pass(NamedTuple):
    """One call of a routine, for some groups of filters."""

    tile: QuadTile
    first_filter: int
    groups: int
    words: range


@dataclass(frozen=True, eq=False)
class QuadConv(WindowedQuads):
    staged: bool = False
    """Each call first copies the layer's constants into scratch, where reads do not wait."""

    template = "dense/quads/conv.c.j2"
    types = takes(BYTES, gives=BYTES)

    def applies(self) -> bool:
        if not super().applies() or self._rounding is None or segments_of(self.layer) > 1:
            return False
        reused = self.layer.output.size > self.layer.output.channels
        return not self.staged or (reused and self.constant_bytes <= _MOST_STAGED_BYTES)

    @property
    def _rounding(self) -> NarrowRounding | None:
        return NarrowRounding.of(filters_of(self.layer)[1])

    @property
    def zero_term(self) -> int:
        return zero_term_of(filters_of(self.layer)[1])

    @cached_property
    def passes(self) -> list[Pass]:
        """The last group ends at the last filter, and so may overlap the one before."""
        filters = self.filters
        size = 2 * QUAD if filters >= 2 * QUAD else min(filters, QUAD)
        int4, rest = self.op.int4 and size > QUAD, filters % size
        last = size if int4 or rest > QUAD else min(size, QUAD)
        runs = [(size, 0, filters // size), *[(last, filters - last, 1)] * bool(rest)]
        passes, start = [], 0
        for each, first, groups in runs:
            tile = QuadTile(each, self.signed, int4, self._rounding)
            end = start + groups * tile.group_words(self.steps)
            passes.append(Pass(tile, first, groups, range(start, end)))
            start = end
        return passes

    @property
    def tiles(self) -> list[QuadTile]:
        return list(dict.fromkeys(each.tile for each in self.passes))

    @property
    def slice_words(self) -> int:
        return self.passes[-1].words.stop

    @property
    def constant_bytes(self) -> int:
        return 4 * self.op.groups * self.slice_words

    @property
    def staged_bytes(self) -> int:
        return self.constant_bytes * self.staged

    @property
    def scratch_bytes(self) -> int:
        return self.staged_bytes + self.strip_bytes

    @property
    def effort(self) -> Effort:
        counts = unrolled_counts(self.steps, UNROLL) | {"pixels": self.windows / self.strips}
        calls = [
            Calls(p.tile.routine, self.strips, counts | {"groups": p.groups}) for p in self.passes
        ]
        entries, constants = self.work.calls, self.constant_bytes
        code = self.driver_bytes + len(calls) * _PASS_BYTES + _STAGING_BYTES * self.staged
        looping = sum(piece.flash_bytes for piece in self.shared)
        return Effort(
            self.driving
            + self.strips * len(calls) * _PASS
            + entries * self.staged_bytes / 4 * _STAGING,
            code + constants,
            calls,
            code=[Traffic(looping, entries, entries)],
            constants=[Traffic(constants, entries if self.staged else self.work.pixels, entries)],
        )

    def constants(self) -> Array:
        op, weights, biases = filters_of(self.layer)[0], arranged_weights(self.layer), self.biases
        own = np.stack([biases, multiplier_words(op.multipliers)], axis=1)
        words = []
        for start in range(0, len(weights), self.filters):
            for tile, first, groups, _ in self.passes:
                filters = start + first + np.arange(groups * tile.filters).reshape(groups, -1)
                parts = [step_words(tile, weights[filters])]
                for quad in np.split(filters, tile.quads, axis=1):
                    parts += [in_bytes(-op.exponents[quad])[:, None], own[quad].reshape(groups, -1)]
                words.append(np.hstack(parts).ravel())
        return np.concatenate(words)


register(Conv, "1x8-quads", QuadConv)
register(Conv, "1x8-quads-staged", QuadConv, staged=True)

"""A dense layer whose routine gives only sums, which C adds up and requantises.

That suits any layer: one so deep that its sums outgrow 24 bits, any scales, and int16 results.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.asm import unrolled_counts
from codegen.cost import Calls, Effort, Traffic
from codegen.cost.operations import ALU, BRANCH, CLAMP, LOAD, LOOP, RESCALE, STORE
from codegen.dtype import BYTES, DType
from codegen.graph import Array
from codegen.kernels.convolution.filters import filters_of
from codegen.kernels.dense.quads.tile import QUAD, UNROLL, QuadTile
from codegen.kernels.dense.quads.windows import (
    WindowedQuads,
    arranged_weights,
    segments_of,
    step_words,
)
from codegen.kernels.registry import register
from codegen.kernels.signature import takes
from codegen.operators.convolution import Conv

_SEGMENT = LOOP + 3 * STORE + BRANCH + 8 * ALU
_RESULT = 3 * LOAD + RESCALE + CLAMP + STORE + LOOP + BRANCH
_CODE_BYTES = 330


@dataclass(frozen=True, eq=False)
class QuadSums(WindowedQuads):
    template = "dense/quads/sums.c.j2"
    types = takes(BYTES, gives=BYTES | {DType.INT16})

    @cached_property
    def tile(self) -> QuadTile:
        both = self.filters > QUAD
        return QuadTile(QUAD * (1 + both), self.signed, self.op.int4 and both, None)

    @property
    def tiles(self) -> list[QuadTile]:
        return [self.tile]

    @property
    def segment_steps(self) -> int:
        return -(-self.steps // segments_of(self.layer))

    @property
    def filter_groups(self) -> int:
        return -(-self.filters // self.tile.filters)

    @property
    def slice_words(self) -> int:
        return self.filter_groups * self.tile.group_words(self.steps)

    @property
    def scaled(self) -> Conv:
        return filters_of(self.layer)[0]

    @property
    def per_channel(self) -> bool:
        return bool(np.ptp(self.scaled.multipliers) or np.ptp(self.scaled.exponents))

    @property
    def constant_bytes(self) -> int:
        tables = self.layer.output.channels * (4 + 5 * self.per_channel)
        return 4 * self.op.groups * self.slice_words + tables

    @property
    def effort(self) -> Effort:
        groups, entries = self.windows * self.filter_groups, self.work.calls
        full, rest = divmod(self.steps, self.segment_steps)
        once = {"pixels": 1, "groups": 1}
        calls = [
            Calls(self.tile.routine, groups * times, unrolled_counts(steps, UNROLL) | once)
            for times, steps in ((full, self.segment_steps), (bool(rest), rest))
        ]
        segments = groups * (full + bool(rest)) * _SEGMENT
        return Effort(
            self.driving + segments + self.windows * self.filters * _RESULT,
            self.driver_bytes + _CODE_BYTES + self.constant_bytes,
            calls,
            code=[Traffic(self.tile.routine.code_bytes, entries, entries)],
            constants=[Traffic(self.constant_bytes, self.work.pixels, entries)],
        )

    def constants(self) -> Array:
        slices = arranged_weights(self.layer).reshape(self.op.groups, self.filters, -1)
        filled = np.pad(slices, ((0, 0), (0, -self.filters % self.tile.filters), (0, 0)))
        return step_words(self.tile, filled.reshape(-1, self.tile.filters, self.steps))


register(Conv, "1x8-quads-sums", QuadSums)

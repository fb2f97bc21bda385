"""A convolution that chains its weights in scratch, where they are read with no wait.

Flash then holds a byte for each weight, and is read once for each strip; or only once, if all the
filters fit the scratch together.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from codegen.asm import Memory, Routine
from codegen.cost import Calls, Effort, Traffic, core_alone
from codegen.cost.operations import ALU, BRANCH, LOOP
from codegen.graph import Array
from codegen.kernels.dense.tiled.chained import ChainedConv
from codegen.kernels.dense.tiled.shape import CHAIN_FILTERS, Tile
from codegen.kernels.dense.tiled.staging import Staging, staging_routine, stored_steps
from codegen.kernels.registry import register
from codegen.operators.convolution import Conv

_BUDGETS = {"2k": 2048, "8k": 8192, "32k": 32768}
# At each block the routines reload a small code cache, which is like staging this much more.
_BLOCK_PENALTY_BYTES = 512
_BLOCK, _BLOCK_BYTES = LOOP + 2 * BRANCH + 10 * ALU, 36


class _Share(NamedTuple):
    """How the scratch is divided."""

    strip_pixels: int
    block_groups: int


@dataclass(frozen=True, eq=False)
class StagedConv(ChainedConv):
    budget: int = 0

    template = "dense/tiled/staged.c.j2"

    def applies(self) -> bool:
        return self.op.groups == 1 and super().applies()

    @property
    def can_be_written(self) -> bool:
        return super().can_be_written and self._share is not None

    @cached_property
    def _whole(self) -> Tile:
        return replace(self.tile_within(0), memory=Memory.SRAM)

    @cached_property
    def _share(self) -> _Share | None:
        """The fewest stagings, and then the fewest blocks."""
        whole, options = self._whole, []
        sizes = [whole.groups] if whole.overlapping else range(1, whole.groups + 1)
        for groups in (size for size in sizes if whole.groups % size == 0):
            room = self.budget - 4 * groups * whole.group_words
            pixels = self.pixels_within(room)
            if groups == whole.groups:
                pixels = min(pixels, self.pixels_within(self.strip_budget) or self.pixels)
            if pixels:
                strips = -(-self.longest_run // pixels)
                # Equal strips need the least scratch.
                pixels = min(-(-self.longest_run // (strips * self.pixels)) * self.pixels, pixels)
                stagings = 0 if groups == whole.groups else strips
                block_bytes = 4 * groups * whole.group_words
                burden = stagings * (1 + _BLOCK_PENALTY_BYTES / block_bytes)
                options.append((burden, _Share(pixels, groups)))
        return min(options)[1] if options else None

    @property
    def share(self) -> _Share:
        assert self._share is not None
        return self._share

    @property
    def strip_pixels(self) -> int:
        return self.share.strip_pixels

    @property
    def blocks(self) -> int:
        return self._whole.groups // self.share.block_groups

    @property
    def resident(self) -> bool:
        return self.blocks == 1

    @property
    def block_bytes(self) -> int:
        return 4 * self.share.block_groups * self._whole.group_words

    @property
    def scratch_bytes(self) -> int:
        return self.block_bytes + self.strip.nbytes(self.strip_pixels)

    @cached_property
    def tile(self) -> Tile:
        channels = min(CHAIN_FILTERS * self.share.block_groups, self._whole.channels)
        budget = self.code_budget(self.share.block_groups)
        return replace(self._whole, channels=channels, code_budget=budget)

    @property
    def staging(self) -> Staging:
        return Staging(
            self.strip.steps, self._whole.closing_words, self.op.int4, core_alone(self.target)
        )

    @property
    def staging_routine(self) -> Routine:
        return staging_routine(self.staging)

    @property
    def stored_bytes(self) -> int:
        return 4 * self._whole.groups * self.staging.group_words

    @property
    def effort(self) -> Effort:
        strips, entries, multiplying = self.strips, self.work.calls, self.multiplying(self.blocks)
        stagings = entries if self.resident else strips
        staging = Calls(self.staging_routine, stagings * self.blocks, {"groups": self.tile.groups})
        filling = self.filling_bytes
        looping = self.tile_bytes + self.staging_routine.code_bytes + _BLOCK_BYTES
        code = [Traffic(self.code_bytes, strips, entries)]
        if not self.resident:
            code = [
                Traffic(looping, strips * self.blocks, strips),
                Traffic(filling, strips, entries, looping + filling),
            ]
        return Effort(
            self.driving + strips * self.blocks * _BLOCK,
            looping + filling + self.stored_bytes,
            [*self.widening_calls, *multiplying, staging],
            code=code,
            constants=[Traffic(self.stored_bytes, stagings, entries)],
            arena=[
                Traffic(self.block_bytes, self.blocks * self.tile_count),
                *self.strip_traffic(self.blocks),
            ],
        )

    def constants(self) -> Array:
        grouping = self.grouping
        assert grouping is not None
        return grouping.words(self._whole, stored_steps(grouping.weights, self.op.int4))


for _name, _budget in _BUDGETS.items():
    register(Conv, f"2x4-staged-{_name}", StagedConv, budget=_budget)

"""A convolution that widens a strip of its input into scratch, and multiplies its tiles."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from codegen.asm import (
    MAX_OFFSET,
    Memory,
    Routine,
)
from codegen.cost import Calls, Effort, Traffic, constant_cache_bytes, loop_code_bytes
from codegen.cost.operations import (
    ALU,
    CLAMP,
    LOAD,
    LONG_MULTIPLY,
    LOOP,
    MULTIPLY,
    STORE,
)
from codegen.cost.regions import SRAM
from codegen.dtype import BYTES, DType
from codegen.graph import Array
from codegen.kernels.dense.tiled.estimate import (
    MOST_UNROLLED_STEPS,
    tile_calls,
    tile_code_bytes,
    tile_routine,
)
from codegen.kernels.dense.tiled.packing import Form, Grouping, grouping_of
from codegen.kernels.dense.tiled.shape import Tile
from codegen.kernels.dense.tiled.widened import LONG_STRIP_BYTES, WidenedConv
from codegen.kernels.dense.tiled.widening import (
    Widening,
)
from codegen.kernels.kernel import EVERY_CORE, Work
from codegen.kernels.registry import RETIRED_VARIANTS, register
from codegen.kernels.signature import takes
from codegen.operators.convolution import Conv

# A loop may take nearly all of the code cache if a call runs long, else what the widening leaves.
_LONG_CALL_STEPS, _BESIDE_LONG_CALL_BYTES, _BESIDE_SHORT_CALL_BYTES = 200, 24, 344
_LAST_TILE_CODE_BYTES, _PLAIN_BYTES = 400, 440
_SMALL_DATA_CACHE_BYTES = 256
# A group that starts in the middle of a line takes one more.
_HELD_SLACK_BYTES = 16
_ONE_ROW = Work("rows", ((0, 1),), ((0, 1),), 1)


@dataclass(frozen=True, eq=False)
class TiledConv(WidenedConv):
    max_filters: int
    style: Literal["plain", "lean", "held"] = "plain"
    """Lean widens one tile at a time, for the least scratch. Held keeps each group of filters in
    the flash's cache along a long strip."""

    template = "dense/tiled/tiled.c.j2"
    types = takes(BYTES, gives=BYTES | {DType.INT16})
    instruction_sets = EVERY_CORE

    def applies(self) -> bool:
        if self.op.is_depthwise or self.op.batches > 1:
            return False
        output = self.shaped.output
        run = output.columns * (output.rows if self.op.is_pixelwise(self.layer, 0) else 1)
        if run < self.pixels:
            return False
        if self.style != "plain" and min(self._in_budget, run) < 2 * self.pixels:
            return False
        # In a stream, a turned layer is not turned.
        return self.can_be_written and replace(self, work=_ONE_ROW).can_be_written

    @property
    def can_be_written(self) -> bool:
        if self.grouping is None or (self.held and not self._worth_holding):
            return False
        # Each unrolled step takes an offset of its own.
        reach = max(2 * self.strip.pitch, self.layer.output.pixel_bytes) * (self.pixels - 1)
        reach += 4 * (MOST_UNROLLED_STEPS + 1)
        return reach <= MAX_OFFSET and self.layer.input.channels < 2**16

    @property
    def held(self) -> bool:
        return self.style == "held"

    @property
    def _worth_holding(self) -> bool:
        tile = self.tile_within(0)
        cache_bytes = max(constant_cache_bytes(self.target), _SMALL_DATA_CACHE_BYTES)
        group_bytes = 4 * tile.group_words
        cached_anyway = 4 * tile.words <= _SMALL_DATA_CACHE_BYTES
        reaches = tile.pixels * self.layer.output.pixel_bytes <= MAX_OFFSET
        return group_bytes <= cache_bytes - _HELD_SLACK_BYTES and reaches and not cached_anyway

    @property
    def lanes(self) -> int:
        """The group size that wastes the least on filters computed twice."""
        channels = self.layer.output.channels // self.op.groups
        sizes = range(self.max_filters, 0, -2)
        return min(sizes, key=lambda lanes: -(-channels // lanes) * (2 * lanes + 1 + self.pixels))

    @property
    def form(self) -> Form:
        return "bytes"

    @cached_property
    def grouping(self) -> Grouping | None:
        return grouping_of(self.shaped, self.lanes, self.form)

    @property
    def strip_budget(self) -> int:
        return LONG_STRIP_BYTES if self.held else super().strip_budget

    @property
    def _in_budget(self) -> int:
        return self.strip_budget // (2 * self.pixels * self.strip.pitch) * self.pixels

    @property
    def strip_pixels(self) -> int:
        one_tile = self.style == "lean" or self.pixels == 1
        return min(self.pixels if one_tile else max(self._in_budget, self.pixels), self.longest_run)

    @property
    def scratch_bytes(self) -> int:
        return self.strip.nbytes(self.strip_pixels)

    def tile_within(self, code_budget: int) -> Tile:
        assert self.grouping is not None
        return Tile(
            pixels=self.pixels,
            filters=self.lanes,
            steps=self.strip.steps,
            pitch=self.strip.pitch,
            channels=self.layer.output.channels // self.op.groups,
            out_pitch=self.layer.output.channels,
            packing=self.grouping.packing,
            roundings=self.grouping.roundings,
            held=self.held,
            code_budget=code_budget,
            memory=Memory.SRAM if self.region == SRAM else Memory.FLASH,
            target=self.target,
        )

    def code_budget(self, groups: int) -> int:
        """Returns how long a routine may be that is called with so many groups of filters."""
        tiles = max(self.strip_pixels // self.pixels, 1)
        long_call = self.strip.steps * groups * self.lanes // 2 * tiles >= _LONG_CALL_STEPS
        beside_bytes = _BESIDE_LONG_CALL_BYTES if long_call else _BESIDE_SHORT_CALL_BYTES
        return loop_code_bytes(self.target, beside_bytes)

    @cached_property
    def tile(self) -> Tile:
        return self.tile_within(self.code_budget(self.tile_within(0).groups))

    @cached_property
    def tiles(self) -> dict[int, Tile]:
        """The full tile, and each that finishes a strip, by their pixels."""
        rests = sorted({width % self.pixels for width in self.widths} - {0}, reverse=True)
        full = {self.pixels: self.tile} if self.strip_pixels >= self.pixels else {}
        last = replace(self.tile, held=False)
        if self.strip_pixels > 2 * self.pixels:
            last = replace(last, code_budget=_LAST_TILE_CODE_BYTES)
        return full | {rest: replace(last, pixels=rest) for rest in rests}

    @property
    def tile_routines(self) -> dict[int, Routine]:
        return {pixels: tile_routine(tile) for pixels, tile in self.tiles.items()}

    @cached_property
    def widening(self) -> Widening:
        assert self.grouping is not None
        return self.strip.widening(self.grouping.doubled, self.target)

    def multiplying(self, blocks: int = 1) -> list[Calls]:
        return [
            calls
            for tile, times, tiles in self.tile_runs
            for calls in tile_calls(tile, blocks * times, tiles)
        ]

    @cached_property
    def tile_runs(self) -> list[tuple[Tile, int, int]]:
        """Each call's tile, how often that call is made, and for how many tiles."""
        runs = []
        for width, count in self.widths.items():
            tiles, rest = divmod(width, self.pixels)
            if tiles:
                runs.append((self.tiles[self.pixels], self.repeats * count, tiles))
            if rest:
                runs.append((self.tiles[rest], self.repeats * count, 1))
        return runs

    @property
    def tile_count(self) -> int:
        return sum(times * tiles for _, times, tiles in self.tile_runs)

    @cached_property
    def tile_bytes(self) -> int:
        return sum(map(tile_code_bytes, self.tiles.values()))

    @property
    def flash_bytes(self) -> int:
        written = sum(routine.code_bytes for routine in self.tile_routines.values())
        return self.cost.flash_bytes + self.runs_assembly * (written - self.tile_bytes)

    @property
    def code_bytes(self) -> int:
        return self.tile_bytes + self.filling_bytes

    @property
    def effort(self) -> Effort:
        tile, multiplying, code = self.tile, self.multiplying(), self.code_bytes
        constants, entries = 4 * tile.words, self.work.calls
        cold_passes = self.strips if self.op.groups > 1 else entries
        reads = [Traffic(constants, self.tile_count, cold_passes)]
        if self.held:
            passes = sum(times for _, times, _ in self.tile_runs)
            again = Traffic(constants, self.tile_count - passes, 0, 4 * tile.group_words, warm=True)
            reads = [Traffic(constants, passes, cold_passes), again]
        return Effort(
            self.driving,
            code + self.op.groups * constants,
            [*self.widening_calls, *multiplying],
            code=[Traffic(code, self.strips, entries)],
            constants=reads,
            arena=self.strip_traffic(tile.groups if self.held else 1),
        )

    @property
    def plain_effort(self) -> Effort:
        tile, pixels = self.tile_within(0), self.op.groups * self.work.pixels
        unpacking = (18 if tile.packing == "nibbles" else 9) * ALU
        step = 4 * LOAD + 4 * MULTIPLY + LOOP + unpacking
        finish = 3 * LOAD + LONG_MULTIPLY + CLAMP + STORE + 12 * ALU
        pair = tile.steps * step + 2 * finish + LOOP + 10 * ALU
        widening = self.strip.pitch * (LOAD + STORE + LOOP + 7 * self.strip.by_words * ALU)
        return Effort(
            pixels * (tile.groups * tile.filters / 2 * pair + widening) + self.driving,
            self.op.groups * 4 * tile.words
            + round(_PLAIN_BYTES * self.target.instructions.compiled_size),
            constants=[Traffic(4 * tile.words, pixels, self.work.calls)],
        )

    def constants(self) -> Array:
        assert self.grouping is not None
        return self.grouping.words(self.tile)


register(Conv, "4x2", TiledConv, pixels=4, max_filters=2)
register(Conv, "4x2-lean", TiledConv, pixels=4, max_filters=2, style="lean")
register(Conv, "4x2-held", TiledConv, pixels=4, max_filters=2, style="held")
register(Conv, "3x2", TiledConv, pixels=3, max_filters=2)
register(Conv, "3x2-held", TiledConv, pixels=3, max_filters=2, style="held")
register(Conv, "2x4", TiledConv, pixels=2, max_filters=4)
register(Conv, "1x8", TiledConv, pixels=1, max_filters=8)
RETIRED_VARIANTS["4x2-wide"] = "4x2"

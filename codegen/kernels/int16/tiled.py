"""What the SIMD convolutions on int16 share: their tiles, constants, scratch and effort."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.asm import MAX_OFFSET, Routine
from codegen.cost import Calls, Effort, Traffic
from codegen.cost.operations import (
    ALU,
    BRANCH,
    CALL,
    CLAMP,
    LOAD,
    LONG_MULTIPLY,
    LOOP,
    STORE,
    Operations,
)
from codegen.dtype import DType
from codegen.graph import Array, OperatorT
from codegen.kernels.int16.scaling import Scaling, largest_products, scaled
from codegen.kernels.int16.tile import MOST_STEPS_IN_CODE, SAFE_STEPS, Tile, tile_routine
from codegen.kernels.kernel import DSP_CORES, Kernel
from codegen.kernels.signature import keeps
from codegen.operators.convolution import Conv

_PIXEL = LOOP + STORE + 10 * ALU
_RUN, _PADDED_RUN = LOOP + 2 * BRANCH + 6 * ALU, LOOP + 4 * BRANCH + 22 * ALU
_ADDING_UP = 3 * LOAD + 2 * STORE + LOOP + 3 * ALU
_FINISHING = 7 * LOAD + 3 * STORE + 2 * LONG_MULTIPLY + CLAMP + 2 * LOOP + 18 * ALU


@dataclass(frozen=True, eq=False)
class Tiled(Kernel[OperatorT]):
    """Its weights come in parts, such as groups or phases, each with a window of so many taps."""

    pixels: int
    max_filters: int

    types = keeps(DType.INT16)
    instruction_sets = DSP_CORES

    @property
    def filters(self) -> Conv:
        """The filters as the layer has them."""
        raise NotImplementedError

    @property
    def window_taps(self) -> list[int]:
        """Each size of window that there is."""
        raise NotImplementedError

    def parts(self) -> list[tuple[slice, Array]]:
        """Returns the filters of each part, and their weights as [filter, row, column, channel]."""
        raise NotImplementedError

    @property
    def conv(self) -> Conv:
        return scaled(self.filters)[0]

    @property
    def scaling(self) -> Scaling | None:
        return scaled(self.filters)[1]

    @property
    def depth(self) -> int:
        return int(self.filters.weights.shape[3])

    @property
    def unit_values(self) -> int:
        """How many it copies at a time. Words must be aligned."""
        return 2 - self.depth % 2

    def applies(self) -> bool:
        """Half words cannot be interleaved."""
        return self.unit_values == 2 or self._reaches_windows

    def _steps(self, taps: int) -> int:
        return -(-taps * self.depth // 2)

    @property
    def window_bytes(self) -> int:
        return 4 * self._steps(max(self.window_taps))

    @property
    def _reaches_windows(self) -> bool:
        """Whether a load's offset does, if they lie one after another."""
        return (self.pixels - 1) * self.window_bytes + 4 * MOST_STEPS_IN_CODE <= MAX_OFFSET

    @cached_property
    def tiles(self) -> dict[int, Tile]:
        """The tiles, by the taps of their window."""
        return {taps: self._tile(taps) for taps in self.window_taps}

    def _tile(self, taps: int) -> Tile:
        channels, steps = self.layer.output.channels // self.filters.groups, self._steps(taps)
        # The size of group that wastes the least on filters computed twice.
        sizes = [n for n in range(self.max_filters, 0, -2) if n <= channels + 1]
        filters = min(sizes, key=lambda n: -(-channels // n) * (2 * n + 1 + self.pixels))
        # TFLite's own 32-bit sums wrap.
        fits = self.scaling or not self.conv.wide or largest_products(self.conv).max() < 2**31
        segments = 1 if fits else -(-steps // SAFE_STEPS)
        pitch = self.window_bytes if self._reaches_windows else None
        return Tile(
            self.pixels, filters, channels, steps, segments, pitch, self.scaling, self.target
        )

    def routine(self, taps: int) -> Routine:
        return tile_routine(self.tiles[taps])

    def constants(self) -> tuple[Array, Array]:
        """The words of all parts, and where each starts among them."""
        conv, words = self.conv, []
        scalings = self.scaling.constants(conv) if self.scaling else conv.multipliers
        for chosen, weights in self.parts():
            tile = self.tiles[weights.shape[1] * weights.shape[2]]
            rows = weights.reshape(len(weights), -1)
            words.append(tile.constants(rows, conv.bias[chosen], scalings[chosen]))
        return np.concatenate(words), np.cumsum([0, *map(len, words[:-1])])

    @property
    def sums_bytes(self) -> int:
        """The scratch starts with a tile's sums, in 64 bits and in 32, if C finishes them."""
        return 0 if self.scaling else 12 * self.pixels * self.max_filters

    @property
    def scratch_bytes(self) -> int:
        return self.sums_bytes + self.pixels * self.window_bytes

    def copying(self, runs: int, taps: int, padded: bool) -> Operations:
        """A window into the scratch."""
        fours, rest = divmod(taps // runs * self.depth // self.unit_values, 4)
        run = fours * (4 * STORE + 2.5 * LOAD + LOOP + 3 * ALU) + rest * (LOAD + STORE + LOOP)
        return runs * (run + (_PADDED_RUN if padded else _RUN))

    def effort_of(self, tiles: dict[int, float], windows: Operations, words: int) -> Effort:
        """`tiles` counts the tiles of each kind, and `words` all the constants."""
        compiled, calls, constants = windows + self.work.calls * (CALL + 12 * ALU), [], []
        for taps, count in tiles.items():
            tile = self.tiles[taps]
            compiled += count * (tile.pixels * _PIXEL + LOOP + BRANCH + 8 * ALU)
            times = 1 if tile.scaling else tile.groups * tile.segments
            if not tile.scaling:
                sums = tile.pixels * tile.filters
                compiled += count * times * (sums * _ADDING_UP + LOOP + BRANCH + 10 * ALU)
                compiled += count * tile.groups * sums * _FINISHING
            calls.append(Calls(self.routine(taps), count * times, {}))
            constants.append(Traffic(4 * tile.words, count, self.work.calls, 4 * words))
        driver = 300 + 300 * (self.scaling is None)
        routines = [call.routine.code_bytes for call in calls]
        in_c = 0 if self.scaling else 13 * self.layer.output.channels
        return Effort(
            compiled,
            driver + sum(routines) + 4 * words + in_c,
            calls,
            code=[Traffic(driver + max(routines), sum(tiles.values()), self.work.calls)],
            constants=constants,
        )

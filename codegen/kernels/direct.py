"""A fully connected or pointwise layer that reads its input where it lies, and needs no scratch.

Widening the input of a dense layer after a flatten can take more SRAM than the rest of the model.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

from codegen.kernels.kernel import FLASH_DATA_CACHE_BYTES, Cost, Order, register
from codegen.kernels.tile_asm import Tile, tile_routine
from codegen.kernels.tile_packing import Grouping, grouping_of
from codegen.kernels.tiled import TiledConv
from codegen.operators.convolution import Conv
from codegen.thumb import Routine

_CALL_CYCLES, _ROW_CYCLES, _DRIVER_BYTES = 20, 10, 50


@dataclass(frozen=True, eq=False)
class DirectConv(TiledConv):
    def applies(self) -> bool:
        by_words = self.op.is_pixelwise(self.layer, 0) and self.strip.widening.by_words
        return by_words and super().applies()

    @cached_property
    def grouping(self) -> Grouping | None:
        return grouping_of(self.layer, self.lanes, wide=False, direct=True)

    @property
    def order(self) -> Order:
        return "rows"

    @property
    def scratch_bytes(self) -> int:
        return 0

    @cached_property
    def tile(self) -> Tile:
        source = self.layer.input
        unpack = "uxtb16" if source.dtype == "uint8" else "sxtb16"
        return replace(super().tile, pitch=source.channels // 2, unpack=unpack)

    @cached_property
    def tile_routines(self) -> dict[int, Routine]:
        return {1: tile_routine(self.tile)}

    @cached_property
    def cost(self) -> Cost:
        routine, work = self.tile_routines[1], self.work
        cycles = sum(
            count * (routine.cycles(tiles=pixels) + _ROW_CYCLES)
            for count, pixels in work.runs(self.flat)
        )
        code, constants = routine.code_bytes + _DRIVER_BYTES, 4 * self.tile.words
        reads = work.pixels if constants > FLASH_DATA_CACHE_BYTES else work.calls
        missed = constants * reads + code * work.calls
        return Cost(cycles + work.calls * _CALL_CYCLES, code + constants, missed)


register(Conv, "1x8-direct", partial(DirectConv, pixels=1, max_filters=8))

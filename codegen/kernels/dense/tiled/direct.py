"""A fully connected or pointwise layer that reads its input where it lies, and needs no scratch.

Widening the input of a dense layer after a flatten can take more SRAM than the rest of the model.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from codegen.cost import Effort, Traffic
from codegen.cost.operations import (
    ALU,
    BRANCH,
    CALL,
    LOOP,
)
from codegen.kernels.dense.tiled.conv import TiledConv
from codegen.kernels.dense.tiled.estimate import tile_calls
from codegen.kernels.dense.tiled.packing import Form
from codegen.kernels.dense.tiled.shape import Tile
from codegen.kernels.kernel import Order
from codegen.kernels.registry import RETIRED_VARIANTS, register
from codegen.operators.convolution import Conv

_ROW, _DRIVER_BYTES = LOOP + BRANCH + 3 * ALU, 24


@dataclass(frozen=True, eq=False)
class DirectConv(TiledConv):
    def applies(self) -> bool:
        by_words = self.op.is_pixelwise(self.layer, 0) and self.strip.by_words
        return by_words and super().applies()

    @property
    def form(self) -> Form:
        return "direct"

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
    def tiles(self) -> dict[int, Tile]:
        return {1: self.tile}

    @property
    def effort(self) -> Effort:
        work = self.work
        runs = work.runs(self.flat)
        code, constants = (
            self.tile_bytes + _DRIVER_BYTES * (1 + 2 * work.indirections),
            4 * self.tile.words,
        )
        return Effort(
            sum(count for count, _ in runs) * _ROW + work.calls * CALL,
            code + constants,
            [calls for count, pixels in runs for calls in tile_calls(self.tile, count, pixels)],
            code=[Traffic(code, work.calls, work.calls)],
            constants=[Traffic(constants, work.pixels, work.calls)],
        )


# Six sums leave a register to hold a word of input through both of its steps.
register(Conv, "1x6-direct", DirectConv, pixels=1, max_filters=6)
RETIRED_VARIANTS["1x8-direct"] = "1x6-direct"

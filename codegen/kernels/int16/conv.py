"""The SIMD kernels of CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED on int16."""

from functools import cached_property

from codegen.cost import Effort
from codegen.cost.operations import ALU, BRANCH, LOOP, NOTHING, STORE, Operations
from codegen.graph import Array
from codegen.kernels.convolution.filters import family_of
from codegen.kernels.int16.tile import SAFE_STEPS, Tile
from codegen.kernels.int16.tiled import Tiled
from codegen.kernels.kernel import Order
from codegen.kernels.registry import register
from codegen.operators.convolution import Conv


class Int16Conv(Tiled[Conv]):
    """Copies the windows of a tile's pixels into the scratch, unless they already lie so."""

    template = "int16/conv.c.j2"

    @property
    def family(self) -> str:
        return family_of(self.layer)

    def applies(self) -> bool:
        return super().applies() and not self.op.is_depthwise

    @property
    def filters(self) -> Conv:
        return self.op

    @property
    def input_size(self) -> tuple[int, int]:
        return self.layer.input.rows // self.op.batches, self.layer.input.columns

    @property
    def taps(self) -> int:
        return self.op.rows.kernel * self.op.columns.kernel

    @property
    def window_taps(self) -> list[int]:
        return [self.taps]

    def parts(self) -> list[tuple[slice, Array]]:
        size = self.tiles[self.taps].channels
        groups = (slice(first, first + size) for first in range(0, len(self.op.weights), size))
        return [(group, self.conv.weights[group]) for group in groups]

    @property
    def reads_in_place(self) -> bool:
        """Whether a tile that lies within a row needs no copy."""
        lie_so = self.tiles[self.taps].window_bytes == self.layer.input.pixel_bytes
        fits = self.pixels <= self.layer.output.columns
        return lie_so and fits and self.op.is_pixelwise(self.layer, 0)

    @property
    def run_taps(self) -> int:
        """How many taps lie side by side in the input."""
        adjacent = self.op.groups == 1 and self.op.columns.dilation == 1
        return self.op.columns.kernel if adjacent else 1

    @property
    def reads_before_writing(self) -> bool:
        return self.op.groups == 1

    @property
    def spans_rows(self) -> bool:
        """Whether a tile goes on in the next row. On a small map that is worth more than order."""
        columns = self.layer.output.columns
        return self.reads_before_writing or (
            columns < 3 * self.pixels and columns % self.pixels > 0
        )

    @property
    def order(self) -> Order:
        return "any" if self.spans_rows and not self.reads_before_writing else super().order

    @property
    def scratch_bytes(self) -> int:
        never_copies = self.reads_in_place and self.pixels == 1
        return self.sums_bytes if never_copies else super().scratch_bytes

    @cached_property
    def tile_count(self) -> float:
        """The tiles for each group. A run's last tile is filled up with its last pixel."""
        work = self.work
        widths = [end - first for first, end in work.strips]
        is_streamed = work.calls > len(work.bands) * len(widths)
        if is_streamed or not self.spans_rows:
            return work.rows * sum(-(-width // self.pixels) for width in widths)
        return sum(
            -(-(end - first) * width // self.pixels)
            for first, end in work.bands
            for width in widths
        )

    @property
    def window_effort(self) -> Operations:
        copy = self.copying(self.taps // self.run_taps, self.taps, self.op.is_padded(self.layer))
        if not self.reads_in_place:
            return copy
        columns = self.layer.output.columns
        return copy * ((self.pixels - 1) / columns) if columns % self.pixels else NOTHING

    @property
    def effort(self) -> Effort:
        tile = self.tiles[self.taps]
        parts = self.layer.output.channels // tile.channels
        count = self.tile_count * parts
        windows = count * self.pixels * self.window_effort
        return self.effort_of({self.taps: count}, windows, parts * tile.words)


class Int16Depthwise(Int16Conv):
    """Reads two channels at a time where they lie, through a pointer for each tap of each pixel."""

    template = "int16/depthwise.c.j2"

    def applies(self) -> bool:
        return self.op.is_depthwise and self.op.groups % 2 == 0 and self.taps <= 2 * SAFE_STEPS

    def _tile(self, taps: int) -> Tile:
        channels = self.op.groups
        return Tile(
            self.pixels, 2, channels, taps, 1, None, self.scaling, self.target, depthwise=True
        )

    @property
    def window_bytes(self) -> int:
        """It leaves room for a 64-bit host's pointers."""
        return 8 * self.taps

    @property
    def window_effort(self) -> Operations:
        padded = self.op.is_padded(self.layer)
        tap = STORE + LOOP + 2 * ALU + padded * (3 * ALU + BRANCH)
        return self.taps * tap + self.op.rows.kernel * (LOOP + 6 * ALU)


register(Conv, "4x2", Int16Conv, pixels=4, max_filters=2)
register(Conv, "3x2", Int16Conv, pixels=3, max_filters=2)
register(Conv, "2x4", Int16Conv, pixels=2, max_filters=4)
register(Conv, "1x8", Int16Conv, pixels=1, max_filters=8)
register(Conv, "taps-4", Int16Depthwise, pixels=4, max_filters=2)
register(Conv, "taps-1", Int16Depthwise, pixels=1, max_filters=2)

"""How the windows of a run of output pixels lie in scratch, widened to 16 bits.

The strip holds input columns one after another, each with all its kernel rows and channels. So a
pixel's window is one contiguous run, and neighbours share the columns that they have in common.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.cost import core_alone
from codegen.graph import Array, Layer
from codegen.kernels.dense.tiled.widening import Widening
from codegen.operators.convolution import Conv
from dse_base.target import Target


@dataclass(frozen=True)
class Strip:
    layer: Layer[Conv]

    @cached_property
    def shared(self) -> bool:
        slide = self.layer.op.columns
        return slide.dilation == 1 and slide.stride < slide.kernel

    @property
    def depth(self) -> int:
        """A grouped convolution widens the channels of one group at a time."""
        return self.layer.input.channels // self.layer.op.groups

    @cached_property
    def column(self) -> int:
        """Values from one column to the next. Every window must start on a word."""
        values = self.layer.op.rows.kernel * self.depth
        return values + (self.shared and values * self.layer.op.columns.stride % 2)

    @cached_property
    def steps(self) -> int:
        """Pairs of values in a window."""
        return (self.column * self.layer.op.columns.kernel + 1) // 2

    @property
    def pitch(self) -> int:
        return self.column * self.layer.op.columns.stride if self.shared else 2 * self.steps

    @property
    def runs(self) -> int:
        """Copies for each kernel row: one of adjacent columns, or one for each kernel column."""
        return 1 if self.shared else self.layer.op.columns.kernel

    @property
    def column_step(self) -> int:
        return 1 if self.shared else self.layer.op.columns.stride

    @property
    def by_words(self) -> bool:
        return self.depth % 4 == 0

    def widening(self, doubled: bool, target: Target) -> Widening:
        source, step = self.layer.input, self.column if self.shared else self.pitch
        source_step = source.channels * self.column_step
        return Widening(self.depth, source_step, step, source.dtype, doubled, core_alone(target))

    def columns(self, pixels: int) -> int:
        """Columns in each run."""
        slide = self.layer.op.columns
        return (pixels - 1) * slide.stride + slide.kernel if self.shared else pixels

    def nbytes(self, pixels: int) -> int:
        return 2 * ((pixels - 1) * self.pitch + 2 * self.steps)

    def arranged(self, weights: Array) -> Array:
        """Each filter in the order of a window, with zeros against the values that fill gaps."""
        filters, height, width, depth = weights.shape
        if self.by_words:
            weights = weights[..., np.arange(depth).reshape(-1, 2, 2).swapaxes(1, 2).ravel()]
        columns = weights.swapaxes(1, 2).reshape(filters, width, height * depth)
        flat = np.pad(columns, ((0, 0), (0, 0), (0, self.column - height * depth)))
        flat = flat.reshape(filters, -1).astype(np.int64)
        return np.pad(flat, ((0, 0), (0, 2 * self.steps - flat.shape[1])))

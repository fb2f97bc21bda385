"""What the kernels of quads have in common: how each pixel's window becomes one run of bytes."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from codegen.cost.operations import ALU, CALL, LOAD, LOOP, NOTHING, STORE, Operations
from codegen.dtype import DType
from codegen.graph import Array, Layer
from codegen.kernels.convolution.filters import LAYERS_CACHED, family_of, filters_of
from codegen.kernels.dense.quads.tile import QUAD, SUM_BITS, QuadTile
from codegen.kernels.kernel import PLAIN_CORES, Kernel
from codegen.kernels.shared import Shared
from codegen.operators.convolution import Conv
from dse_base.instruction_sets import InstructionSet

# Past this size a longer strip saves under 1% of the time.
_STRIP_BYTES = 512
_MOST_UNROLLED_COPIES = 4
_CALL, _STRIP, _STRIP_ROW = CALL + 8 * ALU, LOOP + 6 * ALU, LOOP + 7 * ALU + LOAD
_COLUMN, _COPY = LOOP + 0.5 * ALU, 0.7 * LOAD + 0.7 * STORE + 0.5 * ALU
_DRIVER_BYTES, _COPYING_BYTES = 60, 200


@dataclass(frozen=True, eq=False)
class WindowedQuads(Kernel[Conv]):
    """A window that is not one run of the input already is copied to a strip in scratch.

    The strip holds input columns one after another, as unsigned bytes, so neighbours share them.
    """

    instruction_sets = PLAIN_CORES
    written_in = InstructionSet.THUMB

    @property
    def tiles(self) -> list[QuadTile]:
        raise NotImplementedError

    @property
    def family(self) -> str:
        return family_of(self.layer)

    def applies(self) -> bool:
        return not self.op.is_depthwise

    @property
    def shared(self) -> list[Shared]:
        template = "dense/quads/tile.c.j2"
        return [Shared(t.name, template, t, t.routine.code_bytes) for t in self.tiles]

    @cached_property
    def direct(self) -> bool:
        return _reads_directly(self.layer)

    @property
    def signed(self) -> bool:
        return self.direct and self.layer.input.dtype is DType.INT8

    @property
    def flips(self) -> bool:
        """Whether the strip holds the values plus 128."""
        return not self.direct and self.layer.input.dtype is DType.INT8

    @property
    def zero_point(self) -> int:
        return self.op.input_zero_point + 128 * self.flips

    @property
    def depth(self) -> int:
        return int(self.op.weights.shape[3])

    @property
    def filters(self) -> int:
        """Of one slice of a grouped convolution."""
        return self.layer.output.channels // self.op.groups

    @property
    def steps(self) -> int:
        return self.column_bytes * self.op.columns.kernel

    @property
    def column_bytes(self) -> int:
        return self.op.rows.kernel * self.depth

    @property
    def pitch(self) -> int:
        column = self.layer.input.channels if self.direct else self.column_bytes
        return column * self.op.columns.stride

    @property
    def copy_bytes(self) -> int:
        return 1 if self.depth % 4 else 4

    @property
    def unrolls_copies(self) -> bool:
        return self.depth // self.copy_bytes <= _MOST_UNROLLED_COPIES

    @cached_property
    def strip_pixels(self) -> int:
        longest, slide = max(end - first for first, end in self.work.strips), self.op.columns
        if self.direct:
            return longest
        apart = slide.dilation > 1 or slide.stride > slide.kernel
        return 1 if apart else max(min((_STRIP_BYTES - self.steps) // self.pitch + 1, longest), 1)

    @property
    def strip_bytes(self) -> int:
        return 0 if self.direct else (self.strip_pixels - 1) * self.pitch + self.steps

    @property
    def scratch_bytes(self) -> int:
        return self.strip_bytes

    @cached_property
    def strips(self) -> int:
        across = sum(-((first - end) // self.strip_pixels) for first, end in self.work.strips)
        return self.op.groups * self.work.rows * across

    @property
    def windows(self) -> int:
        return self.op.groups * self.work.pixels

    @property
    def driving(self) -> Operations:
        """The C around the routines."""
        rest = self.strips * _STRIP + self.work.calls * _CALL
        if self.direct:
            return rest
        down, across = self.op.rows, self.op.columns
        columns = (self.windows - self.strips) * across.stride + self.strips * across.kernel
        copy = _COPY + (NOTHING if self.unrolls_copies else 0.7 * LOOP)
        column = _COLUMN + self.depth // self.copy_bytes * copy
        return rest + down.kernel * (self.strips * _STRIP_ROW + columns * column)

    @property
    def driver_bytes(self) -> int:
        return _DRIVER_BYTES * (1 + self.work.indirections) + _COPYING_BYTES * (not self.direct)

    @property
    def biases(self) -> Array:
        """They take up the input's zero point."""
        weights = arranged_weights(self.layer)
        return np.asarray(filters_of(self.layer)[0].bias - self.zero_point * weights.sum(axis=1))


def _reads_directly(layer: Layer[Conv]) -> bool:
    op = layer.op
    adjacent = op.columns.kernel == 1 or op.columns.dilation == op.groups == 1
    return op.rows.kernel == 1 and adjacent and not op.is_padded(layer)


def arranged_weights(layer: Layer[Conv]) -> Array:
    """Returns a row for each filter, in the order of a window."""
    weights = filters_of(layer)[0].weights
    return weights.swapaxes(1, 2).reshape(len(weights), -1).astype(np.int64)


@lru_cache(maxsize=LAYERS_CACHED)
def segments_of(layer: Layer[Conv]) -> int:
    """Returns into how many equal parts a window is cut, so that each one's sums can be parted."""
    weights, segments = arranged_weights(layer), 1
    signed = _reads_directly(layer) and layer.input.dtype is DType.INT8
    if signed:
        reaches = [128 * abs(weights)]
    else:
        reaches = [255 * np.maximum(sign * weights, 0) for sign in (1, -1)]
    while True:
        starts = np.arange(0, weights.shape[1], -(-weights.shape[1] // segments))
        largest = max(np.add.reduceat(each, starts, axis=1).max() for each in reaches)
        if largest < 2 ** (SUM_BITS - 1):
            return segments
        segments += 1 + segments // 4


def step_words(tile: QuadTile, weights: Array) -> Array:
    """Packs weights that lie as [group, filter, step] into a row of words for each group."""
    groups, filters, steps = weights.shape
    lanes = np.pad(weights, ((0, 0), (0, QUAD * tile.quads - filters), (0, 0))) + tile.weight_offset
    words = in_bytes(lanes.swapaxes(1, 2).reshape(groups, steps, tile.quads, QUAD))
    return np.asarray(words[..., 0] + (words[..., 1] << 4) if tile.int4 else words).reshape(
        groups, -1
    )


def in_bytes(values: Array) -> Array:
    """Joins the last axis into words, the first value lowest."""
    return np.asarray((values << 8 * np.arange(values.shape[-1])).sum(axis=-1))

"""Where the elements of an ONNX value lie in a TFLite tensor.

Transposes and reshapes emit nothing: they only change this map. A layer asks for its input in
the order that it needs, and data moves only if it does not lie that way already.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from dse.convert.network import Array, Shape, Tensor

# The ONNX axis behind each axis of the tensor; None is an added axis of size 1.
Layout = tuple[int | None, ...]

# Time runs down the rows, so that a 1-D network can be streamed row by row.
CHANNELS_LAST: dict[int, Layout] = {3: (0, 2, None, 1), 4: (0, 2, 3, 1)}


@dataclass(frozen=True, eq=False)
class Value:
    tensor: Tensor
    # In the ONNX value's shape: each element's position in the flat tensor.
    positions: Array

    @classmethod
    def of(cls, tensor: Tensor, layout: Layout) -> Self:
        axes = [axis for axis in layout if axis is not None]
        sizes = [size for size, axis in zip(tensor.shape, layout, strict=True) if axis is not None]
        positions = np.arange(math.prod(sizes), dtype=np.int32).reshape(sizes)
        return cls(tensor, positions.transpose(np.argsort(axes)))

    @classmethod
    def in_order(cls, tensor: Tensor) -> Self:
        return cls.of(tensor, plain(len(tensor.shape)))

    @property
    def shape(self) -> Shape:
        return tuple(self.positions.shape)

    def reshaped(self, shape: Shape) -> "Value":
        return Value(self.tensor, self.positions.reshape(shape))

    def layout(self) -> Layout | None:
        """A layout that it has already, if any: a flattened NHWC map has none."""
        rank = len(self.shape)
        strides = [
            int(self.positions.take(1, axis).flat[0]) if size > 1 else math.inf
            for axis, size in enumerate(self.shape)
        ]
        by_stride = tuple(sorted(range(rank), key=lambda axis: -strides[axis]))
        candidates = [CHANNELS_LAST.get(rank, plain(rank)), plain(rank), by_stride]
        # Axes of size 1 let several fit; the one that needs no RESHAPE is best.
        candidates.sort(key=lambda each: arrange(self.positions, each).shape != self.tensor.shape)
        return next((c for c in candidates if is_identity(arrange(self.positions, c))), None)


def plain(rank: int) -> Layout:
    return tuple(range(rank))


def arrange(array: Array, layout: Layout) -> Array:
    """An array in ONNX's order as a tensor with this layout holds it."""
    moved = array.transpose([axis for axis in layout if axis is not None])
    return np.expand_dims(moved, [index for index, axis in enumerate(layout) if axis is None])


def is_identity(positions: Array) -> bool:
    return np.array_equal(positions.ravel(), np.arange(positions.size))


def as_transpose(positions: Array) -> tuple[Shape, Shape] | None:
    """The shape and permutation of the one TRANSPOSE that gathers `positions`, if there is one."""
    rest = positions.ravel()
    sizes: list[int] = []
    strides: list[int] = []
    while rest.size > 1:
        breaks = np.flatnonzero(np.diff(rest) != rest[1])
        run = int(breaks[0]) + 1 if breaks.size else rest.size
        if run == 1:
            return None
        sizes.insert(0, run)
        strides.insert(0, int(rest[1]))
        rest = rest[::run]
    if math.prod(sizes) != positions.size:
        return None
    order = np.argsort(strides)[::-1]
    shape = tuple(sizes[axis] for axis in order)
    permutation = tuple(int(axis) for axis in np.argsort(order))
    gathered = np.arange(positions.size).reshape(shape).transpose(permutation)
    return (shape, permutation) if np.array_equal(gathered.ravel(), positions.ravel()) else None

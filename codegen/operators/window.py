"""The sliding window of convolutions and pooling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import tflite

from codegen.graph import Array, Axis, Layer, Operator, Span, Tensor
from codegen.operators.checks import UnsupportedError

# TFLite keeps strides and padding in 16 bits.
_MAX_REACH = 2**15 - 1


@dataclass(frozen=True)
class Slide:
    """How a window moves along one axis."""

    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    pad: int = 0
    """Padding before the first element. Padding after the last follows from the output's size."""

    @property
    def reach(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def source(self, output: int, tap: int) -> int:
        """The input position under a tap, which may lie in the padding."""
        return output * self.stride + tap * self.dilation - self.pad

    def reads(self, span: Span, size: int) -> Span:
        first, last = self.source(span[0], 0), self.source(span[1] - 1, self.kernel - 1)
        return min(max(first, 0), size), min(max(last + 1, 0), size)

    def taps_inside(self, output: int, size: int) -> list[int]:
        return [tap for tap in range(self.kernel) if 0 <= self.source(output, tap) < size]

    def is_padded(self, outputs: int, size: int) -> bool:
        return self.pad > 0 or self.source(outputs - 1, self.kernel - 1) >= size


@dataclass(frozen=True, eq=False, kw_only=True)
class Windowed(Operator):
    """An operator whose output pixel depends on a window of input pixels."""

    rows: Slide = Slide()
    columns: Slide = Slide()
    batches: int = 1

    def is_rowwise(self, layer: Layer[Any]) -> bool:
        return self.batches == 1

    def reads(self, layer: Layer[Any], slot: int, axis: Axis, span: Span) -> Span:
        if self.batches > 1:
            return super().reads(layer, slot, axis, span)
        return (self.columns if axis else self.rows).reads(span, layer.input.extent(axis))

    def is_padded(self, layer: Layer[Any]) -> bool:
        source, output = layer.input, layer.output
        return self.columns.is_padded(output.columns, source.columns) or self.rows.is_padded(
            output.rows // self.batches, source.rows // self.batches
        )

    def turned(self) -> Self:
        return replace(self, rows=self.columns, columns=self.rows)

    def sliding(self, layer: Layer[Any], values: Array, padding: int) -> Array:
        """The `windows` over values in the input's shape."""
        images = values.reshape(self.batches, -1, *layer.input.geometry[1:])
        outputs = layer.output.rows // self.batches, layer.output.columns
        places = [
            np.arange(size)[:, None] * s.stride + np.arange(s.kernel) * s.dilation - s.pad
            for size, s in zip(outputs, (self.rows, self.columns), strict=True)
        ]
        return windows(images, places, padding)


def windows(images: Array, places: Sequence[Array], padding: int) -> Array:
    """Returns them as [image, row, its tap, column, its tap, channel], given each tap's row and
    column.
    """
    padded = np.pad(images, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=padding)
    # A place outside becomes −1 or the size, and both pick the padding at the end.
    rows, columns = (
        np.clip(place, -1, size) for place, size in zip(places, images.shape[1:3], strict=True)
    )
    return np.asarray(padded[:, rows[:, :, None, None], columns])


def read_slides(
    options: Any, source: Tensor, kernel: Span, dilation: Span = (1, 1)
) -> tuple[tuple[Slide, Slide], tuple[int, int, int]]:
    """The window that padding and strides describe, and the batch, height and width it gives."""
    if len(source.shape) != 4:
        raise UnsupportedError(f"{source.name} must be NHWC; reshape it to four dimensions")
    if options.Padding() not in (tflite.Padding.SAME, tflite.Padding.VALID):
        raise UnsupportedError("its padding is neither SAME nor VALID; export the model again")
    slides, sizes = [], []
    for axis, stride in enumerate((options.StrideH(), options.StrideW())):
        if min(kernel[axis], stride, dilation[axis]) < 1:
            raise UnsupportedError(
                "its kernel, stride or dilation is below 1; export the model again"
            )
        size, reach = source.shape[axis + 1], Slide(kernel[axis], 1, dilation[axis]).reach
        if max(reach, stride, dilation[axis]) > _MAX_REACH:
            raise UnsupportedError(
                f"its window spans more than {_MAX_REACH:,} pixels; use a smaller one"
            )
        covered = size if options.Padding() == tflite.Padding.SAME else size - reach + 1
        sizes.append(-(-covered // stride))
        pad = max((sizes[axis] - 1) * stride + reach - size, 0) // 2
        slides.append(Slide(kernel[axis], stride, dilation[axis], pad))
    return (slides[0], slides[1]), (source.shape[0], sizes[0], sizes[1])

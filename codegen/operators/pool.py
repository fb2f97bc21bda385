"""AVERAGE_POOL_2D, MAX_POOL_2D and MEAN: a window reduced channel by channel."""

from dataclasses import dataclass
from math import prod
from typing import Any, Literal, Self

import numpy as np
import tflite

from codegen.graph import Array, Layer, Ranges, Tensor
from codegen.operators.node import Node, UnsupportedError, activation_range, imports, int8
from codegen.operators.window import Slide, Windowed, read_slides
from codegen.quantization import quantize_multiplier


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool(Windowed):
    kind: Literal["max", "average", "mean"]
    """An average divides and keeps the input's scale; a mean requantises its sum."""
    clamp: tuple[int, int] = (-128, 127)
    mean_scaling: tuple[int, int] = (0, 0)
    input_zero_point: int = 0
    output_zero_point: int = 0

    def running_state_bytes(self, layer: Layer[Any]) -> int:
        source, output = layer.input, layer.output
        whole_map = (self.rows.kernel, self.columns.kernel) == (source.rows, source.columns)
        if whole_map and source.rows > 1 and output.size == output.channels:
            return 0 if self.is_padded(layer) else 4 * output.channels
        return 0

    def output_ranges(self, layer: Layer[Any], first_input: Ranges) -> Ranges:
        if self.kind == "mean":
            return super().output_ranges(layer, first_input)
        return np.clip(first_input[0], *self.clamp), np.clip(first_input[1], *self.clamp)

    def keeping_channels(self, kept: Array) -> Self:
        return self


@imports("AVERAGE_POOL_2D", "MAX_POOL_2D")
def _import_pool(node: Node) -> None:
    source, output = int8(node.input(0)), int8(node.output)
    options = node.options(tflite.Pool2DOptions)
    kernel = options.FilterHeight(), options.FilterWidth()
    rows, columns = read_slides(options, source, output, kernel)
    if source.channels != output.channels:
        raise UnsupportedError("its input and output must have the same channels")
    op = Pool(
        kind="max" if node.operator == "MAX_POOL_2D" else "average",
        rows=rows,
        columns=columns,
        batches=source.shape[0],
        clamp=activation_range(options.FusedActivationFunction(), output),
    )
    node.emit(op, (source,), output)


@imports("MEAN")
def _import_mean(node: Node) -> None:
    source, output = int8(node.input(0)), int8(node.output)
    source, output, rows, columns = reduction_window(source, output, node.constant(1))
    count = rows.kernel * columns.kernel
    multiplier, exponent = quantize_multiplier(source.scale / output.scale)
    bits = min(count.bit_length() - 1, 32, 31 + exponent)
    op = Pool(
        kind="mean",
        rows=rows,
        columns=columns,
        mean_scaling=((multiplier << bits) // count, exponent - bits),
        input_zero_point=source.zero_point,
        output_zero_point=output.zero_point,
    )
    node.emit(op, (source,), output)


def reduction_window(
    source: Tensor, output: Tensor, axes: Array
) -> tuple[Tensor, Tensor, Slide, Slide]:
    """Views of both tensors, and the window, that make a reduction over `axes` a pooling."""
    shape, rank = source.shape, len(source.shape)
    if not all(-rank <= axis < rank for axis in axes.ravel()):
        raise UnsupportedError("an axis lies outside its input's dimensions")
    reduced = {int(axis) % rank for axis in axes.ravel()}
    if output.size != prod(size for axis, size in enumerate(shape) if axis not in reduced):
        raise UnsupportedError("its output's shape does not follow from its axes")
    if rank == 4 and shape[0] == 1 and 3 not in reduced:
        height, width = (shape[axis] if axis in reduced else 1 for axis in (1, 2))
        output = output.view(1, shape[1] // height, shape[2] // width, shape[3])
        return source, output, Slide(height), Slide(width)
    spread = sorted(axis for axis in reduced if shape[axis] > 1) or [rank]
    if any(shape[axis] > 1 for axis in set(range(spread[0], spread[-1])) - reduced):
        raise UnsupportedError("its axes are not adjacent; reduce them one operator at a time")
    outer, inner = prod(shape[: spread[0]]), prod(shape[spread[-1] + 1 :])
    count = source.size // (outer * inner)
    return source.view(outer, count, inner), output.view(outer, 1, inner), Slide(), Slide(count)

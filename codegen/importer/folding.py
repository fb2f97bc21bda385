"""Computes a layer whose inputs are all constants, exactly as its kernel would.

Operators that numpy already spells (slices, joins, tables, ADD) fold in their own modules.
"""

from functools import singledispatch
from math import prod
from typing import Any

import numpy as np

from codegen.graph import Array, Layer, Operator, Tensor
from codegen.operators import UnsupportedError, fixed_point
from codegen.operators.arg_max import ArgMax
from codegen.operators.convolution import Conv
from codegen.operators.pool import Pool
from codegen.operators.prelu import Prelu
from codegen.operators.quantize import Requantize
from codegen.operators.resize import Bilinear
from codegen.operators.select import FILL, Select
from codegen.operators.softmax import LogSoftmax, Softmax
from codegen.operators.space_to_batch import BlockMove
from codegen.operators.transpose_conv import TransposeConv
from codegen.operators.window import Windowed
from codegen.quantization import rescale


def folded(layer: Layer[Any]) -> Array:
    """The values of its output."""
    return np.asarray(np.clip(_unclamped(layer.op, layer), *layer.output.limits))


def folding_steps(layer: Layer[Any]) -> int:
    """About how many values `folded` goes through."""
    op = layer.op.filters if isinstance(layer.op, TransposeConv) else layer.op
    if isinstance(op, Conv):
        return layer.output.size * prod(op.weights.shape[1:])
    return layer.output.size * (op.rows.kernel * op.columns.kernel if isinstance(op, Pool) else 1)


@singledispatch
def _unclamped(op: Operator, layer: Layer[Any]) -> Array:
    raise UnsupportedError("all its inputs are constants; fold it before exporting")


@_unclamped.register
def _convolution(op: Conv, layer: Layer[Any]) -> Array:
    return _filtered(op, _sliding(op, layer, _centred(layer.input), 0))


@_unclamped.register
def _transposed_convolution(op: TransposeConv, layer: Layer[Any]) -> Array:
    places = []
    for slide, outputs in zip(op.slides, layer.output.shape[1:3], strict=True):
        reached = np.arange(outputs)[:, None] + slide.pad - np.arange(slide.kernel)
        places.append(np.where(reached % slide.stride, FILL, reached // slide.stride))
    return _filtered(op.filters, _windows(_centred(layer.input), places, 0))


@_unclamped.register
def _pool(op: Pool, layer: Layer[Any]) -> Array:
    values, taps = _values(layer.input), (2, 4)
    if op.kind == "max":
        return np.asarray(np.clip(_sliding(op, layer, values, -128).max(taps), *op.clamp))
    sums = _sliding(op, layer, values - op.input_zero_point, 0).sum(taps)
    if op.kind == "mean":
        return rescale(sums, *op.mean_scaling) + op.output_zero_point
    counts = _sliding(op, layer, np.ones_like(values), 0).sum(taps)
    return np.asarray(np.clip(np.sign(sums) * ((abs(sums) + counts // 2) // counts), *op.clamp))


@_unclamped.register
def _select(op: Select, layer: Layer[Any]) -> Array:
    # FILL is −1, and so picks the padding that is added at each end.
    padded = np.pad(_values(layer.input).reshape(layer.input.geometry), 1, constant_values=op.fill)
    return np.asarray(padded[1:, 1:, 1:][np.ix_(op.rows.first, op.columns.first, op.channels)])


@_unclamped.register
def _bilinear(op: Bilinear, layer: Layer[Any]) -> Array:
    image = _values(layer.input).reshape(layer.input.geometry)
    down, across = op.rows_in_steps[:, None, None] % 1024, op.columns_in_steps[:, None] % 1024
    blend = sum(
        image[np.ix_(rows, columns)] * height * width
        for rows, height in ((op.rows.first, 1024 - down), (op.rows.last, down))
        for columns, width in ((op.columns.first, 1024 - across), (op.columns.last, across))
    )
    return fixed_point.shift_right(np.asarray(blend), 20)


@_unclamped.register
def _block_move(op: BlockMove, layer: Layer[Any]) -> Array:
    values, sizes = _values(layer.input), layer.output.shape[1:3]
    if op.to_batch:
        axes = zip(sizes, op.block, op.margin, strict=True)
        places = [np.arange(size * step).reshape(size, step) - gap for size, step, gap in axes]
        return _windows(values, places, layer.output.zero_point).transpose(2, 4, 0, 1, 3, 5)
    _, height, width, channels = values.shape
    image = values.reshape(*op.block, -1, height, width, channels).transpose(2, 3, 0, 4, 1, 5)
    image = image.reshape(-1, height * op.block[0], width * op.block[1], channels)
    return image[:, op.margin[0] :, op.margin[1] :][:, : sizes[0], : sizes[1]]


@_unclamped.register
def _prelu(op: Prelu, layer: Layer[Any]) -> Array:
    values, slopes = map(_centred, layer.inputs)
    below = rescale(values * slopes, *op.negative_scaling)
    scaled = np.where(values >= 0, rescale(values, *op.positive_scaling), below)
    return scaled + layer.output.zero_point


@_unclamped.register
def _requantize(op: Requantize, layer: Layer[Any]) -> Array:
    return rescale(_centred(layer.input), *op.scaling) + layer.output.zero_point


@_unclamped.register
def _arg_max(op: ArgMax, layer: Layer[Any]) -> Array:
    candidates = _values(layer.input).reshape(-1, op.count, layer.output.channels)
    return np.asarray(candidates.argmax(axis=1))


@_unclamped.register
def _softmax(op: Softmax, layer: Layer[Any]) -> Array:
    logits = _values(layer.input).reshape(-1, layer.input.channels)
    distances = logits.max(axis=1, keepdims=True) - logits
    exponentials = np.pad(op.exponentials, (0, 256))[distances]
    sums = fixed_point.shift_right(exponentials, 12).sum(axis=1, keepdims=True)
    sums = np.minimum(sums, fixed_point.ONE)
    if isinstance(op, LogSoftmax):
        below = fixed_point.logarithm(sums) - rescale(-distances, *op.logit_scaling)
        return np.where(distances < len(op.exponentials), 127 - ((below + 2**21) >> 22), -128)
    zeros = fixed_point.leading_zeros(sums)
    shares = fixed_point.multiply(fixed_point.reciprocal((sums << zeros) - 2**31), exponentials)
    shift = (35 if layer.output.dtype == "int8" else 27) - zeros
    return np.asarray(((shares + (1 << shift >> 1)) >> shift) + layer.output.zero_point)


def _values(tensor: Tensor) -> Array:
    return np.asarray(tensor.data, np.int64)


def _centred(tensor: Tensor) -> Array:
    return _values(tensor) - tensor.zero_point


def _sliding(op: Windowed, layer: Layer[Any], values: Array, padding: int) -> Array:
    images = values.reshape(op.batches, -1, *layer.input.geometry[1:])
    outputs = layer.output.rows // op.batches, layer.output.columns
    places = [
        np.arange(size)[:, None] * axis.stride + np.arange(axis.kernel) * axis.dilation - axis.pad
        for size, axis in zip(outputs, (op.rows, op.columns), strict=True)
    ]
    return _windows(images, places, padding)


def _windows(images: Array, places: list[Array], padding: int) -> Array:
    """As [image, row, its tap, column, its tap, channel], given each tap's row and column."""
    padded = np.pad(images, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=padding)
    rows, columns = (
        np.clip(place, FILL, size) for place, size in zip(places, images.shape[1:3], strict=True)
    )
    return np.asarray(padded[:, rows[:, :, None, None], columns])


def _filtered(op: Conv, windows: Array) -> Array:
    grouped = windows.reshape(*windows.shape[:-1], op.groups, -1)
    filters = op.weights.reshape(op.groups, -1, *op.weights.shape[1:])
    sums = np.einsum("nyixjgc,gfijc->nyxgf", grouped, filters)
    return op.requantize(sums.reshape(-1, len(op.weights)) + op.bias)

"""Steps that every importer builds in the same way, each in the cheapest layers that do it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dse.convert.kinds import COMPARISONS
from dse.convert.network import (
    REAL,
    Array,
    Network,
    Range,
    Shape,
    Tensor,
    constant,
    floats,
    integers,
)
from dse.convert.source import UnsupportedError

_LARGEST_PRODUCT = 8


def compact(array: Array) -> Array:
    """Returns the array without the axes along which it only repeats itself."""
    for axis in range(array.ndim):
        if np.all(array == (first := array.take([0], axis))):
            array = first
    return array


def clip(network: Network, tensor: Tensor, limits: Range, name: str) -> Tensor:
    if limits[0] > limits[1]:
        raise UnsupportedError("its minimum is above its maximum")
    # An int8 range holds zero, so limits that do not are moved there and back.
    shift = min(max(0.0, limits[0]), limits[1])
    if shift:
        tensor = network.affine(tensor, name, 1, -shift)
    shifted = limits[0] - shift, limits[1] - shift
    tensor = network.add("CLIP", [tensor], name, tensor.shape, shifted)
    return network.affine(tensor, name, 1, shift) if shift else tensor


def elementwise(
    network: Network, kind: str, operands: Sequence[Tensor], name: str, **options: Any
) -> Tensor:
    """TFLite's operator of that name, on operands that broadcast."""
    shape = np.broadcast_shapes(*(each.shape for each in operands))
    whole = [each for each in operands if each.data is None and each.shape == shape]
    if whole:
        operands = [_compacted(each) for each in operands]
    dtype = "bool" if kind in COMPARISONS else operands[-1].dtype
    if dtype == REAL and whole and (simpler := _simpler(network, kind, operands, name)):
        return simpler
    return network.add(kind, operands, name, shape, dtype=dtype, **options)


def _compacted(tensor: Tensor) -> Tensor:
    return tensor if tensor.data is None or tensor.quantization else constant(compact(tensor.data))


def _simpler(network: Network, kind: str, operands: Sequence[Tensor], name: str) -> Tensor | None:
    first, last = operands[0], operands[-1]
    if kind in ("ADD", "SUB", "MUL", "SQUARE"):
        return network.arithmetic("MUL" if kind == "SQUARE" else kind, first, last, name)
    if kind == "NEG":
        return network.affine(first, name, -1, 0)
    if kind == "DIV" and last.data is not None:
        if not last.data.all():
            raise UnsupportedError("it divides by zero")
        return network.affine(first, name, 1 / last.data.astype(np.float64), 0)
    if kind == "POW" and last.is_number:
        return _power(network, first, last.values.item(), name)
    if kind in ("MAXIMUM", "MINIMUM") and (first.is_number or last.is_number):
        tensor, limit = (
            (last, first.values.item()) if first.is_number else (first, last.values.item())
        )
        limits = (limit, math.inf) if kind == "MAXIMUM" else (-math.inf, limit)
        return clip(network, tensor, limits, name)
    if kind == "SELECT_V2" and first.data is not None:
        mask, kept, other = first.data, operands[1], last
        if kept.data is not None:
            mask, kept, other = ~mask, other, kept
        if other.data is not None:
            return network.affine(kept, name, mask, np.where(mask, 0, other.data))
    return None


def _power(network: Network, base: Tensor, exponent: float, name: str) -> Tensor | None:
    if abs(exponent) == 0.5:
        return network.add("SQRT" if exponent > 0 else "RSQRT", [base], name, base.shape)
    if exponent % 1:
        logarithm = network.add("LOG", [base], name, base.shape)
        return network.add("EXP", [network.affine(logarithm, name, exponent, 0)], name, base.shape)
    if not 0 < abs(exponent) <= _LARGEST_PRODUCT:
        return None
    result = base
    for _ in range(int(abs(exponent)) - 1):
        result = network.arithmetic("MUL", result, base, name)
    return result if exponent > 0 else network.add("DIV", [floats(1), result], name, base.shape)


def cast(network: Network, tensor: Tensor, dtype: str, name: str) -> Tensor:
    if tensor.dtype == dtype:
        return tensor
    return network.add("CAST", [tensor], name, tensor.shape, dtype=dtype)


def dense(
    network: Network, tensor: Tensor, weights: Array, bias: Array | float, name: str
) -> Tensor:
    """Multiplies along the last axis. `weights` has a row for each output."""
    inputs = [tensor, floats(weights), floats(np.broadcast_to(bias, len(weights)))]
    shape = (*tensor.shape[:-1], len(weights))
    return network.add("FULLY_CONNECTED", inputs, name, shape, keep_num_dims=len(shape) != 2)


def transpose(network: Network, tensor: Tensor, order: Sequence[int], name: str) -> Tensor:
    shape = [tensor.shape[axis] for axis in order]
    if (moved := [axis for axis in order if tensor.shape[axis] > 1]) == sorted(moved):
        return network.reshape(tensor, shape)
    return network.add("TRANSPOSE", [tensor, integers(order)], name, shape)


def cumulative_sum(
    network: Network, tensor: Tensor, axis: int, exclusive: bool, reverse: bool, name: str
) -> Tensor:
    """Writes it as a product with a triangle of ones, which rounds once."""
    order = list(range(len(tensor.shape)))
    order[axis], order[-1] = order[-1], order[axis]
    ones = np.tri(tensor.shape[axis], k=-int(exclusive))
    turned = transpose(network, tensor, order, f"{name}/transpose")
    return transpose(
        network, dense(network, turned, ones.T if reverse else ones, 0, name), order, name
    )


def part(network: Network, tensor: Tensor, axis: int, start: int, size: int, name: str) -> Tensor:
    """`size` indices along one axis."""
    if size == tensor.shape[axis]:
        return tensor
    if tensor.data is not None:
        return constant(tensor.data.take(range(start, start + size), axis))
    begin, shape = [0] * len(tensor.shape), list(tensor.shape)
    begin[axis], shape[axis] = start, size
    return network.add("SLICE", [tensor, integers(begin), integers(shape)], name, shape)


def concatenate(network: Network, parts: Sequence[Tensor], axis: int, name: str) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    shape = list(parts[0].shape)
    shape[axis] = sum(each.shape[axis] for each in parts)
    return network.add("CONCATENATION", parts, name, shape, axis=axis)


def gather(network: Network, tensor: Tensor, indices: Tensor, axis: int, name: str) -> Tensor:
    size = tensor.shape[axis]
    shape: Shape = (*tensor.shape[:axis], *indices.shape, *tensor.shape[axis + 1 :])
    if indices.data is None:
        # An index from outside must not read past the table.
        indices = elementwise(network, "MAXIMUM", [indices, integers(0)], f"{name}/index")
        indices = elementwise(network, "MINIMUM", [indices, integers(size - 1)], f"{name}/index")
        return network.add("GATHER", [tensor, indices], name, shape, axis=axis)
    picks = indices.data.ravel()
    if not -size <= picks.min() <= picks.max() < size:
        raise UnsupportedError(f"its indices are not within the {size} that there are")
    picks = picks % size
    if np.all(np.diff(picks) == 1):
        return network.reshape(part(network, tensor, axis, int(picks[0]), picks.size, name), shape)
    flat = (*tensor.shape[:axis], picks.size, *tensor.shape[axis + 1 :])
    picked = network.add("GATHER", [tensor, integers(picks)], name, flat, axis=axis)
    return network.reshape(picked, shape)


def gather_points(network: Network, tensor: Tensor, points: Array, name: str) -> Tensor:
    """The last axis of `points` indexes the leading axes."""
    leading, rest = tensor.shape[: points.shape[-1]], tensor.shape[points.shape[-1] :]
    picks = integers(np.ravel_multi_index(tuple(np.moveaxis(points % leading, -1, 0)), leading))
    return gather(network, network.reshape(tensor, (math.prod(leading), *rest)), picks, 0, name)


def reduce(network: Network, kind: str, tensor: Tensor, axes: Sequence[int], name: str) -> Tensor:
    shape = [1 if axis in axes else size for axis, size in enumerate(tensor.shape)]
    return network.add(kind, [tensor, integers(axes)], name, shape, keep_dims=True)


def standardize(
    network: Network, tensor: Tensor, axes: Sequence[int], epsilon: float, name: str
) -> Tensor:
    """Scales to mean 0 and variance 1 over some axes."""
    mean = reduce(network, "MEAN", tensor, axes, f"{name}/mean")
    centred = network.arithmetic("SUB", tensor, mean, f"{name}/centred")
    squares = network.arithmetic("MUL", centred, centred, f"{name}/squares")
    variance = reduce(network, "MEAN", squares, axes, f"{name}/variance")
    padded = network.affine(variance, f"{name}/padded", 1, epsilon)
    factor = network.add("RSQRT", [padded], f"{name}/factor", padded.shape)
    return network.arithmetic("MUL", centred, factor, name)

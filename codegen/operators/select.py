"""SLICE, STRIDED_SLICE and SPLIT, and the copy that they share with padding and resizing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import tflite

from codegen.graph import Array, Axis, Layer, Operator, Span, Tensor
from codegen.operators.checks import UnsupportedError, axis_of, movable
from codegen.operators.node import Node
from codegen.operators.registry import imports

FILL = -1
"""It stands in place of a source position, where the element is the fill value."""


@dataclass(frozen=True, eq=False)
class Lookup:
    """The source positions, from `first` to `last`, of each output position along an axis."""

    first: Array
    last: Array

    @cached_property
    def _envelope(self) -> tuple[list[int], list[int]]:
        starts = np.where(self.first == FILL, self.last.max() + 1, self.first)
        ends = np.maximum.accumulate(self.last + 1)
        return np.minimum.accumulate(starts[::-1])[::-1].tolist(), ends.tolist()

    def reads(self, span: Span) -> Span:
        """Both ends rise with the span's, even where the positions do not."""
        starts, ends = self._envelope
        return min(starts[span[0]], ends[span[1] - 1]), ends[span[1] - 1]


@dataclass(frozen=True, eq=False)
class Looking(Operator):
    """An operator whose source rows and columns are listed."""

    rows: Lookup
    columns: Lookup

    def is_rowwise(self, layer: Layer[Any]) -> bool:
        return True

    def reads(self, layer: Layer[Any], slot: int, axis: Axis, span: Span) -> Span:
        return (self.columns if axis else self.rows).reads(span)


@dataclass(frozen=True, eq=False)
class Select(Looking):
    """Copies the chosen rows, columns and channels."""

    computes = False

    channels: Array
    fill: float = 0

    def output_values(self, layer: Layer[Any]) -> Array:
        image = np.asarray(layer.input.data).reshape(layer.input.geometry)
        rows, columns, channels = np.ix_(self.rows.first, self.columns.first, self.channels)
        outside = (rows == FILL) | (columns == FILL) | (channels == FILL)
        picked: Array = image[rows, columns, channels]
        picked[outside] = self.fill
        return picked


def source_rows(shape: Sequence[int], picks: Sequence[Array]) -> Array:
    """The rows that picks along each of the leading axes come to."""
    rows = np.zeros(1, np.int64)
    for size, pick in zip(shape, picks, strict=False):
        outside = (rows[:, None] == FILL) | (pick == FILL)
        rows = np.where(outside, FILL, rows[:, None] * size + pick).ravel()
    return rows


def selection(shape: Sequence[int], picks: Sequence[Array], kind: type[Select] = Select) -> Select:
    """`picks` lists the source positions along each axis of `shape`."""
    *leading, columns, channels = [np.zeros(1, np.int64)] * (2 - len(picks)) + list(picks)
    rows = source_rows(shape, leading)
    return kind(Lookup(rows, rows), Lookup(columns, columns), channels)


def emit_selection(
    node: Node, source: Tensor, picks: Sequence[Array], output: Tensor, kind: type[Select] = Select
) -> None:
    """A copy of the picks, unless they are the whole source."""
    movable(source, output)
    shape = tuple(map(len, picks))
    if shape == source.shape and all((pick == np.arange(len(pick))).all() for pick in picks):
        node.alias(source, output)
    else:
        node.emit(selection(source.shape, picks, kind), (source,), output.view(*shape))


@imports("SLICE", note="any axes")
def _import_slice(node: Node) -> None:
    source = node.input(0)
    begins, sizes = (node.integers(slot, count=len(source.shape)) for slot in (1, 2))
    picks = []
    for begin, size, extent in zip(begins, sizes, source.shape, strict=True):
        end = extent if size == -1 else begin + size
        if not 0 <= begin < end <= extent:
            raise UnsupportedError("the slice lies outside its input; export the model again")
        picks.append(np.arange(begin, end))
    emit_selection(node, source, picks, node.shaped(tuple(map(len, picks))))


@imports("STRIDED_SLICE", note="negative strides, all five masks, `offset`")
def _import_strided_slice(node: Node) -> None:
    source, options = node.input(0), node.options(tflite.StridedSliceOptions)
    begins = node.integers(1)
    bounds = zip(begins, *(node.integers(slot, count=len(begins)) for slot in (2, 3)), strict=True)
    key = [_index_entry(options, 1 << bit, *bound) for bit, bound in enumerate(bounds)]
    try:
        shape = np.broadcast_to(False, source.shape)[tuple(key)].shape
    except (IndexError, ValueError):
        raise UnsupportedError(
            "the slice does not suit its input; export the model again"
        ) from None
    node.shaped(shape)
    key = [entry for entry in key if entry is not None]
    gap = key.index(...) if ... in key else len(key)
    rest = len(source.shape) - len(key) + (... in key)
    key[gap : gap + 1] = [slice(None)] * rest
    picks = [
        np.arange(size)[entry].reshape(-1) for size, entry in zip(source.shape, key, strict=True)
    ]
    emit_selection(node, source, picks, node.output)


def _index_entry(options: Any, bit: int, begin: int, end: int, stride: int) -> Any:
    """One entry of the numpy index that means the same."""
    if options.EllipsisMask() & bit:
        return ...
    if options.NewAxisMask() & bit:
        return None
    start = None if options.BeginMask() & bit else begin
    if not options.ShrinkAxisMask() & bit:
        stop = None if options.EndMask() & bit else end
        if options.Offset() and stop is not None:
            origin = -(stride < 0) if start is None else start
            stop = None if origin < 0 <= origin + end else origin + end
        return slice(start, stop, stride)
    if stride != 1:
        raise UnsupportedError("an axis that it drops must have stride 1; export the model again")
    return start or 0


@imports("SPLIT", "SPLIT_V", "UNPACK", note="any axis", outputs=None)
def _import_split(node: Node) -> None:
    parts = len(node.outputs)
    if node.operator == "UNPACK":
        source, options = node.input(0), node.options(tflite.UnpackOptions)
        axis, count = axis_of(source, options.Axis()), options.Num()
        sizes = [1] * parts
    elif node.operator == "SPLIT":
        source, count = node.input(1), node.options(tflite.SplitOptions).NumSplits()
        axis = axis_of(source, node.integer(0))
        sizes = [source.shape[axis] // parts] * parts
    else:
        source, count = node.input(0), node.options(tflite.SplitVOptions).NumSplits()
        axis, sizes = axis_of(source, node.integer(2)), node.integers(1, count=parts)
        if -1 in sizes:
            sizes[sizes.index(-1)] = source.shape[axis] - sum(sizes) - 1
    if count != parts or sum(sizes) != source.shape[axis]:
        raise UnsupportedError("its parts do not add up to its input; export the model again")
    picks, start = [np.arange(size) for size in source.shape], 0
    for slot, size in enumerate(sizes):
        kept = () if node.operator == "UNPACK" else (size,)
        output = node.shaped((*source.shape[:axis], *kept, *source.shape[axis + 1 :]), slot)
        picks[axis] = np.arange(start, start := start + size)
        emit_selection(node, source, picks, output)

"""MEAN, SUM and REDUCE_MAX, as pooling over the reduced axes."""

from math import prod

import tflite

from codegen.graph import Tensor
from codegen.operators.checks import (
    UnsupportedError,
    axis_of,
    operands,
    same_quantization,
    scaling,
    symmetric,
)
from codegen.operators.node import Node
from codegen.operators.pool import MAX_SUMMED, Pool
from codegen.operators.registry import imports
from codegen.operators.transpose import transposition
from codegen.operators.window import Slide
from codegen.quantization import quantize_multiplier


@imports("MEAN", "SUM", note="any axes")
def _import_sum(node: Node) -> None:
    source, output, rows, columns = _as_pooling(node)
    count = rows.kernel * columns.kernel
    symmetric(source, output)
    if count > (most := MAX_SUMMED[source.dtype]):
        raise UnsupportedError(f"it sums more than {most:,} values; reduce in two steps")
    ratio, count = source.scale / output.scale, count if node.operator == "MEAN" else 1
    # Keras's normalisations take the mean of centred values, whose scale is next to nothing. A sum
    # that is far from zero then wraps, as in TFLite, so only the shift itself has to be in range.
    scaling(ratio / 2 ** (count.bit_length() - 1), largest=1)
    multiplier, exponent = quantize_multiplier(ratio)
    bits = min(count.bit_length() - 1, 32, 31 + exponent)
    op = Pool(
        kind="mean",
        clamp=output.limits,
        rows=rows,
        columns=columns,
        mean_scaling=((multiplier << bits) // count, exponent - bits),
        input_zero_point=source.zero_point,
        output_zero_point=output.zero_point,
    )
    node.emit(op, (source,), output)


@imports("REDUCE_MAX", note="any axes; the output keeps the input's scale and zero point")
def _import_reduce_max(node: Node) -> None:
    source, output, rows, columns = _as_pooling(node)
    same_quantization(source, output)
    node.emit(Pool(kind="max", clamp=output.limits, rows=rows, columns=columns), (source,), output)


def _as_pooling(node: Node) -> tuple[Tensor, Tensor, Slide, Slide]:
    """Views of the input and the output, and the window that leads from one to the other."""
    source, _ = operands(node.input(0), node.output)
    shape, rank = source.shape, len(source.shape)
    reduced, output = reduced_axes(node)
    if rank == 4 and shape[0] == 1 and 3 not in reduced:
        height, width = (shape[axis] if axis in reduced else 1 for axis in (1, 2))
        output = output.view(1, shape[1] // height, shape[2] // width, shape[3])
        return source, output, Slide(height), Slide(width)
    source, output = in_three_axes(node, reduced, output)
    return source, output, Slide(), Slide(source.columns)


def reduced_axes(node: Node) -> tuple[set[int], Tensor]:
    """Returns the axes, and the output that they leave."""
    source, keeps = node.input(0), node.options(tflite.ReducerOptions).KeepDims()
    reduced = {axis_of(source, axis) for axis in node.integers(1)}
    sizes = [
        1 if axis in reduced else size
        for axis, size in enumerate(source.shape)
        if keeps or axis not in reduced
    ]
    return reduced, node.shaped(sizes)


def in_three_axes(node: Node, reduced: set[int], output: Tensor) -> tuple[Tensor, Tensor]:
    """Views of the input and the output in which the middle axis is the reduced one."""
    source = node.input(0)
    shape, rank = source.shape, len(source.shape)
    kept = [axis for axis in range(rank) if axis not in reduced]
    spread = sorted(axis for axis in reduced if shape[axis] > 1) or [rank]
    inner = prod(shape[spread[-1] + 1 :])
    if any(shape[axis] > 1 for axis in kept if spread[0] < axis < spread[-1]):
        # Kept axes lie between reduced ones, so the reduced ones are first moved to the end.
        order, inner = [*kept, *sorted(reduced)], 1
        moved = node.intermediate(source, *(shape[axis] for axis in order))
        node.emit(transposition(source, order), (source,), moved)
        source = moved
    outer, count = output.size // inner, source.size // output.size
    return source.view(outer, count, inner), output.view(outer, 1, inner)

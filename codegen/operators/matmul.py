"""BATCH_MATMUL. With one constant matrix of symmetric weights it is a convolution."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import tflite

from codegen.dtype import DType
from codegen.graph import Array, Layer, Operator, Tensor
from codegen.operators.checks import UnsupportedError, quantized, scaling, symmetric
from codegen.operators.convolution import Conv
from codegen.operators.node import Node
from codegen.operators.registry import imports
from codegen.quantization import in_float32, narrowed, rescale, rescale_wide, top_half


@dataclass(frozen=True, eq=False)
class MatMul(Operator):
    """Its tensors are [..., row, column], of one rank. The leading axes broadcast."""

    transposed: tuple[bool, bool]
    scaling: tuple[int, int]
    clamp: tuple[int, int]
    bias: Array | None = None
    """It has a value for each column, if a FULLY_CONNECTED's weights are computed."""
    wide: bool = False
    """It means the same as in a Conv."""

    def depth(self, layer: Layer[Any]) -> int:
        return layer.input.shape[-2 if self.transposed[0] else -1]

    def macs(self, layer: Layer[Any]) -> int:
        return layer.output.size * self.depth(layer)

    def evaluation_steps(self, layer: Layer[Any]) -> int:
        return self.macs(layer)

    def output_values(self, layer: Layer[Any]) -> Array:
        left, right = (
            tensor.centred.swapaxes(-1, -2) if transposed else tensor.centred
            for tensor, transposed in zip(layer.inputs, self.transposed, strict=True)
        )
        sums = left @ right + (0 if self.bias is None else self.bias)
        steps = (rescale_wide if self.wide else rescale)(sums, *self.scaling)
        return np.asarray(np.clip(steps + layer.output.zero_point, *self.clamp))

    def clamped(self, low: int, high: int) -> Self:
        return replace(self, clamp=narrowed(self.clamp, low, high))


@imports("BATCH_MATMUL", note="`adj_x`, `adj_y`, broadcasting; either side may be a constant")
def _import_batch_matmul(node: Node) -> None:
    options = node.options(tflite.BatchMatMulOptions)
    left, output = symmetric(node.input(0), node.output)
    right = quantized(node.input(1), {DType.INT8, left.dtype})
    transposed = bool(options.AdjX()), bool(options.AdjY())
    if min(len(left.shape), len(right.shape)) < 2:
        raise UnsupportedError("its inputs must be matrices; export the model again")
    rows, depth = left.shape[-2:][:: -1 if transposed[0] else 1]
    other_depth, columns = right.shape[-2:][:: -1 if transposed[1] else 1]
    sizes = list(zip_longest(left.shape[-3::-1], right.shape[-3::-1], fillvalue=1))[::-1]
    if depth != other_depth or any(a != b and 1 not in (a, b) for a, b in sizes):
        raise UnsupportedError("the shapes of its inputs do not agree; export the model again")
    output = node.shaped((*map(max, sizes), rows, columns))
    factor = scaling(in_float32(left.scale * right.scale) / output.scale, largest=2**16)
    if wide := left.dtype is DType.INT16:
        factor = int(top_half(factor[0])), factor[1]
        if right.zero_point:
            raise UnsupportedError(f"{right.name} has a zero point; quantise it with none")
        if right.data is not None and right.dtype is DType.INT8 and not _weighs(right, transposed):
            right = replace(right, dtype=DType.INT16, data=right.data.astype(np.int16))
    if _weighs(right, transposed):
        weights = right.values.reshape(right.shape[-2:]).astype(np.int8)
        op = Conv(
            weights=(weights if transposed[1] else weights.T).reshape(columns, 1, 1, depth),
            bias=np.zeros(columns, np.int64),
            multipliers=np.full(columns, factor[0]),
            exponents=np.full(columns, factor[1]),
            input_zero_point=left.zero_point,
            output_zero_point=output.zero_point,
            clamp=output.limits,
            wide=wide,
        )
        node.emit(op, (left.view(*output.shape[:-1], depth),), output)
        return
    rank = len(output.shape)
    inputs = tuple(t.view(*[1] * (rank - len(t.shape)), *t.shape) for t in (left, right))
    node.emit(MatMul(transposed, factor, output.limits, wide=wide), inputs, output)


def _weighs(right: Tensor, transposed: tuple[bool, bool]) -> bool:
    is_one_matrix = right.data is not None and right.size == right.columns * right.channels
    return is_one_matrix and right.dtype is DType.INT8 and not (right.zero_point or transposed[0])

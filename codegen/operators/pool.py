"""AVERAGE_POOL_2D and MAX_POOL_2D: a window reduced channel by channel."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import tflite

from codegen.graph import Array, Layer, Ranges
from codegen.operators.node import (
    Node,
    UnsupportedError,
    activation_range,
    imports,
    int8,
    same_quantization,
)
from codegen.operators.window import Windowed, read_slides

MAX_SUMMED = 2**22
"""Keeps a sum of bytes within 32 bits."""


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


@imports(
    "AVERAGE_POOL_2D",
    "MAX_POOL_2D",
    note="any kernel and stride, SAME and VALID, batches, fused activations",
)
def _import_pool(node: Node) -> None:
    source, output = int8(node.input(0)), int8(node.output)
    options = node.options(tflite.Pool2DOptions)
    kernel = options.FilterHeight(), options.FilterWidth()
    rows, columns = read_slides(options, source, output, kernel)
    if source.channels != output.channels:
        raise UnsupportedError("its input and output differ in channels; export the model again")
    # LiteRT allows this much, and neither runtime rescales.
    if abs(source.scale - output.scale) > 1e-6 or source.zero_point != output.zero_point:
        same_quantization(source, output)
    if min(rows.kernel, source.rows) * min(columns.kernel, source.columns) > MAX_SUMMED:
        raise UnsupportedError(f"it sums more than {MAX_SUMMED:,} values; pool in two steps")
    op = Pool(
        kind="max" if node.operator == "MAX_POOL_2D" else "average",
        rows=rows,
        columns=columns,
        batches=source.shape[0],
        clamp=activation_range(options.FusedActivationFunction(), output),
    )
    node.emit(op, (source,), output)

"""What operators that work element by element have in common."""

from typing import Any

import numpy as np

from codegen.graph import Axis, Layer, Operator, Span, Tensor
from codegen.operators.node import UnsupportedError, require_shape


class Elementwise(Operator):
    """Each input has the output's rows, or one for them all; and likewise its columns."""

    def is_rowwise(self, layer: Layer[Any]) -> bool:
        return all(
            tensor.rows == 1 or tensor.shape[:-2] == layer.output.shape[:-2]
            for tensor in layer.inputs
        )

    def reads(self, layer: Layer[Any], slot: int, axis: Axis, span: Span) -> Span:
        if self.is_rowwise(layer) and layer.inputs[slot].extent(axis) == layer.output.extent(axis):
            return span
        return super().reads(layer, slot, axis, span)

    def is_pixelwise(self, layer: Layer[Any], slot: int) -> bool:
        tensor, output = layer.inputs[slot], layer.output
        same = tensor.shape == output.shape and tensor.pixel_bytes == output.pixel_bytes
        return same and self.is_rowwise(layer)


def broadcast(first: Tensor, second: Tensor, output: Tensor) -> tuple[Tensor, Tensor]:
    """Both operands with the output's rank, if they broadcast to its shape."""
    try:
        require_shape(output, np.broadcast_shapes(first.shape, second.shape))
    except ValueError:
        raise UnsupportedError(
            f"the shapes {first.shape} and {second.shape} do not broadcast; export the model again"
        ) from None

    def widened(tensor: Tensor) -> Tensor:
        return tensor.view(*(1,) * (len(output.shape) - len(tensor.shape)), *tensor.shape)

    return widened(first), widened(second)

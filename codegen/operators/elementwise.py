"""What operators that work element by element have in common."""

from typing import Any

from codegen.graph import Axis, Layer, Operator, Span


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

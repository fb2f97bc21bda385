"""Operators whose every result is a function of the input elements at the same place."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from codegen.graph import Array, Layer, Tensor
from codegen.operators.elementwise import Elementwise, broadcast
from codegen.operators.node import Node


class PerValue(Elementwise):
    """Where all its inputs follow from one byte, a pass makes it a table."""

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        """The results for stored values that broadcast. The layer gives types and zero points."""
        raise NotImplementedError

    def output_values(self, layer: Layer[Any]) -> Array:
        return self.apply(layer, *(np.asarray(tensor.data) for tensor in layer.inputs))

    def turned(self) -> Self:
        return self


def centred(layer: Layer[Any], values: Sequence[Array]) -> list[Array]:
    """Each input's values, less its zero point."""
    return [v.astype(np.int64) - t.zero_point for v, t in zip(values, layer.inputs, strict=True)]


def emit_per_value(node: Node, op: PerValue, *inputs: Tensor) -> None:
    node.emit(op, *broadcast(node, *inputs))

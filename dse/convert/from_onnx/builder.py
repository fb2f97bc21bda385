"""What the translation of one ONNX node works with."""

from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np

from dse.convert.from_onnx.graph import Node, StaticGraph
from dse.convert.from_onnx.layout import (
    CHANNELS_LAST,
    Layout,
    Value,
    arrange,
    as_transpose,
    is_identity,
    plain,
)
from dse.convert.network import (
    BYTE_INPUTS,
    Array,
    Network,
    Quantization,
    Shape,
    Tensor,
    constant,
    floats,
    integers,
)
from dse.convert.source import UnsupportedError

Translation = Callable[["Builder", Node], Value | list[Value]]
TRANSLATIONS: dict[str, Translation] = {}
MAX_RANK = 5


def translates(*operators: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(operators, translation))
        return translation

    return register


class Builder:
    def __init__(self, graph: StaticGraph, feature_maps: set[str]) -> None:
        self.graph = graph
        self.feature_maps = feature_maps
        self.network = Network()
        self.values: dict[str, Value] = {}
        self._placed: dict[tuple[Value, Layout], Tensor] = {}

    def value(self, node: Node, index: int = 0) -> Value:
        if self.is_constant(node, index):
            raise UnsupportedError(f"its input {node.inputs[index]!r} must not be a constant")
        return self.values[node.inputs[index]]

    def grid(self, node: Node) -> Quantization | None:
        """Return what the node's first input stands for, if it is quantised codes or bytes."""
        value = self.values.get(node.inputs[0])
        is_bytes = value and self.graph.dtypes[node.inputs[0]].name in BYTE_INPUTS
        return value.tensor.quantization if value and is_bytes else None

    def is_constant(self, node: Node, index: int) -> bool:
        return node.inputs[index] in self.graph.constants

    def constant(self, node: Node, index: int, default: Any = None) -> Array:
        """A constant input, or `default` where the node leaves it out."""
        if index >= len(node.inputs) or not node.inputs[index]:
            return np.asarray(default)
        if not self.is_constant(node, index):
            raise UnsupportedError(f"its input {node.inputs[index]!r} must be a constant")
        return self.graph.constants[node.inputs[index]]

    def shape(self, node: Node) -> Shape:
        """Returns the shape of the node's first output."""
        if node.outputs[0] not in self.graph.shapes:
            raise UnsupportedError("the shape of its output depends on the data")
        return self.graph.shapes[node.outputs[0]]

    def output_shape(self, node: Node, layout: Layout) -> Shape:
        shape = self.shape(node)
        return tuple(1 if axis is None else shape[axis] for axis in layout)

    def operand(self, node: Node, index: int, layout: Layout) -> Tensor:
        """An input, constant or not, with leading axes added to match the layout."""
        name = node.inputs[index]
        shape = self.values[name].shape if name in self.values else self.graph.shapes[name]
        missing = sum(axis is not None for axis in layout) - len(shape)
        full = (1,) * missing + shape
        if name not in self.graph.constants:
            value = self.values[name]
            return self.place(value.reshaped(full) if missing else value, layout)
        tensor = constant(arrange(self.graph.constants[name].reshape(full), layout))
        stored = self.graph.dequantized.get(name)
        if stored and stored.steps.dtype in (np.int8, np.uint8) and np.ptp(stored.scale) == 0:
            shift = 128 if stored.steps.dtype == np.uint8 else 0
            if np.ptp(stored.zero_point) == 0 and stored.scale.flat[0] > 0:
                zero_point = int(stored.zero_point.flat[0]) - shift
                tensor.quantization = Quantization(float(stored.scale.flat[0]), zero_point)
        return tensor

    def plainly(self, node: Node, index: int = 0) -> Tensor:
        """An input, constant or not, with its axes in ONNX's order."""
        name = node.inputs[index]
        shape = self.values[name].shape if name in self.values else self.graph.shapes[name]
        return self.operand(node, index, plain(len(shape)))

    def weights(self, node: Node, to_tflite: Callable[[Array], Array], axis: int) -> Tensor:
        """Input 1 in TFLite's order, with the file's scales if int8 kernels can use them."""
        tensor = floats(to_tflite(self.constant(node, 1)))
        stored = self.graph.dequantized.get(node.inputs[1])
        if stored is not None:
            steps = stored.steps.astype(np.int64) - stored.zero_point
            rows = np.moveaxis(to_tflite(stored.scale), axis, 0).reshape(tensor.shape[axis], -1)
            scales = rows.max(axis=1, keepdims=True)
            # A zero is a tap that the translation added.
            one_a_channel = np.all((rows == scales) | (rows == 0)) and scales.min() > 0
            if one_a_channel and steps.min() >= -128 and steps.max() <= 127:
                tensor.weight_scales = scales.ravel().astype(np.float64)
        return tensor

    def usual_layout(self, name: str) -> Layout:
        rank = len(self.graph.shapes[name])
        return CHANNELS_LAST[rank] if name in self.feature_maps else plain(rank)

    def settle(self, node: Node, value: Value) -> tuple[Tensor, Layout]:
        """A node's first input, in the layout that it has if it has one."""
        layout = value.layout() or self.usual_layout(node.inputs[0])
        return self.place(value, layout), layout

    def place(self, value: Value, layout: Layout) -> Tensor:
        """A tensor that holds the value in this layout."""
        if (value, layout) not in self._placed:
            tensor, positions = value.tensor, arrange(value.positions, layout)
            if as_transpose(positions) is None and layout != (own := plain(len(value.shape))):
                tensor = self.place(value, own)
                positions = arrange(Value.of(tensor, own).positions, layout)
            self._placed[value, layout] = self.gather(tensor, positions)
        return self._placed[value, layout]

    def gather(self, tensor: Tensor, positions: Array) -> Tensor:
        if not is_identity(positions):
            found = as_transpose(positions)
            if found is None:
                raise UnsupportedError("only a dense layer can read joined, flattened maps")
            shape, order = _without_reshapes(tensor.shape, positions) or found
            if len(shape) > MAX_RANK:
                raise UnsupportedError(f"it needs a transpose of more than {MAX_RANK} axes")
            tensor = self.network.add(
                "TRANSPOSE",
                [self.network.reshape(tensor, shape), integers(order)],
                f"{tensor.name}/transpose",
                [shape[axis] for axis in order],
            )
        return self.network.reshape(tensor, positions.shape)


def _without_reshapes(shape: Shape, positions: Array) -> tuple[Shape, Shape] | None:
    """The permutation of the tensor's own axes that gathers `positions`, if there is one."""
    if len(shape) != positions.ndim or len(shape) > MAX_RANK:
        return None
    own = np.arange(positions.size).reshape(shape)
    for order in permutations(range(len(shape))):
        if np.array_equal(own.transpose(order), positions):
            return shape, order
    return None

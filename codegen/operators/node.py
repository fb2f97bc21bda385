"""What an operator's importer is given, and how it registers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tflite

from codegen.graph import Array, Layer, Operator, Tensor
from codegen.quantization import round_half_away

_ACTIVATION_BOUNDS = {
    tflite.ActivationFunctionType.NONE: (None, None),
    tflite.ActivationFunctionType.RELU: (0.0, None),
    tflite.ActivationFunctionType.RELU_N1_TO_1: (-1.0, 1.0),
    tflite.ActivationFunctionType.RELU6: (0.0, 6.0),
}


class UnsupportedError(Exception):
    """This operator cannot be compiled; the message says why and what to do."""


@dataclass
class Node:
    """A source operator, and what its importer makes of it."""

    index: int
    operator: str
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options_table: Any
    layers: list[Layer[Any]] = field(default_factory=list)
    results: dict[int, Tensor] = field(default_factory=dict)
    """Outputs that need no layer: views of other tensors, and constants."""

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def options(self, kind: Any) -> Any:
        if self.options_table is None:
            raise UnsupportedError("its options are missing; export the model again")
        options = kind()
        options.Init(self.options_table.Bytes, self.options_table.Pos)
        return options

    def optional(self, slot: int) -> Tensor | None:
        return self.inputs[slot] if slot < len(self.inputs) else None

    def input(self, slot: int) -> Tensor:
        if (tensor := self.optional(slot)) is None:
            raise UnsupportedError(f"input {slot} is missing; export the model again")
        return tensor

    def constant(self, slot: int) -> Array:
        tensor = self.input(slot)
        if tensor.data is None:
            raise UnsupportedError(f"{tensor.name} must be a constant; export with fixed shapes")
        return tensor.data

    def emit(self, op: Operator, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        self.layers.append(Layer(self.index, self.operator, op, inputs, output, len(self.layers)))

    def alias(self, tensor: Tensor) -> None:
        """The output is `tensor`'s bytes in the output's shape."""
        output = self.output
        self.results[output.index] = replace(
            tensor.view(*output.shape),
            name=output.name,
            scale=output.scale,
            zero_point=output.zero_point,
        )


Importer = Callable[[Node], None]
IMPORTERS: dict[str, Importer] = {}


def imports(*operators: str) -> Callable[[Importer], Importer]:
    """Register the importer of these TFLite operators."""

    def register(importer: Importer) -> Importer:
        IMPORTERS.update(dict.fromkeys(operators, importer))
        return importer

    return register


def int8(tensor: Tensor) -> Tensor:
    """The tensor itself, if it is int8 with one usable scale."""
    if tensor.dtype != "int8":
        raise UnsupportedError(
            f"{tensor.name} is {tensor.dtype}, not int8; quantise the whole model to int8"
        )
    if not 0 < tensor.scale < float("inf") or not -128 <= tensor.zero_point <= 127:
        raise UnsupportedError(f"{tensor.name} has no valid scale and zero point; quantise again")
    return tensor


def activation_range(activation: int, output: Tensor) -> tuple[int, int]:
    """The clamp that a fused activation amounts to."""
    if activation not in _ACTIVATION_BOUNDS:
        raise UnsupportedError("its fused activation is not a ReLU; make it an operator of its own")

    def quantized(bound: float | None, default: int) -> int:
        if bound is None:
            return default
        steps = round_half_away(float(np.float32(bound) / np.float32(output.scale)))
        return min(max(output.zero_point + steps, -128), 127)

    low, high = _ACTIVATION_BOUNDS[activation]
    return quantized(low, -128), quantized(high, 127)

"""What an operator's importer is given, the checks that importers share, and how they register."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tflite

from codegen.graph import Array, Layer, Operator, Tensor
from codegen.operators.options import UnsupportedError as UnsupportedError
from codegen.operators.options import read_options
from codegen.quantization import quantize_multiplier, round_half_away

_ACTIVATION_BOUNDS = {
    tflite.ActivationFunctionType.NONE: (None, None),
    tflite.ActivationFunctionType.RELU: (0.0, None),
    tflite.ActivationFunctionType.RELU_N1_TO_1: (-1.0, 1.0),
    tflite.ActivationFunctionType.RELU6: (0.0, 6.0),
}
_INDEX_TYPES = ("int32", "int64")
_REQUANTIZE = {
    "float32": "quantise weights and activations to int8, with a representative dataset",
    "int16": "export with int8 activations, not the 16x8 scheme",
    "uint8": "this is TensorFlow 1's scheme; quantise the float model to int8",
}


@dataclass
class Node:
    """A source operator, and what its importer makes of it."""

    index: int
    operator: str
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options_table: Any
    options_type: str
    layers_before: int
    layers: list[Layer[Any]] = field(default_factory=list)
    results: dict[int, Tensor] = field(default_factory=dict)
    """Outputs that need no layer: views of other tensors, and constants."""

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def options(self, kind: Any) -> Any:
        """Its options, as the `tflite` class `kind`."""
        return read_options(kind, self.options_table, self.options_type)

    def optional(self, slot: int) -> Tensor | None:
        return self.inputs[slot] if slot < len(self.inputs) else None

    def input(self, slot: int) -> Tensor:
        if (tensor := self.optional(slot)) is None or not tensor.size:
            raise UnsupportedError(f"input {slot} is missing; export the model again")
        return tensor

    def every_input(self) -> list[Tensor]:
        return [self.input(slot) for slot in range(max(len(self.inputs), 1))]

    def constant(self, slot: int) -> Array:
        tensor = self.optional(slot) or self.input(slot)
        if tensor.data is None:
            raise UnsupportedError(f"{tensor.name} must be a constant; export with fixed shapes")
        return tensor.data

    def integers(self, slot: int, count: int | None = None) -> list[int]:
        """A short constant list of sizes, axes or positions."""
        values = self.constant(slot)
        if (
            values.dtype.name not in _INDEX_TYPES
            or values.size > 64
            or count not in (None, values.size)
        ):
            amount = "a few" if count is None else count
            raise UnsupportedError(
                f"input {slot} must be {amount} integers; export the model again"
            )
        return list(values.ravel().tolist())

    def integer(self, slot: int) -> int:
        return self.integers(slot, count=1)[0]

    def emit(self, op: Operator, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        self.layers.append(Layer(self.index, self.operator, op, inputs, output, len(self.layers)))

    def intermediate(self, like: Tensor, *shape: int) -> Tensor:
        """An output for its next layer that the source file does not have."""
        return replace(like, index=-2 - self.layers_before - len(self.layers), shape=shape)

    def alias(self, tensor: Tensor, output: Tensor | None = None) -> None:
        """The output is `tensor`'s bytes in the output's shape."""
        output = output or self.output
        self.results[output.index] = replace(
            tensor.view(*output.shape),
            name=output.name,
            scale=output.scale,
            zero_point=output.zero_point,
        )

    def fold(self, values: Array, output: Tensor | None = None) -> None:
        """The output is a constant."""
        output = output or self.output
        if values.size != output.size or output.dtype not in (
            "int8",
            "uint8",
            "int16",
            *_INDEX_TYPES,
        ):
            raise UnsupportedError(
                f"{output.name} has the wrong shape or type; export the model again"
            )
        data = np.asarray(values).astype(output.dtype).reshape(output.shape)
        self.results[output.index] = replace(output, data=data)


Importer = Callable[[Node], None]


@dataclass(frozen=True)
class Registration:
    importer: Importer
    note: str
    """What the docs' table says that it supports."""
    outputs: int | None
    """How many outputs it has; None for any number."""


IMPORTERS: dict[str, Registration] = {}
FOLDERS: dict[str, Registration] = {}
"""Used instead when every input is an int32 or int64 constant."""


def imports(
    *operators: str, note: str = "", outputs: int | None = 1
) -> Callable[[Importer], Importer]:
    """Register the importer of these TFLite operators."""

    def register(importer: Importer) -> Importer:
        IMPORTERS.update(dict.fromkeys(operators, Registration(importer, note, outputs)))
        return importer

    return register


def folds(*operators: str) -> Callable[[Importer], Importer]:
    """Register how these operators work out shapes."""

    def register(importer: Importer) -> Importer:
        FOLDERS.update(dict.fromkeys(operators, Registration(importer, "", 1)))
        return importer

    return register


def quantized(tensor: Tensor, *dtypes: str) -> Tensor:
    """The tensor itself, if it has one of these types and one usable scale."""
    if tensor.dtype not in dtypes:
        cure = _REQUANTIZE.get(tensor.dtype, "quantise the whole model to int8")
        raise UnsupportedError(
            f"{tensor.name} is {tensor.dtype}, not {' or '.join(dtypes)}; {cure}"
        )
    if tensor.channel_scales is not None:
        raise UnsupportedError(f"{tensor.name} has a scale for each channel; only weights may")
    low, high = tensor.limits
    if not 1e-30 < tensor.scale < 1e30 or not low <= tensor.zero_point <= high:
        raise UnsupportedError(f"{tensor.name} has no valid scale and zero point; quantise again")
    return tensor


def int8(tensor: Tensor) -> Tensor:
    return quantized(tensor, "int8")


def axis_of(tensor: Tensor, axis: int) -> int:
    """An axis counted from the front."""
    rank = len(tensor.shape)
    if not -rank <= axis < rank:
        raise UnsupportedError(f"{tensor.name} has no axis {axis}; export the model again")
    return axis % rank


def require_shape(tensor: Tensor, shape: tuple[int, ...]) -> None:
    """Stored shapes are checked, never believed. Converters mix up the shapes () and (1,)."""
    if (tensor.shape or (1,)) != (shape or (1,)) or not tensor.size:
        raise UnsupportedError(
            f"{tensor.name} has the shape {tensor.shape} where {shape} follows; "
            "export the model with a fixed input size"
        )


def same_shape(source: Tensor, output: Tensor) -> Tensor:
    """The output, if it has the source's shape."""
    require_shape(output, source.shape)
    return output.view(*source.shape)


def movable(source: Tensor, output: Tensor) -> None:
    """Check the types of an operator that only copies values."""
    if source.dtype not in _INDEX_TYPES:
        dtype = source.dtype if source.dtype in ("uint8", "int16") else "int8"
        quantized(source, dtype)
        quantized(output, dtype)
    elif output.dtype != source.dtype:
        raise UnsupportedError(f"{output.name} is not {source.dtype}; export the model again")


def same_quantization(source: Tensor, output: Tensor) -> None:
    if (source.scale, source.zero_point) != (output.scale, output.zero_point):
        raise UnsupportedError(
            f"{source.name} and {output.name} must share a scale and zero point, as in TFLite; "
            "put a QUANTIZE between them"
        )


def require_quantization(output: Tensor, steps: int, zero_point: int) -> None:
    """For outputs whose scale TFLite fixes at 1/`steps`."""
    if abs(output.scale * steps - 1) > 1e-3 or output.zero_point != zero_point:
        raise UnsupportedError(
            f"{output.name} must have the scale 1/{steps} and the zero point {zero_point}, "
            "as in TFLite; quantise again"
        )


def scaling(real: float, largest: int = 255) -> tuple[int, int]:
    """The multiplier and exponent of `real`, if values up to `largest` do not overflow under it."""
    if math.isfinite(real):
        multiplier, exponent = quantize_multiplier(real)
        if largest << max(exponent, 0) < 2**31 - 2**16:
            return multiplier, exponent
    raise UnsupportedError(f"its scales multiply by {real:.3g}, which overflows; quantise again")


def activation_range(activation: int, output: Tensor) -> tuple[int, int]:
    """The clamp that a fused activation amounts to."""
    if activation not in _ACTIVATION_BOUNDS:
        raise UnsupportedError("its fused activation is not a ReLU; make it an operator of its own")

    def code(bound: float | None, default: int) -> int:
        if bound is None:
            return default
        steps = round_half_away(float(np.float32(bound) / np.float32(output.scale)))
        return min(max(output.zero_point + steps, -128), 127)

    low, high = _ACTIVATION_BOUNDS[activation]
    return code(low, -128), code(high, 127)

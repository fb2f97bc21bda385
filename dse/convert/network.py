"""A float network in TFLite's terms: what every importer builds and the quantiser reads.

A layer's kind is a TFLite operator, or one of three that the passes fold away where they can:
AFFINE (x × scale + offset, both constant), CLIP (only its `clip`), and QUANTIZE (its output
has a quantisation that the source file chose).
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dse.convert.kinds import MOVES
from dse_base.tensors import TensorSpec

Array = NDArray[Any]
Shape = tuple[int, ...]
Range = tuple[float, float]

UNBOUNDED: Range = (-math.inf, math.inf)
# TFLite's fused activations, by the range they clamp to, in the order of its enum.
ACTIVATIONS: dict[Range, str] = {
    UNBOUNDED: "none",
    (0, math.inf): "relu",
    (-1, 1): "relu_n1_to_1",
    (0, 6): "relu6",
}
# What a max pool is padded with: it never wins, and it saturates to -128.
LOWEST = float(np.finfo(np.float32).min)
SAME, VALID = "same", "valid"
# The type of a tensor that is to be quantised. The others are float32, int32 and bool.
REAL = "real"
# Offsets below this hide a score from a softmax.
MASKED = -9999.0


@dataclass(frozen=True)
class Quantization:
    """real = (code − zero_point) × scale."""

    scale: float
    zero_point: int
    dtype: str = "int8"

    @classmethod
    def covering(cls, low: float, high: float, dtype: str = "int8") -> Self:
        """The finest grid over a range, widened to hold zero exactly."""
        low, high = min(low, 0.0), max(high, 0.0)
        if dtype == "int16":
            scale = float(np.float32(max(-low, high) / 32767))
            return cls(scale if scale >= 1e-30 else 1 / 32768, 0, dtype)
        scale = float(np.float32((high - low) / 255))
        if scale < 1e-30:
            return cls(1 / 255, -128)
        return cls(scale, round(-128 - low / scale))

    @property
    def range(self) -> Range:
        codes = np.iinfo(self.dtype)
        return (codes.min - self.zero_point) * self.scale, (
            codes.max - self.zero_point
        ) * self.scale

    def quantize(self, values: ArrayLike) -> Array:
        codes = np.iinfo(self.dtype)
        steps = np.rint(np.asarray(values, np.float64) / self.scale) + self.zero_point
        return np.asarray(np.clip(steps, codes.min, codes.max), self.dtype)

    def dequantize(self, values: Array) -> Array:
        return (values.astype(np.float32) - self.zero_point) * np.float32(self.scale)


# An input of plain bytes, such as pixels, keeps its values.
BYTE_INPUTS = {"int8": Quantization(1.0, 0), "uint8": Quantization(1.0, -128)}


@dataclass(frozen=True)
class Step:
    """Where a tensor lies in an unrolled loop."""

    loop: str
    place: str
    number: int

    def at(self, number: int) -> Self:
        return replace(self, number=number)


@dataclass(eq=False)
class Tensor:
    name: str
    shape: Shape
    data: Array | None = None
    quantization: Quantization | None = None
    # One for each output channel, where the source file had quantised these weights.
    weight_scales: Array | None = None
    dtype: str = REAL
    step: Step | None = None
    # It stays int8 among int16 activations.
    is_narrow: bool = False

    @property
    def values(self) -> Array:
        assert self.data is not None, f"{self.name} is not a constant"
        return self.data

    @property
    def is_number(self) -> bool:
        return self.data is not None and self.data.size == 1

    @property
    def role(self) -> Hashable:
        """Tensors with one role are calibrated as one, so that a loop's steps stay alike."""
        return (self.step.loop, self.step.place) if self.step else self

    def helper(self, purpose: str, shape: Shape | None = None) -> "Tensor":
        """A new tensor on the way to this one."""
        step = self.step and replace(self.step, place=f"{self.step.place}/{purpose}")
        shape = self.shape if shape is None else shape
        return Tensor(f"{self.name}/{purpose}", shape, dtype=self.dtype, step=step)


@dataclass(eq=False)
class Layer:
    kind: str
    inputs: list[Tensor]
    output: Tensor
    # The fields of TFLite's options table for this operator, without the fused activation.
    options: dict[str, Any] = field(default_factory=dict)
    clip: Range = UNBOUNDED

    @property
    def activations(self) -> list[Tensor]:
        """The inputs that get a scale from calibration."""
        return [tensor for tensor in self.inputs if tensor.data is None and tensor.dtype == REAL]

    @property
    def pads_with_lowest(self) -> bool:
        return self.kind == "PADV2" and self.inputs[2].values.item() <= LOWEST

    @property
    def masks(self) -> bool:
        limits = self.inputs[-1].data
        return self.kind == "MINIMUM" and limits is not None and limits.min() <= LOWEST


class Port(TensorSpec):
    """An input or an output, as the source model has it.

    If its channels come first, the int8 file has it as NHWC: NCL becomes N, L, 1, C.
    """

    def reals(self, values: Array) -> Array:
        """What the source's values stand for, where they are bytes."""
        if self.dtype.name not in BYTE_INPUTS:
            return values
        return (np.asarray(values, np.float32) - self.zero_point) * np.float32(self.scale)

    def to_tflite(self, values: Array) -> Array:
        if not self.channels_first:
            return values
        moved = np.moveaxis(values, 1, -1)
        return np.ascontiguousarray(moved if moved.ndim == 4 else moved[:, :, None])

    def from_tflite(self, values: Array) -> Array:
        return (np.moveaxis(values, -1, 1) if self.channels_first else values).reshape(self.shape)


@dataclass
class Network:
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    # Each input that holds a state, with the output that replaces it at the next call.
    states: dict[Tensor, Tensor] = field(default_factory=dict)
    # What the activations become.
    dtype: str = "int8"

    def add(
        self,
        kind: str,
        inputs: Sequence[Tensor],
        name: str,
        shape: Sequence[int],
        clip: Range = UNBOUNDED,
        dtype: str = REAL,
        **options: Any,
    ) -> Tensor:
        dtype = inputs[0].dtype if kind in MOVES else dtype
        output = Tensor(name, tuple(map(int, shape)), dtype=dtype)
        self.layers.append(Layer(kind, list(inputs), output, options, clip))
        return output

    def reshape(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        if tensor.shape == tuple(shape):
            return tensor
        if tensor.data is not None:
            return replace(tensor, shape=tuple(shape), data=tensor.data.reshape(shape))
        return self.add("RESHAPE", [tensor, integers(shape)], f"{tensor.name}/reshape", shape)

    def affine(self, tensor: Tensor, name: str, scale: ArrayLike, offset: ArrayLike) -> Tensor:
        # A mask's minus infinity would turn into NaN as affines merge.
        offset = np.maximum(offset, np.float32(-1e30))
        return self.add("AFFINE", [tensor, floats(scale), floats(offset)], name, tensor.shape)

    def arithmetic(self, kind: str, left: Tensor, right: Tensor, name: str) -> Tensor:
        """ADD, SUB or MUL; as an AFFINE where one side is a constant with no scale of its own."""
        shape = np.broadcast_shapes(left.shape, right.shape)
        variable, constant = (left, right) if left.data is None else (right, left)
        if constant.data is None or constant.quantization or variable.shape != shape:
            return self.add(kind, [left, right], name, shape)
        if kind == "MUL":
            return self.affine(variable, name, constant.data, 0)
        if kind == "SUB" and variable is left:
            return self.affine(variable, name, 1, -constant.data)
        return self.affine(variable, name, -1 if kind == "SUB" else 1, constant.data)

    def mark(self, start: int, step: Step | None) -> None:
        """The layers from position `start` on do one operator's work in one step of a loop."""
        if step:
            for offset, layer in enumerate(self.layers[start:]):
                layer.output.step = replace(step, place=f"{step.place}.{offset}")

    def set_outputs(self, named: Sequence[tuple[str, Tensor]]) -> None:
        for name, tensor in named:
            if tensor in self.inputs or tensor in self.outputs:
                tensor = self.add("RESHAPE", [tensor, integers(tensor.shape)], name, tensor.shape)
            tensor.name = name
            self.outputs.append(tensor)

    def uses(self) -> Counter[Tensor]:
        """How often each tensor is read; being an output counts as once."""
        return Counter([t for layer in self.layers for t in layer.inputs] + self.outputs)

    def activations(self) -> list[Tensor]:
        """The tensors that get a scale."""
        tensors = self.inputs + [layer.output for layer in self.layers]
        return [tensor for tensor in tensors if tensor.dtype == REAL]

    def width(self, tensor: Tensor) -> str:
        return "int8" if tensor.is_narrow else self.dtype


def floats(values: ArrayLike) -> Tensor:
    data = np.array(values, np.float32, order="C")
    return Tensor("constant", data.shape, data)


def integers(values: ArrayLike) -> Tensor:
    data = np.array(values, np.int32, order="C")
    return Tensor("parameter", data.shape, data, dtype="int32")


def constant(values: Array) -> Tensor:
    """Returns a constant of the values' own kind."""
    if values.dtype.kind == "b":
        return Tensor("mask", values.shape, np.array(values, order="C"), dtype="bool")
    if values.dtype.kind in "iu":
        return integers(np.clip(values.astype(np.int64), -(2**31), 2**31 - 1))
    return floats(values)


def tensor_type(dtype: np.dtype[Any]) -> str:
    return {"b": "bool", "i": "int32", "u": "int32"}.get(dtype.kind, REAL)


def along(values: Array, axis: int, rank: int) -> Array:
    """A vector, shaped to broadcast along one axis of a tensor."""
    return values.reshape([-1 if each == axis else 1 for each in range(rank)])


def intersect(first: Range, second: Range) -> Range:
    return max(first[0], second[0]), min(first[1], second[1])

"""A model under construction, whose tensors carry sample values from which scales are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dse.tflite.writer import Quantization, Writer

Reals = NDArray[np.float64]

_SAMPLES = 6
_ACTIVATION_RANGES = {
    "none": (-np.inf, np.inf),
    "relu": (0.0, np.inf),
    "relu6": (0.0, 6.0),
    "relu_n1_to_1": (-1.0, 1.0),
}


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor of the file being written."""

    index: int
    dtype: str
    scale: float
    zero_point: int
    samples: Reals
    """Its real values on a few seeded inputs, along a leading axis."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.samples.shape[1:]

    def sample_axes(self, axes: Sequence[int]) -> tuple[int, ...]:
        """Returns where these axes of the tensor lie in `samples`."""
        return tuple({axis % len(self.shape) + 1 for axis in axes})


class Result(TypedDict, total=False):
    """Overrides for an operator's output. A scale left out is fitted to the sample values."""

    name: str
    scale: float | None
    zero_point: int | None
    dtype: str


class Sketch:
    """Inputs, constants and any operator. `Network` adds a method for each common operator."""

    def __init__(self, seed: int = 0, description: str = "", activations: str = "int8") -> None:
        self.activations = activations
        """`int8` or `int16`: the type of every tensor that is given none."""
        self.writer = Writer(description)
        self.rng = np.random.default_rng(seed)
        self.inputs: list[Tensor] = []
        """The model's inputs, inside any float boundary."""
        self._file_inputs: list[int] = []

    @property
    def fineness(self) -> int:
        """The steps of an activation that make up one step of int8."""
        return 256 if self.activations == "int16" else 1

    def input(
        self,
        shape: Sequence[int],
        *,
        scale: float | None = None,
        zero_point: int | None = None,
        dtype: str | None = None,
        name: str | None = None,
    ) -> Tensor:
        """An activation. With another `dtype`, such as float32, it lies behind a QUANTIZE."""
        name = name or f"input_{len(self.inputs)}"
        scale, dtype = scale or 1 / 64 / self.fineness, dtype or self.activations
        if zero_point is None:
            zero_point = int(self.rng.integers(-32, 32)) if self.activations == "int8" else 0
        codes = np.stack([_sample(self.rng, shape, kind) for kind in range(_SAMPLES)])
        reals = (codes * self.fineness - zero_point) * scale
        if dtype == self.activations:
            outer = inner = self.tensor(reals, name=name, scale=scale, zero_point=zero_point)
        else:
            outer = self.tensor(
                reals, name=name, scale=scale, zero_point=zero_point + 128, dtype=dtype
            )
            inner = self.operator("QUANTIZE", [outer], reals, scale=scale, zero_point=zero_point)
        self.declare_input(outer, inner if dtype == "float32" else outer)
        return inner

    def declare_input(self, tensor: Tensor, inside: Tensor | None = None) -> None:
        """Make `tensor` an input. A float one has a quantised tensor `inside` it."""
        self._file_inputs.append(tensor.index)
        self.inputs.append(inside or tensor)

    def constant(
        self,
        shape: Sequence[int],
        values: ArrayLike | None = None,
        *,
        scale: float | None = None,
        zero_point: int = 0,
        dtype: str | None = None,
    ) -> Tensor:
        """A quantised constant, seeded unless `values` are given."""
        dtype = dtype or self.activations
        limits = np.iinfo(dtype)
        scale = -2 / limits.min if scale is None else scale
        if values is None:
            values = self.rng.integers(limits.min, limits.max + 1, shape)
        codes = np.broadcast_to(values, shape).astype(dtype)
        index = self.writer.constant("constant", codes, Quantization(scale, zero_point))
        reals = (codes.astype(np.float64) - zero_point) * scale
        return Tensor(index, dtype, scale, zero_point, np.stack([reals] * _SAMPLES))

    def integers(self, values: ArrayLike) -> int:
        """The index of a new int32 constant, for shapes, axes and the like."""
        return self.writer.constant("integers", np.asarray(values, np.int32))

    def tensor(self, reals: Reals, **result: Unpack[Result]) -> Tensor:
        """A new activation, quantised so that `reals` span its codes."""
        dtype = result.get("dtype", self.activations)
        name = result.get("name") or f"tensor_{len(self.writer.graph.tensors)}"
        # Plain numbers have the scale 1, and the file gives them none.
        if dtype == "int32" and (step := result.get("scale") or 1.0) != 1.0:
            index = self.writer.tensor(name, reals.shape[1:], dtype, Quantization(step))
            return Tensor(index, dtype, step, 0, reals)
        if dtype not in ("int8", "uint8", "int16"):
            return Tensor(self.writer.tensor(name, reals.shape[1:], dtype), dtype, 1.0, 0, reals)
        codes = np.iinfo(dtype)
        low, high = min(reals.min(), 0.0), max(reals.max(), 0.0)
        zero_point = result.get("zero_point")
        if dtype == "int16":
            high, zero_point = max(high, -low), zero_point or 0
            low = -high
        scale = result.get("scale") or max(high - low, 1e-3) / (codes.max - codes.min)
        scale = float(np.float32(scale))
        if zero_point is None:
            zero_point = int(np.clip(round(codes.min - low / scale), codes.min, codes.max))
        steps = np.clip(np.round(reals / scale), codes.min - zero_point, codes.max - zero_point)
        index = self.writer.tensor(name, reals.shape[1:], dtype, Quantization(scale, zero_point))
        return Tensor(index, dtype, scale, zero_point, steps * scale)

    def operator(
        self,
        operator: str,
        inputs: Sequence[Tensor | int],
        reals: Reals,
        options: dict[str, Any] | None = None,
        **result: Unpack[Result],
    ) -> Tensor:
        """Any builtin operator with one output, whose sample values are `reals`."""
        options = options or {}
        low, high = _ACTIVATION_RANGES.get(
            options.get("fused_activation_function", "none"), _ACTIVATION_RANGES["none"]
        )
        result.setdefault("name", f"{operator.lower()}_{len(self.writer.graph.operators)}")
        output = self.tensor(np.clip(reals, low, high), **result)
        indices = [source.index if isinstance(source, Tensor) else source for source in inputs]
        self.writer.operator(operator, indices, [output.index], **options)
        return output

    def build(self, *outputs: Tensor) -> bytes:
        """The .tflite file."""
        return self.writer.finish(self._file_inputs, [tensor.index for tensor in outputs])

    def random_inputs(self, seed: int = 0) -> list[NDArray[Any]]:
        """Uniform noise for each of `inputs`."""
        rng = np.random.default_rng(seed)
        sizes = [np.dtype(tensor.dtype).itemsize for tensor in self.inputs]
        return [
            rng.integers(0, 256, (*tensor.shape, size), np.uint8).view(tensor.dtype)[..., 0]
            for tensor, size in zip(self.inputs, sizes, strict=True)
        ]


def like(source: Tensor, result: Result) -> Result:
    """The quantisation of `source`, for operators that keep it, unless `result` says otherwise."""
    kept = Result(scale=source.scale, zero_point=source.zero_point, dtype=source.dtype)
    return kept | result


def _sample(rng: np.random.Generator, shape: Sequence[int], kind: int) -> Reals:
    """Noise or, as in a picture, blocks of one level: a network must stay alive on both."""
    if kind % 2 == 0 or len(shape) < 3:
        return rng.integers(-128, 128, shape).astype(np.float64)
    blocks = [np.arange(size) * (kind + 2) // size for size in shape[:-1]]
    levels = rng.integers(-112, 112, [kind + 2] * len(blocks) + [shape[-1]])
    return (levels[np.ix_(*blocks)] + rng.integers(-16, 16, shape)).astype(np.float64)

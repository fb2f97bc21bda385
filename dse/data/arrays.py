"""Fits arrays to a model's inputs."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codegen.operators.quantize import quantize_floats
from dse.errors import InputError
from dse_base.tensors import TensorSpec

Array = NDArray[Any]


def quantize(reals: Array, spec: TensorSpec) -> Array:
    return quantize_floats(reals, spec.scale, spec.zero_point, spec.dtype.name)


def describe(spec: TensorSpec) -> str:
    return f"input {spec}"


def as_samples(values: Array, spec: TensorSpec, source: str) -> list[Array]:
    """The samples in `values`, each of the input's shape and type."""
    count_samples(values.shape, values.dtype, spec, source)
    return fitted(values, spec, source)


def count_samples(
    shape: tuple[int, ...], dtype: np.dtype[Any], spec: TensorSpec, source: str
) -> int:
    """Refuses an array of that shape and type if it holds no samples of this input."""
    mismatch = f"{source} is {dtype} {shape}, but the model's {describe(spec)}."
    if not _holds_samples(shape, spec.shape):
        cure = "Give that shape, with a leading axis for several samples."
        if len(shape) >= 3 and _is_transposed(shape, spec.shape):
            cure = "Transpose the data: its channel axis is at the other end."
        raise InputError(f"{mismatch} {cure}")
    if dtype.kind != "f" and dtype != spec.dtype and not (_is_plain(spec) and dtype.kind in "biu"):
        cure = "Give float values."
        if spec.dtype.kind != "f":
            cure = f"Give {spec.dtype} codes, or float values, which are quantised for you."
        raise InputError(f"{mismatch} {cure}")
    return math.prod(shape) // math.prod(spec.shape)


def fitted(values: Array, spec: TensorSpec, source: str) -> list[Array]:
    """Codes or real values, which are in the order of some whole samples."""
    if _is_plain(spec):
        with np.errstate(invalid="ignore"):
            exact, values = values, values.astype(spec.dtype)
        if (values != exact).any():
            raise InputError(
                f"{source} holds values that no {spec.dtype} does, but the model's "
                f"{describe(spec)}. Give whole numbers within its range."
            )
    elif values.dtype.kind == "f":
        if not np.isfinite(values).all():
            raise InputError(f"{source} holds NaN or infinity. Give finite values.")
        values = values.astype(spec.dtype) if spec.dtype.kind == "f" else quantize(values, spec)
    return list(np.require(values, requirements=["C", "W"]).reshape(-1, *spec.shape))


def _is_plain(spec: TensorSpec) -> bool:
    """Whether it takes integers as they are, such as tokens."""
    return spec.dtype.kind != "f" and not spec.scale


def _holds_samples(given: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    """Axes of size 1 do not move any value, so they may be left out or added."""
    size, sample_size = math.prod(given), math.prod(wanted)
    if size == 0 or size % sample_size:
        return False
    long_axes = [n for n in given if n != 1]
    one, row = ([n for n in shape if n != 1] for shape in (wanted, wanted[1:]))
    stacked = [n for n in given[1:] if n != 1]
    return long_axes == one or stacked in (one, row)


def _is_transposed(given: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    *stack, first, middle, last = given
    moved = ((middle, last, first), (last, first, middle))
    return any(_holds_samples((*stack, *axes), wanted) for axes in moved)

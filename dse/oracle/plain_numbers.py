"""Stand-ins on floats and indices, where TFLite's result is undefined or is the C library's."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dse.oracle import rewrite
from dse.oracle.stand_ins import (
    FUSED,
    Array,
    Function,
    Site,
    quantization_of,
    stands_in,
    stored,
)

_LIBRARY: dict[str, Callable[..., Any]] = {
    "EXP": np.exp,
    "LOG": np.log,
    "SIN": np.sin,
    "COS": np.cos,
    "TANH": np.tanh,
    "POW": np.power,
    "ELU": lambda x: np.select([x < 0], [np.expm1(x)], x),
    "FLOOR_DIV": lambda a, b: np.floor(a / b),
    "ERFC": np.vectorize(math.erfc, otypes=[float]),
}


def _call(name: str, *values: Array) -> Array:
    """C libraries differ in a float's last bit, so this gives the nearest float to the truth."""
    return np.asarray(_LIBRARY[name](*(v.astype(np.float64) for v in values)), np.float32)


@stands_in("EXP", "LOG", "SIN", "COS", "TANH", "POW", "ELU", "FLOOR_DIV")
def _library_call(site: Site) -> Function | None:
    return partial(_call, site.name) if site.dtype == "float32" else None


def gelu(site: Site, x: Array) -> Array:
    if getattr(site.options, "approximate", False):
        inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)
        return np.asarray(x / 2 * (1 + _call("TANH", inner)))
    return x / 2 * _call("ERFC", -x * math.sqrt(0.5))


@stands_in("LOGISTIC", "GELU", "SOFTMAX", "LOG_SOFTMAX")
def _around_a_library_call(site: Site) -> Function | None:
    def logistic(x: Array) -> Array:
        middle = 1 / (1 + _call("EXP", -x))
        return np.select(
            [x > np.float32(16.619047), x < -9], [np.ones_like(x), _call("EXP", x)], middle
        )

    def softmax(x: Array) -> Array:
        x = x - np.fmax.reduce(x, axis=-1, keepdims=True, initial=np.finfo(np.float32).min)
        terms = _call("EXP", x * getattr(site.options, "beta", 1))
        total = terms.cumsum(axis=-1)[..., -1:]
        return np.asarray(terms / total if site.name == "SOFTMAX" else x - _call("LOG", total))

    functions: dict[str, Function] = {"LOGISTIC": logistic, "GELU": partial(gelu, site)}
    return functions.get(site.name, softmax) if site.dtype == "float32" else None


@stands_in("QUANTIZE", "CAST")
def _float_to_integer(site: Site) -> Function | None:
    """C leaves a value that is out of range undefined. It saturates, and NaN is the least."""
    dtype = rewrite.dtype_of(site.output)
    if site.dtype != "float32" or "int" not in dtype:
        return None

    def quantize(x: Array) -> Array:
        steps = (x / np.float32(quantization_of(site.output)[0])).astype(np.float64)
        return stored(site, np.sign(steps) * np.floor(abs(steps) + 0.5))

    def cast(x: Array) -> Array:
        limits = np.iinfo(dtype)
        inside = np.where(x > float(limits.min), x, limits.min).astype(dtype)
        return np.where(x >= float(limits.max + 1), limits.max, inside)

    return quantize if site.name == "QUANTIZE" else cast


@stands_in("DIV", "FLOOR_DIV", "FLOOR_MOD")
def _plain_division(site: Site) -> Function | None:
    """LiteRT stops at a divisor of zero. Between integers the result is 0."""
    if site.name == "FLOOR_MOD" and site.dtype == "float32":
        return lambda a, b: np.select([np.fmod(a, b) == 0], [np.fmod(a, b)], np.mod(a, b))
    if site.dtype not in ("int32", "int64"):
        return None
    if site.name != "DIV":
        return np.floor_divide if site.name == "FLOOR_DIV" else np.mod
    low, high = FUSED.get(getattr(site.options, "fusedActivationFunction", 0), (None, None))
    bounds = low, None if high == np.inf else high
    return lambda a, b: np.clip(a // b + ((a % b != 0) & ((a < 0) != (b < 0))), *bounds)


@stands_in("ZEROS_LIKE")
def _zeros(site: Site) -> Function:
    return np.zeros_like


@stands_in("GATHER", "GATHER_ND", "EMBEDDING_LOOKUP")
def _clamped_indices(site: Site) -> Function:
    """Both runtimes stop at an index that is out of range."""

    def gather(values: Array, indices: Array) -> Array:
        axis, batches = (
            getattr(site.options, "axis", 0) % values.ndim,
            getattr(site.options, "batchDims", 0),
        )
        batches += indices.ndim * (batches < 0)
        parts = [
            values[batch].take(indices[batch], axis - batches, mode="clip")
            for batch in np.ndindex(indices.shape[:batches])
        ]
        return np.reshape(parts, indices.shape[:batches] + np.shape(parts[0]))

    def gather_nd(values: Array, indices: Array) -> Array:
        last = np.array(values.shape[: indices.shape[-1]]) - 1
        return np.asarray(values[tuple(np.moveaxis(np.clip(indices, 0, last), -1, 0))])

    if site.name == "EMBEDDING_LOOKUP":
        return lambda indices, values: gather(values, indices.ravel())
    return gather if site.name == "GATHER" else gather_nd

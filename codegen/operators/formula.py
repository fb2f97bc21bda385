"""Elementwise operators on plain numbers: float32, int32, int64 and bool.

These are the float islands that a converter leaves, and the arithmetic on shapes and indices.
MINIMUM, MAXIMUM, SELECT and CAST take quantised tensors too, and ignore their scales.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tflite

from codegen.dtype import CASTABLE, INDICES, DType
from codegen.graph import Array, Layer, Tensor
from codegen.operators import reals
from codegen.operators.checks import (
    RELU_BOUNDS,
    Bounds,
    UnsupportedError,
    axis_of,
    fused_bounds,
    movable,
    of_one_type,
    require_shape,
)
from codegen.operators.node import Node
from codegen.operators.per_value import PerValue, emit_per_value
from codegen.operators.registry import imports, imports_plain

_FLOAT, _BOOL = frozenset({DType.FLOAT32}), frozenset({DType.BOOL})
_NUMBERS = _FLOAT | INDICES
MOST_OPERANDS = 12
"""Each is an argument of the layer's function. More would outgrow the stated stack."""

COMPARISONS: dict[str, np.ufunc] = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
}


def _quotient(a: Array, b: Array) -> Array:
    """Integers round towards zero, and numpy makes their division by zero 0."""
    return np.asarray(a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b)


def _floor_quotient(a: Array, b: Array) -> Array:
    return reals.floor_quotient(a, b) if a.dtype.kind == "f" else np.asarray(a // b)


def _floor_remainder(a: Array, b: Array) -> Array:
    rest = np.fmod(a, b)
    return np.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


class _Rule(NamedTuple):
    inputs: int
    types: frozenset[DType]
    function: Callable[..., Any]


_PLAIN = {
    "ABS": _Rule(1, _NUMBERS, np.abs),
    "NEG": _Rule(1, _NUMBERS, np.negative),
    "SIGN": _Rule(1, _NUMBERS, np.sign),
    "SQUARE": _Rule(1, _NUMBERS, np.square),
    "SQRT": _Rule(1, _FLOAT, np.sqrt),
    "RSQRT": _Rule(1, _FLOAT, lambda x: reals.ONE / np.sqrt(x)),
    "FLOOR": _Rule(1, _FLOAT, np.floor),
    "CEIL": _Rule(1, _FLOAT, np.ceil),
    "ROUND": _Rule(1, _FLOAT, lambda x: np.where(x == 0, x, np.rint(x) + np.float32(0))),
    "EXP": _Rule(1, _FLOAT, reals.exp),
    "LOG": _Rule(1, _FLOAT, reals.log),
    "SIN": _Rule(1, _FLOAT, reals.sin),
    "COS": _Rule(1, _FLOAT, reals.cos),
    "TANH": _Rule(1, _FLOAT, reals.tanh),
    "LOGISTIC": _Rule(1, _FLOAT, reals.logistic),
    "ELU": _Rule(1, _FLOAT, reals.elu),
    "HARD_SWISH": _Rule(1, _FLOAT, lambda x: x * reals.clamp(x + 3, 0, 6) / 6),
    "PRELU": _Rule(2, _FLOAT, lambda x, slope: np.where(x >= 0, x, x * slope)),
    "POW": _Rule(2, _FLOAT, reals.power),
    "SQUARED_DIFFERENCE": _Rule(2, _NUMBERS, lambda a, b: np.square(a - b)),
    "FLOOR_DIV": _Rule(2, _NUMBERS, _floor_quotient),
    "FLOOR_MOD": _Rule(2, _NUMBERS, _floor_remainder),
    "LOGICAL_NOT": _Rule(1, _BOOL, np.logical_not),
    "LOGICAL_AND": _Rule(2, _BOOL, np.logical_and),
    "LOGICAL_OR": _Rule(2, _BOOL, np.logical_or),
    **{name: _Rule(2, _NUMBERS | _BOOL, function) for name, function in COMPARISONS.items()},
}
_FUSING: dict[str, tuple[Callable[..., Any], Any]] = {
    "ADD": (np.add, tflite.AddOptions),
    "SUB": (np.subtract, tflite.SubOptions),
    "MUL": (np.multiply, tflite.MulOptions),
    "DIV": (_quotient, tflite.DivOptions),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: rule.function for name, rule in _PLAIN.items()},
    **{name: function for name, (function, _) in _FUSING.items()},
    "ADD_N": lambda *terms: sum(terms, terms[0].dtype.type(0)),
    "CAST": lambda x: x,
    "GELU": reals.gelu,
    "GELU_BY_TANH": reals.gelu_by_tanh,
    "LEAKY_RELU": lambda x, slope: np.where(x > 0, x, x * slope),
    "MAXIMUM": lambda a, b: np.where(a > b, a, b),
    "MINIMUM": lambda a, b: np.where(a < b, a, b),
    "SELECT": np.where,
}
FLOAT_FUNCTIONS = frozenset(
    {name for name, rule in _PLAIN.items() if DType.FLOAT32 in rule.types} - COMPARISONS.keys()
    | {*_FUSING, *RELU_BOUNDS, "GELU", "LEAKY_RELU", "MAXIMUM", "MINIMUM"}
)
"""The operators that go from floats to a float, place by place."""


@dataclass(frozen=True, eq=False)
class Formula(PerValue):
    name: str
    clamp: tuple[float, float] | None = None

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        with np.errstate(all="ignore"):
            results = np.asarray(_FUNCTIONS[self.name](*values))
            results = reals.clamp(results, *self.clamp) if self.clamp else results
            return reals.converted(results, layer.output.dtype)


@imports_plain(*_PLAIN)
def _import_plain(node: Node) -> None:
    count, types, _ = _PLAIN[node.operator]
    inputs = [node.input(slot) for slot in range(count)]
    if node.operator in COMPARISONS:
        of_one_type(types, *inputs)
        of_one_type(_BOOL, node.output)
    else:
        of_one_type(types, *inputs, node.output)
    emit_per_value(node, Formula(node.operator), *inputs)


@imports_plain(*_FUSING)
def _import_arithmetic(node: Node) -> None:
    *inputs, output = of_one_type(_NUMBERS, node.input(0), node.input(1), node.output)
    bounds = fused_bounds(node.options(_FUSING[node.operator][1]).FusedActivationFunction())
    emit_per_value(node, Formula(node.operator, _clamp(bounds, output)), *inputs)


@imports_plain(*RELU_BOUNDS)
def _import_relu(node: Node) -> None:
    source, _ = of_one_type(_FLOAT, node.input(0), node.output)
    low, high = RELU_BOUNDS[node.operator]
    emit_per_value(node, Formula("CAST", (low or 0.0, high or math.inf)), source)


def _clamp(bounds: Bounds, output: Tensor) -> tuple[float, float] | None:
    """TFLite clamps a float even with no activation, so an infinity becomes the greatest number."""
    low, high = bounds
    if output.dtype is DType.FLOAT32:
        return -reals.GREATEST if low is None else low, high or reals.GREATEST
    return None if low is None else (int(low), int(high or output.limits[1]))


@imports_plain("LEAKY_RELU")
def _import_leaky_relu(node: Node) -> None:
    source, _ = of_one_type(_FLOAT, node.input(0), node.output)
    slope = np.array(node.options(tflite.LeakyReluOptions).Alpha(), np.float32)
    emit_per_value(node, Formula("LEAKY_RELU"), source, Tensor.constant("slope", slope))


@imports_plain("GELU")
def _import_gelu(node: Node) -> None:
    source, _ = of_one_type(_FLOAT, node.input(0), node.output)
    by_tanh = node.options(tflite.GeluOptions).Approximate()
    emit_per_value(node, Formula("GELU_BY_TANH" if by_tanh else "GELU"), source)


@imports_plain("ADD_N")
def _import_add_n(node: Node) -> None:
    of_one_type(_NUMBERS, *terms_of(node), node.output)
    emit_per_value(node, Formula("ADD_N"), *terms_of(node))


def terms_of(node: Node) -> list[Tensor]:
    """Returns the terms of an ADD_N."""
    terms = node.every_input()
    if len(terms) > MOST_OPERANDS:
        raise UnsupportedError(f"it adds more than {MOST_OPERANDS} tensors; add them in groups")
    for term in terms:
        require_shape(term, terms[0].shape)
    return terms


@imports("MINIMUM", "MAXIMUM", note="broadcasting; against one constant, fused as a clamp")
def _import_extreme(node: Node) -> None:
    inputs = node.input(0), node.input(1)
    for tensor in inputs:
        movable(tensor, node.output)
    emit_per_value(node, Formula(node.operator), *inputs)


@imports("SELECT", "SELECT_V2", note="broadcasting")
def _import_select(node: Node) -> None:
    (condition,), choices = of_one_type(_BOOL, node.input(0)), (node.input(1), node.input(2))
    for tensor in choices:
        movable(tensor, node.output)
    if node.operator == "SELECT" and len(condition.shape) == 1:
        # It chooses along the first axis.
        condition = condition.view(*condition.shape, *[1] * (len(choices[0].shape) - 1))
    emit_per_value(node, Formula("SELECT"), condition, *choices)


@imports("CAST", note="between integers, bool and float32; a float that is out of range saturates")
def _import_cast(node: Node) -> None:
    of_one_type(CASTABLE, node.output)
    emit_per_value(node, Formula("CAST"), *of_one_type(CASTABLE, node.input(0)))


@imports("ONE_HOT", note="any axis")
def _import_one_hot(node: Node) -> None:
    (indices,), depth = of_one_type(INDICES, node.input(0)), node.integer(1)
    axis = axis_of(indices, node.options(tflite.OneHotOptions).Axis(), new_axes=1)
    outer, inner = indices.shape[:axis], indices.shape[axis:]
    output = node.shaped((*outer, depth, *inner))
    places = Tensor.constant("places", np.arange(depth, dtype=indices.dtype))
    places = places.view(*[1] * axis, depth, *[1] * len(inner))
    hits = node.intermediate(Tensor(0, output.name, (), DType.BOOL), *output.shape)
    node.emit(Formula("EQUAL"), (indices.view(*outer, 1, *inner), places), hits)
    for slot in (2, 3):
        movable(node.input(slot), output)
    emit_per_value(node, Formula("SELECT"), hits, node.input(2), node.input(3))

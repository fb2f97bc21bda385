"""Functions of one quantised value that are no activation of their own in TFLite."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import tflite

from codegen.dtype import DType
from codegen.graph import Array, Layer, Tensor
from codegen.operators import fixed_point, reals
from codegen.operators.checks import (
    NEW_SCALES,
    UnsupportedError,
    of_one_type,
    operands,
    scaling,
    symmetric,
)
from codegen.operators.formula import Formula
from codegen.operators.interpolation import Interpolated, knots_of
from codegen.operators.node import Node
from codegen.operators.per_value import PerValue, centred
from codegen.operators.registry import imports
from codegen.operators.table import Table, emit_table
from codegen.quantization import in_float32, quantize_multiplier, rescale, saturated


@dataclass(frozen=True, eq=False)
class Magnitude(PerValue):
    scaling: tuple[int, int]

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        return saturated(rescale(abs(centred(layer, values)[0]), *self.scaling), layer.output)


@dataclass(frozen=True, eq=False)
class InverseRoot(PerValue):
    """TFLite stops at a value below zero. Here it gives what zero does, the greatest result."""

    scaling: tuple[int, int]
    bits: ClassVar[int] = 20
    """The bits of the root's fraction, before it is scaled."""

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        (steps,) = centred(layer, values)
        multiplier, exponent = fixed_point.inverse_root(steps)
        roots = rescale(rescale(1, multiplier, exponent + self.bits), *self.scaling)
        return np.where(steps > 0, saturated(roots, layer.output), layer.output.limits[1])


class Root(PerValue):
    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        steps = np.maximum(centred(layer, values)[0], 0).astype(np.float32)
        with np.errstate(over="ignore"):
            roots = np.sqrt(steps * np.float32(layer.input.scale)) / np.float32(layer.output.scale)
        return _stored(np.trunc(roots), layer.output)


@imports("ABS", note="the output may have its own scale")
def _import_abs(node: Node) -> None:
    source, output = operands(node.input(0), node.output)
    ratio = source.scale / output.scale
    emit_function(node, Magnitude(scaling(ratio, largest=2 ** (8 * source.dtype.size))))


@imports("RSQRT", note="a value of zero or less gives the greatest result")
def _import_rsqrt(node: Node) -> None:
    source, output = operands(node.input(0), node.output)
    factor = 1 / (in_float32(in_float32(source.scale**0.5) * output.scale) or 1e-45)
    multiplier, exponent = quantize_multiplier(factor)
    if not -31 <= exponent - InverseRoot.bits <= 10:
        raise UnsupportedError(f"its scales are out of TFLite's range; {NEW_SCALES}")
    emit_function(node, InverseRoot((multiplier, exponent - InverseRoot.bits)))


def emit_function(node: Node, op: PerValue) -> None:
    """A function of bytes becomes a table."""
    source = node.input(0)
    layer = Layer(node.index, node.operator, op, (source,), node.shaped_like(source))
    if source.dtype.size == 1:
        node.emit(Table.of(partial(op.apply, layer), source), layer.inputs, layer.output)
    else:
        node.emit(op, layer.inputs, layer.output)


@imports("EXP", "LOG", "ELU", "GELU", note="a table, filled in float32")
def _import_tabulated(node: Node) -> None:
    if node.input(0).dtype is DType.INT16 and node.operator != "ELU":
        _emit_interpolated(node)
        return
    with np.errstate(all="ignore"):
        steps = real_function(node)(_every_real(node)) * (1 / np.float32(node.output.scale))
        emit_table(node, _stored(reals.rounded(steps), node.output))


def _emit_interpolated(node: Node) -> None:
    domain, span = (
        (in_float32(-32768 * tensor.scale), in_float32(32767 * tensor.scale))
        for tensor in symmetric(node.input(0), node.output)
    )
    function = real_function(node)

    def total_function(x: Array) -> Array:
        return np.where((x <= 0) & (node.operator == "LOG"), np.float32(span[0]), function(x))

    emit_function(node, Interpolated(knots_of(total_function, domain, span)))


@imports("SQRT", note="rounds down, as in LiteRT; a negative value gives 0")
def _import_sqrt(node: Node) -> None:
    symmetric(node.input(0), node.output)
    emit_function(node, Root())


@imports("NEG", note="of the stored values, as in LiteRT")
def _import_neg(node: Node) -> None:
    source, _ = operands(node.input(0), node.output)
    if source.dtype is DType.INT16:
        emit_function(node, Formula("NEG"))
    else:
        emit_table(node, (-np.arange(-128, 128, dtype=np.int8)).astype(np.int64))


def real_function(node: Node) -> Callable[[Array], Array]:
    if node.operator == "GELU":
        return reals.gelu_by_tanh if node.options(tflite.GeluOptions).Approximate() else reals.gelu
    if node.operator == "ELU":
        return lambda x: np.where(x < 0, reals.exp(x) - reals.ONE, x)
    return reals.exp if node.operator == "EXP" else reals.log


def _every_real(node: Node) -> Array:
    """What each value of an int8 input stands for."""
    source, _ = of_one_type({DType.INT8}, *operands(node.input(0), node.output))
    steps = np.arange(-128, 128, dtype=np.float32) - np.float32(source.zero_point)
    return steps * np.float32(source.scale)


def _stored(steps: Array, output: Tensor) -> Array:
    return reals.converted(steps + output.zero_point, output.dtype).astype(np.int64)

"""ADD_N and CUMSUM.

On int8, TFLite Micro starts either sum with the negated zero point, and so do these.
"""

from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar

import numpy as np
import tflite

from codegen.dtype import QUANTIZED
from codegen.graph import Array, Layer, Tensor
from codegen.operators import reals
from codegen.operators.checks import (
    NEW_SCALES,
    UnsupportedError,
    axis_of,
    operands,
    same_quantization,
)
from codegen.operators.elementwise import Elementwise
from codegen.operators.formula import MOST_OPERANDS, terms_of
from codegen.operators.node import Node
from codegen.operators.per_value import PerValue, centred, emit_per_value
from codegen.operators.registry import imports, imports_plain
from codegen.quantization import quantize_multiplier, rescale, saturated

_BITS = 19
"""Below the input's steps."""


@dataclass(frozen=True, eq=False)
class AddMany(PerValue):
    scaling: tuple[int, int]
    bits: ClassVar[int] = _BITS

    def apply(self, layer: Layer[Any], *values: Array) -> Array:
        return _requantized(np.asarray(sum(centred(layer, values))), self.scaling, layer)


@dataclass(frozen=True, eq=False)
class RunningSum(Elementwise):
    """A pixel holds `count` steps of several sums, side by side."""

    count: int
    exclusive: bool
    backwards: bool
    scaling: tuple[int, int] | None = None
    """It is None for plain numbers."""
    bits: ClassVar[int] = _BITS

    def is_pixelwise(self, layer: Layer[Any], slot: int) -> bool:
        return False

    def output_values(self, layer: Layer[Any]) -> Array:
        source, order = layer.input, -1 if self.backwards else 1
        terms = source.centred if self.scaling else np.asarray(source.data)
        terms = terms.reshape(-1, self.count, source.channels // self.count)[:, ::order]
        with np.errstate(all="ignore"):
            sums = np.add.accumulate(np.pad(terms, [(0, 0), (1, 0), (0, 0)]), 1, terms.dtype)
        sums = (sums[:, :-1] if self.exclusive else sums[:, 1:])[:, ::order]
        if self.scaling:
            return _requantized(sums, self.scaling, layer)
        return reals.converted(sums, source.dtype)


def _requantized(sums: Array, factor: tuple[int, int], layer: Layer[Any]) -> Array:
    return saturated(rescale((sums - layer.input.zero_point) << _BITS, *factor), layer.output)


def _scaling(source: Tensor, output: Tensor) -> tuple[int, int]:
    if source.scale >= 2**_BITS * output.scale:
        raise UnsupportedError(f"the scale of {output.name} is too small for TFLite; {NEW_SCALES}")
    return quantize_multiplier(source.scale / (2**_BITS * output.scale))


@imports("ADD_N", note=f"up to {MOST_OPERANDS} inputs, which share one scale and zero point")
def _import_add_n(node: Node) -> None:
    *terms, output = operands(*terms_of(node), node.output)
    for term in terms:
        same_quantization(term, terms[0])
    emit_per_value(node, AddMany(_scaling(terms[0], output)), *terms)


@imports("CUMSUM", note="any axis; `exclusive` and `reverse`")
@imports_plain("CUMSUM")
def _import_cumsum(node: Node) -> None:
    source, options = node.input(0), node.options(tflite.CumsumOptions)
    factor = _scaling(*operands(source, node.output)) if source.dtype in QUANTIZED else None
    axis = axis_of(source, node.integer(1))
    pixels = *source.shape[:axis], prod(source.shape[axis:])
    op = RunningSum(source.shape[axis], options.Exclusive(), options.Reverse(), factor)
    node.emit(op, (source.view(*pixels),), node.shaped_like(source).view(*pixels))

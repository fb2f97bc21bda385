"""Reductions that need no rescaling: all those of plain numbers, and REDUCE_MIN."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from codegen.dtype import INDICES, DType
from codegen.graph import Array, Layer
from codegen.operators import reals
from codegen.operators.checks import of_one_type, operands, same_quantization
from codegen.operators.elementwise import Elementwise
from codegen.operators.formula import Formula
from codegen.operators.node import Node
from codegen.operators.reduce import in_three_axes, reduced_axes
from codegen.operators.registry import imports, imports_plain

_STEPS: dict[str, tuple[str, np.ufunc]] = {
    "SUM": ("ADD", np.add),
    "MEAN": ("ADD", np.add),
    "REDUCE_PROD": ("MUL", np.multiply),
    "REDUCE_MAX": ("MAXIMUM", np.fmax),
    "REDUCE_MIN": ("MINIMUM", np.fmin),
    "REDUCE_ANY": ("LOGICAL_OR", np.logical_or),
    "REDUCE_ALL": ("LOGICAL_AND", np.logical_and),
}


@dataclass(frozen=True, eq=False)
class Reduce(Elementwise):
    """An input pixel holds `count` values for each output channel, a channel's far apart."""

    operator: str
    count: int

    @property
    def step(self) -> Formula:
        """The function that adds a value to the total so far."""
        return Formula(_STEPS[self.operator][0])

    def start(self, dtype: DType) -> Array:
        low, high = (-reals.GREATEST, reals.GREATEST) if dtype is DType.FLOAT32 else dtype.limits
        starts = {"MAXIMUM": low, "MINIMUM": high, "MUL": 1, "LOGICAL_AND": 1}
        return np.array(starts.get(self.step.name, 0), dtype)

    def is_pixelwise(self, layer: Layer[Any], slot: int) -> bool:
        return False

    def output_values(self, layer: Layer[Any]) -> Array:
        dtype = layer.output.dtype
        values = np.asarray(layer.input.data).reshape(-1, self.count, layer.output.channels)
        values = np.insert(values, 0, self.start(dtype), axis=1)
        with np.errstate(all="ignore"):
            # One after another, since each float total is rounded.
            totals = _STEPS[self.operator][1].accumulate(values, 1, values.dtype)[:, -1]
        return reals.converted(totals / self.count if self.operator == "MEAN" else totals, dtype)

    def evaluation_steps(self, layer: Layer[Any]) -> int:
        return layer.input.size


@imports("REDUCE_MIN", note="any axes; the output keeps the input's scale and zero point")
def _import_reduce_min(node: Node) -> None:
    same_quantization(*operands(node.input(0), node.output))
    _emit(node)


@imports_plain(*_STEPS)
def _import_reduction(node: Node) -> None:
    types = {DType.FLOAT32} if node.operator == "MEAN" else {DType.FLOAT32, *INDICES}
    logical = node.operator in ("REDUCE_ANY", "REDUCE_ALL")
    of_one_type({DType.BOOL} if logical else types, node.input(0), node.output)
    _emit(node)


def _emit(node: Node) -> None:
    source, output = in_three_axes(node, *reduced_axes(node))
    outer, count, inner = source.shape
    # The input's leading axes stay, if they can, so that it streams.
    shape = node.input(0).shape
    leading = shape[:-1] if prod(shape[:-1]) == outer else (outer,)
    op = Reduce(node.operator, count)
    node.emit(op, (source.view(*leading, count * inner),), output.view(*leading, inner))

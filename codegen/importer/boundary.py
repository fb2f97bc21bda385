"""Peels a float boundary: the integer tensors inside it become the model's inputs and outputs."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from codegen.dtype import QUANTIZED, DType
from codegen.graph import Array, Tensor
from codegen.importer.source import SourceModel, SourceOperator
from codegen.operators.formula import FLOAT_FUNCTIONS
from codegen.operators.node import leaves_room

_RESHAPES = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS"}
_MOVES = _RESHAPES | {"TRANSPOSE"}
_SOFTMAXES = {"SOFTMAX", "LOG_SOFTMAX"}
_TAIL = _RESHAPES | {"DEQUANTIZE"} | FLOAT_FUNCTIONS


@dataclass
class Boundary:
    tensors: list[Tensor]
    """The source's tensors. Those that float values only pass through on the way are integer."""
    inner: dict[int, int] = field(default_factory=dict)
    """The tensor that stands for each float input and output."""
    peeled: dict[int, SourceOperator | None] = field(default_factory=dict)
    """The conversions that vanish, or what is left of them, by index."""
    tails: dict[int, set[int]] = field(default_factory=dict)
    """The operators that lead to each float output from the tensor that stands for it."""

    def port(self, index: int, original: Tensor) -> Tensor:
        """An input or output of the model as the arena holds it, under its own name."""
        if index not in self.inner:
            return self.tensors[index]
        return replace(self.tensors[self.inner[index]], name=original.name, float_boundary=True)


def real_values(output: Tensor, stored: Array) -> Array:
    """Returns a quantised output as the model file gives it, after any float tail."""
    reals = (stored.astype(np.float32) - output.zero_point) * np.float32(output.scale)
    known = {layer.output.index: reals for layer in output.tail[:1]}
    for layer in output.tail[1:]:
        inputs = tuple(
            replace(each, data=known[each.index].reshape(each.shape)) if each.data is None else each
            for each in layer.inputs
        )
        reals = known[layer.output.index] = layer.op.output_values(replace(layer, inputs=inputs))
    return np.asarray(reals).reshape(stored.shape)


def peel(source: SourceModel) -> Boundary:
    boundary = Boundary(list(source.tensors))
    readers: dict[int, list[SourceOperator]] = defaultdict(list)
    for operator in source.operators:
        if operator.name != "SHAPE":
            for index in operator.inputs:
                readers[index].append(operator)
    for index in source.inputs:
        if source.tensors[index].dtype is DType.FLOAT32:
            _peel_input(source, boundary, index, readers)
    writers = {index: operator for operator in source.operators for index in operator.outputs}
    inputs = {boundary.inner.get(index, index) for index in source.inputs}
    for index in source.outputs:
        if index not in boundary.inner and (tail := _tail(source, index, writers)):
            (inner,) = tail[0].inputs
            if len(tail) == 1 or inner not in inputs:
                boundary.inner[index] = inner
                boundary.tails[index] = {operator.index for operator in tail}
    return boundary


def _tail(
    source: SourceModel, output: int, writers: dict[int, SourceOperator]
) -> list[SourceOperator]:
    """A DEQUANTIZE, functions of its values place by place, and perhaps a softmax at the end."""
    tail: dict[int, SourceOperator] = {}
    wanted, allowed = [output], _TAIL | _SOFTMAXES
    while wanted:
        result = source.tensors[wanted.pop()]
        operator = writers.get(result.index)
        if operator is None or operator.name not in allowed or result.dtype is not DType.FLOAT32:
            return []
        if operator.index in tail:
            continue
        tail[operator.index] = operator
        if operator.name in _RESHAPES:
            wanted += operator.inputs[:1]
        elif operator.name != "DEQUANTIZE":
            computed = [
                source.tensors[i] for i in operator.inputs if source.tensors[i].data is None
            ]
            if any(tensor.shape != result.shape for tensor in computed):
                return []
            wanted, allowed = [*wanted, *(tensor.index for tensor in computed)], _TAIL
    ordered = [tail[index] for index in sorted(tail)]
    starts = [operator for operator in ordered if operator.name == "DEQUANTIZE"]
    return (
        ordered
        if starts == ordered[:1] and _converts(source, starts[0].outputs, starts[0].inputs)
        else []
    )


def _peel_input(
    source: SourceModel, boundary: Boundary, index: int, readers: dict[int, list[SourceOperator]]
) -> None:
    chain = [index]
    while len(readers[chain[-1]]) == 1 and chain[-1] not in source.outputs:
        (operator,) = readers[chain[-1]]
        if operator.name == "QUANTIZE" and _converts(source, operator.inputs, operator.outputs):
            break
        if operator.name not in _MOVES or operator.inputs[0] != chain[-1]:
            return
        if len(operator.outputs) != 1 or operator.outputs[0] in chain:
            return
        chain.append(operator.outputs[0])
    else:
        return
    inner = source.tensors[operator.outputs[0]]
    if len(chain) == 1:
        boundary.tensors[inner.index] = replace(inner, shape=source.tensors[index].shape)
        boundary.inner[index], boundary.peeled[operator.index] = inner.index, None
        return
    # Moving values and quantising them commute, so the input is quantised where it enters.
    boundary.inner[index] = index
    boundary.peeled[operator.index] = replace(operator, name="RESHAPE", options=None)
    for link in chain:
        boundary.tensors[link] = replace(
            source.tensors[link], dtype=inner.dtype, scale=inner.scale, zero_point=inner.zero_point
        )


def _converts(source: SourceModel, floats: tuple[int, ...], integers: tuple[int, ...]) -> bool:
    if len(floats) != 1 or len(integers) != 1 or -1 in floats + integers:
        return False
    outer, inner = source.tensors[floats[0]], source.tensors[integers[0]]
    return (
        outer.dtype is DType.FLOAT32
        and inner.dtype in QUANTIZED
        and leaves_room(inner, outer.shape)
    )

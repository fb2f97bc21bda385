"""Unroll each WHILE with a fixed count, which is how Keras writes a recurrent layer."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from dse.convert.from_tflite.file import File, indices
from dse.convert.network import Array, Step
from dse.convert.recurrent import too_long
from dse.convert.source import MAX_NODES, UnsupportedError
from dse.tflite.writer import OMITTED

_COUNTING: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "NOT_EQUAL": np.not_equal,
    "LOGICAL_AND": np.logical_and,
}
# What a loop does to the buffer in which it collects its steps' outputs.
_COLLECTING = ("SLICE", "STRIDED_SLICE", "SHAPE", "DYNAMIC_UPDATE_SLICE")


@dataclass
class Loops:
    steps: dict[int, Step] = field(default_factory=dict)
    """The steps, by the first output of each unrolled operator."""
    starts: dict[int, int] = field(default_factory=dict)
    """Each first state, with the state after one step."""
    refused: dict[int, str] = field(default_factory=dict)
    """The reasons, by the first output of each WHILE that is left."""


def unroll_loops(file: File) -> Loops:
    loops = Loops()
    operators, file.graph.operators = file.graph.operators, []
    for operator in operators:
        if file.kind_of(operator) == "WHILE":
            try:
                _unroll(file, operator, _count(file, operator), loops)
                continue
            except UnsupportedError as error:
                loops.refused[int(operator.outputs[0])] = str(error)
        file.graph.operators.append(operator)
    return loops


def _count(file: File, loop: Any) -> int:
    graphs, options = file.writer.model.subgraphs, loop.builtinOptions
    condition, body = graphs[options.condSubgraphIndex], graphs[options.bodySubgraphIndex]
    carried, count = _first_counters(file, indices(loop.inputs)), 0
    while (goes_on := _evaluate(file, condition, carried)[0]) is not None:
        if not goes_on:
            return count
        carried, count = _evaluate(file, body, carried), count + 1
        if len(file.graph.operators) + count * len(body.operators) > MAX_NODES:
            raise UnsupportedError(too_long(f"{count} or more"))
    raise UnsupportedError("the number of its steps depends on the data")


def _first_counters(file: File, operands: list[int]) -> list[Array | None]:
    """The operands that are known numbers. A limit may come from an input's shape."""
    before = file.graph.operators
    numbers = {index for index in operands if file.shape_of(index) in ((), (1,))}
    computed = numbers & file.static_outputs(before)
    probed = file.probe(before) if computed else {}
    return [
        probed.get(i) if i in computed else _number(file, file.graph.tensors[i]) for i in operands
    ]


def _number(file: File, tensor: Any) -> Array | None:
    is_number = file.is_stored(tensor) and indices(tensor.shape) in ([], [1])
    return file.stored_values(tensor) if is_number else None


def _evaluate(file: File, graph: Any, operands: list[Array | None]) -> list[Array | None]:
    """The outputs that follow from the known numbers."""
    known = dict(zip(indices(graph.inputs), operands, strict=True))

    def value(index: int) -> Array | None:
        return known[index] if index in known else _number(file, graph.tensors[index])

    for operator in graph.operators or ():
        if function := _COUNTING.get(file.kind_of(operator)):
            values = [value(index) for index in indices(operator.inputs)]
            if all(each is not None for each in values):
                known[int(operator.outputs[0])] = function(*values)
    return [value(index) for index in indices(graph.outputs)]


def _unroll(file: File, loop: Any, count: int, loops: Loops) -> None:
    body = file.writer.model.subgraphs[loop.builtinOptions.bodySubgraphIndex]
    name, tensors = file.name_of(loop.outputs[0]), file.graph.tensors

    def adopt(index: int, suffix: str = "") -> int:
        tensors.append(copy.copy(body.tensors[index]))
        tensors[-1].name = file.name_of(len(tensors) - 1) + suffix
        return len(tensors) - 1

    constants = {i: adopt(i) for i, tensor in enumerate(body.tensors) if file.is_stored(tensor)}
    carried = indices(loop.inputs)
    states = [slot for slot in range(len(carried)) if _is_state(file, body, slot)]
    for slot in states:
        held = adopt(body.inputs[slot], "/start")
        _copy(file, carried[slot], held)
        carried[slot] = held
    for number in range(count):
        moved = (
            {OMITTED: OMITTED} | constants | dict(zip(indices(body.inputs), carried, strict=True))
        )
        for place, original in enumerate(body.operators):
            moved |= {index: adopt(index, f"/step{number}") for index in indices(original.outputs)}
            for index in indices(original.outputs):
                # The sizes of the slices of its outputs change from step to step.
                tensors[moved[index]].shapeSignature = [-1] * len(file.shape_of(moved[index]))
            operator = copy.copy(original)
            operator.inputs = [moved[index] for index in indices(original.inputs)]
            operator.outputs = [moved[index] for index in indices(original.outputs)]
            file.graph.operators.append(operator)
            if count > 1:
                loops.steps[operator.outputs[0]] = Step(name, str(place), number)
        before, carried = carried, [moved[index] for index in indices(body.outputs)]
        if number == 0:
            loops.starts |= {before[slot]: carried[slot] for slot in states}
    for source, result in zip(carried, indices(loop.outputs), strict=True):
        _copy(file, source, result)


def _is_state(file: File, body: Any, slot: int) -> bool:
    index = body.inputs[slot]
    is_float = body.tensors[index].type == TensorType.FLOAT32 and body.outputs[slot] != index
    readers = (file.kind_of(each) for each in body.operators if index in indices(each.inputs))
    return bool(is_float) and any(kind not in _COLLECTING for kind in readers)


def _copy(file: File, source: int, result: int) -> None:
    sizes = file.writer.tensor("shape", [1], "int32")
    file.writer.operator("SHAPE", [source], [sizes], out_type="int32")
    file.writer.operator("RESHAPE", [source, sizes], [result])

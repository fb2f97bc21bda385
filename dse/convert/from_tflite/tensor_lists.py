"""Turns TensorFlow's tensor lists into plain tensors, with the list along their first axis.

A recurrent layer collects its steps' outputs in such a list. With a free batch, TensorFlow's
converter leaves it as Flex operators, which no runtime for microcontrollers has.
"""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from dse.convert.from_tflite.file import File, indices
from dse.tflite.writer import Writer

_PREFIX = "FlexTensorList"
_Place = tuple[int, int]
"""A subgraph, and a tensor of it."""


def replace_tensor_lists(file: File) -> None:
    """A list whose items are never seen is left as it is, and is refused later by name."""
    graphs = file.writer.model.subgraphs
    items = _items(file)
    for number, graph in enumerate(graphs):
        writer = copy.copy(file.writer)
        operators, graph.operators, writer.graph = graph.operators or [], [], graph
        for operator in operators:
            kind, ports = file.kind_of(operator), [*operator.inputs, *operator.outputs]
            item = next((items[number, p] for p in ports if (number, p) in items), None)
            if not (kind.startswith(_PREFIX) and item and _write(writer, kind, operator, item)):
                graph.operators.append(operator)
    for (number, index), item in items.items():
        tensor = graphs[number].tensors[index]
        tensor.type, tensor.variantTensors = item.type, None
        tensor.shape = [1, *indices(item.shape)]
        tensor.shapeSignature = [-1] * len(tensor.shape)
    if items:
        _drop_unused_opcodes(file.writer.model)


def _items(file: File) -> dict[_Place, Any]:
    """Returns, for each list, a tensor with the type and the shape of its items."""
    graphs, items, links = file.writer.model.subgraphs, {}, list(_links(file))
    for number, graph in enumerate(graphs):
        for operator in graph.operators or ():
            kind = file.kind_of(operator).removeprefix(_PREFIX)
            if kind in ("SetItem", "GetItem"):
                item = operator.inputs[2] if kind == "SetItem" else operator.outputs[0]
                items[number, int(operator.inputs[0])] = graph.tensors[item]
    while more := {b: items[a] for a, b in links if a in items and b not in items}:
        items |= more
    return items


def _links(file: File) -> Iterator[tuple[_Place, _Place]]:
    """Yields the pairs of tensors that hold the same list, in both orders."""
    graphs = file.writer.model.subgraphs
    for number, graph in enumerate(graphs):
        for operator in graph.operators or ():
            kind, sides = file.kind_of(operator), [(number, operator.outputs)]
            if kind == "WHILE":
                options = operator.builtinOptions
                test, body = options.condSubgraphIndex, options.bodySubgraphIndex
                sides += [(test, graphs[test].inputs), (body, graphs[body].inputs)]
                sides.append((body, graphs[body].outputs))
            elif kind != f"{_PREFIX}SetItem":
                continue
            for other, ports in sides:
                for first, second in zip(indices(operator.inputs), indices(ports), strict=False):
                    if graph.tensors[first].type == TensorType.VARIANT:
                        yield (number, first), (other, second)
                        yield (other, second), (number, first)


def _write(writer: Writer, kind: str, operator: Any, item: Any) -> bool:
    inputs, outputs, shape = (
        indices(operator.inputs),
        indices(operator.outputs),
        indices(item.shape),
    )

    def numbers(*values: int) -> int:
        return writer.constant("list/numbers", np.array(values, np.int32))

    def followed_by(number: int, rest: list[int]) -> int:
        first, both = (writer.tensor("list/sizes", [n], "int32") for n in (1, 1 + len(rest)))
        writer.operator("RESHAPE", [number, numbers(1)], [first])
        writer.operator("CONCATENATION", [first, numbers(*rest)], [both], axis=0)
        return both

    dtype = "bool" if item.type == TensorType.BOOL else "float32"
    kind = kind.removeprefix(_PREFIX)
    if kind == "Reserve":
        zero = writer.constant("list/zero", np.zeros((), dtype))
        writer.operator("FILL", [followed_by(inputs[1], shape), zero], outputs)
    elif kind in ("FromTensor", "Stack"):
        writer.operator("RESHAPE", [inputs[0], numbers(-1, *shape)], outputs)
    elif kind == "GetItem":
        writer.operator("GATHER", inputs[:2], outputs, axis=0)
    elif kind == "SetItem":
        row = writer.tensor("list/row", [1, *shape], dtype)
        writer.operator("RESHAPE", [inputs[2], numbers(1, *shape)], [row])
        start = followed_by(inputs[1], [0] * len(shape))
        writer.operator("DYNAMIC_UPDATE_SLICE", [inputs[0], row, start], outputs)
    else:
        return False
    return True


def _drop_unused_opcodes(model: Any) -> None:
    """LiteRT refuses a file that so much as lists an operator which it lacks."""
    operators = [operator for graph in model.subgraphs for operator in graph.operators or ()]
    used = sorted({operator.opcodeIndex for operator in operators})
    model.operatorCodes = [model.operatorCodes[index] for index in used]
    for operator in operators:
        operator.opcodeIndex = used.index(operator.opcodeIndex)

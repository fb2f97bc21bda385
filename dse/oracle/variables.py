"""Takes resource variables out of a file, so that its operators only pass tensors on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dse.oracle import rewrite
from dse.tflite.writer import Writer


@dataclass
class Variables:
    """Holds values by each variable's name."""

    read: dict[str, int] = field(default_factory=dict)
    """The tensor that must be given its value, if it is read before it is written."""
    latest: dict[str, int] = field(default_factory=dict)
    """The tensor that holds its value after a run."""
    initialisers: list[int] = field(default_factory=list)
    """The subgraphs that CALL_ONCE names."""


def take_out(file: Writer) -> Variables:
    variables, names = Variables(), {}
    operators, file.graph.operators = file.graph.operators, []
    for operator in operators:
        kind, options = file.operator_name(operator), operator.builtinOptions
        if kind == "CALL_ONCE":
            variables.initialisers.append(options.initSubgraphIndex)
            file.model.subgraphs[options.initSubgraphIndex].operators = []
        elif kind == "VAR_HANDLE":
            names[operator.outputs[0]] = repr((options.container or b"", options.sharedName))
        elif kind == "ASSIGN_VARIABLE":
            variables.latest[names[operator.inputs[0]]] = int(operator.inputs[1])
        elif kind == "READ_VARIABLE":
            _read(file, variables, names[operator.inputs[0]], int(operator.outputs[0]))
        else:
            file.graph.operators.append(operator)
    return variables


def _read(file: Writer, variables: Variables, name: str, result: int) -> None:
    if name not in variables.latest:
        variables.read[name] = variables.latest[name] = result
        return
    shape = np.array(rewrite.shape_of(file.graph.tensors[result]), np.int32)
    file.operator("RESHAPE", [variables.latest[name], file.constant("shape", shape)], [result])


def subgraph_alone(model: bytes, number: int) -> bytes:
    file = Writer.editing(model)
    graph: Any = file.model.subgraphs[number]
    file.graph, file.model.subgraphs, file.model.signatureDefs = graph, [graph], None
    return file.finish([], [])

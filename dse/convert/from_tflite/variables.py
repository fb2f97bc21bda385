"""Resource variables, as a stateful Keras layer has them, become inputs and outputs."""

from typing import Any

import numpy as np

from dse.convert.from_tflite.file import File, indices
from dse.errors import InputError


def expose_variables(file: File) -> list[tuple[int, int]]:
    """Returns the positions of each state among the file's inputs and outputs."""
    names: dict[int, str] = {}
    first: dict[str, int] = {}
    latest: dict[str, int] = {}
    operators, file.graph.operators = file.graph.operators, []
    for operator in operators:
        kind, inputs = file.kind_of(operator), indices(operator.inputs)
        if kind == "CALL_ONCE":
            _check_zeros(
                file, file.writer.model.subgraphs[operator.builtinOptions.initSubgraphIndex]
            )
        elif kind == "VAR_HANDLE":
            names[int(operator.outputs[0])] = operator.builtinOptions.sharedName.decode()
        elif kind == "ASSIGN_VARIABLE":
            latest[names[inputs[0]]] = inputs[1]
        elif kind == "READ_VARIABLE":
            name, result = names[inputs[0]], int(operator.outputs[0])
            if name not in latest:
                shape, dtype = file.shape_of(result), file.type_of(result)
                latest[name] = first[name] = file.writer.tensor(name, shape, dtype)
            _copy(file, latest[name], result, file.shape_of(result))
        else:
            file.graph.operators.append(operator)

    pairs = []
    for name, index in first.items():
        shape = file.shape_of(index)
        result = file.writer.tensor(f"{name}/next", shape, file.type_of(index))
        _copy(file, latest[name], result, shape)
        pairs.append((len(file.inputs), len(file.outputs)))
        file.inputs.append(index)
        file.outputs.append(result)
    return pairs


def _copy(file: File, source: int, result: int, shape: tuple[int, ...]) -> None:
    sizes = file.writer.constant("shape", np.array(shape, np.int32))
    file.writer.operator("RESHAPE", [source, sizes], [result])


def _check_zeros(file: File, graph: Any) -> None:
    for operator in graph.operators or ():
        if file.kind_of(operator) == "ASSIGN_VARIABLE":
            tensor = graph.tensors[operator.inputs[1]]
            if not file.is_stored(tensor) or file.stored_values(tensor).any():
                raise InputError(
                    f"A variable of {file.name} does not start at zero. In Keras, call "
                    "reset_state() on each stateful layer, and export the model again."
                )

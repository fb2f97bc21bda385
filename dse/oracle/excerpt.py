"""Some operators of a file, as a file of their own.

A model that is run in many segments would otherwise be written and loaded whole for each.
"""

import copy
from collections.abc import Sequence
from typing import Any

from dse.tflite.writer import OMITTED, Writer

_CALL_SUBGRAPHS = ("WHILE", "IF", "CALL_ONCE", "STABLEHLO_COMPOSITE")


def excerpt(file: Writer, operators: Sequence[Any]) -> tuple[Writer, dict[int, int]]:
    """The new file, and the index there of each tensor that it has."""
    part, moved = Writer(), {OMITTED: OMITTED}
    part.model.operatorCodes = file.model.operatorCodes
    if any(file.operator_name(operator) in _CALL_SUBGRAPHS for operator in operators):
        part.model.subgraphs += file.model.subgraphs[1:]
        part.model.buffers = list(file.model.buffers)

    def move(index: int) -> int:
        if index not in moved:
            tensor = copy.copy(file.graph.tensors[index])
            part.model.buffers.append(file.model.buffers[tensor.buffer])
            tensor.buffer, moved[index] = len(part.model.buffers) - 1, len(part.graph.tensors)
            part.graph.tensors.append(tensor)
        return moved[index]

    for operator in map(copy.copy, operators):
        for field in ("inputs", "outputs", "intermediates"):
            if (indices := getattr(operator, field)) is not None:
                setattr(operator, field, [move(int(index)) for index in indices])
        part.graph.operators.append(operator)
    return part, moved

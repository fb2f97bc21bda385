"""Turns each source operator into layers, through the importer registered for it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from codegen.errors import ModelError
from codegen.graph import Graph, Layer, Tensor
from codegen.importer.source import SourceModel, SourceOperator, read_source
from codegen.operators import IMPORTERS, Node, UnsupportedError


@dataclass(frozen=True)
class OperatorInfo:
    """One operator of any TFLite file."""

    index: int
    operator: str
    name: str
    input_shapes: tuple[tuple[int, ...], ...]
    output_shape: tuple[int, ...]
    macs: int
    problem: str | None
    """Why it cannot be compiled, or None."""


def load(model: str | Path | bytes) -> Graph:
    """Read an int8 .tflite file, given by its path or its content."""
    source = read_source(model)
    graph, operators = _lower(source)
    problems = [
        f"  operator {info.index}, {info.operator} ({info.name}): {info.problem}"
        for info in operators
        if info.problem
    ]
    if problems:
        raise ModelError("\n".join([f"{source.label} cannot be compiled:", *problems]))
    return graph


def describe(model: str | Path | bytes) -> list[OperatorInfo]:
    """List the operators of any TFLite file, with what is unsupported about each."""
    return _lower(read_source(model))[1]


def _lower(source: SourceModel) -> tuple[Graph, list[OperatorInfo]]:
    tensors = list(source.tensors)
    layers: list[Layer[Any]] = []
    operators = []
    for operator in source.operators:
        node = Node(
            operator.index,
            operator.name,
            tuple(tensors[i] if i >= 0 else None for i in operator.inputs),
            tuple(tensors[i] for i in operator.outputs),
            operator.options,
        )
        problem = None
        if not _peel_float_boundary(source, operator, tensors):
            problem = _import(node)
        for index, tensor in node.results.items():
            tensors[index] = tensor
        layers += node.layers
        operators.append(_info(node, problem))
    inputs = tuple(tensors[i] for i in source.inputs)
    return Graph(tuple(layers), inputs, tuple(tensors[i] for i in source.outputs)), operators


def _import(node: Node) -> str | None:
    if node.operator not in IMPORTERS:
        return "this operator is not supported; replace it, or cut the model before it"
    try:
        IMPORTERS[node.operator](node)
    except UnsupportedError as error:
        return str(error)
    return None


def _peel_float_boundary(source: SourceModel, op: SourceOperator, tensors: list[Tensor]) -> bool:
    """Make the integer tensor inside a float input or output stand for it."""
    if op.name == "QUANTIZE" and op.inputs[0] in source.inputs:
        outer, inner = op.inputs[0], op.outputs[0]
    elif op.name == "DEQUANTIZE" and op.outputs[0] in source.outputs:
        outer, inner = op.outputs[0], op.inputs[0]
    else:
        return False
    if tensors[outer].dtype != "float32":
        return False
    tensors[outer] = replace(tensors[inner], name=tensors[outer].name, float_boundary=True)
    return True


def _info(node: Node, problem: str | None) -> OperatorInfo:
    return OperatorInfo(
        node.index,
        node.operator,
        node.output.name,
        tuple(t.shape for t in node.inputs if t is not None and t.data is None),
        node.output.shape,
        sum(layer.op.macs(layer) for layer in node.layers),
        problem,
    )

"""ONNX, float or QDQ, to a Network."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner

from dse.convert import codes
from dse.convert.advice import explain
from dse.convert.from_onnx import arithmetic, movement, products, recurrent, reductions, windows  # noqa: F401
from dse.convert.from_onnx.builder import TRANSLATIONS, Builder
from dse.convert.from_onnx.file import invalidity, opset, prepare, read_model
from dse.convert.from_onnx.folding import MisfitError, fold
from dse.convert.from_onnx.graph import Node, StaticGraph
from dse.convert.from_onnx.layout import CHANNELS_LAST, Value, arrange
from dse.convert.from_onnx.reference import evaluator
from dse.convert.from_onnx.upgrade import NEWEST_UPGRADED, standardize, upgrade
from dse.convert.network import (
    BYTE_INPUTS,
    REAL,
    Array,
    Port,
    Shape,
    Tensor,
    constant,
    tensor_type,
)
from dse.convert.operations import elementwise
from dse.convert.source import Source, UnsupportedError, first_line, refuse_nodes
from dse.errors import InputError

_ON_MAPS = (
    *("Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"),
    *("DepthToSpace", "SpaceToDepth"),
)
_CHANGE_AXES = (*movement.RESHAPES, "Transpose", "Gemm", "MatMul", "LSTM", "GRU", "RNN")
# These only move codes or choose among them, so their results lie on their input's grid.
_KEEP_CODES = (
    *(*movement.RESHAPES, "Transpose", "Identity", "Gather", "Slice", "Split", "Pad", "Tile"),
    *("MaxPool", "ReduceMax", "ReduceMin", "Resize", "DepthToSpace", "SpaceToDepth"),
)
_TAKE_BYTES = (*_KEEP_CODES, "ArgMax", "ArgMin", "Cast", "CastLike", "DequantizeLinear")
_TAKE_INDICES = (
    *(*movement.RESHAPES, *arithmetic.BROADCASTING, "Transpose", "Identity", "Cast", "CastLike"),
    *("DequantizeLinear", "Not", "Gather", "Slice", "Split", "Concat", "Expand"),
)


def load_onnx(path: Path, shapes: Mapping[str, Shape], outputs: Sequence[str]) -> Source:
    try:
        model = read_model(path)
    except (InputError, OSError):
        raise
    except Exception as error:
        raise InputError(
            f"{path} is not a valid ONNX model: {first_line(error)}. Export it again."
        ) from error
    return import_onnx(model, str(path), shapes, outputs, {})


def import_onnx(
    model: onnx.ModelProto,
    name: str,
    shapes: Mapping[str, Shape],
    outputs: Sequence[str],
    states: Mapping[str, str],
) -> Source:
    """`states` names inputs whose next values are outputs too, wherever those inputs are read."""
    names = frozenset(each for node in model.graph.node for each in node.output)
    try:
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        model = prepare(model, name, shapes, outputs, states)
        return _import(model, name, names, states)
    except InputError:
        raise
    except Exception as error:
        # onnx's checker passes much that is malformed, and its parts then raise what they like.
        raise _blame(model, name, error) from error


def _blame(model: onnx.ModelProto, name: str, error: Exception) -> InputError:
    """The file is at fault only if ONNX itself says so of the nodes that the file has."""
    if (cause := invalidity(model)) is None:
        return InputError(
            f"dse failed to translate {name}, in which ONNX's checks find no fault: "
            f"{first_line(error)}. Please report this. Meanwhile, dse convert --outputs can end "
            "the model before the layer that causes it."
        )
    if isinstance(error, MisfitError):
        return InputError(f"{error}. Check --input-shape, or export it again.")
    return InputError(f"{name} is not a valid ONNX model: {cause}. Export it again.")


def _import(
    model: onnx.ModelProto, name: str, names: frozenset[str], states: Mapping[str, str]
) -> Source:
    graph = fold(upgrade(model), name, TRANSLATIONS)
    builder = Builder(graph, _feature_maps(graph, states))
    inputs = tuple(_add_input(builder, each, name, each in states) for each in graph.inputs)
    _translate(builder, name, names)
    for read, written in states.items():
        if written in graph.constants:
            _set_to_constant(builder, read, written)
    ports = tuple(_output_port(builder, each, name) for each in graph.outputs)
    try:
        placed = [
            (p.name, builder.place(builder.values[p.name], builder.usual_layout(p.name)))
            for p in ports
        ]
    except UnsupportedError as error:
        raise InputError(f"An output of {name} cannot be put in order: {error}.") from error
    builder.network.set_outputs(placed)

    @cache
    def runtime() -> Any:
        return evaluator(standardize(model).graph, opset(model) or NEWEST_UPGRADED)

    def run(samples: Sequence[Sequence[Array]]) -> list[list[Array]]:
        try:
            with np.errstate(all="ignore"):
                return [runtime().run(None, _feeds(graph, sample)) for sample in samples]
        except Exception as error:
            takes_indices = any(each.dtype == "int32" for each in builder.network.inputs)
            cure = "Check that the samples' indices, such as tokens, are within their tables"
            raise InputError(
                f"dse cannot compute what {name} gives in ONNX, to compare with: "
                f"{first_line(error)}. {cure if takes_indices else 'Please report this'}."
            ) from error

    return Source(name, "ONNX", builder.network, inputs, ports, run, names)


def _set_to_constant(builder: Builder, read: str, written: str) -> None:
    """A state such as a flag has a constant for its next value, which a layer must still write."""
    network, layout = builder.network, builder.usual_layout(read)
    tensor = builder.place(builder.values[read], layout)
    value = constant(arrange(builder.graph.constants[written], layout))
    zeros = elementwise(network, "MUL", [tensor, constant(0 * value.values)], f"{written}/zeros")
    builder.values[written] = Value.of(elementwise(network, "ADD", [zeros, value], written), layout)


def _feeds(graph: StaticGraph, sample: Sequence[Array]) -> dict[str, Array]:
    named = zip(graph.inputs, sample, strict=True)
    return {name: values.astype(graph.dtypes[name]) for name, values in named}


def _feature_maps(graph: StaticGraph, states: Mapping[str, str]) -> set[str]:
    """The values with channels on axis 1: those that share their axes with a convolution's."""
    linked: dict[str, list[str]] = defaultdict(list)
    for read, written in states.items():
        linked[read].append(written)
        linked[written].append(read)
    pending: list[str] = []
    for node in graph.nodes:
        shape = graph.shapes.get(node.outputs[0], ())
        if len(shape) not in CHANNELS_LAST or node.operator in _CHANGE_AXES:
            continue
        resizes_map = node.operator == "Resize" and (
            graph.shapes.get(node.inputs[0], ())[:2] == shape[:2]
        )
        if node.operator in _ON_MAPS or resizes_map:
            pending.append(node.outputs[0])
        for name in node.inputs + node.outputs[1:]:
            if name not in graph.constants and len(graph.shapes.get(name, ())) == len(shape):
                linked[name].append(node.outputs[0])
                linked[node.outputs[0]].append(name)
    maps = set()
    while pending:
        maps.add(name := pending.pop())
        pending += linked.pop(name, [])
    return maps


def _add_input(builder: Builder, name: str, model: str, is_state: bool) -> Port:
    dtype, is_map = builder.graph.dtypes[name], name in builder.feature_maps
    if dtype.kind not in "fiu":
        raise InputError(f"Input {name} of {model} is {dtype}: it must be float or an integer.")
    port = Port(
        name,
        builder.graph.shapes[name],
        "float32" if dtype.kind == "f" else dtype,
        channels_first=is_map,
    )
    layout = builder.usual_layout(name)
    shape = tuple(1 if axis is None else port.shape[axis] for axis in layout)
    tensor = Tensor(port.name, shape, quantization=BYTE_INPUTS.get(dtype.name))
    readers = [node for node in builder.graph.nodes if name in node.inputs]
    # Keras gives an Embedding its tokens as floats, which a scale would blur.
    holds_tokens = not is_state and all(map(_casts_to_indices, readers))
    if not tensor.quantization and (dtype.kind != "f" or holds_tokens):
        tensor.dtype = "int32"
    builder.network.inputs.append(tensor)
    builder.values[name] = Value.of(tensor, layout)
    return port


def _casts_to_indices(node: Node) -> bool:
    wanted = (onnx.TensorProto.INT32, onnx.TensorProto.INT64)
    return node.operator == "Cast" and node.attributes["to"] in wanted


def _output_port(builder: Builder, name: str, model: str) -> Port:
    if name not in builder.values:
        raise InputError(f"Output {name} of {model} is a constant. Name the others with --outputs.")
    shape, dtype, tensor = (
        builder.graph.shapes[name],
        builder.graph.dtypes[name],
        builder.values[name].tensor,
    )
    is_map = name in builder.feature_maps
    if dtype.name in BYTE_INPUTS and (grid := tensor.quantization):
        return Port(
            name, shape, dtype, grid.scale, grid.zero_point + 128 * (dtype == "uint8"), is_map
        )
    if tensor.dtype != tensor_type(dtype):
        raise InputError(
            f"Output {name} of {model} is {dtype}. With --outputs, name a float tensor instead."
        )
    return Port(name, shape, channels_first=is_map)


def _translate(builder: Builder, model: str, names: frozenset[str]) -> None:
    graph = builder.graph
    problems: list[str] = []
    # What an unsupported node computes, and all that follows from it.
    lost: set[str] = set()
    cut: list[str] = []
    for node in graph.nodes:
        try:
            start = len(builder.network.layers)
            _translate_node(builder, node)
            builder.network.mark(start, graph.steps.get(node.outputs[0]))
        except UnsupportedError as error:
            problems.append(f"{node.operator} {node.name!r}: {explain(node.operator, str(error))}")
            lost.update(node.outputs)
        if lost.intersection(filter(None, node.inputs + node.outputs)):
            lost.update(node.outputs)
            cut += [name for name in node.inputs if name in builder.values and name not in lost]
        # Stand-ins let the later nodes be checked too.
        for name in lost.intersection(node.outputs, graph.shapes) - set(builder.values):
            grid = BYTE_INPUTS.get(graph.dtypes[name].name)
            dtype = REAL if grid else tensor_type(graph.dtypes[name])
            stand_in = Tensor(name, graph.shapes[name], quantization=grid, dtype=dtype)
            builder.values[name] = Value.in_order(stand_in)
    if problems:
        ends = [name for name in cut + graph.outputs if name in names and name not in lost]
        raise refuse_nodes(model, list(dict.fromkeys(problems)), list(dict.fromkeys(ends)))


def _translate_node(builder: Builder, node: Node) -> None:
    graph = builder.graph
    variables = [name for name in node.inputs if name and name not in graph.constants]
    if node.operator not in TRANSLATIONS:
        raise UnsupportedError(graph.refused.get(node.outputs[0], ""))
    if not all(name in builder.values for name in variables):
        return  # It follows a node that is listed already.
    for name in variables:
        dtype, is_codes = graph.dtypes[name], builder.values[name].tensor.dtype == REAL
        if dtype.kind != "f" and node.operator not in (_TAKE_BYTES if is_codes else _TAKE_INDICES):
            cure = "Cast it to float first" + ", or dequantise it" * is_codes
            raise UnsupportedError(f"its input {name!r} is {dtype}, not float; {cure}")
    if node.outputs[0] and 0 in builder.shape(node):
        raise UnsupportedError("its output is empty; is the model's input large enough?")
    results = TRANSLATIONS[node.operator](builder, node)
    values = results if isinstance(results, list) else [results]
    if node.operator in _KEEP_CODES and (grid := builder.grid(node)):
        values = [Value(codes.pin(builder.network, v.tensor, grid), v.positions) for v in values]
    for name in filter(None, node.outputs[len(values) :]):
        if name in graph.outputs or any(name in reader.inputs for reader in graph.nodes):
            raise UnsupportedError(f"its further output {name!r} is used")
    builder.values.update(zip(node.outputs, values, strict=False))

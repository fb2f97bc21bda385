"""State that a model keeps for itself, such as a PyTorch buffer.

During conversion each variable is an input and an output, after the model's own. The finished
file holds it as a resource variable, so its caller sees only the model's own interface.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ai_edge_litert import schema_py_generated as schema

from dse.convert.kinds import COMPARISONS, WEIGHT_AXIS
from dse.convert.network import REAL, Array, Layer, Network, Port, Quantization, Tensor
from dse.convert.source import Source
from dse.convert.writing import ModelFile
from dse.tflite import writer as tflite_writer
from dse.tflite.writer import Writer

T = TypeVar("T")

_MOVES = {"RESHAPE", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "CONCATENATION", "GATHER", "PAD"}
# Those that cost a few instructions in float32. A tanh would cost thousands.
_ARITHMETIC = COMPARISONS | {
    *("ADD", "SUB", "MUL", "DIV", "AFFINE", "CLIP", "MAXIMUM", "MINIMUM", "ABS", "SQRT", "RSQRT"),
    *("FLOOR", "CEIL", "ROUND", "FLOOR_MOD", "SELECT_V2", "CAST"),
}


@dataclass(frozen=True, init=False, eq=False)
class Variable(Port):
    """The input or the output through which a variable passes."""

    first: Array
    """Its value after a reset, in the source model's layout."""

    def __init__(self, port: Port, first: Array) -> None:
        vars(self).update(vars(port), first=first.astype(port.dtype).reshape(port.shape))


def shown(ports: Sequence[Port], values: Sequence[T]) -> list[T]:
    """Return the values, one for each port, that do not belong to a variable."""
    pairs = zip(ports, values, strict=True)
    return [value for port, value in pairs if not isinstance(port, Variable)]


def with_variables(source: Source, firsts: dict[tuple[str, str], Array]) -> Source:
    """Make variables of some inputs and outputs, which `firsts` names with their first values."""
    network, inputs, outputs = source.network, list(source.inputs), list(source.outputs)
    input_names, output_names = ([port.name for port in side] for side in (inputs, outputs))
    for (read, written), first in firsts.items():
        if read in input_names:
            i, o = input_names.index(read), output_names.index(written)
            inputs[i], outputs[o] = Variable(inputs[i], first), Variable(outputs[o], first)
            network.states[network.inputs[i]] = network.outputs[o]
    _accumulate_in_float(network)
    return replace(source, inputs=tuple(inputs), outputs=tuple(outputs))


def _accumulate_in_float(network: Network) -> None:
    """A running mean or sum moves by less than an int8 step at a time, so it would never move."""
    sums = {
        read: written
        for read, written in network.states.items()
        if any(layer.kind in _ARITHMETIC for layer in _between(network, [read], [written]))
    }
    in_float = _float_layers(network, sums)
    layers, network.layers = network.layers, []
    floats: dict[Tensor, Tensor] = {}

    def float_twin(tensor: Tensor) -> Tensor:
        floats[tensor] = tensor.helper("float")
        floats[tensor].dtype = "float32"
        return floats[tensor]

    for read in sums:
        if read.dtype == REAL:
            network.layers.append(Layer("QUANTIZE", [float_twin(read)], read))
    for layer in layers:
        if layer not in in_float:
            network.layers.append(layer)
            continue
        for tensor in layer.activations:
            if tensor not in floats:
                network.layers.append(Layer("DEQUANTIZE", [tensor], float_twin(tensor)))
        layer.inputs = [floats.get(tensor, tensor) for tensor in layer.inputs]
        network.layers.append(layer)
        if (result := layer.output).dtype == REAL:
            layer.output = float_twin(result)
            network.layers.append(Layer("QUANTIZE", [layer.output], result))

    ends = {end: floats.get(end, end) for pair in sums.items() for end in pair}
    for old, new in ends.items():
        old.name, new.name = f"{old.name}/quantized", old.name
    network.inputs = [ends.get(tensor, tensor) for tensor in network.inputs]
    network.outputs = [ends.get(tensor, tensor) for tensor in network.outputs]
    network.states = {ends.get(i, i): ends.get(o, o) for i, o in network.states.items()}


def _between(network: Network, starts: Collection[Tensor], ends: Collection[Tensor]) -> list[Layer]:
    """Return the layers on any path of moves and arithmetic from `starts` to `ends`."""
    reached, following = set(starts), []
    for layer in network.layers:
        if layer.kind in _MOVES | _ARITHMETIC and not reached.isdisjoint(layer.inputs):
            reached.add(layer.output)
            following.append(layer)
    wanted, found = set(ends), []
    for layer in reversed(following):
        if layer.output in wanted:
            wanted.update(layer.inputs)
            found.append(layer)
    return found


def _float_layers(network: Network, sums: dict[Tensor, Tensor]) -> set[Layer]:
    chosen = set(_between(network, sums.keys(), sums.values()))
    # A total over a count stays in range although both outgrow what calibration saw.
    exact = {*sums, *(layer.output for layer in chosen)}
    for layer in network.layers:
        variables = [tensor for tensor in layer.inputs if tensor.data is None]
        if layer.kind in {*_ARITHMETIC, "RESHAPE"} and exact.issuperset(variables):
            chosen.add(layer)
            exact.add(layer.output)
    # Rounding an increment would bias the sum. What can join a layer with weights is left there.
    readers: dict[Tensor, set[Layer]] = defaultdict(set)
    weighted = {layer.output for layer in network.layers if layer.kind in WEIGHT_AXIS}
    for layer in reversed(network.layers):
        only_feeds_sums = layer.output not in network.outputs and readers[layer.output] <= chosen
        if layer.kind in _ARITHMETIC and only_feeds_sums and weighted.isdisjoint(layer.inputs):
            chosen.add(layer)
        for tensor in layer.inputs:
            readers[tensor].add(layer)
    return chosen


def enclosed(model: ModelFile, source: Source) -> ModelFile:
    """Return the file with resource variables in place of the variables' inputs and outputs."""
    network = source.network
    variables = [
        (port, model.indices[tensor], model.indices[network.states[tensor]])
        for port, tensor in zip(source.inputs, network.inputs, strict=True)
        if isinstance(port, Variable)
    ]
    if not variables:
        return model
    file = Writer.editing(model.data)
    main, step = file.graph, file.graph.operators

    file.graph = schema.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[], name="reset")
    file.model.subgraphs.append(file.graph)
    for port, read, _ in variables:
        first = _first_value(file, port, main.tensors[read])
        file.operator("ASSIGN_VARIABLE", [_handle(file, port.name), first], [])

    file.graph, main.operators = main, []
    file.operator("CALL_ONCE", [], [], init_subgraph_index=1)
    handles = [_handle(file, port.name) for port, _, _ in variables]
    for handle, (_, read, _) in zip(handles, variables, strict=True):
        file.operator("READ_VARIABLE", [handle], [read])
    positions = {tensor: len(main.operators) + at for tensor, at in model.operators.items()}
    main.operators += step
    for handle, (_, _, written) in zip(handles, variables, strict=True):
        file.operator("ASSIGN_VARIABLE", [handle, written], [])

    inputs, outputs = shown(source.inputs, main.inputs), shown(source.outputs, main.outputs)
    return replace(model, data=file.finish(inputs, outputs, signature=True), operators=positions)


def _handle(file: Writer, name: str) -> int:
    handle = file.tensor(f"{name}/handle", [], "resource")
    file.operator("VAR_HANDLE", [], [handle])
    file.graph.operators[-1].builtinOptions.sharedName = name
    return handle


def _first_value(file: Writer, port: Variable, read: Any) -> int:
    name, values = f"{port.name}/first", port.to_tflite(port.first)
    if read.type == schema.TensorType.FLOAT32:
        return file.constant(name, values, dtype="float32")
    if read.type == schema.TensorType.INT32:
        return file.constant(name, values, dtype="int32")
    scale, zero_point = float(read.quantization.scale[0]), int(read.quantization.zeroPoint[0])
    dtype = "int8" if read.type == schema.TensorType.INT8 else "int16"
    codes = Quantization(scale, zero_point, dtype).quantize(values)
    return file.constant(name, codes, tflite_writer.Quantization(scale, zero_point))

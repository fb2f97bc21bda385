"""The layers whose weights can become int4, and how the file stores them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import codegen
from codegen.dtype import DType
from codegen.graph import Array, Layer
from codegen.operators.convolution import Conv
from codegen.passes.prune import prune_channels
from dse.oracle.rewrite import values_of
from dse.tflite.writer import OMITTED, Quantization, Writer

DESCRIPTION = "dse compress"
# The first version of each operator that takes int4 weights.
_INT4_VERSIONS = {"CONV_2D": 7, "DEPTHWISE_CONV_2D": 7, "FULLY_CONNECTED": 10}
# The code that unpacks a layer's weights is about this much longer.
_LEAST_SAVING_BYTES = 128
_LEAST_STEP = 1e-20


@dataclass(frozen=True, eq=False)
class Candidate:
    """A layer with int8 weights. Weights are [group, filter, tap], and bias [group, filter]."""

    layer: Layer[Conv]
    source: int
    """The index in the file of the tensor that it reads."""
    weights: Array
    bias: Array
    """Real values, as the weights are; the bias for an input whose scale is 1."""
    steps: Array
    """The step of each filter's int8 weights."""
    saved_bytes: int
    """The flash that it saves. Channels that the compiler prunes take none either way."""

    @property
    def index(self) -> int:
        return self.layer.index

    @property
    def shares_one_step(self) -> bool:
        """TFLite Micro refuses an int4 FULLY_CONNECTED with a scale for each filter."""
        return self.layer.operator == "FULLY_CONNECTED"


@dataclass(frozen=True, eq=False)
class Rounded:
    """A candidate's int4 weights, and the step and the bias of each filter."""

    candidate: Candidate
    weights: Array
    steps: Array
    bias: Array


def find_candidates(model: bytes, graph: codegen.Graph) -> list[Candidate]:
    file = Writer.editing(model)
    readers = Counter(int(i) for operator in file.graph.operators for i in operator.inputs)
    kept = {
        layer.index: layer.op.weights.size
        for layer in prune_channels(graph).layers
        if isinstance(layer.op, Conv)
    }
    return [
        _read(file, layer, kept[layer.index] // 2)
        for layer in graph.layers
        if _takes_int4(layer)
        and kept[layer.index] // 2 >= _LEAST_SAVING_BYTES
        and _owns_constants(file, file.graph.operators[layer.index], readers)
    ]


def with_int4(model: bytes, layers: Iterable[Rounded], *, packed: bool = True) -> Writer:
    """Operators and tensors keep their indices. Unpacked, the same values are stored as int8."""
    file = Writer.editing(model)
    tensors = file.graph.tensors
    tensor_count = len(tensors)
    readers = Counter(int(i) for operator in file.graph.operators for i in operator.inputs)
    for rounded in layers:
        _store(file, rounded, readers, packed)
    if len(tensors) != tensor_count:  # such a plan has an entry for each tensor
        metadata = file.model.metadata or []
        file.model.metadata = [m for m in metadata if m.name != b"OfflineMemoryAllocation"]
    _empty_unused_buffers(file)
    description = (file.model.description or b"").decode(errors="replace")
    if DESCRIPTION not in description:
        file.model.description = f"{description} Weights rounded by {DESCRIPTION}.".strip()
    return file


def _takes_int4(layer: Layer[Any]) -> bool:
    """Neither runtime has int4 weights with int16 activations."""
    return (
        layer.operator in _INT4_VERSIONS
        and isinstance(layer.op, Conv)
        and not layer.op.int4
        and layer.input.dtype == layer.output.dtype == DType.INT8
    )


def _owns_constants(file: Writer, operator: Any, readers: Counter[int]) -> bool:
    """Weights that are shared, or worked out by other operators, are left as they are."""
    constants = [file.graph.tensors[i] for i in operator.inputs[1:] if i != OMITTED]
    stored = all(file.model.buffers[tensor.buffer].data is not None for tensor in constants)
    return stored and readers[int(operator.inputs[1])] == 1


def _operands(operator: Any) -> list[int]:
    return [*map(int, operator.inputs), OMITTED][:3]


def _read(file: Writer, layer: Layer[Conv], saved_bytes: int) -> Candidate:
    source, weights, bias = _operands(file.graph.operators[layer.index])
    codes, filters = values_of(file, weights), len(layer.op.weights)
    if layer.operator == "DEPTHWISE_CONV_2D":
        codes = codes.swapaxes(0, 3)
    scales = np.asarray(file.graph.tensors[weights].quantization.scale, np.float64)
    scales = np.broadcast_to(scales, filters).reshape(layer.op.groups, -1)
    sums = np.zeros(filters) if bias == OMITTED else values_of(file, bias)
    return Candidate(
        layer,
        source,
        weights=codes.reshape(*scales.shape, -1) * scales[..., None],
        bias=sums.reshape(scales.shape) * scales,
        steps=np.maximum(np.abs(scales), _LEAST_STEP),
        saved_bytes=saved_bytes,
    )


def _store(file: Writer, rounded: Rounded, readers: Counter[int], packed: bool) -> None:
    layer, tensors = rounded.candidate.layer, file.graph.tensors
    operator = file.graph.operators[layer.index]
    source, weights, bias = _operands(operator)
    codes, axis = rounded.weights.reshape(layer.op.weights.shape), 0
    if layer.operator == "DEPTHWISE_CONV_2D":
        codes, axis = codes.swapaxes(0, 3), 3
    steps = rounded.steps.ravel()[: 1 if rounded.candidate.shares_one_step else None]
    name = (tensors[weights].name or b"").decode(errors="replace")

    stored = codes.reshape(tensors[weights].shape)
    file.constant(name, stored, Quantization(steps, axis=axis), dtype="int4" if packed else "int8")
    tensors[weights] = tensors.pop()
    sums = Quantization(steps * layer.input.scale)
    new_bias = file.constant(f"{name} bias", rounded.bias.ravel(), sums)
    if bias != OMITTED and readers[bias] == 1:
        tensors[new_bias].name = tensors[bias].name
        tensors[bias], new_bias = tensors.pop(), bias
    elif bias != OMITTED:
        readers[bias] -= 1
    operator.inputs = [source, weights, new_bias]
    code = file.model.operatorCodes[operator.opcodeIndex]
    code.version = max(code.version, _INT4_VERSIONS[layer.operator])


def _empty_unused_buffers(file: Writer) -> None:
    model = file.model
    used = {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors}
    used |= {entry.buffer for entry in model.metadata or ()}
    model.buffers = [
        buffer if index in used else schema.BufferT() for index, buffer in enumerate(model.buffers)
    ]

"""A .tflite file as plain data, with no judgement of what is supported."""

import struct
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from codegen.errors import ModelError
from codegen.graph import Array, Tensor

_TYPE_NAMES = {code: name.lower() for name, code in vars(tflite.TensorType).items() if name.isupper()}
_OPERATOR_NAMES = {code: name for name, code in vars(tflite.BuiltinOperator).items() if name.isupper()}
_READABLE_TYPES = {"int8", "uint8", "int16", "int32", "int64", "float32"}


@dataclass(frozen=True)
class SourceOperator:
    index: int
    name: str
    inputs: tuple[int, ...]
    """Tensor indices; −1 stands for an optional input that is left out."""
    outputs: tuple[int, ...]
    options: Any
    """The flatbuffer table of its options, or None."""


@dataclass(frozen=True)
class SourceModel:
    label: str
    """How messages name the file."""
    tensors: tuple[Tensor, ...]
    operators: tuple[SourceOperator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


def read_source(model: str | Path | bytes) -> SourceModel:
    label = "the model" if isinstance(model, bytes) else str(model)
    try:
        content = model if isinstance(model, bytes) else Path(model).read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {label}: {error.strerror}. Check the path.") from None
    if content[4:8] != b"TFL3":
        raise ModelError(f"{label} is not a TFLite file. Give an int8 .tflite, or see dse convert.")
    try:
        return _parse(label, tflite.Model.GetRootAs(content))
    except (struct.error, ValueError, IndexError, TypeError, AttributeError):
        raise ModelError(f"{label} is truncated or damaged. Export or copy it again.") from None


def _parse(label: str, model: Any) -> SourceModel:
    graph = model.Subgraphs(0)
    tensors = tuple(_tensor(model, graph.Tensors(i), i) for i in range(graph.TensorsLength()))
    operators = tuple(_operator(model, graph.Operators(i), i) for i in range(graph.OperatorsLength()))
    return SourceModel(
        label, tensors, operators, _integers(graph.InputsAsNumpy()), _integers(graph.OutputsAsNumpy())
    )


def _integers(vector: Array | int) -> tuple[int, ...]:
    # An absent vector comes back as the number 0.
    return () if isinstance(vector, int) else tuple(vector.tolist())


def _operator(model: Any, operator: Any, index: int) -> SourceOperator:
    code = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
    return SourceOperator(
        index,
        _OPERATOR_NAMES.get(code, f"OPERATOR_{code}"),
        _integers(operator.InputsAsNumpy()),
        _integers(operator.OutputsAsNumpy()),
        operator.BuiltinOptions(),
    )


def _tensor(model: Any, tensor: Any, index: int) -> Tensor:
    shape = _integers(tensor.ShapeAsNumpy())
    dtype = _TYPE_NAMES.get(tensor.Type(), "unknown")
    quantization = tensor.Quantization()
    count = quantization.ScaleLength() if quantization else 0
    return Tensor(
        index=index,
        name=(tensor.Name() or b"").decode(errors="replace"),
        shape=shape,
        dtype=dtype,
        scale=quantization.Scale(0) if count else 0.0,
        zero_point=quantization.ZeroPoint(0) if count and quantization.ZeroPointLength() else 0,
        data=_values(model.Buffers(tensor.Buffer()).DataAsNumpy(), dtype, shape),
        channel_scales=quantization.ScaleAsNumpy().astype(np.float64) if count > 1 else None,
        quantized_axis=quantization.QuantizedDimension() if count > 1 else 0,
    )


def _values(raw: Array | int, dtype: str, shape: tuple[int, ...]) -> Array | None:
    if isinstance(raw, int) or not raw.size:
        return None
    if dtype == "int4":
        low_first = np.stack([raw << 4, raw], axis=1).view(np.int8) >> 4
        return np.asarray(low_first.ravel()[: prod(shape)].reshape(shape))
    if dtype not in _READABLE_TYPES:
        return raw
    return np.frombuffer(raw.tobytes(), np.dtype(dtype).newbyteorder("<")).reshape(shape)

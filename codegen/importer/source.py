"""A .tflite file as plain data, with no judgement of which operators are supported.

Nothing in the file is trusted: every count, index and size is checked here.
"""

import hashlib
import struct
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tflite
from flatbuffers import flexbuffers
from flatbuffers.number_types import Int32Flags

from codegen import limits
from codegen.dtype import STORABLE, DType
from codegen.errors import ModelError
from codegen.graph import Array, Tensor
from dse_base.errors import DseError


def _names(enum: type) -> dict[int, str]:
    return {code: name for name, code in vars(enum).items() if not name.startswith("_")}


_TYPES = {
    code: DType[name]
    for code, name in _names(tflite.TensorType).items()
    if name in DType.__members__
}
_OPERATOR_NAMES = _names(tflite.BuiltinOperator)
_OPTION_NAMES = _names(tflite.BuiltinOptions)
_SCHEMA_VERSION = 3
_BUILTIN_CODE_SLOT = 10
_NAME_LENGTH = 240


@dataclass(frozen=True)
class SourceOperator:
    index: int
    name: str
    inputs: tuple[int, ...]
    """Tensor indices; −1 stands for an optional input that is left out."""
    outputs: tuple[int, ...]
    options: Any
    """The flatbuffer table of its options, a Signal operator's mapping of them, or None."""
    options_type: str
    custom_name: str


@dataclass(frozen=True)
class SourceModel:
    label: str
    """How messages name the file."""
    tensors: tuple[Tensor, ...]
    operators: tuple[SourceOperator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    problems: dict[int, str]
    """The reason, for each tensor that no operator may touch."""
    variable_tensors: frozenset[int] = frozenset()
    """Only the operator whose state it is may touch one of these."""
    initialiser: "SourceModel | None" = None
    """The subgraph that CALL_ONCE runs, to give resource variables their first values."""
    sha256: str = ""
    """Of the whole file."""


class _DamagedError(DseError):
    """The file contradicts itself."""


def read_source(model: str | Path | bytes) -> SourceModel:
    label = "the model" if isinstance(model, bytes) else str(model)
    content = model if isinstance(model, bytes) else read_file(Path(model))
    check_limit(label, len(content), limits.MAX_FILE_BYTES, "bytes")
    if content[4:8] != b"TFL3":
        raise ModelError(f"{label} is not a TFLite file. Give an int8 .tflite, or see dse convert.")
    try:
        return replace(_Reader(label, content).read(), sha256=hashlib.sha256(content).hexdigest())
    except _DamagedError as error:
        detail = f": {error}"
    except (struct.error, ValueError, IndexError, TypeError, AttributeError, OverflowError):
        detail = ""
    raise ModelError(f"{label} is truncated or damaged{detail}. Export or copy it again.")


def read_file(path: Path) -> bytes:
    """A model file's content, unless it is too large."""
    try:
        check_limit(str(path), path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
        with path.open("rb") as file:
            return file.read(limits.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def check_limit(label: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ModelError(
            f"{label} has {count:,} {what}, and the limit is {limit:,}. Use a smaller model."
        )


@dataclass
class _Reader:
    label: str
    content: bytes
    problems: dict[int, str] = field(default_factory=dict)
    bytes_read: int = 0

    def read(self) -> SourceModel:
        model = tflite.Model.GetRootAs(self.content)
        if model.Version() != _SCHEMA_VERSION:
            raise _DamagedError(f"its schema version is {model.Version()}, not {_SCHEMA_VERSION}")
        main = self._subgraph(model, 0)
        calls = [operator for operator in main.operators if operator.name == "CALL_ONCE"]
        if not calls:
            return main
        options = tflite.CallOnceOptions()
        options.Init(calls[0].options.Bytes, calls[0].options.Pos)
        if len(calls) > 1 or options.InitSubgraphIndex() < 1:
            raise _DamagedError("its CALL_ONCE does not name one subgraph of first values")
        return replace(main, initialiser=self._subgraph(model, options.InitSubgraphIndex()))

    def _subgraph(self, model: Any, number: int) -> SourceModel:
        graph, self.problems = _entry(model, "Subgraphs", number), {}
        tensor_count, operator_count = graph.TensorsLength(), graph.OperatorsLength()
        if 4 * max(tensor_count, operator_count) > len(self.content):
            raise _DamagedError("it lists more tensors or operators than it can hold")
        check_limit(self.label, operator_count, limits.MAX_OPERATORS, "operators")
        check_limit(self.label, tensor_count, limits.MAX_TENSORS, "tensors")
        tensors = tuple(self._tensor(model, graph.Tensors(i), i) for i in range(tensor_count))
        operators = tuple(
            self._operator(model, graph.Operators(i), i) for i in range(operator_count)
        )
        inputs, outputs = map(self._integers, (graph.InputsAsNumpy(), graph.OutputsAsNumpy()))
        read = [index for operator in operators for index in operator.inputs if index != -1]
        written = [index for operator in operators for index in operator.outputs]
        if not all(0 <= index < tensor_count for index in (*inputs, *outputs, *read, *written)):
            raise _DamagedError("it refers to a tensor that it does not have")
        values = sum(data.size for index in read if (data := tensors[index].data) is not None)
        check_limit(self.label, values, limits.MAX_CONSTANT_VALUES, "constant values")
        variables = frozenset(i for i in range(tensor_count) if graph.Tensors(i).IsVariable())
        return SourceModel(
            self.label, tensors, operators, inputs, outputs, self.problems, variables
        )

    def _spend(self, count: int) -> None:
        """Tables may share their parts, so a small file could describe an endless model."""
        self.bytes_read += count
        if self.bytes_read > 16 * len(self.content) + (1 << 20):
            raise _DamagedError("it describes far more than it holds")

    def _vector(self, vector: Array | int) -> Array:
        # An absent vector comes back as the number 0.
        values = np.zeros(0, np.uint8) if isinstance(vector, int) else vector
        self._spend(values.nbytes)
        return values

    def _integers(self, vector: Array | int) -> tuple[int, ...]:
        return tuple(self._vector(vector).tolist())

    def _text(self, stored: bytes | None) -> str:
        """Printable and short, because names end up on terminals and in C comments."""
        self._spend(len(stored or b""))
        text = (stored or b"").decode(errors="replace")
        if len(text) > _NAME_LENGTH:
            text = f"{text[: _NAME_LENGTH // 2]}...{text[3 - _NAME_LENGTH // 2 :]}"
        return "".join(letter if letter.isprintable() else "?" for letter in text)

    def _operator(self, model: Any, operator: Any, index: int) -> SourceOperator:
        entry = _entry(model, "OperatorCodes", operator.OpcodeIndex())
        # Runtimes take the larger of the two fields; the package's BuiltinCode() does not.
        code = max(
            entry.DeprecatedBuiltinCode(), entry._tab.GetSlot(_BUILTIN_CODE_SLOT, 0, Int32Flags)
        )
        custom_name, options = self._text(entry.CustomCode()), operator.BuiltinOptions()
        if custom_name.startswith("Signal"):
            options = _custom_options(self._vector(operator.CustomOptionsAsNumpy()))
        return SourceOperator(
            index,
            _OPERATOR_NAMES.get(code, f"OPERATOR_{code}"),
            self._integers(operator.InputsAsNumpy()),
            self._integers(operator.OutputsAsNumpy()),
            options,
            _OPTION_NAMES.get(operator.BuiltinOptionsType(), "unknown"),
            custom_name,
        )

    def _tensor(self, model: Any, tensor: Any, index: int) -> Tensor:
        name = self._text(tensor.Name()) or f"tensor_{index}"
        dtype = _TYPES.get(tensor.Type(), DType.UNKNOWN)
        if tensor.ShapeLength() > 64:
            raise _DamagedError(f"{name} has {tensor.ShapeLength():,} dimensions")
        shape = self._integers(tensor.ShapeAsNumpy())
        quantization = tensor.Quantization()
        scales = self._vector(quantization.ScaleAsNumpy() if quantization else 0)
        zero_points = self._vector(quantization.ZeroPointAsNumpy() if quantization else 0)
        problem = _storage_problem(tensor, shape, dtype) or _scales_problem(
            quantization, scales, zero_points
        )
        if problem:
            self.problems[index] = f"{name} {problem}"
        stored = not problem and not tensor.IsVariable()
        with np.errstate(invalid="ignore"):
            scales = scales.astype(np.float64)
        return Tensor(
            index=index,
            name=name,
            shape=shape,
            dtype=dtype,
            scale=float(scales[0]) if len(scales) else 0.0,
            zero_point=int(zero_points[0]) if len(zero_points) else 0,
            data=self._values(model, tensor.Buffer(), name, dtype, shape) if stored else None,
            free_axes=self._free_axes(tensor, len(shape)),
            channel_scales=scales if len(scales) > 1 else None,
            quantized_axis=quantization.QuantizedDimension() if len(scales) > 1 else 0,
        )

    def _free_axes(self, tensor: Any, rank: int) -> frozenset[int]:
        signature = self._integers(tensor.ShapeSignatureAsNumpy())[:rank]
        return frozenset(axis for axis, size in enumerate(signature) if size == -1)

    def _values(
        self, model: Any, number: int, name: str, dtype: DType, shape: tuple[int, ...]
    ) -> Array | None:
        buffer, count = _entry(model, "Buffers", number), prod(shape)
        raw = buffer.DataAsNumpy()
        if buffer.Offset() > 1:
            raw = np.frombuffer(self.content, np.uint8, buffer.Size(), buffer.Offset())
        if isinstance(raw, int) or not raw.size:
            return None if count else np.zeros(shape, dtype)
        if dtype != DType.INT4 and dtype not in STORABLE:
            return np.broadcast_to(np.uint8(0), shape)  # Only that it is a constant matters.
        needed = (count + 1) // 2 if dtype == DType.INT4 else count * dtype.size
        if raw.size != needed:
            raise _DamagedError(f"{name} needs {needed:,} bytes and has {raw.size:,}")
        if dtype != DType.INT4:
            return np.asarray(raw.view(np.dtype(dtype).newbyteorder("<")).reshape(shape))
        self._spend(count)
        low_first = np.stack([raw << 4, raw], axis=1).view(np.int8) >> 4
        return np.asarray(low_first.ravel()[:count].reshape(shape))


def _entry(table: Any, vector: str, index: int) -> Any:
    """flatbuffers checks no index."""
    if index >= getattr(table, f"{vector}Length")():
        raise _DamagedError(f"it refers to entry {index} of its {vector}, which it does not have")
    return getattr(table, vector)(index)


def _storage_problem(tensor: Any, shape: tuple[int, ...], dtype: DType) -> str | None:
    if tensor.Sparsity():
        return "is stored sparse; export with dense weights"
    # An empty list of axes or sizes is a tensor with the shape (0,).
    if min(shape, default=1) < 1 and (shape, dtype) not in (((0,), "int32"), ((0,), "int64")):
        return f"has the shape {shape}; export with fixed sizes of 1 or more"
    return limits.size_problem(shape)


def _scales_problem(quantization: Any, scales: Array, zero_points: Array) -> str | None:
    if quantization and quantization.DetailsType():
        return "has blockwise or custom quantisation; quantise per tensor or per channel"
    if len(scales) and len(zero_points) not in (1, len(scales)):
        return "has scales without zero points; quantise again"
    if (zero_points != zero_points[:1]).any():
        return "has a zero point for each channel; quantise weights symmetrically"
    return None


def _custom_options(packed: Array) -> dict[str, int]:
    """Only whole numbers are read, since a damaged file could nest values without end."""
    if not packed.size or not (root := flexbuffers.GetRoot(packed.tobytes())).IsMap:
        return {}
    options = root.AsMap
    pairs = ((options.Keys[n], options.Values[n]) for n in range(min(len(options), 32)))
    return {key.AsKey: int(value.Value) for key, value in pairs if value.IsInt or value.IsBool}

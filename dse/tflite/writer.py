"""Writes .tflite files without TensorFlow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, NDArray

# TFLite Micro reads constants in place, and the schema promises it this alignment.
BUFFER_ALIGNMENT = 16
OMITTED = -1
"""Stands in an operator's inputs for an optional tensor that is left out."""

_SCHEMA_VERSION = 3
_OPTION_TABLES = {
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "L2_POOL_2D": "Pool2DOptions",
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"), "ReducerOptions"),
    **dict.fromkeys(("REDUCE_ANY", "REDUCE_ALL"), "ReducerOptions"),
    "L2_NORMALIZATION": "L2NormOptions",
    **dict.fromkeys(("MAXIMUM", "MINIMUM"), "MaximumMinimumOptions"),
}
_OPTION_ENUMS = {
    "padding": schema.Padding,
    "fused_activation_function": schema.ActivationFunctionType,
    "output_type": schema.TensorType,
    "out_type": schema.TensorType,
    "quantized_bias_type": schema.TensorType,
    "weights_format": schema.FullyConnectedOptionsWeightsFormat,
}


@dataclass(frozen=True)
class Quantization:
    """One scale for a tensor, or one for each index along `axis`."""

    scale: ArrayLike
    zero_point: ArrayLike = 0
    axis: int = 0


class Writer:
    """Collects tensors and operators in order. Tensors are known by their index in the file."""

    def __init__(self, description: str = "") -> None:
        self.graph = schema.SubGraphT(tensors=[], operators=[], name="main")
        self.model = schema.ModelT(
            version=_SCHEMA_VERSION,
            operatorCodes=[],
            subgraphs=[self.graph],
            description=description,
            buffers=[schema.BufferT()],
        )

    @classmethod
    def editing(cls, data: bytes) -> "Writer":
        """A writer that starts from an existing file's first subgraph."""
        writer = cls()
        writer.model = schema.ModelT.InitFromPackedBuf(data, 0)
        for buffer in writer.model.buffers:
            if buffer.offset > 1:  # Some converters put the data behind the flatbuffer.
                buffer.data = np.frombuffer(data, np.uint8, buffer.size, buffer.offset)
        writer.graph = writer.model.subgraphs[0]
        writer.graph.operators = writer.graph.operators or []
        for operator in writer.graph.operators:
            operator.inputs = [] if operator.inputs is None else operator.inputs
            operator.outputs = [] if operator.outputs is None else operator.outputs
        writer.model.operatorCodes = writer.model.operatorCodes or []
        return writer

    def tensor(
        self,
        name: str,
        shape: Sequence[int],
        dtype: str = "int8",
        quantization: Quantization | None = None,
        *,
        shape_signature: Sequence[int] | None = None,
    ) -> int:
        """Add an activation. `dtype` is a TFLite type in lower case, such as `float32`."""
        tensor = schema.TensorT(
            name=name,
            shape=[int(size) for size in shape],
            type=getattr(schema.TensorType, dtype.upper()),
            shapeSignature=shape_signature,
            hasRank=True,
        )
        if quantization is not None:
            scale = np.atleast_1d(np.asarray(quantization.scale, np.float32))
            zero_point = np.asarray(quantization.zero_point, np.int64)
            tensor.quantization = schema.QuantizationParametersT(
                scale=scale,
                zeroPoint=np.broadcast_to(zero_point, scale.shape).copy(),
                quantizedDimension=quantization.axis,
            )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(
        self,
        name: str,
        values: NDArray[Any],
        quantization: Quantization | None = None,
        *,
        dtype: str | None = None,
    ) -> int:
        """Add a constant of the array's own type, or packed two to a byte if `dtype` is `int4`."""
        dtype = dtype or values.dtype.name
        index = self.tensor(name, values.shape, dtype, quantization)
        stored = pack_int4(values) if dtype == "int4" else values.astype(dtype)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(stored.tobytes(), np.uint8)))
        return index

    def operator(
        self,
        name: str,
        inputs: Sequence[int],
        outputs: Sequence[int],
        *,
        version: int = 1,
        **options: Any,
    ) -> int:
        """Add a builtin operator such as `CONV_2D`, and return its index.

        Options are spelt as in the schema (`stride_w=2`), and enums by name (`padding="same"`).
        """
        operator = schema.OperatorT(
            opcodeIndex=self._opcode(name, version),
            inputs=[int(index) for index in inputs],
            outputs=[int(index) for index in outputs],
        )
        if table := _option_table(name):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = _options(table, options)
        elif options:
            raise ValueError(f"{name} takes no options")
        self.graph.operators.append(operator)
        return len(self.graph.operators) - 1

    def operator_name(self, operator: Any) -> str:
        """The builtin's name for an entry of `graph.operators`."""
        code = self.model.operatorCodes[operator.opcodeIndex]
        return _OPERATOR_NAMES.get(max(code.builtinCode, code.deprecatedBuiltinCode), "UNKNOWN")

    def finish(
        self, inputs: Sequence[int], outputs: Sequence[int], *, signature: bool = False
    ) -> bytes:
        """The file's bytes. A `signature` lets LiteRT call the model by its tensors' names."""
        self.graph.inputs = [int(index) for index in inputs]
        self.graph.outputs = [int(index) for index in outputs]
        if signature:
            self.model.signatureDefs = [
                schema.SignatureDefT(self._named(inputs), self._named(outputs), "serving_default")
            ]
        return serialize(self.model)

    def _named(self, indices: Sequence[int]) -> list[Any]:
        return [schema.TensorMapT(self.graph.tensors[index].name, index) for index in indices]

    def _opcode(self, name: str, version: int) -> int:
        builtin = getattr(schema.BuiltinOperator, name)
        codes = self.model.operatorCodes
        for index, code in enumerate(codes):
            if (code.builtinCode, code.version) == (builtin, version):
                return index
        small = min(builtin, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
        codes.append(
            schema.OperatorCodeT(deprecatedBuiltinCode=small, version=version, builtinCode=builtin)
        )
        return len(codes) - 1


def serialize(model: Any) -> bytes:
    """Pack a `schema.ModelT`, with every buffer aligned."""
    model.buffers = [_AlignedBuffer(buffer.data) for buffer in model.buffers]
    builder = flatbuffers.Builder(1 << 16)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def pack_int4(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Two values to a byte, the first in the low nibble."""
    nibbles = values.ravel().astype(np.uint8) & 0xF
    nibbles = np.pad(nibbles, (0, nibbles.size % 2))
    return (nibbles[0::2] | nibbles[1::2] << 4).astype(np.uint8)


@dataclass
class _AlignedBuffer:
    """Stands in for `schema.BufferT`, whose `Pack` ignores the schema's `force_align`."""

    data: NDArray[np.uint8] | None

    def Pack(self, builder: Any) -> int:
        vector = None
        if self.data is not None and len(self.data):
            builder.Prep(BUFFER_ALIGNMENT, len(self.data))
            vector = builder.CreateByteVector(bytes(self.data))
        schema.BufferStart(builder)
        if vector is not None:
            schema.BufferAddData(builder, vector)
        return int(schema.BufferEnd(builder))


_OPERATOR_NAMES: dict[int, str] = {
    code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()
}
_TABLES_BY_LETTERS = {name.lower(): name for name in vars(schema.BuiltinOptions)}


def _option_table(operator: str) -> str | None:
    letters = operator.replace("_", "").lower() + "options"
    return _OPTION_TABLES.get(operator) or _TABLES_BY_LETTERS.get(letters)


def _options(table: str, values: dict[str, Any]) -> Any:
    options = getattr(schema, table + "T")()
    for key, value in values.items():
        first, *rest = key.split("_")
        field = first + "".join(word.capitalize() for word in rest)
        if not hasattr(options, field):
            raise ValueError(f"{table} has no field {key}")
        if isinstance(value, str):
            value = getattr(_OPTION_ENUMS[key], value.upper())
        setattr(options, field, value)
    return options

"""The source file, with the edits that fix its inputs and outputs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from dse import oracle
from dse.convert.network import BYTE_INPUTS, Array, Port, Quantization, Shape, along
from dse.convert.source import (
    MAX_ELEMENTS,
    MAX_NODES,
    UnsupportedError,
    fixed_shapes,
    refuse_name,
)
from dse.errors import InputError
from dse.tflite.writer import OMITTED, Writer

_TYPES: dict[int, str] = {
    code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()
}


def indices(stored: Iterable[int] | None) -> list[int]:
    return [] if stored is None else [int(index) for index in stored]


class File:
    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        graph = schema.Model.GetRootAs(data, 0).Subgraphs(0)
        if graph.OperatorsLength() > MAX_NODES or graph.TensorsLength() > 4 * MAX_NODES:
            raise InputError(f"{name} has more than {MAX_NODES:,} nodes, the most that dse reads.")
        self.writer = Writer.editing(data)
        self.graph = self.writer.graph
        self.inputs, self.outputs = indices(self.graph.inputs), indices(self.graph.outputs)
        self.computed = {
            self.name_of(index): index
            for operator in self.graph.operators
            for index in indices(operator.outputs)
        }
        for index in range(len(self.graph.tensors)):
            self.check_size(index, self.shape_of(index))

    def name_of(self, index: int) -> str:
        name = self.graph.tensors[index].name or ""
        return name if isinstance(name, str) else str(name.decode(errors="replace"))

    def type_of(self, index: int) -> str:
        return _TYPES[self.graph.tensors[index].type]

    def shape_of(self, index: int) -> Shape:
        """Returns the shape as stored, which is stale behind a free dimension."""
        return tuple(indices(self.graph.tensors[index].shape))

    def kind_of(self, operator: Any) -> str:
        custom = self.writer.model.operatorCodes[operator.opcodeIndex].customCode
        return str(
            custom.decode(errors="replace") if custom else self.writer.operator_name(operator)
        )

    def is_builtin(self, operator: Any) -> bool:
        return self.writer.operator_name(operator) != "CUSTOM"

    def check_size(self, index: int, shape: Shape) -> None:
        if min(shape, default=0) < 0 or math.prod(shape) > MAX_ELEMENTS:
            raise InputError(
                f"Tensor {self.name_of(index)!r} of {self.name} has the shape {list(shape)}; "
                f"a tensor holds 1 to {MAX_ELEMENTS:,} values."
            )

    def is_stored(self, tensor: Any) -> bool:
        data = self.writer.model.buffers[tensor.buffer].data
        return data is not None and len(data) > 0

    def stored_values(self, tensor: Any) -> Array:
        """Quantised ones as the real values that they stand for."""
        dtype = _TYPES[tensor.type]
        if not self.is_stored(tensor) or tensor.sparsity or dtype not in np.sctypeDict:
            raise UnsupportedError(f"one of its inputs is no dense constant, but {dtype}")
        data = bytes(self.writer.model.buffers[tensor.buffer].data)
        values = np.frombuffer(data, dtype).reshape(indices(tensor.shape))
        if not _is_quantized(tensor):
            return values
        stored, rank = tensor.quantization, values.ndim
        axis = stored.quantizedDimension if rank > 1 else 0
        steps = values - along(stored.zeroPoint, axis, rank)
        return np.asarray(steps * along(stored.scale, axis, rank), np.float32)

    def quantization_of(self, index: int) -> Quantization | None:
        """Returns the quantisation of a tensor of bytes, as int8."""
        tensor, dtype = self.graph.tensors[index], self.type_of(index)
        if dtype not in ("int8", "uint8") or not _is_quantized(tensor):
            return None
        scale, zero_point = tensor.quantization.scale, int(tensor.quantization.zeroPoint[0])
        if len(scale) > 1 or not 0 < scale[0] < math.inf:
            return None
        return Quantization(float(scale[0]), zero_point - 128 * (dtype == "uint8"))

    def grid_of(self, index: int) -> Quantization | None:
        """Return what a tensor's bytes stand for. Bytes with no scale stand for themselves."""
        return self.quantization_of(index) or BYTE_INPUTS.get(self.type_of(index))

    def port(self, index: int, shape: Shape | None = None) -> Port:
        dtype, stated = self.type_of(index), self.quantization_of(index)
        grid = (stated.scale, stated.zero_point + 128 * (dtype == "uint8")) if stated else (1.0, 0)
        shape = self.shape_of(index) if shape is None else shape
        return Port(self.name_of(index), shape, dtype, *grid)

    def check_unquantized(self) -> None:
        """QUANTIZE and DEQUANTIZE pairs between float layers are scales to keep."""
        for operator in self.graph.operators:
            if self.kind_of(operator) != "QUANTIZE" and any(
                self.type_of(index) in ("int8", "int16")
                and _is_quantized(self.graph.tensors[index])
                for index in indices(operator.outputs)
            ):
                raise InputError(
                    f"{self.name} is quantised already. An int8 model needs no converting."
                )

    def fix_inputs(self, shapes: Mapping[str, Shape]) -> None:
        declared: dict[str, list[int | str]] = {}
        for index in self.inputs:
            dtype, name = self.type_of(index), self.name_of(index)
            if dtype not in ("float32", "uint8", "int8", "int32", "int64"):
                raise InputError(
                    f"Input {name} of {self.name} is {dtype}: it must be float32 or an integer."
                )
            signature = indices(self.graph.tensors[index].shapeSignature) or self.shape_of(index)
            declared[name] = [size if size > 0 else "?" for size in signature]
        fixed = fixed_shapes(self.name, declared, shapes)
        for index in self.inputs:
            tensor = self.graph.tensors[index]
            tensor.shape, tensor.shapeSignature = list(fixed[self.name_of(index)]), None

    def choose_outputs(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.computed:
                raise refuse_name(self.name, "tensor", name, self.computed)
        self.outputs = [self.computed[name] for name in dict.fromkeys(names)] or self.outputs

    def drop_unused(self) -> None:
        needed, live = set(self.outputs), []
        for operator in reversed(self.graph.operators):
            if needed.intersection(indices(operator.outputs)):
                live.append(operator)
                needed.update(indices(operator.inputs))
        self.graph.operators = live[::-1]

    def dequantize_weights(self) -> None:
        """Dynamic-range quantisation has int8 weights between float activations."""
        for graph in self.writer.model.subgraphs:
            for operator in graph.operators or ():
                results = {graph.tensors[index].type for index in indices(operator.outputs)}
                if results != {schema.TensorType.FLOAT32} or self.kind_of(operator) == "DEQUANTIZE":
                    continue
                for tensor in (graph.tensors[i] for i in indices(operator.inputs) if i != OMITTED):
                    is_byte = _TYPES[tensor.type] in ("int8", "uint8") and not tensor.sparsity
                    if is_byte and _is_quantized(tensor) and self.is_stored(tensor):
                        data = np.frombuffer(self.stored_values(tensor).tobytes(), np.uint8)
                        tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
                        tensor.buffer = len(self.writer.model.buffers)
                        self.writer.model.buffers.append(schema.BufferT(data=data))

    def to_bytes(self) -> bytes:
        return self.writer.finish(self.inputs, self.outputs)

    def feeds(self, sample: Sequence[Array]) -> dict[int, Array]:
        pairs = zip(self.inputs, sample, strict=True)
        return {index: np.asarray(values, self.type_of(index)) for index, values in pairs}

    def probe(self, operators: Sequence[Any]) -> dict[int, Array]:
        """What they compute from zeros: every shape, and the values that depend on no input."""
        everything, self.graph.operators = (
            self.graph.operators,
            [*filter(self.is_builtin, operators)],
        )
        data = self.writer.finish(self.inputs, [])
        self.graph.operators = everything
        zeros = [np.zeros(self.shape_of(index)) for index in self.inputs]
        return oracle.run(data, self.feeds(zeros)).tensors

    def static_outputs(self, operators: Sequence[Any], varying: Iterable[int] = ()) -> set[int]:
        """The tensors whose values do not depend on the inputs' values."""
        live, static = {*self.inputs, *varying}, set()
        for operator in operators:
            outputs = indices(operator.outputs)
            reads_values = self.kind_of(operator) not in ("SHAPE", "RANK", "ZEROS_LIKE")
            if live.intersection([*outputs, *indices(operator.inputs) * reads_values]):
                live.update(outputs)
            else:
                static.update(outputs)
        return static


def _is_quantized(tensor: Any) -> bool:
    stored = tensor.quantization
    has_scale = stored is not None and stored.scale is not None and len(stored.scale) > 0
    return has_scale and "int" in _TYPES[tensor.type]

"""Turns each source operator into layers, through the importer registered for it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from codegen import limits
from codegen.dtype import QUANTIZED, DType
from codegen.errors import ModelError
from codegen.graph import Graph, Layer, Tensor
from codegen.importer.advice import advice_on
from codegen.importer.boundary import peel
from codegen.importer.kernel_types import require_kernel
from codegen.importer.source import SourceModel, SourceOperator, check_limit, read_source
from codegen.operators import IMPORTERS, PLAIN_IMPORTERS, Node, UnsupportedError
from codegen.operators.checks import movable
from codegen.operators.memory import Memory
from codegen.operators.select import selection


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
    dtype: str = "int8"
    """The type of its output."""


def load(model: str | Path | bytes) -> Graph:
    """Read an int8 .tflite file, given by its path or its content."""
    source = read_source(model)
    lowering = _Lowering(source)
    problems = [
        f"operator {info.index}, {info.operator} ({info.dtype} {_brief(info.name)}): {info.problem}"
        for info in lowering.operators
        if info.problem
    ]
    if problems := _free_sizes(source) or problems or lowering.boundary_problems():
        raise ModelError("\n  ".join([f"{source.label} cannot be compiled:", *problems]))
    return replace(lowering.graph(), sha256=source.sha256)


def describe(model: str | Path | bytes) -> list[OperatorInfo]:
    """List the operators of any TFLite file, with what is unsupported about each."""
    return _Lowering(read_source(model)).operators


def _free_sizes(source: SourceModel) -> list[str]:
    """A free batch is 1. The converter stores 1 for other free sizes too, but nobody means it."""
    problems = []
    for tensor in (source.tensors[index] for index in source.inputs):
        free = {axis for axis in tensor.free_axes if axis and tensor.shape[axis] == 1}
        if free:
            sizes = ["N" if axis in free else str(size) for axis, size in enumerate(tensor.shape)]
            named = f"{tensor.name}=" if len(source.inputs) > 1 else ""
            problems.append(
                f"input {tensor.name} has a free size; "
                f"give --input-shape {named}{','.join(sizes)}, with your size for N"
            )
    return problems


def _brief(name: str) -> str:
    """TensorFlow names a tensor after every operator that it fused. The first is enough."""
    return f"{name.partition(';')[0]};..." if ";" in name and len(name) > 60 else name


def _usable(tensor: Tensor, outputs: tuple[Tensor, ...]) -> Tensor:
    """The 16x8 converter gives constant zeros, such as a first state, a scale of 0.

    This one makes the same multipliers, and can be divided by. Plain integers need none.
    """
    if tensor.dtype is not DType.INT16 or tensor.scale or tensor.data is None or tensor.data.any():
        return tensor
    is_plain = any(output.dtype is DType.INT16 and not output.scale for output in outputs)
    return tensor if is_plain else replace(tensor, scale=1e-150)


class _Lowering:
    """One walk over the operators, which notes every problem and goes on."""

    def __init__(self, source: SourceModel) -> None:
        self._source = source
        self._boundary = peel(source)
        self.tensors = self._boundary.tensors
        self._inputs = self._ports(source.inputs)
        self._known = {*source.inputs, *(tensor.index for tensor in self._inputs)}
        self._known |= {tensor.index for tensor in source.tensors if tensor.data is not None}
        self._layers: list[Layer[Any]] = []
        self._writers: dict[int, SourceOperator] = {}
        self._constant_values = self._folding_steps = 0
        self._initialiser = _Lowering(source.initialiser) if source.initialiser else None
        first = self._initialiser.memory.latest if self._initialiser else {}
        self.memory: Memory = Memory(set(source.variable_tensors), first)
        self.operators: list[OperatorInfo] = [
            self._lower(operator) for operator in source.operators
        ]

    def boundary_problems(self) -> list[str]:
        source, problems = self._source, []
        if not source.inputs or not source.outputs:
            problems.append("it has no inputs or no outputs; export the model again")
        if len({tensor.index for tensor in self._inputs}) < len(self._inputs):
            problems.append("it lists an input twice; export the model again")
        for tensor in self._inputs:
            try:
                self._check_tensor(tensor)
                movable(tensor, tensor)
                if tensor.data is not None:
                    raise UnsupportedError("it is a constant; export the model again")
            except UnsupportedError as error:
                problems.append(f"input {tensor.name}: {error}")
        for index, tensor in zip(source.outputs, self._ports(source.outputs), strict=True):
            if (
                self._boundary.inner.get(index, index) not in self._writers
                or tensor.data is not None
            ):
                problems.append(
                    f"output {tensor.name}: no operator computes it from the inputs; remove it"
                )
        return problems

    def graph(self) -> Graph:
        outputs = list(self._ports(self._source.outputs))
        inputs = {tensor.index for tensor in self._inputs}
        copies: dict[int, Layer[Any]] = {}
        for slot, (outer, output) in enumerate(zip(self._source.outputs, outputs, strict=True)):
            # An output that merely reshapes an input still gets bytes of its own.
            if output.index in inputs:
                index = self._boundary.inner.get(outer, outer)
                writer, outputs[slot] = self._writers[index], replace(output, index=index)
                op = selection(output.shape, [np.arange(size) for size in output.shape])
                part = writer.outputs.index(index)
                copies[index] = Layer(writer.index, writer.name, op, (output,), outputs[slot], part)
        for slot, outer in enumerate(self._source.outputs):
            tail = [x for x in self._layers if x.index in self._boundary.tails.get(outer, ())]
            outputs[slot] = replace(outputs[slot], tail=tuple(tail) if len(tail) > 1 else ())
        return Graph(
            (*self._layers, *copies.values()), self._inputs, tuple(outputs), self.memory.states
        )

    def _ports(self, indices: tuple[int, ...]) -> tuple[Tensor, ...]:
        return tuple(self._boundary.port(index, self._source.tensors[index]) for index in indices)

    def _lower(self, original: SourceOperator) -> OperatorInfo:
        operator = self._boundary.peeled.get(original.index, original)
        given = operator or original
        outputs = tuple(self.tensors[i] for i in given.outputs)
        node = Node(
            given.index,
            given.custom_name if given.name == "CUSTOM" else given.name,
            tuple(_usable(self.tensors[i], outputs) if i >= 0 else None for i in given.inputs),
            outputs,
            given.options,
            given.options_type,
            len(self._layers),
            self.memory,
        )
        problem = None
        if operator is not None:
            try:
                self._import(operator, node)
            except UnsupportedError as error:
                problem = str(error)
                if node.outputs and len(node.output.name) > 20:
                    problem = problem.replace(f"{node.output.name} ", "its output ", 1)
                for tensor in filter(None, node.inputs):
                    problem = problem.replace(tensor.name, _brief(tensor.name))
            self._writers |= dict.fromkeys(operator.outputs, original)
        self._known.update(original.outputs)
        if problem is None:
            self._layers += node.layers
            check_limit(self._source.label, len(self._layers), limits.MAX_LAYERS, "layers")
            for tensor in node.outputs:
                self.tensors[tensor.index] = node.results.get(tensor.index, tensor)
        output = self._source.tensors[original.outputs[0]] if original.outputs else _NO_TENSOR
        shape = node.output.shape if node.outputs else ()
        return OperatorInfo(
            original.index,
            f"{original.name} {original.custom_name}"
            if original.name == "CUSTOM"
            else original.name,
            output.name,
            tuple(t.shape for t in node.inputs if t is not None and t.data is None),
            shape,
            sum(layer.op.macs(layer) for layer in node.layers),
            problem,
            output.dtype,
        )

    def _import(self, operator: SourceOperator, node: Node) -> None:
        entry = IMPORTERS.get(operator.custom_name if operator.name == "CUSTOM" else operator.name)
        if not any(tensor and tensor.dtype in QUANTIZED for tensor in node.inputs):
            entry = PLAIN_IMPORTERS.get(operator.name, entry)
        if (entry := entry or PLAIN_IMPORTERS.get(operator.name)) is None:
            raise UnsupportedError(advice_on(operator))
        if operator.name == "CALL_ONCE":
            self._check_first_values()
        if len(node.outputs) != (
            entry.outputs if entry.outputs is not None else len(node.outputs) or 1
        ):
            raise UnsupportedError(f"it has {len(node.outputs)} outputs; export the model again")
        read = [index for index in operator.inputs if index >= 0]
        for index in (*read, *operator.outputs):
            self._check_tensor(self._source.tensors[index])
        read = [
            i for slot, i in enumerate(operator.inputs) if i >= 0 and slot not in entry.state_slots
        ]
        if shared := self._source.variable_tensors.intersection((*read, *operator.outputs)):
            raise UnsupportedError(
                f"{self.tensors[min(shared)].name} keeps state between runs; "
                "make the state an input and an output of the model"
            )
        if not self._known.issuperset(read):
            raise UnsupportedError(
                "it reads a tensor before any operator writes it; export the model again"
            )
        if len(set(operator.outputs) - self._known) < len(operator.outputs):
            raise UnsupportedError(
                "it writes a tensor that already has a value; export the model again"
            )
        entry.importer(node)
        for layer in node.layers:
            require_kernel(layer)
        self._fold_constants(node)
        for layer in node.layers:
            for tensor in (layer.output, *layer.inputs):
                if max(tensor.rows, tensor.columns) > limits.MAX_SIDE:
                    raise UnsupportedError(
                        f"{tensor.name} has more than {limits.MAX_SIDE:,} rows or columns; "
                        "use a smaller input"
                    )

    def _check_first_values(self) -> None:
        if self._initialiser is None:
            raise UnsupportedError("it is inside another CALL_ONCE; export the model again")
        for info in self._initialiser.operators:
            if info.problem:
                raise UnsupportedError(f"in its subgraph, {info.operator}: {info.problem}")
        if any(tensor.data is None for tensor in self.memory.first.values()):
            raise UnsupportedError("it computes a variable's first value; make that a constant")

    def _fold_constants(self, node: Node) -> None:
        """Folding makes constants that the file does not hold, so their limits are checked here."""
        label, outputs = self._source.label, {tensor.index: tensor for tensor in node.outputs}
        self._constant_values += sum(t.size for t in node.inputs if t and t.data is not None)
        check_limit(label, self._constant_values, limits.MAX_CONSTANT_VALUES, "constant values")
        layers, node.layers = node.layers, []
        folded: dict[int, Tensor] = {}
        for layer in layers:
            inputs = (
                folded[t.index].view(*t.shape) if t.index in folded else t for t in layer.inputs
            )
            layer = replace(layer, inputs=tuple(inputs))
            if layer.activations:
                node.layers.append(layer)
                continue
            self._folding_steps += layer.op.evaluation_steps(layer)
            check_limit(label, self._folding_steps, limits.MAX_FOLDING_STEPS, "steps on constants")
            output = outputs.get(layer.output.index, layer.output)
            node.fold(layer.op.output_values(layer), output)
            folded[output.index] = node.results[output.index]

    def _check_tensor(self, tensor: Tensor) -> None:
        if problem := self._source.problems.get(tensor.index):
            raise UnsupportedError(problem)


_NO_TENSOR = Tensor(-1, "", (), DType.UNKNOWN)

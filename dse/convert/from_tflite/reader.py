"""Goes through the file's operators, and has each translated into layers."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from dse.convert import codes
from dse.convert.advice import explain
from dse.convert.from_tflite.file import File, indices
from dse.convert.from_tflite.loops import Loops
from dse.convert.kinds import KEEP_SCALE
from dse.convert.network import (
    ACTIVATIONS,
    BYTE_INPUTS,
    REAL,
    Array,
    Network,
    Shape,
    Step,
    Tensor,
    constant,
    tensor_type,
)
from dse.convert.source import UnsupportedError, refuse_nodes
from dse.errors import InputError
from dse.tflite.writer import OMITTED

Translation = Callable[["Call"], Tensor | list[Tensor]]
TRANSLATIONS: dict[str, Translation] = {}

_NEVER_FOLDED = ("RANDOM", "MULTINOMIAL", "WHILE", "IF", "HASHTABLE")
# Their kernels ignore the scales, even where the output's differs. A CONCATENATION rescales.
_COPY_CODES = KEEP_SCALE - {"CONCATENATION"} | {
    *("SQUEEZE", "EXPAND_DIMS", "SPLIT", "SPLIT_V", "PACK", "UNPACK", "SELECT", "SELECT_V2"),
}


def translates(*kinds: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(kinds, translation))
        return translation

    return register


@dataclass(frozen=True)
class Call:
    """One operator of the file."""

    reader: "Reader"
    kind: str
    operands: list[int]
    results: list[int]
    options: dict[str, Any]
    step: Step | None

    @property
    def network(self) -> Network:
        return self.reader.network

    @property
    def name(self) -> str:
        return self.reader.file.name_of(self.results[0])

    @property
    def shape(self) -> Shape:
        return tuple(self.reader.probed[self.results[0]].shape)

    def has(self, position: int) -> bool:
        return position < len(self.operands) and self.operands[position] != OMITTED

    def input(self, position: int = 0) -> Tensor:
        index, file = self.operands[position], self.reader.file
        tensor, grid = self.reader.tensor(index), file.grid_of(self.results[0])
        if self.kind in _COPY_CODES and grid and file.grid_of(index):
            return codes.reinterpret(self.network, tensor, grid, f"{self.name}/codes")
        return tensor

    def inputs(self) -> list[Tensor]:
        return [
            self.input(position) for position in range(len(self.operands)) if self.has(position)
        ]

    def constant(self, position: int) -> Tensor:
        if (tensor := self.input(position)).data is None:
            raise UnsupportedError(f"its input {tensor.name!r} must be a constant")
        return tensor


class Reader:
    def __init__(self, file: File, loops: Loops) -> None:
        self.file, self.loops = file, loops
        self.network = Network()
        self.tensors: dict[int, Tensor] = {}
        self.probed: dict[int, Array] = {}
        self.notes: list[str] = []
        # What each of a loop's concatenations was joined from, along axis 0.
        self.pieces: dict[Tensor, list[Tensor]] = {}
        self._static: set[int] = set()
        self._problems: dict[Any, str] = {}
        self._lost: set[int] = set()

    def read(self) -> Network:
        file = self.file
        file.drop_unused()
        operators = file.graph.operators
        self._static = file.static_outputs(operators, self.loops.starts)
        known = [operator for operator in operators if self._is_known(operator)]
        self.probed = file.probe(known)
        for index, values in self.probed.items():
            file.check_size(index, values.shape)
        self._static |= {index for index, values in self.probed.items() if values.size == 0}
        for index in file.inputs:
            self._add_input(index)
        for operator in known:
            if not self._static.issuperset(indices(operator.outputs)):
                self._try(operator)
        if self._problems:
            raise self._refusal(operators)
        for index in file.outputs:
            if self.tensor(index).data is not None:
                raise InputError(
                    f"Output {file.name_of(index)} of {file.name} is a constant. "
                    "Name the others with --outputs."
                )
        for start, later in self.loops.starts.items():
            first, second = self.tensors.get(start), self.tensors.get(later)
            if first and second and second.step and first.name == file.name_of(start):
                first.step = second.step.at(-1)
        self.network.set_outputs([(file.name_of(i), self.tensors[i]) for i in file.outputs])
        return self.network

    def tensor(self, index: int) -> Tensor:
        if index not in self.tensors:
            stored = self.file.graph.tensors[index]
            values = (
                self.probed[index] if index in self._static else self.file.stored_values(stored)
            )
            self.tensors[index] = constant(values)
            self.tensors[index].quantization = self.file.quantization_of(index)
        return self.tensors[index]

    def _is_known(self, operator: Any) -> bool:
        """Whether it, and all that it follows from, can be translated or folded."""
        kind, outputs = self.file.kind_of(operator), indices(operator.outputs)
        is_builtin = self.file.is_builtin(operator)
        folds = (
            is_builtin and self._static.issuperset(outputs) and not kind.startswith(_NEVER_FOLDED)
        )
        if kind not in TRANSLATIONS and not folds:
            self._note_problem(operator, self.loops.refused.get(outputs[0]))
        elif self._lost.isdisjoint(indices(operator.inputs)):
            return True
        self._lost.update(outputs)
        return False

    def _note_problem(self, operator: Any, reason: str | None) -> None:
        kind, first = self.file.kind_of(operator), int(operator.outputs[0])
        step, position = self.loops.steps.get(first), self.file.graph.operators.index(operator)
        label = f"{kind} {position} {self.file.name_of(first)!r}"
        key = (step.loop, step.place) if step else position
        self._problems.setdefault(key, f"{label}: {explain(kind, reason)}")
        self._lost.update(indices(operator.outputs))

    def _refusal(self, operators: Iterable[Any]) -> InputError:
        cut: list[int] = []
        for operator in operators:
            if not self._lost.isdisjoint([*indices(operator.inputs), *indices(operator.outputs)]):
                self._lost.update(indices(operator.outputs))
                cut += indices(operator.inputs)
        named = set(self.file.computed.values()) - self._lost - self._static
        ends = [i for i in dict.fromkeys(cut + self.file.outputs) if i in named]
        names = [self.file.name_of(index) for index in ends]
        return refuse_nodes(self.file.name, list(self._problems.values()), names)

    def _add_input(self, index: int) -> None:
        file, port = self.file, self.file.port(index)
        tensor = Tensor(port.name, port.shape, quantization=file.quantization_of(index))
        readers = [each for each in file.graph.operators if index in indices(each.inputs)]
        if port.dtype.name in BYTE_INPUTS:
            tensor.quantization = tensor.quantization or BYTE_INPUTS[port.dtype.name]
        elif port.dtype.kind == "i" or all(map(self._takes_whole_numbers, readers)):
            tensor.dtype = "int32"
        self.tensors[index] = tensor
        self.network.inputs.append(tensor)

    def _takes_whole_numbers(self, operator: Any) -> bool:
        """Keras gives an Embedding its tokens as floats, which a scale would blur."""
        kind, dtype = self.file.kind_of(operator), self.file.type_of(operator.outputs[0])
        return kind == "CAST" and dtype in ("int32", "int64")

    def _try(self, operator: Any) -> None:
        if not self._lost.isdisjoint(indices(operator.inputs)):
            self._lost.update(indices(operator.outputs))
            return
        try:
            self._translate(operator)
        except UnsupportedError as error:
            self._note_problem(operator, str(error))

    def _translate(self, operator: Any) -> None:
        network, results = self.network, indices(operator.outputs)
        kind, options = self.file.kind_of(operator), _options(operator.builtinOptions)
        activation = 0 if "LSTM" in kind else options.pop("fused_activation_function", 0)
        if activation > len(ACTIVATIONS) or options.pop("weights_format", 0):
            raise UnsupportedError("its fused activation or weight format has no int8 form")
        step, start = self.loops.steps.get(results[0]), len(network.layers)
        made = TRANSLATIONS[kind](
            Call(self, kind, indices(operator.inputs), results, options, step)
        )
        for index, tensor in zip(results, made if isinstance(made, list) else [made], strict=True):
            name, stated = self.file.name_of(index), self.file.grid_of(index)
            if activation == len(ACTIVATIONS):
                tensor = network.add("TANH", [tensor], name, tensor.shape)
            elif activation:
                limits = list(ACTIVATIONS)[activation]
                tensor = network.add("CLIP", [tensor], name, tensor.shape, limits)
            if stated and (kind in _COPY_CODES or self.file.quantization_of(index)):
                tensor = network.add("QUANTIZE", [tensor], name, tensor.shape)
                tensor.quantization = stated
            elif tensor.dtype == REAL != tensor_type(self.probed[index].dtype) and not _is_byte(
                tensor
            ):
                raise UnsupportedError(f"it computes {self.file.type_of(index)}, not float32")
            self.tensors[index] = tensor
        network.mark(start, step)


def _is_byte(tensor: Tensor) -> bool:
    return tensor.quantization in BYTE_INPUTS.values()


def _options(table: Any) -> dict[str, Any]:
    fields = vars(table) if table else {}
    options = {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in fields.items()}
    if "padding" in options:
        options["padding"] = ("same", "valid")[options["padding"]]
    for unused in ("asymmetric_quantize_inputs", "quantized_bias_type", "pot_scale_int16"):
        options.pop(unused, None)
    return options

"""Makes state of the inputs and outputs through which a model's caller would carry it."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import prod
from typing import Any, Literal, Protocol, Self

import numpy as np

from codegen.config import Port
from codegen.dtype import BYTES
from codegen.errors import ConfigError
from codegen.graph import Feedback, Graph, State, Tensor
from codegen.operators.quantize import quantize_floats
from codegen.operators.table import Table
from codegen.passes.editing import Editor

Option = Literal["auto"] | Sequence[tuple[Port, Port]] | None
Pairs = tuple[tuple[int, int], ...]
"""The positions of an input, and of the output that is its next value."""

_LISTED_CHOICES = 6
_STATE_WORDS = {
    *("state", "states", "hidden", "h", "hx", "cx", "cell", "cache", "mem", "memory", "history"),
    *("prev", "previous", "past", "old", "before"),
}
_NEXT_WORDS = {"next", "new", "updated"}
_MOVES = {
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "QUANTIZE", "DEQUANTIZE", "PAD", "GATHER"),
    *("SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK", "CONCATENATION", "PACK"),
}
_CARRIERS = _MOVES | {"ADD", "SUB", "MUL", "AFFINE", "MAXIMUM", "MINIMUM"}


class Described(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> Any: ...
    @property
    def scale(self) -> float: ...
    @property
    def zero_point(self) -> int: ...


@dataclass(frozen=True)
class Flow:
    """How values pass through a model. A tensor may be known by any key."""

    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    steps: Sequence[tuple[str, Sequence[Hashable], Hashable]]
    """Each operator in order, with its TFLite name, its inputs and its output."""

    @classmethod
    def of(cls, graph: Graph) -> Self:
        steps = [
            (layer.operator, [t.index for _, t in layer.activations], layer.output.index)
            for layer in graph.layers
        ]
        return cls([t.index for t in graph.inputs], [t.index for t in graph.outputs], steps)

    def carries(self, i: int, o: int) -> bool:
        """Whether the input reaches the output past all weights, as a gated cell's state does."""
        return self.inputs[i] in self._origins(o, _CARRIERS)

    def reuses(self, o: int) -> bool:
        """Whether the model goes on to compute with the output's values. A result is an end."""
        same = self._origins(o, _MOVES)
        return any(kind not in _MOVES and same.intersection(read) for kind, read, _ in self.steps)

    def _origins(self, o: int, kinds: set[str]) -> set[Hashable]:
        origins = {self.outputs[o]}
        for kind, read, written in reversed(self.steps):
            if kind in kinds and written in origins:
                origins.update(read)
        return origins


class DoubtfulPairsError(ConfigError):
    """`auto` found several ways to pair, and too little to choose by."""

    def __init__(self, doubt: str, choices: Sequence[tuple[str, Mapping[int, int]]] = ()) -> None:
        self.doubt, self.choices = doubt, choices
        super().__init__(self.message(lambda pairs: f"-u 'input.state={pairs}'"))

    def message(self, spell: Callable[[Mapping[int, int]], str]) -> str:
        """Return the message, with each choice spelt as the caller's option."""
        lines = [f"  {names}: {spell(pairs)}" for names, pairs in self.choices]
        return "\n".join([self.doubt, *lines])


def pair(
    inputs: Sequence[Described],
    outputs: Sequence[Described],
    option: Option,
    flow: Flow | None = None,
) -> Pairs:
    if option is None:
        return ()
    if option == "auto":
        return _Matcher(inputs, outputs, flow).pairs()
    pairs = sorted((_find(inputs, i, "input"), _find(outputs, o, "output")) for i, o in option)
    for i, o in pairs:
        if not _alike(inputs[i], outputs[o]):
            raise ConfigError(
                f"input.state: input {_named(i, inputs[i])} cannot take output "
                f"{_named(o, outputs[o])}. Pair tensors of one size and type."
            )
    if any(len(set(side)) < len(pairs) for side in zip(*pairs, strict=True)):
        raise ConfigError("input.state names a tensor twice. Give each input its own output.")
    if len(pairs) == len(inputs):
        raise ConfigError("input.state names every input. Leave out the one that takes the data.")
    return tuple(pairs)


def shown_outputs(count: int, pairs: Pairs) -> list[int]:
    """Returns the outputs that are no state.

    If all are, the state is what the application wants to see.
    """
    return sorted({*range(count)} - {output for _, output in pairs}) or list(range(count))


def pair_states(graph: Graph, option: Option) -> Graph:
    pairs = pair(graph.inputs, graph.outputs, option, Flow.of(graph))
    if not pairs:
        return graph
    editor, states, feedback = Editor(graph), [], []
    for i, o in pairs:
        read, written = graph.inputs[i], graph.outputs[o]
        if differs := _quantization(read) != _quantization(written):
            written = _requantized(editor, written, read)
        states.append(State(read, written, np.full(read.shape, read.zero_point)))
        feedback.append(Feedback(i, o, read.source_spec, differs))
    return replace(
        graph,
        layers=(*graph.layers, *editor.layers),
        inputs=tuple(t for slot, t in enumerate(graph.inputs) if slot not in dict(pairs)),
        outputs=tuple(graph.outputs[slot] for slot in shown_outputs(len(graph.outputs), pairs)),
        states=(*graph.states, *states),
        feedback=tuple(feedback),
    )


def _requantized(editor: Editor, written: Tensor, read: Tensor) -> Tensor:
    """Dequantises the output and quantises it for the input, as a caller would."""
    if read.dtype not in BYTES:
        raise ConfigError(
            f"input.state: {read.name} and {written.name} are {read.dtype} with different scales. "
            "Quantise them with one scale, as dse convert does."
        )
    steps = np.arange(written.limits[0], written.limits[1] + 1) - written.zero_point
    reals = steps.astype(np.float32) * np.float32(written.scale)
    op = Table(quantize_floats(reals, read.scale, read.zero_point, read.dtype).astype(np.int64))
    return editor.emit("QUANTIZE", op, (written,), editor.tensor(read, *written.shape), None)


class _Matcher:
    """Sizes say what could be paired. Names, scales and the flow of values say what should be."""

    def __init__(
        self, inputs: Sequence[Described], outputs: Sequence[Described], flow: Flow | None
    ) -> None:
        self.inputs, self.outputs, self.flow = inputs, outputs, flow
        self.fitting = {
            i: sorted(alike, key=lambda o: self._likeness(i, o), reverse=True)
            for i, tensor in enumerate(inputs)
            if (alike := [o for o, output in enumerate(outputs) if _alike(tensor, output)])
        }

    def pairs(self) -> Pairs:
        if not self.fitting or len(self.inputs) == 1:
            raise ConfigError(
                "input.state: no output has the size and type of an input beside the data. "
                "Leave it out: this model does not hand its state to its caller."
            )
        candidates = {i: self._best(i) for i in self.fitting}
        if 0 in candidates and len(candidates) > 1 and self._first_is_data(candidates):
            del candidates[0]  # As when a mask has the size of the spectrum.
        if len(candidates) == len(self.inputs):
            raise self._doubt("which input takes the data, as each fits an output")
        taken = [choices[0] for choices in candidates.values()]
        is_only_way = len(self.fitting) == 1 and 0 not in self.fitting
        for i, (o, *others) in candidates.items():
            described = _named(i, self.inputs[i])
            if others or taken.count(o) > 1:
                raise self._doubt(f"which output is the next value of input {described}")
            if not is_only_way and not self._is_state(i, o):
                raise self._doubt(f"whether input {described} is state or data")
        return tuple(zip(candidates, taken, strict=True))

    def _best(self, i: int) -> list[int]:
        """Return the outputs that the input's name or else its scale singles out, or all."""
        fitting = self.fitting[i]
        if called_next := [o for o in fitting if self._is_called_next(i, o)]:
            return called_next
        same = [o for o in fitting if self._has_same_scale(i, o)]
        # Any two results of a tanh share a scale, so it must not overrule what else is known.
        is_contradicted = len(same) == 1 and any(
            self._shared_words(i, o) > self._shared_words(i, same[0])
            or (self._carries(i, o) and not self._carries(i, same[0]))
            for o in fitting
        )
        return fitting if is_contradicted or not same else same

    def _first_is_data(self, candidates: Mapping[int, list[int]]) -> bool:
        named = {i for i, choices in candidates.items() if self._is_called_state(i, choices[0])}
        if named == candidates.keys() - {0}:
            return True
        own = {*candidates[0]}.difference(*(each for i, each in candidates.items() if i))
        could_be_state = any(self._carries(0, o) or self._reuses(o) for o in own)
        return bool(own) and 0 not in named and not could_be_state

    def _is_state(self, i: int, o: int) -> bool:
        is_kept = self._carries(i, o) or self._has_same_scale(i, o)
        return self._is_called_state(i, o) or (is_kept and self._reuses(o))

    def _is_called_state(self, i: int, o: int) -> bool:
        return self._is_called_next(i, o) or not _STATE_WORDS.isdisjoint(_words(self.inputs[i]))

    def _is_called_next(self, i: int, o: int) -> bool:
        before, after = _words(self.inputs[i]), _words(self.outputs[o])
        return before != after and before == [word for word in after if word not in _NEXT_WORDS]

    def _shared_words(self, i: int, o: int) -> int:
        shared = {*_words(self.inputs[i])} & {*_words(self.outputs[o])}
        return sum(not word.isdecimal() for word in shared)

    def _has_same_scale(self, i: int, o: int) -> bool:
        read = self.inputs[i]
        is_quantized = str(read.dtype) in ("int8", "uint8", "int16")
        return is_quantized and _quantization(read) == _quantization(self.outputs[o])

    def _carries(self, i: int, o: int) -> bool:
        return self.flow is not None and self.flow.carries(i, o)

    def _reuses(self, o: int) -> bool:
        return self.flow is not None and self.flow.reuses(o)

    def _likeness(self, i: int, o: int) -> tuple[int, ...]:
        """It orders the choices that a refusal lists."""
        named = self._is_called_next(i, o), self._shared_words(i, o)
        return *named, self._has_same_scale(i, o), self._carries(i, o), self._reuses(o)

    def _doubt(self, question: str) -> DoubtfulPairsError:
        called_state = {i for i, each in self.fitting.items() if self._is_called_state(i, each[0])}
        order = sorted(self.fitting, key=lambda i: (i not in called_state, i == 0))
        ways = (way for way in self._ways(order, {}) if way)
        choices = [
            (", ".join(f"{self.inputs[i].name} ← {self.outputs[o].name}" for i, o in w.items()), w)
            for w in islice(ways, _LISTED_CHOICES)
        ]
        return DoubtfulPairsError(
            f"input.state: it is unclear {question}. Name each state's input and output by "
            "position, as one of these does:",
            choices,
        )

    def _ways(self, open_inputs: list[int], chosen: dict[int, int]) -> Iterator[dict[int, int]]:
        """Yield every pairing, the likeliest first."""
        if not open_inputs:
            yield dict(sorted(chosen.items()))
            return
        i, *rest = open_inputs
        # One input must stay the data, so the last gets no output if all the others have one.
        for o in self.fitting[i] if len(chosen) < len(self.inputs) - 1 else ():
            if o not in chosen.values():
                yield from self._ways(rest, chosen | {i: o})
        yield from self._ways(rest, chosen)


def _words(tensor: Described) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", tensor.name)]


def _find(tensors: Sequence[Described], port: Port, side: str) -> int:
    for position, tensor in enumerate(tensors):
        if str(port) in (tensor.name, str(position)):
            return position
    known = ", ".join(_named(*each) for each in enumerate(tensors))
    raise ConfigError(f"input.state: the model has no {side} {port!r}. It has {known}.")


def _alike(one: Described, other: Described) -> bool:
    return prod(one.shape) == prod(other.shape) and one.dtype == other.dtype


def _quantization(tensor: Described) -> tuple[float, int]:
    return tensor.scale, tensor.zero_point


def _named(position: int, tensor: Described) -> str:
    return f"{position} ({tensor.name}, {tensor.dtype} {'×'.join(map(str, tensor.shape))})"

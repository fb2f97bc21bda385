"""The intermediate representation: tensors, layers and the graph that holds them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from math import prod
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from codegen.dtype import DType
from dse_base.sound import AnyFrontEnd, Detect
from dse_base.tensors import TensorSpec

Array = NDArray[Any]
Span = tuple[int, int]
"""A first index and the index after the last."""
Ranges = tuple[Array, Array]
"""The least and the greatest value that each channel of a tensor can hold."""

# What passes put ahead of a model and after it has indices beyond those of any file.
FRONT_END_OPERATORS, DETECTION = 10_000, 30_000
FRONT_END_TENSORS, DETECTION_TENSORS = 1_000_000, 2_000_000


class Axis(IntEnum):
    ROWS = 0
    COLUMNS = 1


class Excerpt(NamedTuple):
    """Some steps of a source tensor that has `lanes` runs of `steps` steps, with time outermost."""

    lanes: int
    steps: int
    span: Span

    def of(self, values: Array) -> Array:
        return values.reshape(self.lanes, self.steps, -1).swapaxes(0, 1)[slice(*self.span)]


@dataclass(frozen=True, eq=False)
class Tensor:
    """An array, which kernels see as rows of pixels of channels.

    Tensors with the same `index` are views of the same bytes, so a reshape costs nothing.
    """

    index: int
    """Its index in the source file; negative if the generator made it up."""
    name: str
    shape: tuple[int, ...]
    dtype: DType = DType.INT8
    scale: float = 0.0
    zero_point: int = 0
    data: Array | None = None
    """The values of a constant."""
    channel_scales: Array | None = None
    """The scales of a constant that is quantised along `quantized_axis`."""
    quantized_axis: int = 0
    kept_channels: tuple[int, ...] | None = None
    """The channels that pruning has left, of the `source_channels`."""
    source_channels: int = 0
    excerpt: Excerpt | None = None
    """What it holds of the source's tensor, if not all of it in the same order."""
    shifted: bool = False
    """The source's int8 values are stored as uint8, with 128 added."""
    free_axes: frozenset[int] = frozenset()
    """The source file leaves these sizes open, and what it stores for them means nothing."""
    float_boundary: bool = False
    """The source file quantises this input from float, or dequantises this output."""
    tail: "tuple[Layer[Any], ...]" = ()
    """The float layers that such an output ends in, if there is more than a DEQUANTIZE."""

    def __post_init__(self) -> None:
        # A type's name will do.
        object.__setattr__(self, "dtype", DType(self.dtype))

    @classmethod
    def constant(cls, name: str, values: Array) -> Self:
        """Plain numbers that the source file has no tensor for."""
        return cls(-1, name, values.shape, DType(values.dtype.name), data=values)

    @property
    def channels(self) -> int:
        return self.shape[-1] if self.shape else 1

    @property
    def columns(self) -> int:
        return self.shape[-2] if len(self.shape) > 1 else 1

    @cached_property
    def rows(self) -> int:
        return prod(self.shape[:-2])

    @property
    def size(self) -> int:
        return prod(self.shape)

    @cached_property
    def pixel_bytes(self) -> int:
        return self.channels * self.dtype.size

    @cached_property
    def row_bytes(self) -> int:
        return self.columns * self.pixel_bytes

    @cached_property
    def nbytes(self) -> int:
        return self.rows * self.row_bytes

    @cached_property
    def geometry(self) -> tuple[int, int, int]:
        return self.rows, self.columns, self.channels

    @property
    def limits(self) -> tuple[int, int]:
        return self.dtype.limits

    @property
    def spec(self) -> TensorSpec:
        """What the world outside the compiler needs to know of an input or an output."""
        return TensorSpec(self.name, self.shape, self.dtype, self.scale, self.zero_point)

    @property
    def source_spec(self) -> TensorSpec:
        """The tensor as the source file has it, even where the arena holds it plus 128."""
        if not self.shifted:
            return self.spec
        return TensorSpec(self.name, self.shape, "int8", self.scale, self.zero_point - 128)

    def extent(self, axis: Axis) -> int:
        return self.columns if axis else self.rows

    def view(self, *shape: int) -> Self:
        data = None if self.data is None else self.data.reshape(shape)
        return replace(self, shape=shape, data=data)

    @property
    def values(self) -> Array:
        """An integer constant's values, in a type that is wide enough to compute with."""
        return np.asarray(self.data, np.int64)

    @property
    def centred(self) -> Array:
        """A quantised constant's values, less its zero point."""
        return self.values - self.zero_point

    def full_ranges(self) -> Ranges:
        low, high = self.limits
        return np.full(self.channels, low), np.full(self.channels, high)


class Operator:
    """What a layer computes. The defaults describe one that needs its inputs whole."""

    computes: ClassVar[bool] = True
    """Whether it does more than copy values or look them up."""

    def is_rowwise(self, layer: "Layer[Any]") -> bool:
        """Whether its kernels compute any range of rows and columns, a row after the other."""
        return False

    def reads(self, layer: "Layer[Any]", slot: int, axis: Axis, span: Span) -> Span:
        """The rows or columns of input `slot` that this span of the output depends on.

        Both ends must rise with the span's.
        """
        return 0, layer.inputs[slot].extent(axis)

    def is_pixelwise(self, layer: "Layer[Any]", slot: int) -> bool:
        """Whether each output pixel depends on the same pixel of input `slot` alone."""
        return False

    def running_state_bytes(self, layer: "Layer[Any]") -> int:
        """Returns what it keeps between rows, if it can reduce its input a row at a time."""
        return 0

    def macs(self, layer: "Layer[Any]") -> int:
        return 0

    def output_values(self, layer: "Layer[Any]") -> Array:
        """Exactly what its kernels write, in that order, when every input is a constant."""
        raise NotImplementedError

    def evaluation_steps(self, layer: "Layer[Any]") -> int:
        """About how many values `output_values` goes through."""
        return layer.output.size

    def output_ranges(self, layer: "Layer[Any]", first_input: Ranges) -> Ranges:
        """Proved bounds on each output channel, given those of the first input."""
        return layer.output.full_ranges()

    def keeping_channels(self, kept: Array) -> Self | None:
        """Returns the same operator on some channels, if channels pass through it independently."""
        return None

    def clamped(self, low: int, high: int) -> Self | None:
        """Returns the same operator with these bounds after its own, if it ends in a clamp."""
        return None

    def turned(self) -> Self | None:
        """Returns the same operator with rows for columns, if it treats them alike."""
        return None


OperatorT = TypeVar("OperatorT", bound=Operator, covariant=True)


def operator_label(index: int) -> str:
    """Returns a short name for tables and axes.

    A layer that prepares the input is no operator of the file.
    """
    if index >= FRONT_END_OPERATORS:
        return "det" if index == DETECTION else f"f{index - FRONT_END_OPERATORS}"
    return str(index) if index >= 0 else "in"


def operator_phrase(index: int) -> str:
    if index >= FRONT_END_OPERATORS:
        return "the detector" if index == DETECTION else f"the front end's {operator_label(index)}"
    return f"operator {index}" if index >= 0 else "the input's preparation"


@dataclass(frozen=True, eq=False)
class Layer(Generic[OperatorT]):
    """An operator applied to tensors, some of which may be constants."""

    index: int
    """The source file's operator index, which is its key in a Config."""
    operator: str
    """The source operator's name, such as CONV_2D."""
    op: OperatorT
    inputs: tuple[Tensor, ...]
    output: Tensor
    part: int = 0
    """Tells apart the layers that one source operator became."""

    @property
    def input(self) -> Tensor:
        return self.inputs[0]

    @cached_property
    def activations(self) -> tuple[tuple[int, Tensor], ...]:
        """The inputs that are no constants, each with its slot."""
        return tuple((slot, t) for slot, t in enumerate(self.inputs) if t.data is None)

    @cached_property
    def turned(self) -> Self:
        """The same layer with rows for columns. Each tensor must have only one of either."""
        op = self.op.turned()
        assert op is not None
        *inputs, output = (
            t.view(1, t.columns, t.rows, t.channels) for t in (*self.inputs, self.output)
        )
        return replace(self, op=op, inputs=tuple(inputs), output=output)

    @property
    def symbol(self) -> str:
        """Its name in C and in file names."""
        name = f"layer_{operator_label(self.index)}" if self.index >= 0 else "layer_input"
        return f"{name}_part{self.part}" if self.part else name


@dataclass(frozen=True, eq=False)
class State:
    """What one step leaves for the next. It lies in the caller's state buffer, not in the arena."""

    read: Tensor
    written: Tensor
    """What the next step will find in `read`."""
    first: Array
    """What `read` holds after a reset."""
    kind: Literal["copied", "in place", "ring"] = "copied"
    """A copied one is written in the arena, and copied when the step ends. The others share the
    bytes of `read`: its one reader updates them, or puts new rows in the place of the oldest."""


class Feedback(NamedTuple):
    """An input of the source file that takes one of its outputs at the next step."""

    input: int
    output: int
    """Both are positions."""
    spec: TensorSpec
    """It describes the input."""
    requantized: bool


@dataclass(frozen=True)
class Window:
    """The source file's input, of which a step takes only the newest `hop` along `axis`."""

    spec: TensorSpec
    axis: int
    hop: int
    recomputed: tuple[str, ...]
    """What a step computes afresh over the whole window, and why."""

    @property
    def steps(self) -> int:
        """The number of steps until the window has filled."""
        return -(-self.spec.shape[self.axis] // self.hop)


@dataclass(frozen=True)
class Hearing:
    """A step takes samples of sound, from which a front end makes the model's `features`."""

    front_end: AnyFrontEnd
    frames: int
    features: TensorSpec
    has_time_last: bool

    @property
    def period(self) -> float:
        return self.frames * self.front_end.hop / self.front_end.sample_rate


@dataclass(frozen=True)
class Decision:
    """A step ends by deciding whether the first output's `scores` have detected a class."""

    options: Detect
    period: float
    scores: TensorSpec
    kept: int
    """The index of the tensor in the state that holds the class."""


@dataclass(frozen=True, eq=False)
class Graph:
    """Layers in execution order."""

    layers: tuple[Layer[Any], ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    states: tuple[State, ...] = ()
    window: Window | None = None
    feedback: tuple[Feedback, ...] = ()
    hearing: Hearing | None = None
    decision: Decision | None = None
    sha256: str = 64 * "0"
    """Of the file that it was read from."""

    @cached_property
    def kept(self) -> Mapping[int, State]:
        """The tensors that lie in the state buffer."""
        shared = {state.written.index: state for state in self.states if state.kind != "copied"}
        return {state.read.index: state for state in self.states} | shared

    def is_ring(self, tensor: Tensor) -> bool:
        return tensor.index in self.kept and self.kept[tensor.index].kind == "ring"

    @cached_property
    def producers(self) -> Mapping[int, int]:
        """The position of the layer that writes each tensor."""
        return {layer.output.index: position for position, layer in enumerate(self.layers)}

    @cached_property
    def readers(self) -> Mapping[int, list[int]]:
        """The positions of the layers that read each tensor, rising."""
        readers: dict[int, list[int]] = {index: [] for index in self.tensors}
        for position, layer in enumerate(self.layers):
            for index in {tensor.index for _, tensor in layer.activations}:
                readers[index].append(position)
        return readers

    @cached_property
    def tensors(self) -> Mapping[int, Tensor]:
        """Every tensor that is no constant, as its writer sees it."""
        given = (*self.inputs, *(state.read for state in self.states))
        return {t.index: t for t in (*given, *(layer.output for layer in self.layers))}

    @cached_property
    def output_indices(self) -> frozenset[int]:
        """What outlasts a run: the outputs, and the next values of the states."""
        return frozenset(t.index for t in (*self.outputs, *(s.written for s in self.states)))

    @property
    def float_operators(self) -> tuple[int, ...]:
        """The indices of those that compute in float. Copies and tables do not."""
        floats = (
            layer.index
            for layer in self.layers
            if layer.op.computes
            and DType.FLOAT32 in {t.dtype for t in (*layer.inputs, layer.output)}
        )
        return tuple(sorted(set(floats)))

    def reading(self, tensor: Tensor) -> list[Layer[Any]]:
        return [self.layers[position] for position in self.readers[tensor.index]]

    def views(self, tensor: Tensor) -> list[Tensor]:
        """A tensor as each of its readers sees it."""
        return [
            t for layer in self.reading(tensor) for t in layer.inputs if t.index == tensor.index
        ]

    def with_tensors(self, change: Callable[[Tensor], Tensor]) -> "Graph":
        """The same graph with every view of every tensor passed through `change`."""
        layers = tuple(
            replace(layer, inputs=tuple(map(change, layer.inputs)), output=change(layer.output))
            for layer in self.layers
        )
        states = (replace(s, read=change(s.read), written=change(s.written)) for s in self.states)
        inputs, outputs = tuple(map(change, self.inputs)), tuple(map(change, self.outputs))
        return replace(self, layers=layers, inputs=inputs, outputs=outputs, states=tuple(states))

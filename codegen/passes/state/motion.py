"""Which layers of a window model give at each step what they gave before, only shifted in time.

Here every tensor is taken with time outermost, so a stretch of time is a span of its elements.
"""

from dataclasses import dataclass, field, replace
from math import gcd, prod
from typing import Any, NamedTuple

import numpy as np

from codegen.graph import Graph, Layer, Span, Tensor
from codegen.operators.concatenation import Concatenate
from codegen.operators.elementwise import Elementwise
from codegen.operators.quantize import Requantize
from codegen.operators.select import FILL, Select, selection
from codegen.operators.table import Table
from codegen.operators.transpose import Transpose
from codegen.operators.window import Slide, Windowed
from dse_base.errors import DseError


class Motion(NamedTuple):
    """How a tensor moves."""

    shift: int
    """The elements that it moves by at each step."""
    lanes: int = 1
    """The source has so many runs along time, one after another."""
    steps: int = 0
    """The time steps in each of several lanes."""


class Upright(NamedTuple):
    """A layer with time down the rows of all its tensors."""

    layer: Layer[Any]
    slide: Slide
    motion: Motion
    """The motion of its output."""

    def rows_for(self, span: Span) -> Span:
        """Returns the output's rows that hold a span of its elements."""
        row = row_size(self.layer.output)
        return span[0] // row, -(-span[1] // row)

    def sources(self, rows: Span) -> Span:
        """The input rows under some output rows. They may lie in the padding."""
        slide = self.slide
        return slide.source(rows[0], 0), slide.source(rows[1] - 1, slide.kernel - 1) + 1


class Obstacle(DseError):
    """Why a layer must be recomputed."""

    def __init__(self, reason: str, factor: int = 1, *, is_stride: bool = False) -> None:
        super().__init__(reason)
        self.factor, self.is_stride = factor, is_stride
        """A hop so many times as long would remove it."""


@dataclass
class Motions:
    moving: dict[int, Motion]
    """The motions, by tensor index."""
    streamed: dict[Layer[Any], Upright] = field(default_factory=dict)
    obstacles: dict[Layer[Any], Obstacle] = field(default_factory=dict)
    wanted: dict[int, Span] = field(default_factory=dict)
    """What any reader needs of each tensor."""


def row_size(tensor: Tensor) -> int:
    return tensor.columns * tensor.channels


def input_motion(tensor: Tensor, axis: int, hop: int) -> Motion:
    lanes, steps = prod(tensor.shape[:axis]), tensor.shape[axis]
    return Motion(tensor.size // steps * hop, lanes, steps * (lanes > 1))


def follow(graph: Graph, motion: Motion) -> Motions:
    """Padding matters only in rows that are needed, and a recomputed layer needs them all."""
    padded: set[Layer[Any]] = set()
    while True:
        motions = _forwards(graph, motion, padded)
        if not (more := _backwards(graph, motions)):
            return motions
        padded |= more


def _forwards(graph: Graph, motion: Motion, padded: set[Layer[Any]]) -> Motions:
    motions = Motions({graph.inputs[0].index: motion})
    for layer in graph.layers:
        given = [motions.moving.get(tensor.index) for _, tensor in layer.activations]
        if not any(given):
            continue
        try:
            if layer in padded:
                raise Obstacle("it pads along time, so its edges change as the window moves")
            upright = motions.streamed[layer] = _upright(layer, given)
        except Obstacle as obstacle:
            motions.obstacles[layer] = obstacle
            continue
        if upright.layer.output.rows > 1:
            motions.moving[layer.output.index] = upright.motion
    return motions


def _backwards(graph: Graph, motions: Motions) -> set[Layer[Any]]:
    """Fills in what is wanted, and gives the layers that would read padding for it."""
    wanted, padded = motions.wanted, set()

    def want(tensor: Tensor, span: Span) -> None:
        other = wanted.get(tensor.index, span)
        wanted[tensor.index] = min(span[0], other[0]), max(span[1], other[1])

    for tensor in graph.outputs:
        want(tensor, (0, tensor.size))
    for layer in reversed(graph.layers):
        if upright := motions.streamed.get(layer):
            first, end = upright.sources(upright.rows_for(wanted[layer.output.index]))
            if first >= 0 and end <= upright.layer.activations[0][1].rows:
                for _, view in upright.layer.activations:
                    want(view, (first * row_size(view), end * row_size(view)))
                continue
            padded.add(layer)
        for _, view in layer.activations:
            want(view, (0, view.size))
    return padded


def _upright(layer: Layer[Any], given: list[Motion | None]) -> Upright:
    motion = given[0]
    if motion is None or None in given:
        raise Obstacle("one of its inputs depends on the whole window")
    layer, lanes = _with_time_down_the_rows(layer, motion)
    slide, views = _slide(layer), [view for _, view in layer.activations]
    shifts = set()
    for view, each in zip(views, filter(None, given), strict=True):
        if each.shift % row_size(view):
            factor = row_size(view) // gcd(row_size(view), each.shift)
            raise Obstacle("the hop is not a whole number of its rows", factor)
        shifts.add((each.shift // row_size(view), view.rows, each.lanes > 1))
    if len(shifts) > 1:
        raise Obstacle("its inputs do not move together")
    shift, output = shifts.pop()[0], layer.output
    if output.rows > 1 and shift % slide.stride:
        reason = f"its stride of {slide.stride} does not divide its input's hop of {shift}"
        reason += ", and it pads along time" * slide.is_padded(output.rows, views[0].rows)
        raise Obstacle(reason, slide.stride // gcd(slide.stride, shift), is_stride=True)
    shift = max(shift // slide.stride, 1) * row_size(output)
    lanes = output.columns if lanes > 1 else 1
    return Upright(layer, slide, Motion(shift, lanes, output.rows * (lanes > 1)))


def _with_time_down_the_rows(layer: Layer[Any], motion: Motion) -> tuple[Layer[Any], int]:
    """Returns the layer, and a count above 1 if the source holds the output in lanes."""
    op, source = layer.op, layer.activations[0][1]
    if isinstance(op, Table | Requantize) or brings_time_first(layer, motion):
        steps = motion.steps or source.size // gcd(source.size, motion.shift)
        shape = (1, steps, motion.lanes, source.size // (steps * motion.lanes))
        if motion.lanes > 1 or source.geometry[:2] == (1, 1):
            views = (source.view(*shape),), layer.output.view(*shape)
            if isinstance(op, Transpose):
                copy = selection(shape, [np.arange(size) for size in shape])
                return replace(layer, op=copy, inputs=views[0], output=views[1]), 1
            return replace(layer, inputs=views[0], output=views[1]), motion.lanes
    if not op.is_rowwise(layer):
        raise Obstacle("it needs its input whole")
    if motion.lanes == 1 and source.rows > 1:
        return layer, 1
    if source.columns == 1 or (motion.lanes, motion.steps or source.columns) != source.geometry[:2]:
        raise Obstacle("it takes the window as one vector")
    if isinstance(op, Select):
        turned: Any = Select(op.columns, op.rows, op.channels, op.fill)
    else:
        turned = op if isinstance(op, Elementwise | Concatenate) else op.turned()
    if turned is None:
        raise Obstacle("it needs its input whole")
    *inputs, output = (
        t.view(1, t.columns, t.rows, t.channels) for t in (*layer.inputs, layer.output)
    )
    return replace(layer, op=turned, inputs=tuple(inputs), output=output), layer.output.rows


def brings_time_first(layer: Layer[Any], motion: Motion) -> bool:
    """Whether it is a transposition that only gathers the lanes."""
    if not isinstance(layer.op, Transpose) or motion.lanes == 1:
        return False
    places = np.arange(layer.input.size)
    moved = layer.op.output_values(replace(layer, inputs=(replace(layer.input, data=places),)))
    upright = places.reshape(motion.lanes, motion.steps, -1).swapaxes(0, 1)
    return np.array_equal(moved.ravel(), upright.ravel())


def _slide(layer: Layer[Any]) -> Slide:
    op = layer.op
    if isinstance(op, Windowed):
        return op.rows
    if isinstance(op, Select):
        return _slide_of_picks(op.rows.first, layer.input.rows)
    if not isinstance(op, Elementwise):
        raise Obstacle("it resamples along time")
    if any(tensor.rows > 1 for tensor in layer.inputs if tensor.data is not None):
        raise Obstacle("its constant differs along the window")
    if any(tensor.rows != layer.output.rows for _, tensor in layer.activations):
        raise Obstacle("its inputs do not move together")
    return Slide()


def _slide_of_picks(picks: Any, rows: int) -> Slide:
    """A crop or a padding."""
    places = np.flatnonzero(picks != FILL)
    if len(places):
        stride = int(picks[places[1]] - picks[places[0]]) if len(places) > 1 else 1
        slide = Slide(stride=stride, pad=int(places[0] * stride - picks[places[0]]))
        line = np.arange(len(picks)) * stride - slide.pad
        if stride > 0 and np.array_equal(picks, np.where((line >= 0) & (line < rows), line, FILL)):
            return slide
    raise Obstacle("it reorders or repeats along time")

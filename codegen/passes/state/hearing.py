"""Puts a front end ahead of a model, so that a step takes samples of sound."""

from dataclasses import replace
from functools import lru_cache
from math import lcm, prod

import numpy as np

from codegen.dtype import QUANTIZED, DType
from codegen.errors import ConfigError, ModelError
from codegen.graph import (
    FRONT_END_OPERATORS,
    FRONT_END_TENSORS,
    Graph,
    Hearing,
    Layer,
    Operator,
    State,
    Tensor,
)
from codegen.importer import load
from codegen.operators.sound import Codes, FixedBands, Frame, Levels, MelBands, MelFeatures
from codegen.operators.transpose import transposition
from codegen.passes.editing import Editor
from codegen.passes.fusion import drop_unused_layers
from codegen.passes.state.frames import take_frames
from dse_base.sound import AnyFrontEnd, Mel, Microfrontend, SignalFile

# A file's own tensors come after those that every front end has.
_SAMPLES, _HISTORY, _BANDS, _NOISE, _LEVELS, _FEATURES, FILE_TENSORS = range(7)


def hear(graph: Graph, front_end: AnyFrontEnd, axis: int | None, hop: int | None) -> Graph:
    """A model with no state takes a window of frames, and is made to take the newest alone."""
    if len(graph.inputs) > 1:
        raise ConfigError("input.front_end feeds one input, and this model has several.")
    width = _width(front_end)
    if not graph.states and graph.inputs[0].size != width:
        graph = _by_frames(graph, width, axis, hop)
    (wanted,) = graph.inputs
    is_turned = _has_time_last(wanted, width) and wanted.size > width
    frames = wanted.size // width
    features = replace(wanted, index=_FEATURES, name="features", shape=(frames, width))
    front = _moved(_front_end_graph(front_end, features))
    editor = Editor(replace(graph, layers=(*front.layers, *graph.layers)))
    (given,) = front.outputs
    if is_turned:
        turned = editor.tensor(given, width, frames)
        given = editor.emit("TRANSPOSE", transposition(given, (1, 0)), (given,), turned, None)
    graph = graph.with_tensors(
        lambda t: replace(t, index=given.index) if t.index == wanted.index and t.data is None else t
    )
    return replace(
        graph,
        layers=(*front.layers, *editor.layers, *graph.layers),
        inputs=front.inputs,
        states=(*front.states, *graph.states),
        hearing=Hearing(front_end, frames, wanted.spec, is_turned),
    )


def _width(front_end: AnyFrontEnd) -> int:
    """Returns the features of one frame."""
    if isinstance(front_end, SignalFile):
        return _file_graph(front_end).outputs[0].size
    return (isinstance(front_end, Mel) and front_end.mfcc) or front_end.channels


def _has_time_last(tensor: Tensor, width: int) -> bool:
    """Refuses a shape that is no run of frames, in either order."""
    long = [size for size in tensor.shape if size > 1] or [1]
    is_flat = len(long) == 1 and long[0] % width == 0
    if not (is_flat or (len(long) == 2 and width in long)):
        raise ConfigError(
            f"The front end gives {width} features for each frame, which do not fit the model's "
            f"input of {'×'.join(map(str, tensor.shape))}. Set input.front_end as in training."
        )
    return not is_flat and long[1] != width


def _by_frames(graph: Graph, width: int, axis: int | None, hop: int | None) -> Graph:
    (source,) = graph.inputs
    long = [place for place, size in enumerate(source.shape) if size > 1]
    time = long[-1] if _has_time_last(source, width) else long[0]
    if axis not in (None, time, time - len(source.shape)):
        raise ConfigError(f"Behind this front end, time is axis {time}. Leave input.time_axis out.")
    if len(long) > 1:
        return take_frames(graph, time, hop)
    if hop and hop % width:
        raise ConfigError(f"input.hop cannot be {hop}: give whole frames of {width} values.")
    window = take_frames(graph, time, hop).window
    return take_frames(graph, time, min(lcm(window.hop if window else 1, width), source.size))


class _Builder:
    def __init__(self, front_end: AnyFrontEnd, frames: int) -> None:
        shape = (frames * front_end.hop,)
        self.samples = Tensor(_SAMPLES, "samples", shape, DType.INT16, 1 / 32768)
        self.layers: list[Layer[Operator]] = []
        self.states: list[State] = []

    def state(self, index: int, name: str, size: int, dtype: DType) -> Tensor:
        tensor = Tensor(index, name, (size,), dtype)
        self.states.append(State(tensor, tensor, np.zeros(size), "in place"))
        return tensor

    def history(self, size: int) -> Tensor:
        return self.state(_HISTORY, "latest samples", size, DType.INT16)

    def emit(self, name: str, op: Operator, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        self.layers.append(Layer(len(self.layers), name, op, inputs, output))
        return output


def _front_end_graph(front_end: AnyFrontEnd, features: Tensor) -> Graph:
    builder = _Builder(front_end, features.shape[0])
    if isinstance(front_end, SignalFile):
        features = _run_file(builder, front_end, features)
    elif features.dtype not in QUANTIZED or not features.scale:
        raise ConfigError(
            f"A front end gives quantised features, but the model takes plain {features.dtype}. "
            "Quantise its float form with dse convert, and give that command --front-end."
        )
    elif isinstance(front_end, Microfrontend):
        bands = Tensor(_BANDS, "bands", features.shape, DType.UINT32)
        history = builder.history(front_end.window + front_end.window % 2)
        builder.emit("SPECTRUM", FixedBands(front_end), (builder.samples, history), bands)
        noise = builder.state(_NOISE, "noise estimate", front_end.channels, DType.UINT32)
        levels = replace(bands, index=_LEVELS, name="levels")
        builder.emit("LEVELS", Levels(front_end), (bands, noise), levels)
        builder.emit("FEATURES", Codes(front_end.unit), (levels,), features)
    else:
        bands = Tensor(_BANDS, "bands", (features.shape[0], front_end.channels), DType.FLOAT32)
        # Pre-emphasis needs one sample more, and two keep the history in whole words.
        history = builder.history(front_end.window + 2 * bool(front_end.preemphasis))
        builder.emit("SPECTRUM", MelBands(front_end), (builder.samples, history), bands)
        builder.emit("FEATURES", MelFeatures(front_end), (bands,), features)
    return Graph(tuple(builder.layers), (builder.samples,), (features,), tuple(builder.states))


@lru_cache(maxsize=4)
def _file_graph(front_end: SignalFile) -> Graph:
    try:
        graph = drop_unused_layers(load(front_end.tflite))
    except ModelError as error:
        raise ConfigError(f"input.front_end: {error}") from None
    types = [tensor.dtype for tensor in graph.inputs]
    if types != [DType.INT16] or len(graph.outputs) > 1 or graph.inputs[0].size < front_end.hop:
        raise ConfigError(
            "input.front_end: the file must take one frame of int16 samples, which is no shorter "
            f"than the hop of {front_end.hop}, and have one output. Export it so, or set its `hop`."
        )
    return graph


def _run_file(builder: _Builder, front_end: SignalFile, features: Tensor) -> Tensor:
    graph = _file_graph(front_end).with_tensors(
        lambda t: replace(t, index=t.index + FILE_TENSORS) if t.index >= 0 else t
    )
    (frame,), (output,) = graph.inputs, graph.outputs
    if prod(features.shape[:-1]) > 1:
        raise ConfigError(
            f"A step of this model takes {features.shape[0]} frames, and a .tflite as the front "
            "end gives one. Give the front end by its parameters."
        )
    scalings = [(t.scale, t.zero_point) for t in (output, features)]
    if output.dtype is not features.dtype or (output.scale and scalings[0] != scalings[1]):
        raise ConfigError(
            f"The front end gives {output.dtype} with scale {output.scale:g}, but the model takes "
            f"{features.dtype} with scale {features.scale:g}. Export the two alike."
        )
    builder.emit("FRAME", Frame(), (builder.samples, builder.history(frame.size)), frame)
    builder.layers += (replace(layer, index=layer.index + 1) for layer in graph.layers)
    builder.states += graph.states
    return output


def _moved(front: Graph) -> Graph:
    """Gives it indices that no model has."""

    def moved(tensor: Tensor) -> Tensor:
        step = FRONT_END_TENSORS if tensor.index >= 0 else -FRONT_END_TENSORS
        return replace(tensor, index=tensor.index + step)

    front = front.with_tensors(moved)
    layers = (replace(layer, index=layer.index + FRONT_END_OPERATORS) for layer in front.layers)
    return replace(front, layers=tuple(layers))

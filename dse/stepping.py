"""Libraries that run a step at a time: their data, their oracle, and what to say of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

import codegen
from codegen.graph import (
    DETECTION_TENSORS,
    FRONT_END_TENSORS,
    Array,
    Decision,
    Feedback,
    Hearing,
    Window,
)
from codegen.passes.state.pairing import shown_outputs
from dse import data, oracle
from dse.data import Dataset, ImageOptions
from dse.data.arrays import quantize
from dse.data.recordings import load_steps
from dse.data.sequences import load_sequences
from dse.oracle.hearing import Detector, Listener
from dse.tflite.writer import Writer
from dse_base.sound import Mel, SignalFile
from dse_base.tensors import TensorSpec

_FEATURES = 5  # among the tensors of a front end


@dataclass(frozen=True)
class Feeding:
    """How the inputs of a library's step become those of the source file."""

    inputs: tuple[TensorSpec, ...]
    """The inputs of a step."""
    window: Window | None
    feedback: tuple[Feedback, ...]
    hearing: Hearing | None = None
    decision: Decision | None = None

    @classmethod
    def of(cls, plan: codegen.Plan) -> Self:
        graph = plan.graph
        inputs = tuple(tensor.source_spec for tensor in graph.inputs)
        return cls(inputs, graph.window, graph.feedback, graph.hearing, graph.decision)


def load_samples(
    paths: Sequence[Path], plan: codegen.Plan, images: ImageOptions | None, limit: int | None = None
) -> Dataset:
    """What a library is tried on. If it runs step by step, each sample is a sequence."""
    specs = [tensor.source_spec for tensor in plan.inputs]
    if hearing := plan.graph.hearing:
        return load_steps(paths, specs[0], hearing.front_end.sample_rate, limit)
    if plan.state_bytes:
        return load_sequences(paths, specs, plan.graph.window, images, limit=limit)
    return data.load(paths, specs, images, limit=limit)


def describe_steps(plan: codegen.Plan) -> list[str]:
    """Sentences on what a step takes and keeps, where that is not as in the source file."""
    graph, lines = plan.graph, []
    if hearing := graph.hearing:
        frames = f"{hearing.frames} frame{'s' * (hearing.frames > 1)}"
        lines.append(
            f"A step takes {graph.inputs[0].size:,} samples of sound at "
            f"{hearing.front_end.sample_rate:,} Hz, which is {1000 * hearing.period:g} ms, and "
            f"makes {frames} of features. All figures include the front end."
        )
        if isinstance(hearing.front_end, Mel):
            lines.append("The front end computes in float, whose cycles no silicon has borne out.")
        lines += graph.window.recomputed if graph.window else ()
    elif window := graph.window:
        lines.append(
            f"Time is axis {window.axis} of the input, and a step takes the newest {window.hop:,} "
            f"of its {window.spec.shape[window.axis]:,}: the window is full after {window.steps:,} "
            "steps. input.time_axis and input.hop set these."
        )
        lines += window.recomputed
    for each in graph.feedback:
        requantised = ", requantised to its scale" * each.requantized
        lines.append(
            f"The library keeps the file's input {each.input} ({each.spec.name}), "
            f"and feeds it from output {each.output}{requantised}."
        )
    return lines


def cpu_share(latency_ms: float, period_seconds: float) -> str:
    share = latency_ms / (1000 * period_seconds)
    late = ": it cannot keep up" * (share > 1)
    return f"{share:.1%} of the CPU at one input every {1000 * period_seconds:g} ms{late}"


class Stepper:
    """Each call is the next step. For a library with no state, each is a run of its own."""

    def __init__(self, model: bytes, feeding: Feeding) -> None:
        self._model, self._feeding = model, feeding
        self._kept: oracle.Kept | None = None
        self._fed_back = {each.input: _zeros(each.spec) for each in feeding.feedback}
        self._window = _zeros(feeding.window.spec) if feeding.window else None
        self._listen = feeding.hearing and Listener(feeding.hearing.front_end)
        self._detect = feeding.decision and Detector(
            feeding.decision.options, feeding.decision.period, feeding.decision.scores
        )

    def __call__(self, inputs: list[Array]) -> oracle.Evaluation:
        """Its outputs are the library's, and its tensors include any front end's."""
        heard: dict[int, Array] = {}
        if self._listen and (hearing := self._feeding.hearing):
            features, tensors = self._listen(inputs[0].ravel())
            if not isinstance(hearing.front_end, SignalFile):
                features = tensors[_FEATURES] = quantize(features, hearing.features)
            heard = {FRONT_END_TENSORS + index: values for index, values in tensors.items()}
            inputs = [
                (features.T if hearing.has_time_last else features).reshape(hearing.features.shape)
            ]
        evaluation = self._run_model(inputs)
        if self._detect:
            heard |= dict(enumerate(self._detect(evaluation.outputs[0]), DETECTION_TENSORS))
        return replace(evaluation, tensors=evaluation.tensors | heard)

    def _run_model(self, inputs: list[Array]) -> oracle.Evaluation:
        feeding, given = self._feeding, list(inputs)
        if feeding.window and self._window is not None:
            step = feeding.hearing.features if feeding.hearing else feeding.inputs[0]
            axis, frames = feeding.window.axis, given[0].reshape(step.shape)
            joined = np.concatenate([self._window, frames], axis)
            given[0] = self._window = np.delete(joined, np.s_[: feeding.window.hop], axis)
        for slot, values in sorted(self._fed_back.items()):
            given.insert(slot, values)
        evaluation = oracle.run(self._model, given, self._kept)
        self._kept, indices = evaluation.kept, evaluation.output_indices
        for slot, output, spec, _ in feeding.feedback:
            index = indices[output]
            self._fed_back[slot] = _fitted(evaluation[index], _scaling(self._model, index), spec)
        shown = shown_outputs(len(indices), tuple(each[:2] for each in feeding.feedback))
        return replace(evaluation, output_indices=tuple(indices[slot] for slot in shown))


def _zeros(spec: TensorSpec) -> Array:
    return np.full(spec.shape, spec.zero_point, spec.dtype)


@lru_cache(maxsize=64)
def _scaling(model: bytes, index: int) -> tuple[float, int]:
    found = Writer.editing(model).graph.tensors[index].quantization
    if found is None or found.scale is None or not len(found.scale):
        return 0.0, 0
    return float(found.scale[0]), int(found.zeroPoint[0])


def _fitted(values: Array, scaling: tuple[float, int], spec: TensorSpec) -> Array:
    if scaling != (spec.scale, spec.zero_point):
        values = quantize((values.astype(np.float32) - scaling[1]) * np.float32(scaling[0]), spec)
    return values.reshape(spec.shape)

"""What a front end and a detector must compute, step by step."""

from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dse.oracle import ports, rewrite
from dse.oracle.fixed_sound import Array
from dse.oracle.mel import FloatingPoint
from dse.oracle.microfrontend import FixedPoint
from dse.oracle.process import Kept, run
from dse_base.sound import AnyFrontEnd, Detect, Mel, Microfrontend, SignalFile
from dse_base.tensors import TensorSpec

_FILE_TENSORS = 6


class Heard(NamedTuple):
    features: Array
    """There is a row for each frame. They are real values, or a .tflite's own output."""
    tensors: dict[int, Array]
    """All that came before them, by the front end's own indices."""


class Listener:
    """Each call takes the next whole hops of one recording, which starts after silence."""

    def __init__(self, front_end: AnyFrontEnd) -> None:
        self._front_end = front_end
        self._kept: Kept | None = None
        if isinstance(front_end, Microfrontend):
            self._fixed, size = FixedPoint(front_end), front_end.window
        elif isinstance(front_end, Mel):
            self._floats = FloatingPoint(front_end)
            size = front_end.window + 2 * bool(front_end.preemphasis)
        else:
            file = ports.opened(front_end.tflite)
            self._shape = rewrite.shape_of(file.graph.tensors[file.graph.inputs[0]])
            size = int(np.prod(self._shape))
        self._history = np.zeros(size, np.int16)

    def __call__(self, samples: Array) -> Heard:
        front_end, size = self._front_end, len(self._history)
        joined = np.append(self._history, samples).astype(np.int16)
        frames = sliding_window_view(joined, size)[front_end.hop :: front_end.hop]
        self._history = joined[-size:]
        if isinstance(front_end, SignalFile):
            return self._through_file(front_end.tflite, frames)
        if isinstance(front_end, Mel):
            bands = self._floats.bands(frames)
            return Heard(self._floats.features(bands), {1: self._history, 2: bands})
        bands = self._fixed.bands(frames)
        levels = self._fixed.levels(bands)
        counts = {2: bands, 3: self._fixed.noise, 4: levels}
        tensors = {index: values.astype(np.uint32) for index, values in counts.items()}
        tensors[1] = np.pad(self._history, (0, size % 2))
        return Heard(levels.astype(np.float32) * np.float32(front_end.unit), tensors)

    def _through_file(self, tflite: bytes, frames: Array) -> Heard:
        rows, tensors = [], {}
        for frame in frames:
            evaluation = run(tflite, [frame.reshape(self._shape)], self._kept)
            self._kept = evaluation.kept
            tensors = {_FILE_TENSORS + index: x for index, x in evaluation.tensors.items()}
            rows.append(evaluation.outputs[0].ravel())
        return Heard(np.array(rows), tensors | {1: self._history})


class Detector:
    def __init__(self, options: Detect, period: float, scores: TensorSpec) -> None:
        self._options, self._scores = options, scores
        self._classes = sorted(set(options.classes or range(int(np.prod(scores.shape)))))
        self._pause = ceil(round(options.pause / period, 6)) if options.pause else 0
        self._rows = np.zeros((len(self._classes), 2 + options.average), np.int32)

    def __call__(self, codes: Array) -> tuple[Array, Array]:
        """Returns what it keeps for the next step, and the class that it detects or −1."""
        waits, were_high, recent = self._rows[:, 0], self._rows[:, 1], self._rows[:, 2:-1]
        newest = codes.ravel()[self._classes].astype(int) - self._scores.zero_point
        recent, waits = np.column_stack([newest, recent]), np.maximum(waits - 1, 0)
        sums = recent.sum(axis=1)
        are_high = reaches(sums, self._options, self._scores.scale)
        rising = np.flatnonzero(are_high & (were_high == 0) & (waits == 0))
        found = -1
        if rising.size:
            best = rising[sums[rising].argmax()]
            found, waits[best] = self._classes[best], self._pause
        self._rows = np.column_stack([waits, are_high, recent]).astype(np.int32)
        return self._rows, np.array([found], np.int32)


def reaches(sums: Array, options: Detect, scale: float) -> Array:
    """Tells which sums of `average` centred codes have a mean of at least the threshold."""
    return np.asarray(sums + 1e-6 >= options.threshold * options.average / scale)

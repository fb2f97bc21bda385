"""`dse listen`: what a wake word detects in recordings, at each threshold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import codegen
from codegen.graph import Array
from dse.data.reading import Reading
from dse.data.recordings import sample_blocks
from dse.errors import InputError
from dse.models.sources import ModelSource
from dse.oracle.hearing import reaches
from dse.sound.host import HostLibrary
from dse_base.sound import Detect

TAIL_SECONDS = 1.0
"""A word is detected after it ends, so this much silence follows a recording of one."""
_THRESHOLDS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.97, 0.99)
_USUAL = Detect(threshold=0.5)


class Event(NamedTuple):
    seconds: float
    word: int
    score: float


@dataclass(frozen=True)
class Recording:
    file: Path
    sums: Array
    """For each step and class, the centred codes that the mean is over."""


class Product:
    """A model behind its front end, as the device runs it."""

    def __init__(self, source: ModelSource, updates: Mapping[str, Any]) -> None:
        config = source.configured(codegen.Config(kernels="portable"), updates)
        self.plan = codegen.plan(source.graph, config, slack=0)
        if (hearing := self.plan.graph.hearing) is None:
            raise InputError(
                "Listening needs the model's front end. Give an ESPHome manifest as the model, or "
                "name one, as in -u input.front_end=micro-wake-word."
            )
        self.hearing, self.output = hearing, self.plan.outputs[0]
        if not self.output.scale or self.output.tail:
            raise InputError("Listening needs the model's first output to be quantised scores.")
        self.detect = config.input.detect or _USUAL
        self.classes = sorted(set(self.detect.classes or range(self.output.size)))
        self._library = HostLibrary(self.plan)

    def hear(self, file: Path, reading: Reading, tail_seconds: float = 0) -> Recording:
        step, average = self.plan.inputs[0].size, self.detect.average
        blocks = sample_blocks(file, self.hearing.front_end.sample_rate, step, reading)
        tail = np.zeros(step * ceil(tail_seconds / self.hearing.period), np.int16)
        codes = self._library.scores(chain(blocks, [tail]))[:, self.classes].astype(np.int64)
        totals = np.pad((codes - self.output.zero_point).cumsum(axis=0), [(average, 0), (0, 0)])
        return Recording(file, totals[average:] - totals[:-average])

    def means(self, recording: Recording) -> Array:
        return recording.sums * self.output.scale / self.detect.average

    def events(self, recording: Recording, threshold: float | None = None) -> Iterator[Event]:
        """Yields what the device detects, at its own threshold or at this one."""
        detect, period = self.detect, self.hearing.period
        detect = detect if threshold is None else detect.model_copy(update={"threshold": threshold})
        high = reaches(recording.sums, detect, self.output.scale)
        rising = high & ~np.pad(high, [(1, 0), (0, 0)])[:-1]
        free_from, pause = np.zeros(len(self.classes), int), ceil(round(detect.pause / period, 6))
        for step in np.flatnonzero(rising.any(axis=1)).tolist():
            if len(ready := np.flatnonzero(rising[step] & (free_from <= step))):
                best = ready[recording.sums[step, ready].argmax()]
                free_from[best] = step + pause
                mean = recording.sums[step, best] * self.output.scale / detect.average
                yield Event(round((step + 1) * period, 6), self.classes[best], float(mean))

    def sweep(
        self, words: Sequence[Recording], others: Sequence[Recording]
    ) -> list[dict[str, Any]]:
        """Returns the misses among `words` and the false detections in `others`, by threshold."""
        hours, rows = self.seconds_of(others) / 3600, []
        for threshold in sorted({*_THRESHOLDS, self.detect.threshold}):
            misses = [each.file for each in words if not any(self.events(each, threshold))]
            false = sum(len([*self.events(each, threshold)]) for each in others)
            rows.append(
                {
                    "threshold": threshold,
                    "misses": len(misses) if words else None,
                    "miss_share": len(misses) / len(words) if words else None,
                    "false_detections": false if others else None,
                    "false_per_hour": false / hours if hours else None,
                }
            )
        return rows

    def seconds_of(self, recordings: Sequence[Recording]) -> float:
        return sum(len(each.sums) for each in recordings) * self.hearing.period

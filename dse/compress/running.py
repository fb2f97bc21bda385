"""Runs a model on many samples, on the host."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from threading import Event

import numpy as np

from codegen.graph import Array
from dse import oracle
from dse.oracle import Oracle, OracleError, ports, rewrite
from dse.tflite.writer import Writer

Samples = Sequence[Sequence[Array]]
"""Each sample has one array for each input."""

# A process takes as long to start as the reference kernels take for this many.
_MACS_WORTH_A_PROCESS = 2e9
_MOST_PROCESSES = 8
_SQUASHING = ("SOFTMAX", "LOG_SOFTMAX", "LOGISTIC", "ARG_MAX", "QUANTIZE", "RESHAPE", "SQUEEZE")


def exact_outputs(model: bytes, samples: Samples, macs: int) -> list[Array]:
    """Each output as [sample, value]: the oracle's, and so what the compiled model computes."""
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES, len(samples))
    processes = min(processes, int(macs * len(samples) / _MACS_WORTH_A_PROCESS))
    if processes < 2:
        return _stacked([oracle.run(model, sample).outputs for sample in samples])
    abandoned = Event()

    def run(part: Array) -> list[list[Array]]:
        with Oracle() as own:
            return [own.run(model, samples[n]).outputs for n in part if not abandoned.is_set()]

    with ThreadPoolExecutor(processes) as threads:
        try:
            parts = threads.map(run, np.array_split(np.arange(len(samples)), processes))
            return _stacked(list(chain.from_iterable(parts)))
        finally:
            abandoned.set()


class Estimator:
    """Runs variants of one model quickly, and all but exactly."""

    def __init__(self, model: bytes) -> None:
        file = ports.opened(model)
        self._inputs, outputs = ports.boundary(file)
        self._watched = [outputs[0], *(_unsquashed(file, index) for index in outputs)]
        self._quick: Oracle | None = Oracle(backend="dse.compress.quick")

    def run(self, model: bytes, samples: Samples) -> tuple[Array, list[Array]]:
        """The first output, and the logits of every output, as [sample, value]."""
        first, *logits = self._run(model, samples)
        return first, logits

    def close(self) -> None:
        """End its process. A later `run` starts another."""
        if self._quick:
            self._quick.close()

    def _run(self, model: bytes, samples: Samples) -> list[Array]:
        if self._quick:
            file = ports.opened(model)
            rewrite.keep_computable(file, self._inputs)
            rewrite.mend(file)
            inner = file.finish(self._inputs, sorted(set(self._watched)))
            columns = map(np.stack, zip(*samples, strict=True))
            try:
                results = self._quick.run(inner, dict(zip(self._inputs, columns, strict=True)))
                return [results[index].reshape(len(samples), -1) for index in self._watched]
            except OracleError:  # the oracle stands in for operators that LiteRT lacks
                self.close()
                self._quick = None
        evaluations = (oracle.run(model, sample) for sample in samples)
        return _stacked([[each[index] for index in self._watched] for each in evaluations])


def _unsquashed(file: Writer, index: int) -> int:
    """A saturated probability hides most of an error, which the logit behind it shows."""
    for operator in reversed(file.graph.operators):
        if operator.outputs[0] == index and file.operator_name(operator) in _SQUASHING:
            index = int(operator.inputs[0])
    return index


def _stacked(results: list[list[Array]]) -> list[Array]:
    return [np.stack(column).reshape(len(results), -1) for column in zip(*results, strict=True)]

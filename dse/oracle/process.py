"""The parent's side of the oracle: one warm child process, replaced when it dies."""

import atexit
import contextlib
import functools
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Self

from numpy.typing import NDArray

from dse.errors import InputError

Inputs = Sequence[NDArray[Any]] | Mapping[int, NDArray[Any]]
"""The tensors inside any float boundary, in the file's order; or tensors by source index."""
Kept = Mapping[int | str, NDArray[Any]]
"""A model's state: its variable tensors by index, and its resource variables by name."""


class OracleError(InputError):
    """The reference runtime refused the model or its inputs, or died on them."""


@dataclass(frozen=True)
class Evaluation:
    """One inference."""

    tensors: dict[int, NDArray[Any]]
    """Every tensor that is not a constant, by its index in the source file."""
    output_indices: tuple[int, ...]
    """The model's outputs in the file's order, inside any float boundary."""
    kept: Kept = field(default_factory=dict)
    """What the model keeps for the next step."""

    @property
    def outputs(self) -> list[NDArray[Any]]:
        return [self.tensors[index] for index in self.output_indices]

    def __getitem__(self, index: int) -> NDArray[Any]:
        return self.tensors[index]


class Oracle:
    """Evaluates models in a child process, which starts on first use and keeps the last model."""

    def __init__(self, timeout_s: float = 600, *, backend: str = "dse.oracle.reference") -> None:
        self._timeout_s = timeout_s
        self._backend = backend
        self._lock = threading.Lock()
        self._child: _Child | None = None

    def run(self, model: bytes | Path, inputs: Inputs, kept: Kept | None = None) -> Evaluation:
        """Run one inference, after a reset or after the step that left `kept`.

        Raises `OracleError`.
        """
        data = model if isinstance(model, bytes) else model.read_bytes()
        given = dict(inputs) if isinstance(inputs, Mapping) else list(inputs)
        with self._lock:
            self._child = self._child or _Child(self._backend)
            try:
                reply = self._child.ask(data, (given, kept) if kept else (given,), self._timeout_s)
            except BaseException:
                # After an interrupt too: the answer still to come would meet the next question.
                self.close()
                raise
        if isinstance(reply, str):
            raise OracleError(f"The reference runtime cannot run this model: {reply}")
        return Evaluation(*reply)

    def close(self) -> None:
        """End the child. A later `run` starts another."""
        if self._child:
            self._child.end()
            self._child = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def run(model: bytes | Path, inputs: Inputs, kept: Kept | None = None) -> Evaluation:
    """Run one inference on an oracle that stays warm until this process ends."""
    return _shared_oracle(os.getpid()).run(model, inputs, kept)


@functools.cache
def _shared_oracle(process_id: int) -> Oracle:
    """Keyed by process, so that a fork does not talk over its parent's pipes."""
    oracle = Oracle()
    atexit.register(oracle.close)
    return oracle


class _Child:
    """It ends when its standard input closes, so it cannot outlive a killed parent."""

    def __init__(self, backend: str) -> None:
        self._log: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._model: bytes | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "dse.oracle.child", backend],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )

    def ask(self, model: bytes, arguments: tuple[Any, ...], timeout_s: float) -> Any:
        assert self._process.stdin and self._process.stdout
        watchdog = threading.Timer(timeout_s, self._process.kill)
        watchdog.start()
        try:
            pickle.dump((None if model == self._model else model, arguments), self._process.stdin)
            self._process.stdin.flush()
            self._model = model
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise OracleError(
                f"The reference runtime stopped on this model ({self._last_words()}). "
                "Check that TFLite can run the file."
            ) from None
        finally:
            watchdog.cancel()

    def end(self) -> None:
        self._process.kill()
        with contextlib.suppress(OSError, ValueError):
            self._process.communicate()
        self._log.close()

    def _last_words(self) -> str:
        status = self._process.wait()
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return "; ".join([f"exit status {status}", *lines[-1:]])

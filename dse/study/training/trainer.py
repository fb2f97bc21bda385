"""The only code that runs the user's. It lives in a Ray worker, and takes one attempt at a time."""

import os
import random
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.distributions import distribution_to_json

import codegen
from dse.compiling.estimation import untrained_source
from dse.study.candidates import Platform
from dse.study.experiment import Experiment
from dse.study.training.attempts import Attempt
from dse.study.training.functions import Functions
from dse.study.training.saving import Saved, Shapes, examples_for, is_live, saved
from dse.study.training.sizing import size_up
from dse.study.training.steering import Curve, Lesson, let_prune, new_trial
from dse_base.errors import DseError
from dse_base.units import format_seconds

_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "TF_NUM_INTRAOP_THREADS")
_STUBBORN = 5  # repeats in a row, after which the sampler gives way to chance
_MOST_REPEATS = 300
_LOG_BYTES = 200_000  # the end of what one step prints


class Step(NamedTuple):
    attempt: Attempt
    log: str = ""
    model: Saved | None = None


class _Overdue(BaseException):
    """It is no Exception, so that the user's own `except` does not swallow it."""


class Trainer:
    def __init__(
        self,
        functions: Functions,
        experiment: Experiment,
        platforms: Sequence[Platform],
        shapes: Shapes,
    ) -> None:
        assert experiment.training
        self._functions, self._experiment = functions, experiment
        self._training = experiment.training
        self._platforms, self._shapes = platforms, shapes
        self._model: Any = None
        self._examples: tuple[Any, ...] | None = None
        self._trial: optuna.Trial | None = None
        os.environ.update(dict.fromkeys(_THREAD_COUNTS, str(self._training.cpus)))
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)

    def load(self) -> Step:
        """Imports the user's files, so that no trial is blamed for what is wrong with them."""
        return self._guarded(Attempt(number=0), "Importing", lambda: self._own and None)

    def propose(
        self,
        number: int,
        lessons: Sequence[Lesson],
        taken: Collection[str],
        given: Mapping[str, Any],
    ) -> Step | None:
        """Builds an architecture that is not among those `taken`, if it can find one."""
        search, costs = (
            self._experiment.search,
            len(self._training.costs(self._experiment.objectives)),
        )
        seeds = np.random.default_rng([search.seed, number]).integers(2**31, size=_MOST_REPEATS)
        for repeats, seed in enumerate(map(int, seeds)):
            sampler = search.sampler if repeats < _STUBBORN else "random"
            self._trial = new_trial(lessons, costs, sampler, seed, {} if repeats else given)
            _seed_all(seed)
            step = self._guarded(Attempt(number=number), "build", self._build)
            attempt = step.attempt.but(of_build=tuple(step.attempt.parameters))
            if attempt.architecture not in taken:
                return step._replace(attempt=attempt)
        return None

    def size_up(self, attempt: Attempt, name: str, with_model: bool) -> Step:
        def work() -> Step:
            experiment = self._experiment.with_front_end(attempt.front_end)
            self._examples = examples_for(self._model, self._shapes)
            is_file = not is_live(self._model)
            file = saved(self._model, self._examples) if with_model or is_file else None
            shapes = None if self._examples else experiment.input_shape
            with file.as_file(name) if file and is_file else nullcontext(self._model) as model:
                source = untrained_source(model, self._examples, shapes, experiment.input.state)
            config = source.configured(codegen.Config(input=experiment.input, prune=False), {})
            experiment = experiment.model_copy(update={"input": config.input})
            outlook = size_up(name, source.graph, experiment, self._platforms)
            plain = codegen.plan(source.graph, config.replace(kernels="portable"), slack=0)
            macs = sum(layer.macs for layer in plain.layers)
            outcome = "open" if outlook.platforms else "unfit"
            return Step(attempt.but(outcome=outcome, outlook=outlook, macs=macs), model=file)

        return self._guarded(attempt, "The estimate", work)

    def train(self, attempt: Attempt, rivals: Sequence[Curve]) -> Step:
        assert self._trial
        curve = let_prune(self._trial, self._training, rivals)

        def work() -> Step:
            returned = self._own[1](self._model, self._trial)
            file = saved(self._model if returned is None else returned, self._examples)
            return Step(attempt.but(outcome="trained", suffix=file.suffix), model=file)

        started = time.monotonic()
        step = self._guarded(attempt, "train", work)
        seconds, self._model = round(time.monotonic() - started, 3), None
        return step._replace(attempt=step.attempt.but(curve=curve, seconds=seconds))

    @cached_property
    def _own(self) -> list[Callable[..., Any]]:
        return self._functions.load()

    def _build(self) -> None:
        self._model = self._own[0](self._trial)

    def _guarded(self, attempt: Attempt, what: str, work: Callable[[], Any]) -> Step:
        """Whatever goes wrong fails this attempt alone."""
        trace = ""
        with _printed() as printed:
            try:
                with _deadline(self._training.timeout):
                    step: Step = work() or Step(attempt)
            except optuna.TrialPruned:
                step = Step(attempt.but(outcome="pruned", error=f"{what} stopped it early"))
            except (Exception, SystemExit, _Overdue) as error:
                step = Step(attempt.but(outcome="failed", error=self._in_words(what, error)))
                trace = _traceback(error)
        if trial := self._trial:
            spellings = {
                name: distribution_to_json(each) for name, each in trial.distributions.items()
            }
            known = {"parameters": trial.params, "spellings": spellings}
            front_end = trial.user_attrs.get("front_end")
            step = step._replace(attempt=step.attempt.but(**known, front_end=front_end))
        return step._replace(log="".join(printed) + trace)

    def _in_words(self, what: str, error: BaseException) -> str:
        if isinstance(error, _Overdue):
            limit = format_seconds(self._training.timeout or 0)
            return f"{what} took more than {limit}. Raise model.timeout to allow more."
        cause = str(error) if isinstance(error, DseError) else f"{type(error).__name__}: {error}"
        return f"{what} failed. {cause}"


def _traceback(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and Path(frames.tb_frame.f_code.co_filename).parent == Path(__file__).parent:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def _seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    if keras := sys.modules.get("keras"):
        keras.utils.set_random_seed(seed)


@contextmanager
def _deadline(seconds: float | None) -> Iterator[None]:
    """An exception in the user's own frame shows where the time went."""

    def interrupt(*_: object) -> None:
        raise _Overdue

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds or 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def _printed() -> Iterator[list[str]]:
    """Collects what this process prints, from C too. The list is filled at the end."""
    texts: list[str] = []
    before = {number: os.dup(number) for number in (1, 2)}
    with TemporaryFile() as file:
        for number in before:
            os.dup2(file.fileno(), number)
        try:
            yield texts
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            for number, original in before.items():
                os.dup2(original, number)
                os.close(original)
            file.seek(max(file.seek(0, os.SEEK_END) - _LOG_BYTES, 0))
            texts.append(file.read().decode(errors="replace"))

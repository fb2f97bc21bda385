"""The Optuna trial that the user's functions get.

Optuna prunes no study of several objectives, so the sampler and the pruner have one study each.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna import pruners, samplers
from optuna.distributions import BaseDistribution
from optuna.trial import create_trial

from dse.errors import InputError
from dse.study.experiment.training import Training

_RANDOM_START = 8  # proposals. Optuna's 10 and 50 would leave a short night mostly random
_SAMPLERS: dict[str, Callable[[int], samplers.BaseSampler]] = {
    "random": samplers.RandomSampler,
    "grid": samplers.RandomSampler,  # which lists a small space, since no point comes twice
    "nsga2": lambda seed: samplers.NSGAIISampler(population_size=_RANDOM_START, seed=seed),
}
_PRUNERS: dict[str, Callable[[], pruners.BasePruner]] = {
    "median": lambda: pruners.MedianPruner(n_startup_trials=3),
    "halving": pruners.SuccessiveHalvingPruner,
    "hyperband": pruners.HyperbandPruner,
    "none": pruners.NopPruner,
}

Curve = Mapping[int, float]


class Lesson(NamedTuple):
    """What a sampler is told of an earlier proposal. Less of each cost is better."""

    parameters: Mapping[str, Any]
    distributions: Mapping[str, BaseDistribution]
    costs: Sequence[float]
    excess: float


def new_trial(
    lessons: Sequence[Lesson], costs: int, sampler: str, seed: int, given: Mapping[str, Any]
) -> optuna.Trial:
    """`given` are values that the trial takes without asking the sampler."""
    study = optuna.create_study(
        directions=["minimize"] * costs, sampler=_SAMPLERS.get(sampler, _tpe)(seed)
    )
    for number, lesson in enumerate(lessons):
        study.add_trial(
            create_trial(
                params=dict(lesson.parameters),
                distributions=dict(lesson.distributions),
                values=lesson.costs,
                constraints={"limits": lesson.excess},
                system_attrs={"NSGAIISampler:generation": number // _RANDOM_START},
            )
        )
    if given:
        study.enqueue_trial(dict(given))
    trial = study.ask()
    choose = trial.suggest_categorical

    def suggest_categorical(name: str, choices: Sequence[Any]) -> Any:
        """A choice may be any object, such as a class. What is stored is its name."""
        labels = list(map(_label, choices))
        return choices[labels.index(choose(name, labels))]

    vars(trial).update(suggest_categorical=suggest_categorical)
    return trial


def _label(choice: Any) -> Any:
    if isinstance(choice, np.generic):
        return choice.item()
    if isinstance(choice, bool | int | float | str | None):
        return choice
    return getattr(choice, "__name__", None) or repr(choice)


def _tpe(seed: int) -> samplers.BaseSampler:
    return samplers.TPESampler(n_startup_trials=_RANDOM_START, seed=seed)


def let_prune(trial: optuna.Trial, training: Training, rivals: Sequence[Curve]) -> dict[int, float]:
    """Makes `report` and `should_prune` work. Returns the curve, which grows with each report."""
    study = optuna.create_study(
        study_name="pruning",
        direction="maximize" if training.reports == "accuracy" else "minimize",
        pruner=_PRUNERS[training.pruner](),
    )
    for rival in filter(None, rivals):
        earlier = study.ask()
        for step, value in rival.items():
            earlier.report(value, step)
            earlier.should_prune()  # The halving pruners keep their rungs in the trials.
        study.tell(earlier, value)
    own, curve = study.ask(), dict[int, float]()

    def report(value: float, step: int) -> None:
        if not math.isfinite(value):
            raise InputError(f"It reported {float(value)} at step {step}: training has diverged.")
        own.report(value, step)
        curve.setdefault(int(step), float(value))

    vars(trial).update(report=report, should_prune=own.should_prune)
    return curve

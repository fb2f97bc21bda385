"""What the planner expects of an untrained model on each chip."""

from collections.abc import Sequence
from typing import NamedTuple

import codegen
from dse.limits import Limits
from dse.results.runs.records import Absent, Cause
from dse.search_spaces.fronts import Objectives, non_dominated
from dse.study.candidates import Platform
from dse.study.estimates import Estimator
from dse.study.experiment import Experiment
from dse.study.screening import describe_miss, estimated_row, hope_for, shortage_of


class Outlook(NamedTuple):
    figures: dict[str, float | None]
    """They are those of the chip that comes nearest the limits, and among those the fastest."""
    excess: float
    """The share by which it passes its tightest limit there, or else zero or less."""
    platforms: tuple[str, ...]
    """The keys of those that it is worth building for."""
    absent: tuple[Absent, ...]


def size_up(
    name: str, graph: codegen.Graph, experiment: Experiment, platforms: Sequence[Platform]
) -> Outlook:
    """Random weights say nothing of which filters will die, so it counts on none."""
    whole = experiment.space.model_copy(update={"prune": False})
    fastest = experiment.model_copy(update={"objectives": ("latency",), "space": whole})
    estimator, limits = Estimator(graph, fastest), _without_accuracy(experiment.held_limits)
    found: list[tuple[float, dict[str, float | None]]] = []
    hopeful, absent = {}, []

    def leave_out(platform: Platform, cause: Cause, reason: str) -> None:
        absent.append(platform.absent(name, cause, reason))

    for platform in platforms:
        try:
            (build,) = estimator.builds(platform)
        except codegen.NoFitError as miss:
            shortage = shortage_of(experiment, platform, miss)
            leave_out(platform, "fit", str(shortage))
            found.append((max(shortage.least / max(shortage.room, 1) - 1, 1e-6), {}))
            continue
        excess = limits.excess(estimated_row(platform, build, None, hope_for(platform)))
        found.append((max(excess.values(), default=0), estimated_row(platform, build, None)))
        if found[-1][0] > 0:
            leave_out(platform, "limit", describe_miss(limits, platform, build, None))
        else:
            hopeful[platform] = found[-1][1]
    costs = Objectives({*experiment.objectives} - {"accuracy"}).costs(list(hopeful.values()))
    leading = dict(zip(hopeful, non_dominated(costs), strict=True))
    for platform in (each for each, leads in leading.items() if not leads):
        leave_out(platform, "beaten", "On another chip or clock it is at least as good.")
    share, figures = min(found, key=lambda each: (max(each[0], 0), each[1].get("latency_ms") or 0))
    keys = tuple(platform.key for platform, leads in leading.items() if leads)
    return Outlook(figures, share, keys, tuple(absent))


def _without_accuracy(limits: Limits) -> Limits:
    return limits.model_copy(update={"accuracy": None})

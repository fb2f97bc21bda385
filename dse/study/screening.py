"""Rules out candidates by the planner's estimates, and orders the trials of the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import codegen
from dse.limits import Limits, wanted_headroom
from dse.objectives import OBJECTIVES
from dse.results.runs.leaderboard import Row
from dse.results.runs.records import ORIGINAL, Absent, Scored, candidate_label
from dse.search_spaces.fronts import Objectives, Points, most_useful_first
from dse.study.candidates import Candidate, Platform, Study
from dse.study.estimates import Estimate, Estimator
from dse.study.experiment import Experiment
from dse.study.models import naming
from dse.study.scores import Scores
from dse.study.setup import bounds_on
from dse_base.units import format_size

_MOST_OFFERS = 200


class Offer(NamedTuple):
    """A build that is expected on the front."""

    candidate: Candidate
    recipe: str
    within: Estimate | None
    """The memory to plan it in. It is None for the fastest build."""


@dataclass
class Shortlist:
    recipes: dict[Candidate, list[str]] = field(default_factory=dict)
    """What is worth searching, the most promising first."""
    offers: list[Offer] = field(default_factory=list)
    absent: dict[Candidate, Absent] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Entry:
    """A candidate with one recipe, and those of its builds that may meet the limits."""

    candidate: Candidate
    recipe: str
    code: object  # equal for entries whose builds take the same cycles
    offers: list[Offer]
    costs: Points
    sure_costs: Points  # as bad as they may turn out, and only if still within the limits
    is_sure: list[bool]


def screen(study: Study, scores: Scores) -> Shortlist:
    shortlist, entries = Shortlist(), list[_Entry]()
    for model in study.models:
        versions: list[Scored | None] = [scored for scored, _ in scores.get(model, ())]
        original, *lossy = versions or [None]
        graphs = [codegen.load(data) for _, data in scores.get(model, [])[1:]]
        estimators = [
            (scored, Estimator(graph, study.experiment))
            for scored, graph in [(original, model.source.graph), *zip(lossy, graphs, strict=True)]
        ]
        with naming(model.source, len(study.models)):
            for candidate in (each for each in study.candidates if each.model is model):
                found = list(_entries(study, candidate, estimators))
                entries += (each for each in found if isinstance(each, _Entry))
                if isinstance(found[0], Absent):
                    shortlist.absent[candidate] = found[0]
    _share_trials(study, _unbeaten(entries, shortlist.absent), shortlist)
    for candidate in shortlist.recipes:
        shortlist.absent.pop(candidate, None)
    return shortlist


def _entries(
    study: Study, candidate: Candidate, estimators: Sequence[tuple[Scored | None, Estimator]]
) -> Iterator[_Entry | Absent]:
    """Recipes buy only flash, so they count where that is an objective or is short."""
    wants_flash = "flash" in study.experiment.objectives
    worth_it = wants_flash or estimators[0][1].is_short_of_flash(candidate.platform)
    for scored, estimator in estimators if worth_it else estimators[:1]:
        try:
            builds = estimator.builds(candidate.platform)
        except codegen.NoFitError as miss:
            yield candidate.absent(
                "fit", str(shortage_of(study.experiment, candidate.platform, miss))
            )
        else:
            yield _entry(study, candidate, scored, builds)


class Shortage(NamedTuple):
    memory: str
    least: int
    room: int

    def __str__(self) -> str:
        least, room = map(format_size, self[1:])
        return f"It needs {least} of {self.memory}, and may take {room}."


def shortage_of(experiment: Experiment, platform: Platform, miss: codegen.NoFitError) -> Shortage:
    bounds = bounds_on(platform, experiment)
    if miss.least_sram_bytes:
        return Shortage("SRAM", int(miss.least_sram_bytes), max(bounds.sram_bytes.values()))
    return Shortage("flash", int(miss.least_flash_bytes or 0), bounds.flash_bytes or 0)


def estimated_row(
    platform: Platform, build: Estimate, scored: Scored | None, factor: float = 1
) -> Row:
    cycles = build.cycles * factor
    return build._asdict() | {
        "latency_ms": cycles / platform.clock_hz * 1000,
        "energy_uj": platform.draw.microjoules(cycles) if platform.draw else None,
        "price": platform.price,
        "accuracy": scored.accuracy if scored else None,
    }


def hope_for(platform: Platform) -> float:
    """Returns the least share of its predicted time that a trial may take.

    A trial is timed by the chip's model, which the planner follows closely even if it is rough.
    """
    return 1 / (1 + wanted_headroom("predicted", platform.board.rough and not platform.rough))


def describe_miss(
    limits: Limits, platform: Platform, build: Estimate, scored: Scored | None
) -> str:
    best = estimated_row(platform, build, scored)
    missed = limits.excess(estimated_row(platform, build, scored, hope_for(platform)))
    words = (
        f"its {o.label} is {o.quantity.format(best[o.column])}"
        for o in (OBJECTIVES[name] for name, share in missed.items() if share > 0)
    )
    return f"At best {' and '.join(words)}."


def _entry(
    study: Study, candidate: Candidate, scored: Scored | None, builds: Sequence[Estimate]
) -> _Entry | Absent:
    platform, limits = candidate.platform, study.experiment.held_limits
    doubt, hope = 1 + wanted_headroom("predicted", platform.board.rough), hope_for(platform)

    def row(build: Estimate, factor: float = 1) -> Row:
        return estimated_row(platform, build, scored, factor)

    hopeful = [build for build in builds if not limits.describe_excess(row(build, hope))]
    if not hopeful:
        return candidate.absent("limit", describe_miss(limits, platform, builds[0], scored))
    label, objectives = (
        scored.label if scored else ORIGINAL,
        Objectives(study.experiment.objectives),
    )
    target = platform.board.target(platform.clock_hz, platform.regions[0])
    return _Entry(
        candidate,
        label,
        (candidate.model, label, target, platform.timing, platform.board.rough),
        [Offer(candidate, label, None if build is builds[0] else build) for build in hopeful],
        objectives.costs([row(build) for build in hopeful]),
        objectives.costs([row(build, doubt) for build in hopeful]),
        [not limits.describe_excess(row(build, doubt)) for build in hopeful],
    )


def _unbeaten(entries: Sequence[_Entry], absent: dict[Candidate, Absent]) -> list[_Entry]:
    """An entry is beaten if each of its builds is, even should its rivals turn out slow."""
    kept: list[_Entry] = []
    for entry in sorted(entries, key=lambda each: each.costs.sum(axis=1).min()):
        beaten = {rival: _beaten_builds(entry, rival) for rival in kept}
        if not (beaten and np.any(list(beaten.values()), axis=0).all()):
            kept.append(entry)
            continue
        best = max(beaten, key=lambda rival: beaten[rival].sum())
        model, platform = best.candidate.model.source, best.candidate.platform
        label = candidate_label(model.name, platform.board.name, platform.clock_hz)
        who = f"{label} is" if beaten[best].all() else f"Others, such as {label}, are"
        why = entry.candidate.absent("beaten", f"{who} at least as good in every objective.")
        absent.setdefault(entry.candidate, why)
    return kept


def _beaten_builds(entry: _Entry, rival: _Entry) -> NDArray[np.bool_]:
    costs = rival.costs if rival.code == entry.code else rival.sure_costs[rival.is_sure]
    return np.array([(costs <= own + 1e-9).all(axis=1).any() for own in entry.costs])


def _share_trials(study: Study, entries: Sequence[_Entry], shortlist: Shortlist) -> None:
    """The builds that add most to the front come first, and then one for each close rival."""
    if not entries:
        return
    budget = study.experiment.search.trial_budget
    offers = [offer for entry in entries for offer in entry.offers]
    costs = np.vstack([entry.costs for entry in entries])
    order = most_useful_first(costs, min(budget or _MOST_OFFERS, _MOST_OFFERS))
    shortlist.offers = [offers[place] for place in order]
    chosen: Mapping[tuple[Candidate, str], None] = dict.fromkeys(o[:2] for o in shortlist.offers)
    rivals = [key for e in entries if (key := (e.candidate, e.recipe)) not in chosen]
    room = budget - len(order) if budget else len(rivals)
    for candidate, recipe in [*chosen, *rivals[:room]]:
        shortlist.recipes.setdefault(candidate, []).append(recipe)
    for candidate, _ in rivals[room:]:
        reason = "It may be on the front, but others promise more. Raise search.trials."
        shortlist.absent[candidate] = candidate.absent("budget", reason)

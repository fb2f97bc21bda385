"""The `guided` sampler: plan with the cost model, and correct the cost model by every trial.

Layers' times nearly add up, so the planner can solve for the front if it knows them. Each proposal
is the first of these that applies:

1. early on, a front point with its kernels swapped for those that might be faster (a probe);
2. the predicted fastest or smallest point, if no trial has reached it;
3. the predicted point that adds most hypervolume, which is the one in the front's widest gap;
4. a random neighbour of a front point, or another probe.

A front's last few hundred bytes can cost a hundred times the latency, and a trial takes as much
longer. So slow points share an allowance: the time of a whole budget of the fastest.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from dse.search_spaces.draft import Draft
from dse.search_spaces.fronts import Objectives, Points, hypervolume, improvements, non_dominated
from dse.search_spaces.prediction import Point, Predictor
from dse.search_spaces.samplers import SpaceSampler
from dse.search_spaces.space import Space

LAYER_CYCLES = "layer_cycles"  # the user attribute that a finished trial is learnt from

_OPTIMISM = 1.5  # standard deviations, for a probe
_WORTH_PROBING = 0.01  # the share of a point's cycles that a probe must hope to save
_WORTH_A_TRIAL = 1e-5  # the share of the hypervolume that a predicted point must add
_MARGIN = np.log(1.1)  # of the reference point, beyond the worst values on the front
_SLOW = 4  # times the fastest point
_NEIGHBOURS = 4
_MOST_PROBES = 16


class GuidedSampler(SpaceSampler):
    """Points are compared by their objectives' costs, so on each objective's own scale."""

    def __init__(
        self,
        space: Space,
        *,
        setting: str = "",
        seed: int = 0,
        budget: int | None = None,
        objectives: Objectives | None = None,
    ) -> None:
        super().__init__(space)
        self._objectives = objectives = objectives or Objectives()
        self._time = objectives.axis("latency")
        self.predictor = Predictor(space, setting, objectives)
        self._random = np.random.default_rng(seed)
        self._budget = budget or 3 * _MOST_PROBES
        self._probing_until = min(self._budget // 3, _MOST_PROBES)
        self._fewest_cycles, self._slow_cycles_spent = np.inf, 0.0
        self._planning_due = 0
        self._trials = 0
        self._pool: dict[str, Point] = {}  # predicted points that nobody has tried
        self._tried: set[str] = set()
        self._front: list[Draft] = []
        self._front_values: Points = objectives.costs([])

    def offer(self, points: Iterable[Point]) -> None:
        """Consider these points too, such as another run's front."""
        for point in points:
            self._fewest_cycles = min(self._fewest_cycles, point.draft.cycles)
            if point.draft.key not in self._tried:
                self._pool.setdefault(point.draft.key, point)

    def learn(self, draft: Draft, layer_cycles: Sequence[float], flash_bytes: float) -> None:
        """Take in a finished trial of this study. A failed one has no `layer_cycles`."""
        self._mark_tried(draft)
        if not layer_cycles:
            return
        self._trials += 1
        self.predictor.observe(draft, layer_cycles, flash_bytes)
        if self.space.bounds.excess(draft) > 0:  # from before the limits were tightened
            return
        found = self.space.figures(draft, sum(layer_cycles), flash_bytes)
        values = np.vstack([self._front_values, self._objectives.costs([found])])
        kept = non_dominated(values)
        self._front = [c for c, keep in zip([*self._front, draft], kept, strict=True) if keep]
        self._front_values = values[kept]

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if draft := self.space.draft(trial.params):
            told = self._objectives.row(values) if values else {}
            flash_bytes = told.get("flash_bytes", draft.flash_bytes)
            self.learn(draft, trial.user_attrs.get(LAYER_CYCLES, ()), flash_bytes)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        others = study.get_trials(deepcopy=False, states=(TrialState.RUNNING,))
        running = [
            draft
            for other in others
            if other.number != trial.number and (draft := self.space.draft(other.params))
        ]
        for draft in running:
            self._mark_tried(draft)
        self._plan_if_due()
        point = self._choose(running)
        if point is None:
            return self._mutated(self.space.grid_point(0), changes=len(search_space))
        self._mark_tried(point.draft)
        return point.params

    def _mark_tried(self, draft: Draft) -> None:
        if self.space.bounds.excess(draft) <= 0:
            self._fewest_cycles = min(self._fewest_cycles, draft.cycles)
        if draft.key not in self._tried and self._is_slow(draft):
            self._slow_cycles_spent += draft.cycles
        self._tried.add(draft.key)
        self._pool.pop(draft.key, None)

    def _is_slow(self, draft: Draft) -> bool:
        return draft.cycles > _SLOW * self._fewest_cycles

    def _is_worth_a_look(self, draft: Draft) -> bool:
        return draft.key not in self._tried and not self._is_slow(draft)

    def _is_affordable(self, draft: Draft) -> bool:
        allowance = self._budget * self._fewest_cycles - self._slow_cycles_spent
        return not self._is_slow(draft) or draft.cycles <= allowance

    def _plan_if_due(self) -> None:
        """Planning takes seconds: do it at first, after the probes, then ever more rarely."""
        if self._trials < self._planning_due:
            return
        self._planning_due = max(self._probing_until, 2 * self._trials, self._trials + 4)
        if self.predictor.has_drifted():
            self.offer(self.predictor.plan_front())

    def _choose(self, running: Sequence[Draft]) -> Point | None:
        covered = np.vstack([self._front_values, self.predictor.values(running)])
        probing = 0 < self._trials < self._probing_until
        pool = [point for point in self._pool.values() if self._is_affordable(point.draft)]
        if best := self._most_useful(pool, covered, probing):
            if probing and (probe := self._probe(best.draft, running)):
                return probe
            polished = self.predictor.rechoose_kernels(best.draft)
            if polished is None or polished.draft.key in self._tried:
                return best
            self._pool.pop(best.draft.key)
            return polished
        return self._explore(covered, running)

    def _most_useful(self, points: list[Point], covered: Points, hopeful: bool) -> Point | None:
        if not points:
            return None
        values = self.predictor.values([p.draft for p in points], 1.0 if hopeful else 0.0)
        time, deadline = (
            self._time,
            np.log(self.space.latency_ms(self.space.bounds.cycles or np.inf)),
        )
        for axis in range(values.shape[1]):  # the ends of the front add little volume, but matter
            best = int(np.lexsort([*values.T[::-1], values[:, axis]])[0])
            allowed = axis == time or values[best, time] <= deadline
            if allowed and values[best, axis] < covered[:, axis].min(initial=np.inf) - 0.003:
                return points[best]
        everything = np.vstack([covered, values])
        reference = everything[non_dominated(everything)].max(axis=0) + _MARGIN
        reference[time] = min(reference[time], deadline)
        gains = improvements(values, covered, reference)
        best = int(gains.argmax())
        worth_it = gains[best] > _WORTH_A_TRIAL * hypervolume(covered, reference)
        return points[best] if worth_it else None

    def _probe(self, base: Draft, running: Sequence[Draft]) -> Point | None:
        """`base` with the kernels that might be fastest, if enough is in doubt to be worth it."""
        if self._is_slow(base):
            return None
        claimed = {kernel for draft in running for kernel in draft.kernels}
        probe = self.predictor.rechoose_kernels(base, _OPTIMISM, no_doubt=claimed)
        if probe is None or not self._is_worth_a_look(probe.draft):
            return None
        usual, hoped = self.predictor.values([base, probe.draft], _OPTIMISM)[:, self._time]
        return probe if usual - hoped > _WORTH_PROBING else None

    def _explore(self, covered: Points, running: Sequence[Draft]) -> Point | None:
        bases = [base for base in self._front or running if not self._is_slow(base)]
        if not bases:
            return None
        base = bases[self._random.integers(len(bases))]
        if probe := self._probe(base, running):
            return probe
        params = self.space.encode(base.config)
        neighbours: list[Point] = []
        for attempt in range(4 * _NEIGHBOURS):
            point = self.predictor.point(self._mutated(params, changes=1 + attempt // 2))
            if point and self._is_worth_a_look(point.draft):
                neighbours.append(point)
            if len(neighbours) == _NEIGHBOURS:
                break
        return self._most_useful(neighbours, covered, True) or next(iter(neighbours), None)

    def _mutated(self, params: dict[str, Any], changes: int) -> dict[str, Any]:
        """Each knob is as likely to change as any other, however many layers it has."""
        knobs: dict[str, list[str]] = {}
        for name in params:
            knobs.setdefault(name.split(".")[0], []).append(name)
        mutated = dict(params)
        for _ in range(changes):
            names = list(knobs.values())[self._random.integers(len(knobs))]
            name = names[self._random.integers(len(names))]
            values = self.space.values[name]
            if isinstance(values, range):  # a count: step to one nearby
                values = values[: mutated[name] + 2]
            mutated[name] = values[int(self._random.integers(len(values)))]
        return mutated

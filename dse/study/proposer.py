"""Asks Optuna until it names a point that is new, legal and able to fit."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import optuna
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState, create_trial

import codegen
from codegen.config import Config
from dse.results.runs.folder import digests_of
from dse.search_spaces.draft import Draft
from dse.search_spaces.fronts import Objectives
from dse.search_spaces.guided import LAYER_CYCLES
from dse.search_spaces.space import Params, Space

MEMORY = 200  # past trials that a sampler is shown, beside the front
_SWEEP_AFTER = 20  # refusals in a row, after which a small space is listed in full
_SMALL_SPACE = 5000
_PATIENCE = 1000
# Tells NSGA-II that trials it has not bred itself are its first generation.
_FIRST_GENERATION = {"NSGAIISampler:generation": 0}


@dataclass(frozen=True)
class Proposal:
    number: int
    origin: str
    plan: codegen.Plan
    sources: dict[str, str]
    config_key: str
    code_key: str


class Proposer:
    """The sampler works on a study in memory, of bounded size; `study.db` is the record.

    So refused proposals and unfinished trials never reach the disk, and neither the time for a
    proposal nor the driver's memory grows with the run.
    """

    def __init__(
        self,
        space: Space,
        sampler: BaseSampler,
        *,
        name: str,
        objectives: Objectives,
        generate: Callable[[codegen.Plan], dict[str, str]] = codegen.generate,
    ) -> None:
        self.space, self.sampler = space, sampler
        self.end_reason: str | None = None
        self.nearest_unfit: list[Draft] = []
        self._name, self._objectives = name, objectives
        self._generate = generate
        self._queue: deque[tuple[str, Params]] = deque()
        self._seen: set[str] = set()  # keys of Configs and of generated code
        self._unfit: set[str] = set()
        self._built = self._swept = self._proposed = self._asked = 0
        self._running: dict[int, optuna.Trial] = {}
        self._study = self._new_study()

    def enqueue(self, origin: str, params: Params) -> None:
        self._queue.append((origin, params))

    def has_new_builds_enqueued(self) -> bool:
        return any(
            (plan := self._new_plan(params))
            and self.space.hopeful_bounds.excess(Draft.of(plan.config, plan)) <= 0
            for _, params in self._queue
        )

    def mark_built(self, config_key: str, code_key: str) -> None:
        self._seen |= {config_key, code_key}
        self._built += 1

    def remember(self, config: Config, values: Sequence[float], excess: float) -> None:
        """Show the sampler a trial from before a resume."""
        self._add(self._study, self.space.encode(config), values, {"limits": excess})

    def propose(self, origin: str, params: Params) -> Proposal | None:
        """Returns this very point, if it is new and can fit."""
        self._study.enqueue_trial(params)
        return self._admit(self._study.ask(self.space.distributions), origin)

    def ask(self) -> Proposal | None:
        """Returns None when the space has nothing more to give; `end_reason` then says why."""
        for refusals in range(_PATIENCE + self._built):
            origin = self._name
            if self._queue:
                origin, params = self._queue.popleft()
                self._study.enqueue_trial(params)
            elif self._should_sweep(refusals) and not self._sweep():
                return None
            trial = self._study.ask(self.space.distributions)
            proposal = self._admit(trial, origin)
            self._asked += 1
            if self._asked % MEMORY == 0:
                self._forget_the_old()
            if proposal:
                return proposal
        self.end_reason = (
            f"{_PATIENCE} proposals in a row had been tried, were illegal or could not fit"
            + ("" if self._name == "guided" else " (the guided sampler plans for the limits)")
        )
        return None

    def tell(
        self,
        proposal: Proposal,
        values: Sequence[float] | None,
        excess: float = 0,
        layer_cycles: Sequence[float] = (),
    ) -> None:
        """`values` is None for a trial that failed or was lost: it teaches the sampler nothing."""
        trial = self._running.pop(proposal.number)
        if values is None:
            self._study.tell(trial, state=TrialState.FAIL)
            return
        trial.set_user_attr(LAYER_CYCLES, list(layer_cycles))
        trial.set_constraint("limits", excess)
        self._study.tell(trial, values)

    def _admit(self, trial: optuna.Trial, origin: str) -> Proposal | None:
        plan = self._new_plan(trial.params)
        if plan is None:
            self._study.tell(trial, state=TrialState.FAIL)
            return None
        draft = Draft.of(plan.config, plan)
        if (excess := self.space.hopeful_bounds.excess(draft)) > 0:
            self._note_unfit(draft)
            trial.set_constraint("limits", excess)  # which steers a blind sampler towards a fit
            self._study.tell(trial, self._objectives.values(self.space.figures(draft)))
            return None
        self._seen.add(draft.key)
        sources = self._generate(plan)
        code = code_key(plan.config, sources)
        if code in self._seen:
            self._study.tell(trial, state=TrialState.FAIL)
            return None
        self.mark_built(draft.key, code)
        self._proposed += 1
        self._running[self._proposed] = trial
        return Proposal(self._proposed, origin, plan, sources, draft.key, code)

    def _new_plan(self, params: Params) -> codegen.Plan | None:
        plan = self.space.plan(params)
        return None if plan is None or Draft.of(plan.config, plan).key in self._seen else plan

    def _note_unfit(self, draft: Draft) -> None:
        if draft.key not in self._unfit:
            if self.space.size <= _SMALL_SPACE:
                self._unfit.add(draft.key)
            known = {other.key: other for other in [*self.nearest_unfit, draft]}
            self.nearest_unfit = sorted(known.values(), key=self.space.bounds.excess)[:3]

    def _should_sweep(self, refusals: int) -> bool:
        return self.space.size <= _SMALL_SPACE and (refusals >= _SWEEP_AFTER or self._swept > 0)

    def _sweep(self) -> bool:
        """Enqueue the next point of the grid that is new and can fit, if there is one."""
        while self._swept < self.space.size:
            params = self.space.grid_point(self._swept)
            self._swept += 1
            if plan := self._new_plan(params):
                draft = Draft.of(plan.config, plan)
                if self.space.hopeful_bounds.excess(draft) <= 0:
                    self._study.enqueue_trial(params)
                    return True
                self._note_unfit(draft)
        unfit = f", and {len(self._unfit)} more cannot fit" if self._unfit else ""
        self.end_reason = f"the space is exhausted: all {self._built} of its points have run{unfit}"
        return False

    def _forget_the_old(self) -> None:
        finished = self._study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,))
        if len(finished) < MEMORY and len(self._study.get_trials(deepcopy=False)) < 5 * MEMORY:
            return
        kept: dict[int, FrozenTrial] = {
            trial.number: trial
            for trial in [*self._study.best_trials[-MEMORY:], *finished[-MEMORY // 2 :]]
        }
        study = self._new_study()
        for _, trial in sorted(kept.items()):
            self._add(study, trial.params, trial.values, trial.constraints)
        for number, running in self._running.items():
            study.enqueue_trial(running.params)
            self._running[number] = study.ask(self.space.distributions)
        self._study = study

    def _new_study(self) -> optuna.Study:
        return optuna.create_study(directions=self._objectives.directions, sampler=self.sampler)

    def _add(
        self,
        study: optuna.Study,
        params: Params,
        values: Sequence[float],
        constraints: dict[str, float],
    ) -> None:
        study.add_trial(
            create_trial(
                params=params,
                distributions=self.space.distributions,
                values=values,
                constraints=constraints,
                system_attrs=dict(_FIRST_GENERATION),
            )
        )


def code_key(config: Config, sources: dict[str, str]) -> str:
    """Two Configs with the same C, flags and placement are one point."""
    build = [digests_of(sources), *config.build().values()]
    return hashlib.sha256(json.dumps(build, sort_keys=True).encode()).hexdigest()[:20]

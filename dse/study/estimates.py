"""What the planner expects of a candidate's best builds, with no build and little planning."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import codegen
from codegen.config import KNOBS, Config
from codegen.schedule.regions import AUTO
from dse.study.candidates import Platform
from dse.study.experiment import Experiment
from dse.study.placements import may_go_outside
from dse.study.setup import bounds_on
from dse_base.target import Target

_SLOW = 4  # times the fastest build. Nobody waits for more to save a little SRAM
_RESOLUTION = 0.05


class Estimate(NamedTuple):
    cycles: float
    sram_bytes: int
    flash_bytes: int

    @classmethod
    def of(cls, plan: codegen.Plan) -> "Estimate":
        return cls(plan.cycles, plan.sram_bytes, plan.flash_bytes)


class Estimator:
    """It serves one model. Chips with the same timing share a plan, and cores share a front."""

    def __init__(self, graph: codegen.Graph, experiment: Experiment) -> None:
        self._graph, self._experiment, choices = graph, experiment, experiment.space
        searched = (name for name, knob in KNOBS.items() if knob.kind not in ("fixed", "build"))
        listed = {name: list(getattr(choices, name) or ()) for name in searched}
        pins = {name: values[0] for name, values in listed.items() if len(values) == 1}
        base = Config(input=experiment.input, prune=choices.prune)
        self._config = base.model_copy(update=choices.usual_build | pins | {"arena_region": None})
        self._fastest = cache(self._plan)
        self._misses: dict[object, list[codegen.NoFitError]] = {}
        self._shapes: dict[object, list[Estimate]] = {}

    def builds(self, platform: Platform) -> list[Estimate]:
        """Returns the fastest build that fits and, where memory is an objective, smaller ones.

        It raises NoFitError if there is none.
        """
        bounds = bounds_on(platform, self._experiment)
        sram, flash = max(bounds.sram_bytes.values()), bounds.flash_bytes or 0
        target = platform.target()
        fastest = roomy = self._fastest(target, None, None)
        if roomy.sram_bytes > sram or roomy.flash_bytes > flash:
            try:
                fastest = self._squeezed(target, sram, flash)
            except codegen.NoFitError:
                if not may_go_outside(self._experiment, platform):
                    raise
                fastest = self._fastest(target, sram, flash, weights_region=AUTO)
        smaller = (
            each._replace(cycles=max(each.cycles * roomy.cycles, fastest.cycles))
            for each in self._shape(target)
            if each.sram_bytes <= sram and each.flash_bytes <= flash
        )
        return [fastest, *(each for each in smaller if each.cycles < _SLOW * fastest.cycles)]

    def is_short_of_flash(self, platform: Platform) -> bool:
        target = platform.target()
        room = bounds_on(platform, self._experiment).flash_bytes or 0
        return self._fastest(target, None, None).flash_bytes > room

    def _plan(self, target: Target, sram: int | None, flash: int | None, **knobs: str) -> Estimate:
        config = self._config.model_copy(update=knobs)
        plan = codegen.plan(self._graph, config, sram, flash, target=target, resolution=_RESOLUTION)
        return Estimate.of(plan)

    def _squeezed(self, target: Target, sram: int, flash: int) -> Estimate:
        """A chip that is smaller than what the model is known to need is not planned for."""
        misses = self._misses.setdefault((target.pipeline, target.fpu, target.outside), [])
        for miss in misses:
            if sram < (miss.least_sram_bytes or 0) or flash < (miss.least_flash_bytes or 0):
                raise miss
        try:
            return self._fastest(target, sram, flash)
        except codegen.NoFitError as miss:
            # With little SRAM the least flash is higher, which says nothing of other chips.
            if miss.least_sram_bytes or self._fastest(target, None, None).sram_bytes <= sram:
                misses.append(miss)
            raise

    def _shape(self, target: Target) -> list[Estimate]:
        """Returns the smaller builds, with their cycles as multiples of the fastest one's."""
        if (key := (target.pipeline, target.fpu)) not in self._shapes:
            least = self._fastest(target, None, None).cycles
            builds = map(Estimate.of, self._smaller_plans(target))
            self._shapes[key] = [each._replace(cycles=each.cycles / least) for each in builds]
        return self._shapes[key]

    def _smaller_plans(self, target: Target) -> Iterator[codegen.Plan]:
        objectives = self._experiment.objectives
        if "sram" in objectives:
            yield from codegen.front(self._graph, self._config, target=target)[:-1]
        if "flash" in objectives:
            yield from codegen.plans_in_less_flash(self._graph, self._config, [], target=target)

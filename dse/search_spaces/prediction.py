"""codegen's planner, with its cost model corrected by the trials so far."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

import codegen
from codegen.config import Config
from codegen.errors import ConfigError, NoFitError
from dse.search_spaces.corrections import Corrections
from dse.search_spaces.draft import Draft, Kernel
from dse.search_spaces.fronts import Objectives, Points
from dse.search_spaces.space import Params, Space

_MODES = ("whole", "rows", "patches")
_DRIFT = 0.015  # how far the corrections must move, relative to each other, to change a front
_FRUGAL_ARENAS = 8


class Point(NamedTuple):
    params: Params
    draft: Draft


def setting_of(board: str, config: Config) -> str:
    """Everything beside the kernel itself that a layer's time depends on."""
    return " ".join([board, *map(str, config.build().values())])


class Predictor:
    def __init__(self, space: Space, board: str, objectives: Objectives) -> None:
        self.corrections = Corrections()
        self._space, self._board, self._objectives = space, board, objectives
        self._flash = "flash" in objectives.names
        self._flash_ratios: dict[str, float] = {}  # built over estimated, by opt_level
        builds = space.choices.builds
        self._builds = [
            dict(zip(builds, v, strict=True)) for v in itertools.product(*builds.values())
        ]
        layers = space.layers
        self._kernels = [
            Kernel(layer.index, layer.family, variant, mode)
            for layer in layers
            for variant in space.knobs.kernels.get(layer.index, (layer.variant,))
            for mode in _MODES
        ]
        self._shares = {layer.index: layer.cycles for layer in layers}
        self._planned_with: Points | None = None

    def observe(self, draft: Draft, cycles: Sequence[float], flash_bytes: float) -> None:
        setting = setting_of(self._board, draft.config)
        self.corrections.observe(setting, draft.kernels, draft.layer_cycles, cycles)
        self._flash_ratios[draft.config.opt_level] = flash_bytes / max(draft.flash_bytes, 1)

    def values(self, drafts: Sequence[Draft], optimism: float = 0) -> Points:
        """Each draft's predicted objectives, as costs."""
        usual = np.mean(list(self._flash_ratios.values()) or [1])
        rows = [
            self._space.figures(
                draft,
                float(draft.layer_cycles @ self._factors(draft.config, draft.kernels, optimism)),
                draft.flash_bytes
                * self._flash_ratios.get(draft.config.opt_level, usual * (1 - 0.05 * optimism)),
            )
            for draft in drafts
        ]
        return self._objectives.costs(rows)

    def point(self, params: Params) -> Point | None:
        """The point with these parameters, if it is legal and can fit."""
        draft = self._space.draft(params)
        if draft is None or self._space.bounds.excess(draft) > 0:
            return None
        return Point(params, draft)

    def has_drifted(self) -> bool:
        """Whether planning again could give another front than the last time."""
        if self._planned_with is None:
            return True
        moved = self._log_factors() - self._planned_with
        weights = np.array([self._shares[kernel.layer] + 1 for kernel in self._kernels])
        moved -= np.average(moved, weights=weights)
        return bool(np.average(np.abs(moved), weights=weights) > _DRIFT)

    def plan_front(self) -> Iterator[Point]:
        """The predicted front of each part of the space, under every build setting."""
        self._planned_with = self._log_factors()
        for part in self._space.templates():
            template = part.model_copy(update=self._builds[0])
            for plan in self._plans(template):
                for build in self._builds:
                    params = self._space.encode(plan.config.model_copy(update=build), template)
                    if point := self.point(params):
                        yield point

    def rechoose_kernels(
        self, base: Draft, optimism: float = 0, no_doubt: Collection[Kernel] = ()
    ) -> Point | None:
        """`base`'s schedule with the kernels that are now predicted fastest in as little SRAM."""
        settings: Sequence[object] = self._space.choices.kernels or ({},)
        pins = [setting for setting in settings if isinstance(setting, dict)]
        if not pins:
            return None
        template = base.config.model_copy(update={"kernels": pins[0]})
        bound = base.flash_bytes if self._flash and not optimism else self._space.bounds.flash_bytes
        correction = self._correction(template, optimism, no_doubt)
        try:
            plan = self._space.fill(template, base.sram_bytes, bound, correction)
        except (ConfigError, NoFitError):
            return None
        return self.point(self._space.encode(plan.config, template))

    def _plans(self, template: Config) -> Iterator[codegen.Plan]:
        graph, bounds = self._space.graph, self._space.bounds
        correction = self._correction(template)
        try:
            front = codegen.front(graph, template, correction, target=self._space.target(template))
        except (ConfigError, NoFitError):
            return
        yield from front
        # That front is blind to flash, so its range of SRAM is planned again with less.
        too_large = bounds.flash_bytes and any(p.flash_bytes > bounds.flash_bytes for p in front)
        if not (self._flash or too_large):
            return
        arenas = np.geomspace(front[0].arena_bytes, front[-1].arena_bytes, _FRUGAL_ARENAS)
        yield from codegen.plans_in_less_flash(
            graph,
            template,
            [int(size) for size in arenas],
            bounds.flash_bytes or np.inf,
            correction,
            target=self._space.target(template),
        )

    def _correction(
        self, config: Config, optimism: float = 0, no_doubt: Collection[Kernel] = ()
    ) -> Callable[[int, str, str], float]:
        expected = self._factors(config, self._kernels)
        hoped = self._factors(config, self._kernels, optimism)
        table = {
            (kernel.layer, kernel.variant, kernel.mode): float(mean if kernel in no_doubt else low)
            for kernel, mean, low in zip(self._kernels, expected, hoped, strict=True)
        }
        usual = float(np.median(expected)) if len(expected) else 1.0
        return lambda layer, variant, mode: table.get((layer, variant, mode), usual)

    def _factors(self, config: Config, kernels: Sequence[Kernel], optimism: float = 0) -> Points:
        return self.corrections.factors(setting_of(self._board, config), kernels, optimism)

    def _log_factors(self) -> Points:
        return np.log(self._factors(Config().model_copy(update=self._builds[0]), self._kernels))

"""The samplers that know nothing about layers."""

from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, NSGAIISampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial

from dse.search_spaces.space import Space

_POPULATION = 20  # Optuna's 50 would leave a run of 40 trials purely random


class SpaceSampler(BaseSampler):
    """Proposes every parameter of a Space at once."""

    def __init__(self, space: Space) -> None:
        self.space = space

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self.space.distributions

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        raise ValueError(f"{param_name} is not a parameter of this sampler's space")


class GridSampler(SpaceSampler):
    """Counts through the space. Optuna's own lists every point first, and there can be 10^20."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self._next = 0

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        self._next += 1
        return self.space.grid_point(self._next - 1)


def blind_sampler(name: str, space: Space, seed: int) -> BaseSampler:
    if name == "tpe":
        return TPESampler(seed=seed)
    if name == "nsga2":
        return NSGAIISampler(population_size=_POPULATION, seed=seed)
    return RandomSampler(seed) if name == "random" else GridSampler(space)

import numpy as np
import optuna
import pytest

import codegen
from dse.search_spaces import guided
from dse.search_spaces.choices import Choices
from dse.search_spaces.fronts import hypervolume, non_dominated
from dse.search_spaces.guided import LAYER_CYCLES, GuidedSampler
from dse.search_spaces.space import Space
from tests.dse.simulated import distortion, small_model


def layer_times(plan, factor):
    return [x.cycles * factor(x.index, x.variant, x.mode) for x in plan.layers]


def optimise(space, sampler, factor, trials):
    """Plain Optuna, with none of dse's study loop."""

    def objective(trial):
        for name, distribution in space.distributions.items():
            if isinstance(distribution, optuna.distributions.IntDistribution):
                trial.suggest_int(name, distribution.low, distribution.high, log=True)
            else:
                trial.suggest_categorical(name, distribution.choices)
        plan = space.plan(trial.params)
        trial.set_user_attr(LAYER_CYCLES, layer_times(plan, factor))
        return sum(layer_times(plan, factor)), plan.sram_bytes

    study = optuna.create_study(directions=["minimize"] * 2, sampler=sampler)
    study.optimize(objective, n_trials=trials)
    return np.array([trial.values for trial in study.trials])


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("seed", [0, 1])
def test_it_wins_where_the_cost_model_is_wrong_by_up_to_2x(seed):
    graph, factor = codegen.load(small_model()), distortion(2, seed)
    space = Space(graph, Choices())

    def true_figures(plans):
        replanned = [codegen.plan(graph, plan.config) for plan in plans]
        return np.array([(sum(layer_times(p, factor)), p.sram_bytes) for p in replanned])

    found = {
        "guided": optimise(space, GuidedSampler(space, seed=seed, budget=30), factor, 30),
        "random": optimise(space, optuna.samplers.RandomSampler(seed), factor, 100),
        "cost model": true_figures(codegen.front(graph, codegen.Config())),
        "truth": true_figures(codegen.front(graph, codegen.Config(), factor)),
    }
    everything = np.vstack(list(found.values()))
    reference = everything[non_dominated(everything)].max(axis=0) * 1.1
    share = {
        name: hypervolume(points, reference) / hypervolume(everything, reference)
        for name, points in found.items()
    }
    assert share["guided"] > 0.98
    assert share["guided"] > max(share["cost model"], share["random"])


def test_slow_points_share_an_allowance(monkeypatch):
    space = Space(codegen.load(small_model()), Choices())

    def slow_trials():
        cycles = optimise(space, GuidedSampler(space, budget=2), distortion(1), 12)[:, 0]
        return sum(cycles > 1.2 * cycles.min())

    assert slow_trials() > 1
    monkeypatch.setattr(guided, "_SLOW", 1.2)
    assert slow_trials() <= 1  # two of them would take more than twice the fastest's time

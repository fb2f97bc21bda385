import numpy as np
import pytest

from dse.search_spaces.corrections import Corrections
from dse.search_spaces.draft import Kernel


def kernels(variant, layers=range(12)):
    return [Kernel(layer, "pointwise", variant, "whole") for layer in layers]


def observe(corrections, setting, observed, factors):
    predicted = np.full(len(observed), 1000.0)
    corrections.observe(setting, observed, predicted, predicted * factors)


def test_it_starts_from_the_cost_model():
    assert list(Corrections().factors("board", kernels("a"))) == [1] * 12


def test_timed_layers_are_known():
    corrections, factors = Corrections(), 2 ** np.random.default_rng(0).uniform(-1, 1, 12)
    observe(corrections, "board", kernels("a"), factors)
    assert corrections.factors("board", kernels("a")) == pytest.approx(factors, rel=0.02)


def test_a_slow_variant_is_expected_to_be_slow_on_other_layers():
    corrections = Corrections()
    observe(corrections, "board", kernels("a"), 1.0)
    observe(corrections, "board", kernels("b", range(8)), 1.8)
    assert corrections.factors("board", kernels("b", [10])) == pytest.approx([1.8], rel=0.06)


def test_doubt_follows_how_wrong_the_cost_model_has_been():
    def doubt(spread):
        corrections, rng = Corrections(), np.random.default_rng(0)
        for variant in "ab":
            observe(corrections, "board", kernels(variant), spread ** rng.uniform(-1, 1, 12))
        observe(corrections, "board", kernels("c", range(8)), spread ** rng.uniform(-1, 1, 8))
        untried = kernels("c", [10])
        return (corrections.factors("board", untried) / corrections.factors("board", untried, 1))[0]

    assert doubt(1) < 1.1 < 1.25 < doubt(2)


def test_each_board_keeps_its_own_times():
    corrections = Corrections()
    observe(corrections, "renode", kernels("a"), 1.0)
    observe(corrections, "silicon", kernels("a"), 1.4)
    assert corrections.factors("renode", kernels("a")) == pytest.approx([1.0] * 12, rel=0.02)
    assert corrections.factors("silicon", kernels("a")) == pytest.approx([1.4] * 12, rel=0.02)

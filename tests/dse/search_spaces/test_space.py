import random

import pytest

import codegen
from codegen.errors import ConfigError
from dse.search_spaces.choices import Choices, format_ranges
from dse.search_spaces.space import Space
from tests.dse.simulated import small_model


@pytest.fixture(scope="module")
def graph():
    return codegen.load(small_model())


def test_every_point_of_the_planners_front_is_in_the_space(graph):
    space = Space(graph, Choices())
    front = codegen.front(graph, codegen.Config(inplace={}))
    assert len(front) > 2
    for plan in front:
        assert space.plan(space.encode(plan.config)).config == plan.config


def test_random_points_are_legal_and_round_trip(graph):
    space, rng = Space(graph, Choices()), random.Random(0)
    plans = [space.plan(space.grid_point(rng.randrange(space.size))) for _ in range(40)]
    for plan in plans:
        assert space.plan(space.encode(plan.config)).config == plan.config
    assert {layer.mode for plan in plans for layer in plan.layers} == {"whole", "rows", "patches"}


def test_a_mapping_pins_its_layers_and_leaves_the_rest_open(graph):
    space = Space(graph, Choices(kernels=({1: "portable"},)))
    assert "kernels.1" not in space.distributions
    assert "kernels.2" in space.distributions
    assert space.plan(space.grid_point(0)).config.kernels[1] == "portable"


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (Choices(split_index=(99,)), "space.split_index cannot be 99 on this model: give 0-"),
        (Choices(n_patches=(2, 25)), "space.n_patches cannot be 25 on this model: give 24 at most"),
        (Choices(n_patches=(13,), split_index=(3,)), "with that split_index: give 12 at most"),
        (Choices(inplace=({99: True},)), "operator 99 cannot overwrite"),
        (Choices(kernels=({1: "magic"},)), "operator 1 has no variant magic. Give one of"),
        (Choices(streams=(((3, 1),),)), r"\[3, 1\] is no run of layers"),
    ],
)
def test_values_that_the_model_rules_out(graph, choices, message):
    with pytest.raises(ConfigError, match=message):
        Space(graph, choices)


def test_ranges():
    assert format_ranges([5, 0, 1, 2, 8, 9]) == "0-2, 5, 8-9"

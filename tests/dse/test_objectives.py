import pytest

from dse.errors import InputError
from dse.limits import Limits
from dse.objectives import OBJECTIVES
from dse.results.runs.leaderboard import COLUMNS
from dse.search_spaces.fronts import Objectives, costs_of


def test_objectives_keep_the_tables_order():
    assert Objectives(["flash", "sram", "latency"]).names == ("latency", "sram", "flash")


@pytest.mark.parametrize("objective", OBJECTIVES.values(), ids=OBJECTIVES)
def test_a_limit_an_option_and_a_column_follow_from_each_row(objective, capsys):
    from dse.cli import main

    limits = Limits.from_options(**{objective.option: objective.example})
    assert Limits.model_validate(limits.model_dump(mode="json")) == limits
    at_limit = getattr(limits, objective.name) * objective.quantity.per_limit
    worse = at_limit * (1.1 if objective.direction == "minimize" else 0.9)
    assert not limits.describe_excess({objective.column: at_limit})
    assert limits.describe_excess({objective.column: worse}).startswith(objective.label)
    assert objective.column in COLUMNS
    assert main(["pick", "--help"]) == 0 and objective.flag in capsys.readouterr().out


def test_a_mistyped_limit_is_refused():
    with pytest.raises(InputError, match="max_ram is no limit"):
        Limits.from_options(max_ram="1k")


def test_less_cost_is_better_in_either_direction():
    low, middle, high = costs_of(OBJECTIVES["latency"], [1, 10, 100])
    assert low < middle and abs((high - middle) - (middle - low)) < 1e-12
    assert list(costs_of(OBJECTIVES["accuracy"], [80, 90])) == [-80, -90]

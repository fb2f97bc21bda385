"""The speed gates that need neither the real models nor the ruler."""

import pytest

import boards
import hil
from experiments.benchmark import seeded
from experiments.benchmark.ruler import CHIPS
from experiments.figures import load
from tests.experiments.gates import assert_no_worse


@pytest.mark.slow
@pytest.mark.parametrize("board", [name for name in CHIPS if name in boards.names()])
def test_no_count_gets_two_percent_worse(board):
    with hil.Bench(hil.BuildTarget(boards.load(board), hil.Toolchain.find())) as bench:
        rows = seeded.gates(bench, board)
    recorded = load()["gates"]
    assert rows.keys() <= recorded.keys(), "python -m experiments.benchmark --only gates --record"
    for key, now in rows.items():
        assert_no_worse(now, recorded[key], "--only gates")

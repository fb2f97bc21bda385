"""`hil.connect` with a model that keeps state."""

import subprocess

import numpy as np
import pytest

import dse
import hil
from dse.stepping import Feeding, Stepper
from hil.link.protocol import Kind, Link
from tests.codegen.harness import varied_steps
from tests.codegen.state import models


@pytest.fixture
def stepping(shelf, write_farm, tmp_path):
    """A board with a running sum loaded, and a function that takes steps and checks them."""
    model = models.make(models.running_values)
    (tmp_path / "sum.tflite").write_bytes(model)
    plan = dse.compile(tmp_path / "sum.tflite", tmp_path / "lib", name="sum").library.plan
    steps = varied_steps(plan, 4)
    expected = [step.outputs[0] for step in map(Stepper(model, Feeding.of(plan)), steps)]

    def take(*numbers):
        for number in numbers:
            board.set_input(0, steps[number][0])
            board.invoke()
            np.testing.assert_array_equal(board.get_output(0), expected[number])

    with hil.connect(write_farm(shelf[0]).path) as board:
        board.load(tmp_path / "lib")
        yield board, take


def test_a_repeat_takes_no_second_step_and_a_restart_is_noticed(stepping, shelf, monkeypatch):
    board, take = stepping
    take(0, 1)
    board.reset()
    request = Link.request

    def twice(link, kind, *arguments, **options):
        """As when an answer is lost."""
        if kind == Kind.RUN:
            request(link, kind, *arguments, **options)
        return request(link, kind, *arguments, **options)

    monkeypatch.setattr(Link, "request", twice)
    take(0, 1, 2)
    subprocess.run(shelf[0].farm_entry()["flasher"]["reset"], check=True)
    with pytest.raises(hil.HilError, match="lost its state"):
        take(3)
    with pytest.raises(hil.HilError, match="call reset"):
        take(3)
    board.reset()
    take(0, 1)

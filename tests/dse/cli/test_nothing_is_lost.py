"""No command overwrites its own input, and none is stopped by what a failed one left."""

from itertools import count
from pathlib import Path

import numpy as np
import pytest

import boards
from boards.scaffold import copy_board
from dse.models.make import Network
from tests.dse_base.faults import contents, failing, visible

SPEC = "name: case\noperator: FULLY_CONNECTED\ninput_channels: 4\noutput_channels: 2\n"


@pytest.fixture
def files(command):
    net = Network(0)
    Path("m.tflite").write_bytes(net.build(net.fully_connected(net.input((1, 4)), 2)))
    np.save("data.npy", np.zeros((8, 4), np.int8))
    Path("soft.tflite").symlink_to("m.tflite")
    Path("hard.tflite").hardlink_to("data.npy")


@pytest.mark.parametrize("out", ["m.tflite", "new/../m.tflite", "soft.tflite", "hard.tflite"])
@pytest.mark.parametrize(
    "line", ["compress m.tflite --max-flash 9k --data", "convert m.tflite --calibration"]
)
def test_force_overwrites_neither_the_model_nor_the_data(command, files, line, out):
    before = contents(Path())
    refusal = command(f"{line} data.npy -o {out} --force", 2).err
    assert "the model itself" in refusal or "an input of this command" in refusal
    assert contents(Path()) == before


def test_a_case_does_not_replace_its_specification(command):
    Path("spec.yaml").write_text(SPEC)
    command("models make spec.yaml -o .")
    Path("case.npz").write_text(SPEC)
    assert "an input of this command" in command("models make case.npz -o .", 2).err
    assert Path("case.npz").read_text() == SPEC


def test_a_board_is_not_copied_over_itself(command):
    command("boards new mine --like nucleo-f446re")
    before = contents(Path("mine"))
    assert "exists already" in command("boards new new/../mine --like ./mine", 2).err
    assert contents(Path("mine")) == before


def test_a_new_board_is_whole_or_absent_after_a_full_disk(tmp_path):
    like = boards.load("nucleo-f446re")
    for step in count():
        with failing("full disk", step) as fault:
            copy_board(like, tmp_path / "mine")
        if visible(tmp_path):
            break
        assert fault.happened
        assert not contents(tmp_path)
    assert contents(tmp_path / "mine").keys() == {"board.yaml", "clock.c", "platform.repl"}

"""The limits that a search takes from its period, its part and its board's memories."""

import pytest

import boards
import dse
from boards.scaffold import copy_board
from dse.study.candidates import prepare
from dse.study.experiment import load_experiment
from dse.study.setup import set_up
from tests.dse.simulated import SIX_POINTS, SimulatedBoard, simulate, write_model


def prepared(folder, updates):
    study = prepare(load_experiment({"model": write_model(folder)}, updates))
    return set_up(study, study.candidates[0])


def test_a_trial_that_does_not_keep_up_with_its_period_is_over_the_limit(tmp_path):
    updates = {"input.period": "1s", "space": SIX_POINTS, "search.trials": 2}
    for name, slowdown, state in (("fast", 1, "ok"), ("slow", 10_000, "over_limit")):
        board = SimulatedBoard(lambda *_, slowdown=slowdown: slowdown)
        run = simulate(tmp_path / name, updates, board=board).run
        assert {row["state"] for row in run.rows()} == {state}


def test_a_bare_part_keeps_enough_to_boot_unless_a_limit_is_set(tmp_path):
    def room(limits):
        manifest = prepared(tmp_path, {"board": "STM32G474xB", **limits}).manifest
        return manifest.sram_by_region["sram"] / 1024, manifest.board_flash_bytes / 1024

    assert room({}) == (127, 126)
    assert room({"limits.flash": "16M"}) == (127, 128)


def test_renode_does_not_search_in_memory_outside_the_chip(tmp_path):
    copy_board(boards.load("disco-f746ng"), mine := tmp_path / "mine", with_platform=True)
    facts = mine / "board.yaml"
    facts.write_text(facts.read_text().replace("0x20000000, size: 320k", "0xC0000000, size: 8M"))
    assert prepared(tmp_path, {"board": mine}).space.choices.arena_region == ("dtcm", "sram1")
    with pytest.raises(dse.InputError, match="0xc0000000, outside the chip"):
        prepared(tmp_path, {"board": mine, "space.arena_region": "sram"})

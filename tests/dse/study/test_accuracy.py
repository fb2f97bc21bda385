"""Accuracy as an objective and as a limit."""

import shutil

import numpy as np
import pytest

import dse
from dse import oracle
from dse.cli import main
from dse.compress import Compressor
from dse.limits import Limits
from dse.models.make import Network
from dse.results.runs import choosing
from dse_base.units import parse_accuracy
from tests.dse.simulated import PLAIN_ROW, SimulatedBoard, simulate

TRADING = {"objectives": ["latency", "sram", "accuracy"], "search.trials": 6}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Labels are the original's own answers, so it is always right."""
    folder, net = tmp_path_factory.mktemp("accuracy"), Network(1)
    x = net.fully_connected(net.input((1, 64), name="x"), 96, activation="relu")
    model = net.build(net.fully_connected(net.fully_connected(x, 64, activation="relu"), 4))
    (folder / "m.tflite").write_bytes(model)
    samples = np.random.default_rng(0).integers(-128, 128, (160, 64), np.int8)
    labels = [oracle.run(model, [sample[None]]).outputs[0].argmax() for sample in samples]
    np.savez(folder / "test.npz", x=samples, labels=labels)
    np.savez(folder / "bare.npz", x=samples)
    np.savez(folder / "fewer.npz", x=samples[:80], labels=labels[:80])
    return folder


def search(files, folder, updates, **options):
    updates = {"evaluation": files / "test.npz"} | updates
    return simulate(folder, updates, model=files / "m.tflite", **options).run


@pytest.fixture(scope="module")
def traded(files):
    return search(files, files, TRADING)


def test_every_recipe_is_tried_and_scored_as_its_own_model(traded, capsys):
    trials = traded.leaderboard(all=True)
    recipes = traded.contents.first.recipes
    assert set(trials.recipe) == {recipe.label for recipe in recipes}
    by_recipe = trials.groupby("recipe")
    assert by_recipe.accuracy.first()["original"] == 100 > recipes[-1].accuracy
    least_flash = by_recipe.flash_bytes.min()
    assert least_flash[recipes[-1].label] < 0.8 * least_flash["original"]
    assert {"original", recipes[-1].label} <= set(traded.leaderboard().recipe)
    study = traded.study()
    assert [d.name for d in study.directions] == ["MINIMIZE"] * 3 + ["MAXIMIZE"]
    assert [trial.values[3] for trial in study.trials] == list(trials.accuracy)
    assert main(["leaderboard", str(traded.path)]) == 0
    assert f"{recipes[-1].accuracy:.1f}%" in capsys.readouterr().out
    assert "Accuracy against flash" in traded.folder.report.read_text()


def test_an_export_carries_its_model_and_says_that_it_is_not_the_original(traded, files, tmp_path):
    assert traded.export(tmp_path / "plain")["recipe"] == "original"
    assert not (tmp_path / "plain/model.tflite").exists()
    lib, smallest = tmp_path / "lib", traded.contents.first.recipes[-1]
    assert traded.export(lib, min_accuracy=smallest.accuracy)["recipe"] == smallest.label
    assert (lib / "model.tflite").read_bytes() == traded.folder.read_model(smallest)
    for name in ("model.h", "README.md", "config.yaml"):
        assert "not the original" in (lib / name).read_text()
    again = dse.compile(lib / "model.tflite", tmp_path / "again", config=lib)
    assert all((lib / name).read_text() == text for name, text in again.library.sources.items())


def test_a_resume_scores_nothing_again_and_refuses_other_data(traded, files, tmp_path, monkeypatch):
    shutil.copytree(traded.path, tmp_path / "run")
    monkeypatch.delattr(Compressor, "score")
    board = SimulatedBoard()
    rows = search(
        files, tmp_path, TRADING | {"limits.accuracy": "100%", "search.trials": 7}, board=board
    ).rows()
    assert len(board.plans) == 1
    assert all((row["state"] == "ok") == (row["accuracy"] == 100) for row in rows)
    assert rows[-1]["state"] == "ok"
    with pytest.raises(dse.InputError, match="other evaluation data"):
        search(files, tmp_path, TRADING | {"evaluation": files / "fewer.npz"})


def test_a_flash_limit_that_only_int4_meets(traded, files, tmp_path):
    least = traded.leaderboard(all=True).groupby("recipe").flash_bytes.min()
    limits = {"flash": int(least.min()), "accuracy": "10%"}
    run = search(files, tmp_path, {"limits": limits, "search.trials": 1})
    assert run.pick()["recipe"] != "original"


def test_nothing_lossy_happens_unasked(files, tmp_path):
    rows = search(files, tmp_path, {"search.trials": 2}).rows()
    assert {(row["recipe"], row["accuracy"]) for row in rows} == {("original", 100)}
    assert not (tmp_path / "run/models").exists()


def test_accuracy_without_labels_is_refused(files, tmp_path):
    for data, message in ((None, "needs labelled samples"), (files / "bare.npz", "no labels")):
        with pytest.raises(dse.InputError, match=message):
            search(files, tmp_path, TRADING | {"evaluation": data})
    assert not (tmp_path / "run").exists()


def row(trial, recipe, accuracy, latency_ms, flash_bytes):
    figures = {"latency_ms": latency_ms, "cycles": latency_ms, "flash_bytes": flash_bytes}
    return PLAIN_ROW | figures | {"trial": trial, "recipe": recipe, "accuracy": accuracy}


ROWS = [row(0, "original", 80, 10, 900), row(1, "a", 81, 9, 700), row(2, "b", 75, 8, 500)]


@pytest.mark.parametrize(
    ("limits", "trial"),
    [
        ({}, 0),
        ({"flash": 1000}, 0),
        ({"flash": 800}, 1),
        ({"accuracy": 80}, 1),
        ({"accuracy": 75}, 2),
        ({"accuracy": 80, "flash": 1000}, 1),
    ],
)
def test_pick_gives_up_accuracy_only_when_told_or_forced(limits, trial):
    assert choosing.pick(ROWS, Limits(**limits), Limits())["trial"] == trial


def test_spellings_of_accuracy():
    assert {parse_accuracy(text) for text in ("85%", "85 %", 85, 0.85, "0,85", "85.0")} == {85}
    for text in (1, 0, "101%", True, "high", "-5"):
        with pytest.raises(ValueError, match="such as 85%"):
            parse_accuracy(text)
    with pytest.raises(dse.NoResultError, match=r"accuracy 9\.0 points short"):
        choosing.pick(ROWS, Limits(accuracy=90), Limits())

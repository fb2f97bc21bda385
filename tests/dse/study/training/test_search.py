"""Searches of architectures on Ray and Renode."""

import os
import shutil
import signal
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
import soundfile

import boards
import dse
from dse.cli import main
from dse.errors import InputError, NoResultError
from dse_base.yaml_file import dump_yaml, read_yaml
from tests.dse.test_end_to_end import driver, emulator  # noqa: F401
from tests.stand_ins.board import FakeBoard

pytestmark = pytest.mark.slow


def write_search(folder, build="build", train="train", **options):
    random = np.random.default_rng(0)
    labels = random.integers(3, size=500)
    samples = (random.normal(size=(3, 16))[labels] + random.normal(size=(500, 16))).astype("f4")
    np.savez(folder / "train.npz", x=samples[:300], labels=labels[:300])
    np.savez(folder / "test.npz", x=samples[300:], labels=labels[300:])
    shutil.copy(Path(__file__).with_name("functions.py"), folder / "night.py")
    experiment = {
        "model": {"build": f"night.py:{build}", "train": f"night.py:{train}", **options},
        "calibration": "train.npz",
        "evaluation": "test.npz",
        "limits": {"flash": "32k"},
    }
    (path := folder / "night.yaml").write_text(dump_yaml(experiment))
    return path


def lines_of(path):
    return path.read_text().splitlines() if path.exists() else []


def test_a_search_survives_a_kill_and_is_exported(tmp_path, capsys):
    experiment, out = write_search(tmp_path, train="train_pruned"), tmp_path / "run"
    with driver(tmp_path, "-o", out, "-u", "search.workers=1", experiment=experiment) as first:
        first.wait_for(" ms modelled")
        first.process.send_signal(signal.SIGKILL)
        first.process.wait()
    stored = min(out.glob("architectures/*.onnx"))
    written = stored.stat().st_mtime_ns

    run = dse.run(experiment, out=out, progress=False)
    board = run.leaderboard(all=True).set_index("param_width")
    assert board.state.to_dict() == {4: "ok", 12: "ok", 32: "pruned"}
    assert stored.stat().st_mtime_ns == written
    assert "4000" not in (tmp_path / "trainings").read_text()
    (absent,) = run.contents.absent
    assert (absent.cause, "width=4000" in absent.reason) == ("fit", True)
    scored = run.contents.first.recipes[0]
    assert (scored.samples, scored.kept_back.samples) == (100, 100)
    assert board.kept_back_accuracy[12] > 70
    assert {trial.params["width"] for trial in run.study().trials} == {4, 12, 32}
    assert set(pd.read_csv(out / "leaderboard.csv").param_width) == {4, 12, 32}

    imports = lines_of(tmp_path / "imports")
    assert str(os.getpid()) not in imports
    assert main(["leaderboard", str(out), "--all"]) == main(["report", str(out)]) == 0
    assert "kept back" in capsys.readouterr().out
    run.export(tmp_path / "lib", trial=int(board.trial[12]))
    assert read_yaml(tmp_path / "lib/config.yaml")["model"]["parameters"] == {"width": 12}
    whole = dse.evaluate(tmp_path / "lib/model.tflite", tmp_path / "test.npz").accuracy
    assert whole == pytest.approx((board.accuracy[12] + board.kept_back_accuracy[12]) / 2)
    assert lines_of(tmp_path / "imports") == imports

    with (tmp_path / "night.py").open("a") as file:
        file.write("EPOCHS = 2\n")
    with pytest.raises(InputError, match=r"night\.py has changed"):
        dse.run(experiment, out=out)


def test_each_kind_of_fault_fails_its_trial_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("dse.study.training.search._MOST_FAILURES", 99)
    experiment = write_search(tmp_path, "build_faulty", "train_faulty", timeout="15s")
    run = dse.run(experiment, out=tmp_path / "run", progress=False)
    board = run.leaderboard(all=True).set_index("param_fault")
    assert board.state["none"] == "ok"
    causes = {
        "exception": "ZeroDivisionError",
        "nan": "nan at step 3",
        "slow": "took more than 15",
        "crash": "died",
        "operator": "Hardmax",
        "weights": "NaN",
    }
    for fault, words in causes.items():
        assert (board.state[fault], words in board.error[fault]) == ("failed", True), fault
    log = run.folder.log(board.trial["exception"]).read_text()
    assert "=what the user printed" in log
    assert "in train_faulty" in log


def test_failures_in_a_row_stop_the_run_and_a_mended_file_starts_anew(tmp_path):
    experiment, out = write_search(tmp_path, train="train_never"), tmp_path / "run"
    with pytest.raises(NoResultError, match=r"(?s)trials in a row failed.*RuntimeError: no data"):
        dse.run(experiment, {"search.workers": 1}, out=out, progress=False)
    run = dse.run(write_search(tmp_path), {"search.trials": 1}, out=out, progress=False)
    assert list(run.leaderboard(all=True).state) == ["ok"]


def test_front_ends_on_two_chips_are_confirmed_and_started_from(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    experiment = write_search(tmp_path, "build_listener", "leave_untrained")
    for label, turn in enumerate((0.1, 0.6, 1.2)):
        (folder := tmp_path / f"tones/{label}").mkdir(parents=True)
        for number in range(4):
            soundfile.write(
                folder / f"{number}.wav", np.sin(turn * np.arange(384) + number) / 2, 16000
            )
    updates = {
        **dict.fromkeys(("calibration", "evaluation"), tmp_path / "tones"),
        "board": ["nucleo-l4r5zi", "nucleo-u575zi"],
        "clock": "80MHz",
        "accept_loss": True,
        "search.trials": 1,
    }
    first = dse.run(experiment, updates, out=tmp_path / "first", progress=False)
    (row,) = first.rows()
    assert (row["state"], row["board"]) == ("ok", "nucleo-u575zi")
    assert first.contents.first.identity.input.front_end.high_hz == row["param_high_hz"]
    assert [each.cause for each in first.contents.absent] == ["beaten"]

    with (
        TemporaryDirectory() as short,  # a socket's path has a limit
        closing(FakeBoard(boards.load("nucleo-l4r5zi"), Path(short), "desk")) as board,
    ):
        (farm := tmp_path / "farm.yaml").write_text(dump_yaml({"boards": [board.farm_entry()]}))
        updates |= {"board": "nucleo-l4r5zi", "search.seed": 1}
        dse.run(experiment, updates, out=tmp_path / "next", start_from=first.path, progress=False)
        run = dse.run(
            experiment, updates | {"confirm": farm}, out=tmp_path / "next", progress=False
        )
    assert [(each["timing"], each["param_high_hz"]) for each in run.rows()] == [
        (timing, row["param_high_hz"]) for timing in ("modelled", "measured")
    ]

"""The real thing: Optuna, Ray, the Arm compiler and Renode."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pytest

import boards
import dse
from dse.cli import main
from experiments.motor.__main__ import write_example
from hil.setup import renode
from tests.dse.simulated import write_model
from tests.stand_ins.board import FakeBoard
from tests.tools import need

PATIENCE_SECONDS = 600  # against a hang only


@pytest.fixture(autouse=True)
def emulator():
    need(renode.find(), "Renode: run `dse setup`")


class Driver:
    """A `dse run` whose every descendant can be found again, by a mark in its environment."""

    def __init__(self, folder, arguments, prefix, experiment):
        self.mark, self.log = uuid.uuid4().hex, folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*prefix, sys.executable, "-m", "dse", "run", experiment, *arguments],
                cwd=folder,
                env=os.environ | {"DSE_TEST_MARK": self.mark, "SPT_NOENV": "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self._descendants = set()

    def wait_for(self, text):
        def printed():
            assert self.process.poll() is None, self.log.read_text()
            return text in self.log.read_text()

        wait_until(printed)
        self._descendants |= set(psutil.Process(self.process.pid).children(recursive=True))

    def alive(self):
        marked = {
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("DSE_TEST_MARK") == self.mark
        }
        found = []
        for process in marked | self._descendants:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found


@contextmanager
def driver(folder, *arguments, prefix=(), experiment="vww.yaml"):
    started = Driver(folder, arguments, prefix, experiment)
    try:
        yield started
        wait_until(lambda: not started.alive(), 60, started.alive)
    finally:
        for process in started.alive():
            with suppress(psutil.NoSuchProcess):
                process.kill()


def wait_until(condition, seconds=PATIENCE_SECONDS, explain=str):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.2)


def test_a_short_run_of_a_small_model(tmp_path):
    updates = [f"model={write_model(tmp_path)}", "search.trials=2", "search.workers=1"]
    with driver(tmp_path, "-u", *updates) as run:
        assert run.process.wait(PATIENCE_SECONDS) == 0, run.log.read_text()
    assert [row["state"] for row in dse.load_run(tmp_path / "runs/vww").rows()] == ["ok", "ok"]


@pytest.mark.slow
def test_a_short_run_of_the_real_model(shared, tmp_path, capsys):
    model = shared / "models/int8/mcunet-vww1.tflite"
    with driver(tmp_path, "-u", f"model={model}", "-u", "search.trials=4") as run:
        assert run.process.wait(PATIENCE_SECONDS) == 0, run.log.read_text()
    folder = tmp_path / "runs/vww"
    rows = dse.load_run(folder).rows()
    assert [(row["state"], row["timing"]) for row in rows] == [("ok", "modelled")] * 4
    assert [(row["n_patches"], row["split_index"]) for row in rows[:2]] == [(1, 0), (2, 5)]
    assert min(row["cycles"] for row in rows) < 35_000_000
    assert min(row["sram_bytes"] for row in rows) < 60_000
    assert all(row["instructions"] < row["cycles"] for row in rows)

    assert main(["pick", str(folder), "--max-sram", "60000", "--json"]) == 0
    chosen = json.loads(capsys.readouterr().out)
    assert main(["export", str(folder), "--max-sram", "60000", "-o", str(tmp_path / "lib")]) == 0
    assert str(chosen["arena_bytes"]) in (tmp_path / "lib/model.h").read_text()


@pytest.mark.slow
def test_every_way_of_stopping_resumes_and_leaves_no_process(tmp_path):
    np.save(tmp_path / "in.npy", np.random.default_rng(0).integers(-128, 128, (1, 24, 24, 3), "i1"))
    arguments = ["-u", f"model={write_model(tmp_path)}", "-u", "inputs=in.npy", "-u", "clock=80MHz"]
    kept = []

    def check_nothing_is_lost(log):
        records = dse.load_run(tmp_path / "runs/vww").folder.read_records()
        assert records[: len(kept)] == kept
        assert len(records) >= len(kept) + log.read_text().count("] trial ")
        assert "Traceback" not in log.read_text()
        kept[:] = records

    for send, number, status in [
        (os.killpg, signal.SIGINT, 130),  # as a terminal sends Ctrl-C: to the whole group
        (os.kill, signal.SIGKILL, -signal.SIGKILL),
    ]:
        with driver(tmp_path, *arguments) as run:
            run.wait_for("] trial ")
            send(run.process.pid, number)
            assert run.process.wait(PATIENCE_SECONDS) == status
        check_nothing_is_lost(run.log)

    with driver(tmp_path, *arguments, prefix=["nohup"]) as run:
        run.wait_for("] trial ")
        os.killpg(run.process.pid, signal.SIGHUP)
        run.wait_for(f"] trial {len(kept) + 4}:")
        run.process.terminate()
        assert run.process.wait(PATIENCE_SECONDS) == 130
    check_nothing_is_lost(run.log)

    total = len(kept) + 2
    with driver(tmp_path, *arguments, "-u", f"search.trials={total}") as run:
        assert run.process.wait(PATIENCE_SECONDS) == 0
    check_nothing_is_lost(run.log)
    assert len({record.code_key for record in kept}) == len(kept) == total
    assert {record.outcome for record in kept} == {"exact"}


@pytest.mark.slow
def test_a_search_in_renode_is_confirmed_on_a_board(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    arguments = ["-u", f"model={write_model(tmp_path)}", "-u", "search.trials=4"]
    arguments += ["-u", "confirm={farm: farm.yaml, neighbours: 1}"]
    with (
        TemporaryDirectory() as short,  # a socket's path has a limit
        closing(FakeBoard(boards.load("nucleo-l4r5zi"), Path(short), "desk")) as board,
    ):
        farm = {"timeout": "60s", "boards": [board.farm_entry()]}
        (tmp_path / "farm.yaml").write_text(json.dumps(farm))
        board.faults.add("failed flash")
        with driver(tmp_path, *arguments) as run:
            assert run.process.wait(PATIENCE_SECONDS) == 0, run.log.read_text()
    rows = dse.load_run(tmp_path / "runs/vww").rows()
    assert {(row["state"], row["timing"], row["station"]) for row in rows[4:]} == {
        ("ok", "measured", "desk")
    }
    assert {row["confirms"] for row in rows[4:]} >= {r["trial"] for r in rows[:4] if r["pareto"]}
    for row in rows[4:]:  # the stand-in's counter is priced as Renode's is
        assert row["cycles"] == pytest.approx(rows[row["confirms"]]["cycles"], rel=0.01)
    assert "measured ms" in run.log.read_text()
    assert "farm-events.jsonl" in run.log.read_text()


@pytest.mark.slow
def test_the_example_of_a_choice_runs_each_trial_on_its_own_chip(tmp_path):
    write_example(tmp_path / "motor")
    updates = {"board": ["nucleo-h7a3zi", "STM32G431KB"], "search.trials": 4}
    run = dse.run(tmp_path / "motor/motor.yaml", updates, out=tmp_path / "run", progress=False)
    rows = run.leaderboard(all=True)
    assert set(rows.state) == {"ok"}
    assert set(rows.board) == {"nucleo-h7a3zi", "STM32G431xB"}
    assert (rows.cycles / rows.predicted_cycles).between(0.9, 1.1).all()

import csv
import json
import shutil
import sqlite3
from contextlib import closing

import optuna
import pytest

import dse
from dse import oracle
from dse.cli import main
from dse.limits import Limits
from dse.results.runs import choosing
from dse_base.yaml_file import read_yaml
from tests.dse.simulated import PLAIN_ROW, SimulatedBoard, simulate, write_model
from tests.dse_base.faults import contents


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    board = SimulatedBoard(trouble={4: "mismatch", 5: "build"})
    return simulate(tmp_path_factory.mktemp("run"), {"search.trials": 10}, board=board).run, board


@pytest.fixture
def moved(searched, tmp_path):
    return shutil.copytree(searched[0].path, tmp_path / "ein Lauf ü 100%?#")


def row(trial, latency_ms, sram_bytes, flash_bytes=1000):
    figures = {"latency_ms": latency_ms, "sram_bytes": sram_bytes, "flash_bytes": flash_bytes}
    return PLAIN_ROW | figures | {"trial": trial}


ROWS = [row(0, 100, 90_000), row(1, 110, 30_000), row(2, 150, 26_000, 500), row(3, 400, 25_000)]


@pytest.mark.parametrize(
    ("limits", "trial"),
    [
        ({}, 1),
        ({"sram": "1M"}, 0),
        ({"sram": 29_999}, 2),
        ({"sram": 30_000}, 1),
        ({"flash": 500}, 2),
        ({"latency": "150ms"}, 2),
        ({"latency": "150ms", "sram": "1M"}, 0),
    ],
)
def test_pick(limits, trial):
    rows = [row | {"timing": "measured"} for row in ROWS]
    assert choosing.pick(rows, Limits(**limits), Limits())["trial"] == trial


def test_the_experiments_limits_hold_until_replaced():
    experiment = Limits(sram=26_000)
    assert choosing.pick(ROWS, Limits(), experiment)["trial"] == 2
    assert choosing.pick(ROWS, Limits(sram="1M"), experiment)["trial"] == 0
    with pytest.raises(dse.NoResultError, match=r"misses:\n  trial 3: .*\(SRAM 25.0% over\)"):
        choosing.pick(ROWS, Limits(sram=20_000), Limits())


@pytest.mark.parametrize(
    ("latency", "rough", "trial"),
    [("170ms", False, 2), ("155ms", False, 1), ("170ms", True, 1), ("112ms", True, 0)],
)
def test_a_deadline_is_met_with_headroom_where_a_trial_has_it(latency, rough, trial):
    rows = [row | {"rough": rough} for row in ROWS]
    assert choosing.pick(rows, Limits(latency=latency), Limits())["trial"] == trial


def test_a_deadline_with_too_little_headroom_warns(searched, tmp_path, recwarn):
    run = searched[0]
    run.pick(max_latency="1s")
    assert not [w for w in recwarn if w.category is dse.ModelledLatencyWarning]
    tight = run.leaderboard().latency_ms.min() * 1.03
    with pytest.warns(dse.ModelledLatencyWarning, match="3% of headroom"):
        run.export(tmp_path / "out", max_latency=f"{tight}ms")
    stored = Limits(**read_yaml(tmp_path / "out/config.yaml")["limits"])
    assert stored.latency == pytest.approx(tight / 1000)


def test_rough_figures_say_so_wherever_they_show(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("boards.Board.rough", True)
    run = simulate(tmp_path, {"search.trials": 1}).run
    assert run.leaderboard().rough.all()
    for line in (f"pick {run.path}", f"export {run.path} -o {tmp_path}/lib"):
        assert main(line.split()) == 0
        assert "modelled, rough" in capsys.readouterr().out
    assert "rough timing" in run.folder.report.read_text()
    assert "**Rough**" in (tmp_path / "lib/README.md").read_text()


def test_the_csv(searched):
    with searched[0].folder.leaderboard.open() as file:
        rows = list(csv.DictReader(file))
    promised = "trial state pareto latency_ms cycles instructions timing sram_bytes flash_bytes "
    assert set(f"{promised} n_patches split_index inplace board error".split()) <= set(rows[0])
    assert [int(row["trial"]) for row in rows] == list(range(10))
    assert rows[0]["cycles"].isdecimal()
    assert rows[5]["cycles"] == ""
    assert rows[4]["error"].startswith("'=layer 2")


def test_a_moved_run_exports_the_bytes_that_ran(searched, moved, tmp_path):
    run = dse.load_run(moved)
    assert run.leaderboard().equals(searched[0].leaderboard())
    assert len(run.study().trials) == 10
    chosen = run.export(tmp_path / "out")
    for name, text in searched[1].sources[chosen["trial"]].items():
        assert (tmp_path / "out" / name).read_bytes() == text.encode()
    figures = read_yaml(tmp_path / "out/config.yaml")["figures"]
    assert (figures["cycles"], figures["timing"]) == (chosen["cycles"], "modelled")
    assert (figures["compiler"], figures["clock_hz"]) == (chosen["compiler"], 120_000_000)

    dse.compile(moved / "model.tflite", tmp_path / "again", config=tmp_path / "out/config.yaml")
    for path in (tmp_path / "out").glob("*.[ch]"):
        assert (tmp_path / "again" / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", ["model", "kws"])
def test_an_export_needs_nothing_of_todays_generator(moved, tmp_path, monkeypatch, name):
    run = dse.load_run(moved)
    run.export(before := tmp_path / "before", trial=1, name=name)
    again = dse.compile(moved / "model.tflite", tmp_path / "again", config=before).folder
    for path in (*before.rglob("*.[ch]"), before / f"{name}.mk"):
        assert path.read_bytes() == (again / path.relative_to(before)).read_bytes(), path.name

    for function in ("load", "plan", "generate", "generate_selftest"):
        monkeypatch.delattr(f"codegen.{function}")
    monkeypatch.delattr("dse.oracle.run")
    dse.load_run(moved).export(after := tmp_path / "after", trial=1, name=name)
    assert contents(after) == contents(before)
    assert "every tensor" in (after / f"{name}_selftest.c").read_text()
    assert "every layer computes the right bytes" in (after / "README.md").read_text("utf-8")


def test_self_tests_take_little_disk_and_one_pass_of_the_oracle(tmp_path, monkeypatch):
    calls, real = [], oracle.run
    monkeypatch.setattr(oracle, "run", lambda *arguments: calls.append(1) or real(*arguments))
    folder = simulate(tmp_path, {"search.trials": 4}).run.folder
    details = [folder.read_detail(trial) for trial in range(4)]
    assert len(calls) == details[0].usage.selftest_inputs
    digests = {detail.selftest["model_selftest.c"] for detail in details}
    assert sum((folder.path / f"code/{d[:32]}.gz").stat().st_size for d in digests) < 4 * 2500


def test_an_export_into_the_run_leaves_its_model_alone(moved, tmp_path):
    before = contents(moved)
    manifest = json.loads(before["run.json"]) | {"converted": True}
    (moved / "run.json").write_text(json.dumps(manifest))
    dse.load_run(moved).export(moved, force=True)
    dse.compile(write_model(tmp_path, seed=1), moved, force=True)
    assert (moved / "model.tflite").read_bytes() == before["model.tflite"]


def test_a_resumed_run_leaves_no_partial_file(searched, tmp_path):
    folder = shutil.copytree(searched[0].path, tmp_path / "run")
    for place in (folder, folder / "code", folder / "trials"):
        (place / ".0.gz.0123456789ab.partial").write_bytes(b"half")
    simulate(tmp_path, {"search.trials": 10})
    assert not list(folder.rglob("*.partial"))


def test_a_run_does_not_overwrite_its_own_input(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        simulate(tmp_path, board=SimulatedBoard(trouble={0: KeyboardInterrupt()}))
    model = write_model(tmp_path / "run", "pareto.png")
    with pytest.raises(dse.InputError, match=r"pareto\.png is an input"):
        simulate(tmp_path, model=model)
    assert model.read_bytes() == (tmp_path / "small.tflite").read_bytes()


@pytest.mark.parametrize(
    "pattern", ["run.json", "study.db", "model.tflite", "code/*", "trials/*.gz"]
)
def test_damage_is_named(moved, tmp_path, pattern):
    for path in moved.glob(pattern):
        path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(dse.InputError, match=pattern.split("/")[0]):
        dse.load_run(moved).export(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def forget_late_trials(study):
    with closing(sqlite3.connect(study)) as database, database:
        database.execute("DELETE FROM trials WHERE number > 5")


@pytest.mark.parametrize(
    "damage",
    [lambda study: study.write_bytes(b""), lambda study: study.unlink(), forget_late_trials],
)
def test_a_damaged_study_destroys_no_other_file(searched, tmp_path, damage):
    folder = shutil.copytree(searched[0].path, tmp_path / "run")
    damage(folder / "study.db")
    before = {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}
    run, other = dse.load_run(folder), write_model(tmp_path, "other.tflite", seed=1)
    for action in (run.report, run.study, lambda: simulate(tmp_path, model=other)):
        with pytest.raises(dse.InputError, match=r"study\.db .*restore it"):
            action()
    assert before == {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_lost_trial_files_block_neither_the_report_nor_new_trials(searched, tmp_path):
    folder = shutil.copytree(searched[0].path, tmp_path / "run")
    (folder / "trials/1.json.gz").unlink()
    for path in folder.glob("code/*"):
        path.write_bytes(b"")
    run = simulate(tmp_path, {"search.trials": 11}).run
    assert "not to be exported: 1." in run.folder.report.read_text()
    assert run.export(tmp_path / "out", trial=10)["trial"] == 10


def test_a_newer_format_is_refused(moved):
    (moved / "run.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(dse.InputError, match=r"has format 3.*upgrade dse"):
        dse.load_run(moved)


def test_the_study_opens_in_optuna_dashboard(searched):
    from wsgiref.util import setup_testing_defaults

    from optuna_dashboard import wsgi

    request, statuses = {"PATH_INFO": "/api/studies/1"}, []
    setup_testing_defaults(request)
    application = wsgi(f"sqlite:///{searched[0].folder.study}")
    study = json.loads(b"".join(application(request, lambda status, *_: statuses.append(status))))
    assert statuses == ["200 OK"]
    assert len(study["trials"]) == 10


def test_the_study_reads_back_through_plain_optuna(searched):
    run = searched[0]
    study = optuna.load_study(study_name="dse", storage=f"sqlite:///{run.folder.study}")
    for trial, row in zip(study.trials, run.rows(), strict=True):
        config = run.config(row["trial"])
        assert trial.params["n_patches"] == trial.user_attrs["n_patches"] == config.n_patches
        kernels = {name: v for name, v in trial.params.items() if name.startswith("kernels.")}
        assert kernels
        assert kernels.items() <= {f"kernels.{i}": v for i, v in config.kernels.items()}.items()

import errno
import os
import re

import pytest
from optuna.samplers import NSGAIISampler
from sqlalchemy import Engine, event

import codegen
import dse
import hil
from codegen import Config
from dse.errors import InputError, NoResultError
from dse.results.run import load_run
from dse.study import proposer
from tests.dse.simulated import (
    SIX_POINTS,
    SimulatedBoard,
    distortion,
    simulate,
    small_model,
    write_model,
)

SAMPLERS = ["guided", "tpe", "nsga2", "random", "grid"]


def configs(board):
    return [plan.config for plan in board.plans]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_same_seed_gives_the_same_trials_whichever_build_ends_first(tmp_path, sampler):
    boards = [SimulatedBoard(distortion(2), newest_first=flag) for flag in (False, True)]
    for number, board in enumerate(boards):
        run = simulate(tmp_path / str(number), {"search.sampler": sampler}, board=board).run
    assert configs(boards[0]) == configs(boards[1])
    assert len({str(sources) for sources in boards[0].sources}) == 8
    first, second = run.rows()[:2]
    assert (first["n_patches"], first["inplace"], first["streams"]) == (1, "false", 0)
    assert (second["n_patches"], second["split_index"], second["streams"]) == (2, 5, 0)
    assert len(run.study().trials) == 8


def test_the_standard_builds_come_first_on_many_boards_too(tmp_path):
    board = SimulatedBoard(newest_first=True)
    board.capacity = 4
    rows = simulate(tmp_path, {"search.trials": 5}, board=board).run.rows()
    assert [row["origin"] for row in rows] == ["baseline", "tinyengine", "planned", *["guided"] * 2]


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_six_points_end_after_six(tmp_path, sampler):
    board = SimulatedBoard()
    updates = {"space": SIX_POINTS, "search.trials": 50, "search.sampler": sampler}
    finished = simulate(tmp_path, updates, board=board)
    assert finished.reason == "the space is exhausted: all 6 of its points have run"
    points = {(row["n_patches"], row["inplace"] == "false") for row in finished.run.rows()}
    assert len(board.plans) == len(points) == 6
    assert simulate(tmp_path, updates, board=board).reason == finished.reason
    assert len(board.plans) == 6


def test_configs_with_the_same_c_count_as_one(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "codegen.generate", lambda plan, notes=(): {"model.c": str(plan.config.n_patches)}
    )
    space = SIX_POINTS | {"opt_level": ["O2", "Os"]}
    rows = simulate(tmp_path, {"space": space, "search.trials": 50}).run.rows()
    assert sorted((row["n_patches"], row["opt_level"]) for row in rows) == [
        (count, level) for count in (1, 2, 3) for level in ("O2", "Os")
    ]


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("sampler", ["guided", "nsga2"])
def test_a_point_that_cannot_fit_costs_no_build_and_no_budget(tmp_path, sampler):
    board = SimulatedBoard()
    run = simulate(tmp_path, {"limits.sram": "12k", "search.sampler": sampler}, board=board).run
    assert run.contents.first.baseline.layout.sram_bytes > 12 * 1024
    assert [row["state"] for row in run.rows()] == ["ok"] * 8
    assert max(plan.sram_bytes for plan in board.plans) <= 12 * 1024


def test_when_nothing_fits_nothing_is_built(tmp_path):
    with pytest.raises(NoResultError, match=r"(?s)Nothing in the space fits.*nearest miss.*\d"):
        simulate(tmp_path, {"limits.sram": 500})
    assert not (tmp_path / "run").exists()


def test_only_the_least_of_all_is_called_the_least(tmp_path):
    with pytest.raises(NoResultError) as refusal:
        simulate(tmp_path, {"limits.sram": 500, "space": SIX_POINTS})
    assert str(refusal.value).count("The least is") == 1
    least = int(re.search(r"least is ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    graph = codegen.load(small_model())
    parts = [Config(n_patches=n, split_index=2 * (n > 1), streams="none") for n in (1, 2, 3)]
    assert least == min(codegen.front(graph, part)[0].sram_bytes for part in parts)


@pytest.mark.parametrize("sampler", ["guided", "random"])
def test_a_limit_between_the_stack_and_its_bound_gets_a_trial(tmp_path, sampler):
    graph = codegen.load(small_model())
    least = codegen.front(graph)[0].sram_bytes
    updates = {"limits.sram": least - 100, "search.sampler": sampler, "search.trials": 1}
    rows = simulate(tmp_path, updates, board=SimulatedBoard(unused_stack=290)).run.rows()
    assert [row["state"] for row in rows] == ["ok"]


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize("sampler", ["guided", "tpe"])
@pytest.mark.parametrize("share_of_flash", [2, 0.8])
def test_a_search_tries_what_compile_gives(tmp_path, sampler, share_of_flash):
    flash = int(codegen.plan(codegen.load(small_model())).flash_bytes * share_of_flash)
    compiled = dse.compile(write_model(tmp_path), tmp_path / "lib", max_flash=flash)
    board = SimulatedBoard()
    updates = {"limits.flash": flash, "search.sampler": sampler, "search.trials": 3}
    rows = simulate(tmp_path, updates, board=board).run.rows()
    assert rows[board.sources.index(compiled.library.sources)]["state"] == "ok"


def test_bad_trials_never_rank_and_the_run_goes_on(tmp_path):
    board = SimulatedBoard(trouble={2: "build", 3: "mismatch"})
    run = simulate(tmp_path, board=board).run
    rows = run.rows()
    assert [row["state"] for row in rows] == ["ok", "ok", "failed", "mismatch", *["ok"] * 4]
    assert not rows[3]["pareto"]
    assert "hard fault" in rows[2]["error"]
    assert "hard fault" in run.folder.log(2).read_text()
    best = {trial.number for trial in run.study().best_trials}
    assert set(run.leaderboard().trial) <= best <= {0, 1, 4, 5, 6, 7}
    with pytest.raises(InputError, match="only exact trials"):
        run.export(tmp_path / "out", trial=3)


@pytest.mark.slow
def test_a_trial_lost_to_the_farm_changes_nothing(tmp_path):
    calm = simulate(tmp_path / "calm").run
    rough = simulate(tmp_path / "rough", board=SimulatedBoard(trouble={1: "farm", 4: "farm"})).run
    assert rough.rows() == calm.rows()
    with pytest.raises(hil.FarmExhausted, match="no reply"):
        simulate(tmp_path, board=SimulatedBoard(trouble=dict.fromkeys(range(99), "farm")))


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("sampler", ["guided", "nsga2", "random"])
def test_an_interrupted_run_resumes_and_builds_nothing_twice(tmp_path, sampler):
    first, second = SimulatedBoard(trouble={5: KeyboardInterrupt()}), SimulatedBoard()
    with pytest.raises(KeyboardInterrupt):
        simulate(tmp_path, {"search.sampler": sampler}, board=first)
    before = load_run(tmp_path / "run").folder.read_records()
    assert len(before) == (tmp_path / "run/leaderboard.csv").read_text().count("\n") - 1 == 5
    after = simulate(tmp_path, {"search.sampler": sampler}, board=second).run.folder.read_records()
    assert after[:5] == before
    assert len(second.plans) == 3
    assert len({record.code_key for record in after}) == 8


def test_a_full_disk_loses_no_finished_trial(tmp_path, monkeypatch):
    before = simulate(tmp_path, {"search.trials": 3}).run.folder.read_records()

    def fill_up(*trial):
        monkeypatch.setattr(os, "fsync", no_space)
        return SimulatedBoard.submit(board, *trial)

    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    board = SimulatedBoard()
    board.submit = fill_up
    with pytest.raises(OSError, match="No space left"):
        simulate(tmp_path, board=board)
    monkeypatch.undo()
    assert not list(tmp_path.rglob("*.partial"))
    after = simulate(tmp_path).run.folder.read_records()
    assert (after[:3], len(after)) == (before, 8)


def test_space_and_limits_may_change_between_resumes(tmp_path):
    simulate(tmp_path, {"space": SIX_POINTS, "search.trials": 3})
    rows = simulate(tmp_path, {"limits.sram": "12k", "search.sampler": "tpe"}).run.rows()
    assert (rows[0]["state"], rows[-1]["state"], len(rows)) == ("over_limit", "ok", 8)


def test_the_time_budget_counts_over_resumes(tmp_path):
    simulate(tmp_path, {"search.trials": 2})
    finished = simulate(tmp_path, {"search.time": "1ms"})
    assert "time" in finished.reason
    assert len(finished.run.rows()) == 2


def test_a_folder_is_never_mixed(tmp_path):
    simulate(tmp_path, {"search.trials": 1})
    before = contents(tmp_path / "run")
    for updates, message in [
        ({"model": write_model(tmp_path, "new.tflite", seed=1)}, "another model.*--out.*--from"),
        ({"board": "nucleo-f446re"}, r"another board \(nucleo-l4r5zi; now nucleo-f446re\)"),
        ({"clock": "80MHz"}, r"another clock \(120 MHz; now 80 MHz\)"),
        ({"toolchain.cflags": "-fno-inline"}, "other compiler flags"),
        ({"input.delivery": "rows"}, "other input options"),
        ({"objectives": ["latency", "sram", "flash"]}, "other objectives"),
    ]:
        with pytest.raises(InputError, match=message):
            simulate(tmp_path, updates)
    assert contents(tmp_path / "run") == before


def test_a_run_with_no_trial_yet_takes_other_settings(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        simulate(
            tmp_path, {"clock": "8MHz"}, board=SimulatedBoard(trouble={0: KeyboardInterrupt()})
        )
    rows = simulate(tmp_path, {"clock": "80MHz", "search.trials": 1}).run.rows()
    assert [row["clock_hz"] for row in rows] == [80_000_000]


def test_a_folder_of_the_users_is_left_alone(tmp_path):
    mine = write_model(tmp_path / "run", "model.tflite", seed=1)
    with pytest.raises(InputError, match="exists and is not a run"):
        simulate(tmp_path)
    assert list(mine.parent.iterdir()) == [mine]


def test_a_run_in_progress_can_be_read_but_not_run_again(tmp_path):
    seen = []

    class Watched(SimulatedBoard):
        def wait(self):
            seen.append(len(load_run(tmp_path / "run").leaderboard(all=True)))
            with pytest.raises(InputError, match=f"in use by process {os.getpid()} on"):
                simulate(tmp_path)
            return super().wait()

    simulate(tmp_path, {"search.trials": 3}, board=Watched())
    assert seen == [0, 1, 2]


@pytest.mark.slow
def test_flash_as_an_objective_finds_smaller_code(tmp_path):
    def least_flash(name, objectives):
        run = simulate(tmp_path / name, {"objectives": objectives, "search.trials": 10}).run
        return run.leaderboard().flash_bytes.min()

    assert least_flash("3", ["latency", "sram", "flash"]) < least_flash("2", ["latency", "sram"])


@pytest.mark.slow
def test_the_arena_goes_where_it_is_fastest(tmp_path):
    board = SimulatedBoard()
    run = simulate(tmp_path, {"board": "nucleo-h743zi", "search.trials": 12}, board=board).run
    assert {row["arena_region"] for row in run.rows()} == set(run.contents.first.sram_by_region)


@pytest.mark.slow
def test_a_retrained_model_needs_few_trials(tmp_path):
    def fastest(name, trials, **options):
        board = SimulatedBoard(distortion(2))
        run = simulate(tmp_path / name, {"search.trials": trials}, board=board, **options).run
        return run.leaderboard().cycles.min()

    retrained = write_model(tmp_path, "retrained.tflite", seed=1)
    first = fastest("first", 24)
    warm = fastest("warm", 3, model=retrained, start_from=tmp_path / "first/run")
    assert warm <= first * 1.02
    assert warm < fastest("cold", 3, model=retrained)
    with pytest.raises(InputError, match="another architecture: layer 1 was"):
        other = write_model(tmp_path, "wide.tflite", width=32)
        fastest("other", 3, model=other, start_from=tmp_path / "first/run")


@pytest.mark.slow
def test_a_long_run_shows_the_sampler_a_bounded_past(tmp_path, monkeypatch):
    monkeypatch.setattr(proposer, "MEMORY", 6)
    sizes, parents = [], []
    breed = NSGAIISampler.sample_relative

    def watched(sampler, study, trial, search_space):
        sizes.append(len(study.trials))
        parents.append(sampler.get_population(study, 0))
        return breed(sampler, study, trial, search_space)

    monkeypatch.setattr(NSGAIISampler, "sample_relative", watched)
    run = simulate(tmp_path, {"search.trials": 40, "search.sampler": "nsga2"}).run
    assert len(run.rows()) == 40
    assert max(sizes) < 25
    assert all(parents[8:])


@pytest.mark.slow
def test_a_study_that_cannot_grow_is_a_full_disk(tmp_path):
    before = simulate(tmp_path, {"search.trials": 2}).run.folder.read_records()

    def cap(connection, _):
        connection.execute("PRAGMA max_page_count = 1")  # SQLite raises it to the present size

    event.listen(Engine, "connect", cap)
    try:
        with pytest.raises(OSError, match=r"disk is full.*study\.db"):
            simulate(tmp_path)
    finally:
        event.remove(Engine, "connect", cap)
    after = simulate(tmp_path).run.folder.read_records()
    assert (after[:2], len(after)) == (before, 8)

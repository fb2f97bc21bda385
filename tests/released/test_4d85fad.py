"""What users stored with the second release opens whole in every later one."""

import hashlib
import json
import subprocess

import pytest
import typer.main

import boards
import dse
import hil
from codegen.kernels.registry import RETIRED_VARIANTS, VARIANTS
from dse.cli import build_app, main
from dse.results.export.exported import find_library
from dse.study.experiment import load_experiment
from tests.dse.simulated import simulate
from tests.dse_base.faults import contents
from tests.released.test_stored_files import assert_holds, cut_to, read

RUNS = ("accuracy", "steps")


@pytest.fixture
def second(stored):
    return stored / "4d85fad"


@pytest.mark.parametrize("name", RUNS)
def test_a_run_has_every_figure_and_choice(second, name, capsys):
    released, run = read(second / f"{name}.json"), dse.load_run(second / name)
    assert main(["leaderboard", str(run.path), "--all", "--json"]) == 0
    assert_holds(released["rows"], json.loads(capsys.readouterr().out))
    trials = range(len(released["rows"]))
    assert_holds(released["configs"], [run.config(n).to_dict() for n in trials])
    described = json.loads((run.path / "run.json").read_text())
    assert_holds(described, {"format": 1} | run.contents.first.model_dump(mode="json"))
    assert len(run.study().trials) == len(trials)
    assert run.report().is_file()


def test_accuracy_still_limits_a_choice(second):
    run = dse.load_run(second / "accuracy")
    assert run.pick(max_flash=8000, min_accuracy="85%")["trial"] == 3
    assert run.pick(max_flash=8000, min_accuracy="95%")["trial"] == 1


@pytest.mark.parametrize(
    ("run", "export"), [("accuracy", "0 model"), ("accuracy", "3 wake"), ("steps", "1 wake")]
)
def test_a_run_exports_the_same_bytes_which_pass_their_self_test(second, tmp_path, run, export):
    digests, (trial, name) = read(second / f"{run}.json")["exports"][export], export.split()
    dse.load_run(second / run).export(out := tmp_path / "lib", trial=int(trial), name=name)
    files = (file for file in out.iterdir() if file.suffix in (".c", ".h", ".tflite"))
    written = {file.name: hashlib.sha256(file.read_bytes()).hexdigest()[:16] for file in files}
    afresh = {f"{name}_selftest.c": ""}  # this release stored none
    assert written | afresh == digests | afresh
    build = ["gcc", f"-D{name.upper()}_EXAMPLE", *out.glob("*.c"), "example/example.c", "-o", "try"]
    subprocess.run(build, cwd=out, check=True)
    assert b"The self-test passed." in subprocess.check_output(out / "try")


def test_a_search_starts_from_a_run_and_its_experiment(second, tmp_path):
    old = second / "accuracy"
    experiment = load_experiment(old / "experiment.yaml")
    assert (experiment.limits.accuracy, experiment.clock) == (50, (200_000_000,))
    assert experiment.evaluation.data[0].samefile(second / "labelled.npz")
    run = simulate(tmp_path, {"search.trials": 2}, model=old / "model.tflite", start_from=old).run
    assert set(run.leaderboard(all=True)["state"]) == {"ok"}


def test_an_export_rebuilds_in_place_without_its_board_at_hand(second):
    lib = second / "export"
    released = read(lib / "config.yaml")
    assert find_library(lib).files == contents(lib).keys() - {"checksums.sha256"}
    dse.compile(second / "steps/model.tflite", lib, config=lib / "config.yaml")
    today = read(lib / "config.yaml")
    for key in released.keys() - {"figures", "predicted"}:
        assert cut_to(released[key], today[key]) == released[key], key
    assert (today["figures"]["board"], today["figures"]["clock_hz"]) == ("camera", 200_000_000)


@pytest.mark.parametrize(("lib", "name"), [("export", "model"), ("4d85fad/export", "counter")])
def test_an_export_of_either_release_is_kept_or_replaced_without_force(stored, lib, name):
    lib, model = stored / lib, stored / "run/model.tflite"
    (lib / "main.c").write_text("mine")
    released = contents(lib)
    dse.compile(model, lib, name="other")
    assert released.items() < contents(lib).items()
    dse.compile(model, lib, name=name)
    written = {path for each in (name, "other") for path in find_library(lib, each).sources}
    assert set(lib.glob("*.[ch]")) == {*written, lib / "main.c"}
    assert contents(lib)[f"{name}.c"] != released[f"{name}.c"]


def test_experiment_farm_and_board_files_mean_the_same(second):
    text = (second / "meanings.json").read_text().replace('"./', f'"{second}/')
    today = {
        "experiment": load_experiment(second / "experiment.yaml"),
        "farm": hil.load_farm(second / "farm.yaml").settings,
        "board": boards.load(second / "hw/camera").facts,
    }
    assert_holds(json.loads(text), {key: v.model_dump(mode="json") for key, v in today.items()})


def test_every_variant_exists_or_has_a_successor(second):
    today = {variant.name for variants in VARIANTS.values() for variant in variants}
    assert {RETIRED_VARIANTS.get(name, name) for name in read(second / "variants.json")} <= today


def test_every_command_has_its_flags(second):
    root = typer.main.get_command(build_app())
    for words, flags in read(second / "flags.json").items():
        command = root
        for word in words.split():
            command = command.commands[word]
        today = {flag for option in command.params for flag in option.opts + option.secondary_opts}
        assert today >= set(flags.split()), words

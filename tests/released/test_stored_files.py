"""What users stored with a release opens whole in every later one."""

import hashlib
import json
import subprocess

import pandas as pd
import pytest
from ruamel.yaml import YAML

import dse
import hil
from dse.cli import main
from dse.study.experiment import load_experiment
from tests.dse.simulated import simulate

VARIANTS = {
    *("4x2", "4x2-lean", "4x2-held", "4x2-wide", "3x2", "3x2-held", "2x4", "1x8", "1x8-direct"),
    *("row", "row-wide", "unrolled", "words", "2x2", "portable"),
}
SUCCESSORS = {"4x2-wide": "4x2", "1x8-direct": "1x6-direct"}


def read(path):
    return YAML(typ="safe", pure=True).load(path)


def cut_to(released, today):
    """Today's values, less the keys that were added since."""
    if isinstance(released, dict) and isinstance(today, dict):
        return {key: cut_to(released[key], today[key]) for key in released if key in today}
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        return [cut_to(*pair) for pair in zip(released, today, strict=True)]
    return today


def assert_holds(released, today):
    assert cut_to(released, json.loads(json.dumps(today))) == released


def test_a_run_has_every_figure_and_choice(stored, capsys):
    assert main(["leaderboard", str(stored / "run"), "--all", "--json"]) == 0
    assert_holds(read(stored / "rows.json"), json.loads(capsys.readouterr().out))
    run = dse.load_run(stored / "run")
    assert_holds(read(stored / "configs.json"), [run.config(n).to_dict() for n in range(4)])
    assert list(run.leaderboard()["trial"]) == [0, 3, 2, 1]
    assert [trial.values[1] for trial in run.study().trials] == [2624, 1200, 2424, 1448]
    assert run.pick()["trial"] == 3
    assert run.pick(max_sram=1300)["trial"] == 1


def test_a_run_says_that_it_has_no_wait_states_and_takes_no_new_trial(stored, tmp_path, capsys):
    assert main(["leaderboard", str(stored / "run")]) == 0
    assert "modelled, no wait states" in capsys.readouterr().out
    with pytest.warns(dse.ModelledLatencyWarning, match="no wait states"):
        dse.load_run(stored / "run").export(tmp_path / "lib", max_latency="1s")
    assert "no wait states" in (tmp_path / "lib/README.md").read_text()
    with pytest.raises(dse.InputError, match=r"no wait states.*--from"):
        simulate(stored, model=stored / "run/model.tflite")


def test_a_run_gets_its_report(stored):
    released = pd.read_csv(stored / "run/leaderboard.csv")
    assert main(["report", str(stored / "run")]) == 0
    assert "conv_2d_0" in (stored / "run/report.html").read_text()
    assert (stored / "run/pareto.png").read_bytes().startswith(b"\x89PNG")
    today = pd.read_csv(stored / "run/leaderboard.csv")
    pd.testing.assert_frame_equal(today[released.columns], released)


def test_a_run_exports_the_same_bytes(stored, tmp_path):
    for export, digests in json.loads((stored / "exports.json").read_text()).items():
        (trial, name), out = export.split(), tmp_path / export
        options = ["--trial", trial, "--name", name, "-o", str(out)]
        assert main(["export", str(stored / "run"), *options]) == 0
        written = {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in out.glob("*.[ch]")}
        assert written.keys() == digests.keys()
        del digests[f"{name}_selftest.c"]  # no part of a trial: each export writes it afresh
        assert {file: written[file][:16] for file in digests} == digests
        assert_holds(read(stored / "configs.json")[int(trial)], read(out / "config.yaml"))


def test_a_runs_export_passes_its_self_test(stored, tmp_path):
    dse.load_run(stored / "run").export(out := tmp_path / "lib", trial=1, name="wake")
    build = ["gcc", "-DWAKE_EXAMPLE", *out.glob("*.c"), "example/example.c", "-o", "try"]
    subprocess.run(build, cwd=out, check=True)
    assert b"The self-test passed." in subprocess.check_output(out / "try")


@pytest.mark.parametrize("sampler", ["guided", "tpe"])
def test_a_search_starts_from_a_run(stored, tmp_path, sampler):
    updates = {"search.sampler": sampler, "search.trials": 6}
    simulate(tmp_path, updates, model=stored / "run/model.tflite", start_from=stored / "run")
    trials = dse.load_run(tmp_path / "run").leaderboard(all=True)
    assert set(trials["state"]) == {"ok"}
    assert 8 in set(trials["n_patches"]) or sampler == "guided"  # which may find better ones first


@pytest.mark.slow
def test_a_stored_experiment_runs_on_a_stored_board_from_a_stored_run(stored, tmp_path):
    """The board's own clock.c is built against today's firmware, and runs on its own platform."""
    run = dse.run(
        stored / "run/experiment.yaml",
        # Near a limit the search tries builds that may turn out a few bytes over it.
        {"board": str(stored / "hw/sensor"), "search.trials": 2, "limits.sram": "8k"},
        out=tmp_path / "new",
        start_from=stored / "run",
        progress=False,
    )
    trials = run.leaderboard(all=True)[["state", "board", "clock_hz"]]
    assert trials.to_numpy().tolist() == [["ok", "sensor", 80_000_000]] * 2


@pytest.mark.parametrize("model", ["variants.tflite", "retrained.tflite"])
def test_a_config_rebuilds_with_every_variant(stored, tmp_path, model):
    released = read(stored / "config.yaml")
    assert set(released["kernels"].values()) == VARIANTS
    dse.compile(stored / model, tmp_path / "lib", config=stored / "config.yaml")
    today = read(tmp_path / "lib/config.yaml")
    released["kernels"] = {i: SUCCESSORS.get(v, v) for i, v in released["kernels"].items()}
    for key in released.keys() - {"format", "figures", "predicted", "model"}:
        assert cut_to(released[key], today[key]) == released[key], key
    assert (tmp_path / "lib/wake.h").is_file()


def test_a_config_still_fits_the_sram_that_it_took(stored, tmp_path):
    """An export's limit can be its own figure, so a later release may not need a byte more."""
    dse.load_run(stored / "run").export(tmp_path / "old", trial=1)
    config, model = tmp_path / "old/config.yaml", stored / "run/model.tflite"
    took = read(config)["predicted"]["sram_bytes"]
    assert took >= read(stored / "rows.json")[1]["sram_bytes"]
    rebuilt = dse.compile(model, tmp_path / "new", config=config, max_sram=took)
    assert rebuilt.figures.sram_bytes <= took


def test_an_experiment_means_the_same(stored):
    photos = {"resize": "crop", "mean": [0.485, 0.456, 0.406], "std": [0.25], "pixels": "0-1"}
    meaning = {
        "model": str(stored / "run/model.tflite"),
        "calibration": {"data": [str(stored / "photos")], **photos},
        "inputs": {"data": [str(stored / "first.npy"), str(stored / "second.npy")]},
        "input": {"delivery": "rows", "type": "uint8"},
        "board": str(stored / "hw/sensor"),
        "clock": 84_000_000,
        "toolchain": {"path": "arm-none-eabi-gcc", "cflags": ["-flto", "-mfloat-abi=softfp"]},
        "objectives": ["latency", "sram", "flash"],
        "limits": {"sram": 49152, "flash": 1048576, "latency": "0.09s"},
        "search": {"trials": 12, "time": "28800s", "seed": 3, "sampler": "nsga2", "workers": 2},
        "space": {
            "n_patches": [1, 2],
            "split_index": [2],
            "inplace": [{"1": True}],
            "kernels": [{"2": "4x2-lean"}],
            "streams": ["none", [[0, 2]]],
            "opt_level": ["Os", "O2", "O3"],
            "arena_region": ["sram"],
            "prune": False,
        },
        "confirm": {"farm": str(stored / "farm.yaml"), "neighbours": 2},
    }
    assert_holds(meaning, load_experiment(stored / "experiment.yaml").model_dump(mode="json"))
    on_a_farm = load_experiment({"model": "zoo:mlperf-kws", "farm": str(stored / "farm.yaml")})
    assert str(on_a_farm.farm) == str(stored / "farm.yaml")


def test_a_farm_means_the_same(stored):
    loader = ["loader", "{elf}", "{bin}", "{address}", "{probe}", "{port}", "{name}"]
    meaning = {
        "cluster": "127.0.0.1:6379",
        "token_file": "token",
        "erase_budget": 150,
        "repeats": 3,
        "timeout": 8,
        "quarantine": 120,
        "wait_for_boards": 3600,
        "boards": [
            {
                "name": "l4r5zi-1",
                "board": "nucleo-l4r5zi",
                "enabled": True,
                "renode": False,
                "host": "shelf",
                "probe": "066931323334353637383930",
                "port": "/dev/serial/by-id/usb-STMicroelectronics_STM32_STLink-if02",
                "power_cycle": ["uhubctl", "-l", "1-1", "-p", "2", "-a", "cycle"],
            },
            {
                "name": "sensor",
                "board": "hw/sensor",
                "port": "rfc2217://127.0.0.1:4000",
                "flasher": {"command": loader, "reset": ["loader", "reset"]},
            },
            {"name": "emulated", "board": "nucleo-f446re", "renode": True},
            {"name": "spare", "enabled": False},
        ],
    }
    assert_holds(meaning, hil.load_farm(stored / "farm.yaml").settings.model_dump(mode="json"))


def test_a_board_gives_its_clock_and_its_limits(stored, tmp_path):
    dse.compile(stored / "run/model.tflite", tmp_path / "lib", board=stored / "hw/sensor")
    written = read(tmp_path / "lib/config.yaml")
    assert (written["figures"]["board"], written["figures"]["clock_hz"]) == ("sensor", 180_000_000)
    assert written["limits"] == {"sram": (128 - 2) * 1024, "flash": (512 - 16) * 1024}

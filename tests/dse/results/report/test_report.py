import warnings

import pytest
from matplotlib.text import Text
from PIL import Image

from codegen.config import Config
from codegen.kernels.registry import RETIRED_VARIANTS, VARIANTS
from dse.cli import main
from dse.results.report.close_up import close_up
from dse.results.report.details import describe_knobs
from dse.results.report.glossary import CHOICES, explain_kernel
from dse.results.report.picture import draw_front
from tests.dse.simulated import PLAIN_ROW, simulate, write_model


def test_dse_report_rebuilds_the_views(run):
    for path in (run.folder.report, run.folder.picture, run.folder.leaderboard):
        path.unlink()
    assert main(["report", str(run.path)]) == 0
    assert "12 trials" in run.folder.report.read_text()
    assert Image.open(run.folder.picture).size == (1200, 600)
    assert run.folder.leaderboard.read_text().count("\n") == 13


def test_a_front_with_far_ends_gets_a_close_up():
    points = [(100, 80), (101, 24), (104, 22), (110, 21), (900, 20.5)]
    front = [
        PLAIN_ROW | {"trial": n, "latency_ms": ms, "sram_bytes": kib * 1024}
        for n, (ms, kib) in enumerate(points)
    ]
    window = close_up(front, front)
    assert [*window.sram_kib, *window.latency_ms] == pytest.approx([20.7, 24.3, 100.1, 110.9])
    assert close_up(front[1:4], front[1:4]) is None
    assert close_up([], []) is None


def test_every_knob_and_every_word_of_a_kernels_name_is_explained():
    assert describe_knobs(Config()).keys() <= CHOICES.keys()
    names = {variant.name for variants in VARIANTS.values() for variant in variants}
    assert {"portable", "2x4-staged-8k", "taps-4"} < names
    for name in names | RETIRED_VARIANTS.keys():
        assert "-".join(explain_kernel(name)) == name


def test_configs_that_differ_are_described_differently():
    config = Config(n_patches=2, split_index=2, inplace={1: True, 2: False}, streams=((3, 4),))
    changes = {
        "n_patches": 3,
        "split_index": 3,
        "inplace": {1: False, 2: True},
        "streams": [[3, 5]],
        "opt_level": "Os",
        "arena_region": "dtcm",
        "weights_region": {1: "sram"},
        "input": {"type": "uint8"},
        "prune": False,
    }
    assert {*changes, "kernels"} == Config.model_fields.keys()
    for knob, value in changes.items():
        assert describe_knobs(config.replace(**{knob: value})) != describe_knobs(config)
    assert describe_knobs(config, (0, 1, 2, 5))["int4 weights"] == "operators 0–2, 5"


def test_dollar_signs_stay_text_in_the_pictures(tmp_path):
    name = r"a$\frac_$b"
    run = simulate(
        tmp_path / name,
        {"search.trials": 1},
        model=write_model(tmp_path, f"{name}.tflite", name=name),
    ).run
    run.export(tmp_path / "lib")
    assert Image.open(run.folder.picture).size == (1200, 600)


def test_the_pictures_name_the_knee_and_the_tensors(run, tmp_path, monkeypatch):
    texts = []

    def note(figure):
        texts.extend(text.get_text() for text in figure.findobj(Text))
        return b""

    monkeypatch.setattr("dse.results.report.picture.png_of", note)
    monkeypatch.setattr("dse.results.export.lifecycle.png_of", note)
    draw_front(run.contents, run.rows())
    run.export(tmp_path, trial=0)
    with warnings.catch_warnings(action="ignore"):
        assert any(text.startswith(f"knee: trial {run.pick()['trial']},") for text in texts)
    buffers = [b for b in run.folder.read_detail(0).layout.buffers if b.name.startswith("conv")]
    assert max(buffers, key=lambda buffer: buffer.size).name in texts

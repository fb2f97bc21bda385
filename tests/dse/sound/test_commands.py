"""From a manifest and recordings to a library, features and detections."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
import soxr

import codegen
import dse
from codegen.graph import DETECTION_TENSORS
from dse.cli import main
from dse.data.reading import Reading
from dse.models.sources import load_model
from dse.sound.listening import Product
from dse.stepping import Feeding, Stepper, load_samples
from tests.codegen.sound import cases
from tests.dse.convert.onnx_models import Graph
from tests.dse.simulated import simulate


@pytest.fixture
def audio(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(shared / "audio", tmp_path / "audio"))


def output_of(capsys, line, status=0):
    assert main(line.split()) == status
    printed = capsys.readouterr()
    return json.loads(printed.out) if "--json" in line else printed.out + printed.err


def test_the_walk_hears_each_word_once(audio, capsys, request):
    compiled = output_of(
        capsys, "compile okay_nabu.json --board nucleo-l4r5zi --name wake -o w --json"
    )
    assert compiled["cpu_share"] == pytest.approx(compiled["latency_ms"] / 30)
    assert [layer["operator"] for layer in compiled["layers"][:2]] == ["SPECTRUM", "LEVELS"]
    walk = (request.config.rootpath / "docs/wake-word.md").read_text("utf-8")
    program = walk.partition("```c\n")[2].partition("```")[0]
    program += """
#include <stdio.h>
static int step;
void start_microphone(int16_t *buffer, int samples) { (void)buffer, (void)samples; }
void woke(void) { printf("%d ", step); }
int main(void) {
    start_listening();
    for (; fread(samples[step % 2], sizeof samples[0], 1, stdin); poll_listening())
        step++ % 2 ? on_dma_full() : on_dma_half();
    return wake_selftest(arena, state);
}
"""
    subprocess.run("cc -O1 -Iw -x c - w/*.c -o try", shell=True, input=program.encode(), check=True)
    samples = soundfile.read("okay_nabu_3.wav", dtype="int16")[0].tobytes()
    steps = subprocess.run("./try", input=samples, capture_output=True, check=True).stdout.split()
    (heard,) = output_of(capsys, "listen okay_nabu.json okay_nabu_3.wav --json")["recordings"]
    assert [each["seconds"] for each in heard["detections"]] == [1.89, 6.48]
    assert list(map(int, steps)) == [63, 216]


@pytest.mark.slow
def test_misses_and_false_detections_by_threshold_and_a_picture(audio, capsys):
    loud, _ = soundfile.read("okay_nabu_2.wav")
    soundfile.write("word.flac", soxr.resample(np.column_stack([loud, loud]), 16000, 44100), 44100)
    line = "listen okay_nabu.json word.flac --words word.flac --words yes.wav --picture p.png"
    assert "resampled from 44,100 to 16,000 Hz: 2" in output_of(capsys, line)
    found = output_of(capsys, f"{line} --others okay_nabu_3.wav --json")
    (own,) = (row for row in found["thresholds"] if row["threshold"] == 0.97)
    assert (own["misses"], own["false_detections"]) == (1, 2)
    assert own["false_per_hour"] == pytest.approx(2 * 3600 / 7.23, rel=0.01)
    assert "exists" not in output_of(capsys, "features okay_nabu.json word.flac -o f.npy")


def test_listening_decides_as_the_device_does(tmp_path):
    options = {"front_end": {"preset": "micro-speech", "channels": 10, "unit": 0.01}}
    options["detect"] = {"threshold": 0.01, "average": 2, "pause": "200ms"}
    model, rate, rng = cases.behind(options["front_end"]), 16_000, np.random.default_rng(0)
    bursts = rng.normal(0, 0.2, 3 * rate) * np.repeat(rng.random(30) ** 4, rate // 10)
    soundfile.write(path := tmp_path / "bursts.wav", bursts, rate)
    product = Product(load_model(model), {"input": options})
    options["detect"]["threshold"] = float(np.median(product.means(product.hear(path, Reading()))))
    product = Product(load_model(model), {"input": options})
    step = Stepper(model, Feeding.of(product.plan))
    (steps,) = load_samples([path], product.plan, None).samples[0]
    decided = [step([samples])[DETECTION_TENSORS + 1].item() for samples in steps]
    events = product.events(product.hear(path, Reading()))
    listed = [(round(each.seconds / product.hearing.period) - 1, each.word) for each in events]
    assert listed == [(number, word) for number, word in enumerate(decided) if word >= 0] != []


def test_a_first_version_manifest_has_frames_20_ms_apart(audio):
    options = (
        load_model("alexa.json").configured(codegen.Config(), {"input.detect.pause": "2s"}).input
    )
    assert (options.front_end.hop, options.period) == (320, 0.02)
    assert (options.detect.threshold, options.detect.average, options.detect.pause) == (0.66, 10, 2)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("okay_nabu.tflite", "gone.tflite", "names the model gone.tflite, which is not there"),
        ("okay_nabu.tflite", "okay_nabu.json", "none of its arrays is a"),
        ('"version": 2', '"version": 3', "version cannot be 3"),
        ("0.97", "97", "micro.probability_cutoff cannot be 97"),
        ('"feature_step_size": 10,', "", "feature_step_size is missing"),
        ("}\n}", "}", "is not valid JSON"),
        ('"micro": ', '"other": ', "is no manifest"),
    ],
)
def test_a_broken_manifest_is_refused_with_its_cause(audio, tmp_path, capsys, old, new, words):
    path = tmp_path / "audio/okay_nabu.json"
    path.write_text(path.read_text().replace(old, new))
    assert words in output_of(capsys, "inspect okay_nabu.json", 2)


def test_features_are_written_and_nothing_is_overwritten(audio, tmp_path, capsys):
    (folder := tmp_path / "audio/set/yes").mkdir(parents=True)
    shutil.copy("yes.wav", folder)
    expected = dse.features("mlperf-kws", soundfile.read("yes.wav")[0])
    assert expected.shape == (50, 10)
    for out in ("one.npy", "all.npz", "each"):
        output_of(capsys, f"features mlperf-kws set -o {out}")
        assert "exists. Add --force" in output_of(capsys, f"features micro-speech set -o {out}", 2)
    for rows in (np.load("one.npy"), np.load("all.npz")["yes/yes"], np.load("each/yes/yes.npy")):
        np.testing.assert_array_equal(rows, expected)


def test_recordings_calibrate_and_score_a_float_model(audio, tmp_path, capsys):
    g = Graph()
    g.save("m.onnx", g.dense(g.Flatten(g.input(1, 8, 40)), 2, 320))
    for name in ("no", "yes"):
        (tmp_path / "audio/set" / name).mkdir(parents=True)
        shutil.copy(f"{name}.wav", f"set/{name}")
    printed = output_of(
        capsys, "convert m.onnx --calibration set --front-end micro-speech -o m.tflite"
    )
    assert "-u input.front_end=micro-speech" in printed
    updates = {"input.front_end": "micro-speech"}
    assert dse.evaluate("m.onnx", "set", calibration="set", updates=updates).samples == 2 * (
        50 // 8
    )


def test_a_search_takes_a_manifest_and_recordings(audio, tmp_path):
    updates = {"inputs": "yes.wav", "search.trials": 1}
    run = simulate(tmp_path, updates, model="okay_nabu.json").run
    assert run.contents.limits.latency == 0.03
    assert "SPECTRUM" in run.folder.report.read_text()
    run.export("lib", name="wake")
    assert "int wake_detected(const void *state);" in (tmp_path / "audio/lib/wake.h").read_text()
    stored = dse.compile("okay_nabu.tflite", "again", config="lib/config.yaml").config.input
    assert stored == run.contents.first.identity.input

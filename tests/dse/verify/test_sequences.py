"""The commands, on libraries that run step by step."""

import json
import subprocess

import numpy as np
import pytest

import codegen
from dse.cli import main
from dse.data import ImageOptions
from dse.errors import InputError
from dse.stepping import load_samples
from dse.tflite.writer import Writer, serialize
from tests.codegen.state import models, test_frames
from tests.dse.verify.test_verify import bench, warm_bench  # noqa: F401


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "wake.tflite"
    path.write_bytes(models.make(models.wake_word))
    return path


def sequences(tmp_path, plan, **arrays):
    for name, shape in arrays.items():
        np.save(
            tmp_path / f"{name}.npy",
            (np.arange(np.prod(shape)) % 100).astype("int8").reshape(shape),
        )
    return load_samples([tmp_path / f"{name}.npy" for name in arrays], plan, ImageOptions())


@pytest.mark.parametrize(
    ("arrays", "lengths"),
    [
        ({"a": (7, 3, 1, 12), "b": (2, 1, 3, 1, 12)}, [7, 2]),
        ({"a": (2, 5, 3, 12)}, [5, 5]),
        ({"a": (1, 3, 1, 12)}, [1]),
    ],
)
def test_a_file_is_a_sequence_unless_it_stacks_them(file, tmp_path, arrays, lengths):
    found = sequences(tmp_path, codegen.plan(codegen.load(file)), **arrays)
    assert [sample[0].shape for sample in found.samples] == [(n, 1, 3, 1, 12) for n in lengths]


def test_files_of_one_step_each_have_no_clear_order(file, tmp_path):
    with pytest.raises(InputError, match="order is unclear"):
        sequences(tmp_path, codegen.plan(codegen.load(file)), a=(3, 12), b=(3, 12))


def test_windows_and_recordings_become_frames(tmp_path):
    plan = test_frames.by_frames(test_frames.separable, hop=3)
    (first,), _ = sequences(tmp_path, plan, a=(2, 20, 1, 8)).samples
    zeros = [plan.inputs[0].zero_point] * 8
    assert first.shape == (7, 1, 3, 1, 8)
    assert first.ravel().tolist() == [*zeros, *(np.arange(160) % 100)]
    recording = sequences(tmp_path, plan, a=(50, 8))
    assert recording.samples[0][0].ravel().tolist() == (np.arange(48 * 8) % 100).tolist()
    assert recording.notes == ("Frames left out, since a step takes 3: 2.",)


def test_an_export_steps_and_tests_itself(file, tmp_path, capsys):
    out = tmp_path / "lib"
    options = ["--name", "wake", "-u", "input.period=20ms", "--json"]
    assert main(["compile", str(file), "-o", str(out), *options]) == 0
    figures = json.loads(capsys.readouterr().out)
    parts = [figures[f"{part}_bytes"] for part in ("arena", "state", "stack")]
    assert figures["sram_bytes"] == sum(parts) and all(parts)
    assert figures["cpu_share"] == pytest.approx(figures["latency_ms"] / 20)
    readme = (out / "README.md").read_text()
    assert "wake_step(arena, state);" in readme and "of the CPU at one input every 20 ms" in readme
    assert "wake_run" not in (out / "wake.h").read_text()
    sources = [out / "example/example.c", *out.glob("*.c")]
    flags = ["-Wall", "-Wextra", "-Werror", "-DWAKE_EXAMPLE"]
    subprocess.run(["gcc", *flags, *sources, "-o", tmp_path / "try"], check=True)
    assert "The self-test passed." in subprocess.check_output([tmp_path / "try"], text=True)


@pytest.mark.slow
def test_verify_names_the_first_wrong_step(bench, file, tmp_path, monkeypatch, capsys):  # noqa: F811
    np.save(tmp_path / "talk.npy", np.random.default_rng(0).normal(size=(9, 3, 12)))
    assert main(["verify", str(file), "--inputs", str(tmp_path / "talk.npy")]) == 0
    assert "equal the oracle's at every step, on 4 sequences." in capsys.readouterr().out

    # Equal first values hide a wrong order of two taps, until a new row has reached them.
    editor = Writer.editing(file.read_bytes())
    long = next(op for op in editor.graph.operators if editor.operator_name(op).startswith("DEPTH"))
    buffer = editor.model.buffers[editor.graph.tensors[long.inputs[1]].buffer]
    buffer.data = buffer.data.reshape(19, 8)[[*range(4), 5, 4, *range(6, 19)]].ravel()
    monkeypatch.setattr(
        "dse.models.sources._graph_of", lambda _: codegen.load(serialize(editor.model))
    )
    assert main(["verify", str(file)]) == 1
    verdict = capsys.readouterr().out.rpartition("Not exact")[2]
    assert "DEPTHWISE_CONV_2D" in verdict and "from step 14." in verdict
    assert "of its 8 values differ" in verdict

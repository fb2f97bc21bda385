"""`dse run`, `compile`, `inspect` and `verify` on a model that has yet to be converted."""

import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from dse.cli import main
from dse.convert import convert
from dse.study.evaluator import Workshop
from tests.dse.convert.onnx_models import Graph, classifier
from tests.dse.simulated import SimulatedBoard


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", classifier("m.onnx").data(20)["image"])

    def command(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return command


@pytest.mark.slow
def test_run_keeps_the_converted_model_and_resumes(command, monkeypatch):
    board = SimulatedBoard()
    monkeypatch.setattr(Workshop, "open", lambda *_: nullcontext(board))
    Path("mine.yaml").write_text("model: m.onnx\ncalibration: data.npy\nsearch: {trials: 2}\n")
    command("run mine.yaml")
    command("run mine.yaml -u search.trials=3")
    assert len(board.plans) == 3
    assert Path("runs/mine/model.tflite").read_bytes() == convert("m.onnx", "data.npy").tflite


def test_compile_keeps_it_and_takes_retrained_weights(command):
    command("compile m.onnx --calibration data.npy -o lib")
    first = Path("lib/model.tflite").read_bytes()
    assert first == convert("m.onnx", "data.npy").tflite
    readme = Path("lib/README.md").read_text("utf-8")
    assert "`image`: int8, 1×12×12×3" in readme

    model = onnx.load("m.onnx")
    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor)[::-1], tensor.name))
    onnx.save(model, "retrained.onnx")
    advice = re.search(r"`dse (compile MODEL .*?)`", readme)[1]
    for word, meant in (("MODEL", "retrained.onnx"), ("DATA", "data.npy"), (" .", " lib")):
        advice = advice.replace(word, meant)
    assert "predicted cycles" in command(advice.replace("config.yaml", "lib/config.yaml")).out
    assert Path("lib/model.tflite").read_bytes() != first


def test_inspect(command):
    assert "FULLY_CONNECTED" in command("inspect m.onnx --calibration data.npy").out


@pytest.mark.parametrize(
    "line", ["inspect m.onnx", "compile m.onnx -o lib", "verify m.onnx", "run vww -u model=m.onnx"]
)
def test_each_asks_for_calibration(command, line):
    assert "Give --calibration DATA" in command(line, 2).err
    assert {path.name for path in Path().iterdir()} == {"m.onnx", "data.npy"}


@pytest.mark.slow
def test_verify_judges_the_board_and_the_conversion_apart(command):
    g = Graph()
    x = g.Add(g.conv(g.input(1, 3, 6, 8, name="image"), 4, 3), g.input(1, 4, 1, 1, name="shift"))
    scores = g.Identity(g.dense(g.Flatten(x), 5, 4 * 6 * 8), out="scores")
    g.save("two.onnx", [g.Relu(x, out="map"), scores])
    np.savez("seen.npz", **g.data(64))
    np.savez("unseen.npz", **g.data(4))
    line = "verify two.onnx --calibration seen.npz --inputs unseen.npz"

    board, source = command(line).out.split("The int8 model against ONNX, on 4 of your samples")
    assert "Exact: " in board
    for name in ("map", "scores"):
        assert re.search(rf"{name} +[0-2]\.\d% +(0\.999\d|1\.0000) +\d+\.\d% .* within", source)

    board, source = command(f"{line} --rtol 0 --atol 0.0001", 1).out.split("The int8 model against")
    assert "Exact: " in board
    assert re.search(r"scores .* of 20 outside", source)

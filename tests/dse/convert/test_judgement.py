"""Every way to a converted model stops at a ruined one, and at a wrong range of pixels."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dse
from dse.cli import main
from dse.convert import convert
from dse.convert.pixel_range import check_quantized_pixels
from dse.data import Dataset, ImageOptions
from dse.errors import NoResultError
from dse_base.tensors import TensorSpec
from tests.dse.convert.onnx_models import Graph


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    g = Graph()
    x = g.input(1, 8)
    # The result is a small difference of large values, which int8 rounds away.
    large = g.Tanh(g.dense(x, 8, 8))
    both = g.Relu(g.Add(g.Mul(g.Tanh(g.dense(x, 8, 8)), 0.005), large))
    g.save("ruined.onnx", g.Sub(both, g.Relu(large), out="y"))
    np.save("data.npy", g.data(64)["x"])

    def command(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return command


@pytest.mark.parametrize(
    "line",
    [
        "convert ruined.onnx --calibration data.npy -o out.tflite",
        "compile ruined.onnx --calibration data.npy -o lib",
        "inspect ruined.onnx --calibration data.npy",
    ],
)
def test_a_ruined_model_passes_only_when_accepted(command, line):
    assert "int8 ruins" in command(line, 1).err
    assert {path.name for path in Path().iterdir()} == {"ruined.onnx", "data.npy"}
    command(f"{line} --accept-loss")


def test_a_search_does_not_start(command):
    Path("mine.yaml").write_text("model: ruined.onnx\ncalibration: data.npy\n")
    assert "int8 ruins" in command("run mine.yaml", 1).err


def test_python_judges_alike(command):
    with pytest.raises(NoResultError, match="int8 ruins"):
        convert("ruined.onnx", "data.npy")
    with pytest.raises(NoResultError, match="int8 ruins"):
        dse.compile("ruined.onnx", "lib", calibration="data.npy")
    assert convert("ruined.onnx", "data.npy", accept_loss=True).compare()[0].is_ruined


def test_the_named_cure_works(command):
    line = "convert ruined.onnx --calibration data.npy -o out.tflite"
    document = json.loads(command(f"{line} --json", 1).out)
    assert document["file"] is None
    assert "--activations int16" in document["refusal"]
    command(f"{line} --activations int16")


def test_calibration_data_is_never_overwritten(command):
    before = Path("data.npy").read_bytes()
    Path("link.tflite").symlink_to("data.npy")
    command("convert ruined.onnx --calibration data.npy -o link.tflite --force --accept-loss", 2)
    assert Path("data.npy").read_bytes() == before


def test_the_next_command_keeps_the_state(command):
    g = Graph()
    x, h = g.input(1, 4), g.input(1, 6, name="h")
    h_next = g.Tanh(g.Add(g.dense(x, 6, 4), g.dense(h, 6, 6)), out="h_next")
    g.save("cell.onnx", [g.dense(h_next, 2, 6), h_next])
    np.save("frames.npy", g.data(40)["x"])
    printed = command("convert cell.onnx --calibration frames.npy --state auto -o cell.tflite").out
    assert "Next: dse compile cell.tflite -u 'input.state={1: 1}' -o cell_c" in printed


def colour_classifier(black, white, labelled):
    """Writes a model that names the channel that is bright, and pictures for it."""
    g = Graph()
    gain = np.eye(3).reshape(3, 3, 1, 1) * 4 / (white - black)
    x = g.Conv(g.input(1, 3, 6, 6), gain, np.full(3, -2 - 4 * black / (white - black)))
    x = g.Relu(g.Conv(g.Tanh(x), np.eye(3).reshape(3, 3, 1, 1), [1.0, 1.5, 1.2]))
    g.save("colours.onnx", g.Flatten(g.GlobalAveragePool(x)))
    for number in range(30):
        pixels = g.random.integers(0, 100, (6, 6, 3), np.uint8)
        pixels[..., number % 3] += 150
        folder = Path("photos", str(number % 3) if labelled else "")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    return "convert colours.onnx --calibration photos -o out.tflite"


@pytest.mark.parametrize(("labelled", "evidence"), [(False, "hardly tells"), (True, "on 100%")])
def test_a_model_of_bytes_is_refused_pixels_from_0_to_1(command, labelled, evidence):
    line = colour_classifier(0, 255, labelled)
    error = command(line, 1).err
    assert evidence in error
    assert "Give --pixels 0-255." in error
    assert "Pixels run from 0 to 255" in command(f"{line} --pixels 0-255").err


@pytest.mark.parametrize("labelled", [False, True])
def test_a_right_assumption_is_only_stated(command, labelled):
    assert "Pixels are assumed to run from 0 to 1" in command(colour_classifier(0, 1, labelled)).err


def test_labels_speak_against_a_stated_range(command):
    line = colour_classifier(0, 1, labelled=True)
    assert "in place of your own range" in command(f"{line} --pixels 0-255", 1).err


@pytest.mark.parametrize(
    ("scale", "pixels", "suits"),
    [(1, None, True), (1, "0-255", True), (1, "0-1", False), (1 / 255, "0-255", False)],
)
def test_a_quantised_input_shows_its_range(scale, pixels, suits):
    spec = TensorSpec("x", (1, 2, 2, 1), np.dtype("int8"), scale=scale, zero_point=-128)
    pictures = Dataset([[np.zeros(spec.shape, np.int8)]], ["a.png"])
    check = check_quantized_pixels(spec, pictures, ImageOptions(pixels=pixels))
    assert check.notes
    assert (check.objection is None) == suits

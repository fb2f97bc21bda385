"""`dse convert` as a user meets it, with good input and with bad."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from PIL import Image

from dse.cli import main
from dse.convert import convert
from dse.errors import InputError
from dse.forms import identify
from tests.dse.convert.onnx_models import Graph, classifier, operators, tensors


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", classifier("m.onnx").data(20)["image"])
    return tmp_path


@pytest.fixture
def run(folder, capsys):
    def run(line):
        status = main(["convert", *line.split()])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def refusal(folder, run):
    def refusal(line):
        before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
        status, out, error = run(line if " -o " in line else f"{line} -o out.tflite")
        assert (status, out) == (2, "")
        assert before == {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
        return error

    return refusal


def test_writes_and_reports(folder, run):
    status, out, error = run("m.onnx --calibration data.npy -o out.tflite")
    assert (status, error) == (0, "")
    assert "image: 1×12×12×3 (channels last; the source has 1×3×12×12)" in out
    assert "Against ONNX, on 20 of the calibration samples" in out
    assert "Layers that lose most" in out
    first = (folder / "out.tflite").read_bytes()
    assert list(tensors(first)["scores"].shape) == [1, 5]
    assert run("m.onnx --calibration data.npy -o out.tflite")[0] == 0
    assert (folder / "out.tflite").read_bytes() == first


def test_images_are_resized_and_normalised(folder, run):
    (folder / "photos").mkdir()
    picture = Image.new("RGB", (40, 30), (255, 0, 0))
    picture.paste((0, 0, 0), (0, 0, 20, 30))
    picture.save("photos/red.png")
    options = "--resize crop --mean 0.5,0.5,0.25 --std 0.25"
    status, _, error = run(f"m.onnx --calibration photos {options} -o out.tflite")
    assert status == 0
    assert "Only 1 calibration sample:" in error
    scale = tensors((folder / "out.tflite").read_bytes())["image"].quantization.scale[0]
    assert scale == pytest.approx(4 / 255)


def test_all_unsupported_nodes_are_listed_and_the_advice_works(folder, run, refusal):
    g = Graph()
    x = g.conv(g.input(1, 3, 12, 12), 4, 3)
    boxes, scores = g.Relu(x, out="boxes"), g.Sigmoid(x, out="scores")
    cubic = g.Resize(g.LRN(boxes, size=3, out="lrn"), "", [1.0, 1, 2, 2], mode="cubic", out="big")
    kept = g.NonZero(g.Filter(scores, domain="vendor", out="custom"), out="kept")
    g.save("head.onnx", [g.Relu(cubic), kept])

    error = refusal("head.onnx --calibration data.npy")
    assert "4 nodes" in error
    for line in ("LRN 'lrn'", "Resize 'big': TFLite has no cubic", "vendor.Filter", "x[x > 0]"):
        assert line in error
    assert "--outputs boxes scores." in error
    assert run("head.onnx --outputs boxes scores --calibration data.npy -o out.tflite")[0] == 0
    assert operators((folder / "out.tflite").read_bytes()) == ["CONV_2D", "RELU", "LOGISTIC"]


def test_free_dimensions(run, refusal):
    g = Graph()
    g.save("free.onnx", g.conv(g.input("n", 3, "height", "width"), 4, 3))
    line = "free.onnx --calibration data.npy"
    assert "--input-shape x=1,3,height,width" in refusal(line)
    assert "Only free dimensions" in refusal(f"{line} --input-shape 1,4,12,12")
    assert "no input named 'y'" in refusal(f"{line} --input-shape y=1,3,12,12")
    assert "write it like" in refusal(f"{line} --input-shape x=1,3,-1,12")
    for shape in ("1,3,12,12", "x=1x3x12x12", "x=[1,3,12,12]"):
        assert run(f"{line} --input-shape {shape} -o out.tflite")[0] == 0


def test_external_weights(folder, refusal):
    (folder / "inner").mkdir()
    options = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    onnx.save(onnx.load("m.onnx"), "inner/m.onnx", **options)
    assert convert("inner/m.onnx", "data.npy").tflite == convert("m.onnx", "data.npy").tflite

    (folder / "inner/weights.bin").rename("weights.bin")
    assert "beside the model" in refusal("inner/m.onnx --calibration data.npy")
    model = onnx.load("inner/m.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = "../weights.bin"
    (folder / "inner/m.onnx").write_bytes(model.SerializeToString())
    assert "beside the model" in refusal("inner/m.onnx --calibration data.npy")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m.onnx", "Give --calibration DATA"),
        ("absent.onnx", "does not exist"),
        ("data.npy", "is no model that dse knows"),
        ("m.onnx --calibration absent", "absent does not exist"),
        ("m.onnx --calibration data.npy data.npy", "one argument too many"),
        ("m.onnx --calibration data.npy --outputs feature", "It has features"),
        ("m.onnx --calibration data.npy --mean red", "--mean cannot be 'red'"),
        ("m.onnx --calibration data.npy -o m.onnx", "-o names the file to write"),
    ],
)
def test_bad_arguments(refusal, line, message):
    assert message in refusal(line)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bad.onnx", b"", "is empty"),
        ("bad.onnx", b"<html>", "truncated or is not ONNX"),
        ("bad.onnx", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("bad.pt2", b"not a zip", "truncated or damaged"),
        ("bad.pth", b"PK", "truncated or damaged"),
        ("bad.tflite", b"\xff\0\0\0TFL3", "truncated or damaged"),
    ],
)
def test_bad_files(folder, refusal, name, content, message):
    (folder / name).write_bytes(content)
    assert message in refusal(f"{name} --calibration data.npy")


def test_bad_models(refusal):
    g = Graph(6)
    g.save("old.onnx", g.Relu(g.input(1, 4)))
    assert "opset_version=7" in refusal("old.onnx")
    g = Graph()
    g.save("nan.onnx", g.MatMul(g.input(1, 2), [[np.nan], [1.0]]))
    assert "hold NaN" in refusal("nan.onnx")
    g = Graph()
    g.save("huge.onnx", g.Add(g.input(1, 1), g.ConstantOfShape([1 << 20, 1 << 20])))
    assert "a tensor holds" in refusal("huge.onnx")


def test_data_in_the_wrong_layout(refusal):
    np.save("nhwc.npy", np.zeros((4, 12, 12, 3), np.float32))
    error = refusal("m.onnx --calibration nhwc.npy")
    assert "(4, 12, 12, 3)" in error
    assert "(1, 3, 12, 12)" in error


def test_a_file_of_other_origin_is_kept(folder, run, refusal):
    (folder / "out.tflite").write_bytes(b"precious")
    assert "--force" in refusal("m.onnx --calibration data.npy")
    assert run("m.onnx --calibration data.npy -o out.tflite --force")[0] == 0
    assert "needs no converting" in refusal("out.tflite -o again.tflite")
    assert "the model itself" in refusal("out.tflite -o out.tflite --force")
    assert not identify(folder / "out.tflite").needs_conversion(calibrated=False)


def test_a_missing_extra_says_what_to_install(monkeypatch, refusal):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert 'pip install ".[onnx]"' in refusal("m.onnx --calibration data.npy")


def test_importing_the_package_loads_no_framework():
    code = "import sys, dse.convert, dse.cli.convert; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"onnx", "torch", "ai_edge_litert", "numpy"} & set(loaded.stdout.split())


def test_damaged_onnx_is_refused_or_converts_faithfully(folder):
    whole, random = (folder / "m.onnx").read_bytes(), np.random.default_rng(0)
    structure = [*range(400), *range(len(whole) - 100, len(whole))]
    data, refused = np.load("data.npy")[:2], 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[random.choice(structure)] = random.integers(0, 128)
        (folder / "damaged.onnx").write_bytes(damaged)
        try:
            assert convert("damaged.onnx", data).compare()[0].relative_l2 < 0.1
        except InputError:
            refused += 1
    assert 30 < refused < 150


def test_constant_calibration_is_refused_and_skipped_files_are_counted(folder, run, refusal):
    np.save("flat.npy", np.full_like(np.load("data.npy"), 0.5))
    assert "is constant" in refusal("m.onnx --calibration flat.npy")
    Image.new("RGB", (12, 12)).save("black.png")
    assert "is constant" in refusal("m.onnx --calibration black.png --mean 0.4,0.5,0.6")
    (folder / "set").mkdir()
    (folder / "data.npy").rename("set/data.npy")
    (folder / "set/photo.heic").write_bytes(b"")
    status, out, error = run("m.onnx --calibration set -o out.tflite")
    assert status == 0
    assert "1 .heic" in out + error

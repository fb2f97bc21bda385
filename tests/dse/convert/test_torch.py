"""Real PyTorch models, from both ONNX exporters and from .pt2, down to the emulated board."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import boards
import codegen
import hil
from dse.convert import convert
from dse.data import ImageOptions
from dse.errors import InputError
from dse.verify import Check
from tests.dse.convert.onnx_models import operators, tensors

pytestmark = pytest.mark.torch

NAMES = ("mobilenet_v2", "mobilenet_v3_small", "squeezenet1_1", "resnet18", "audio", "two_by_two")
# Untrained, and given noise, some of its classes move by only a few of int8's steps.
HARDLY_MOVING = {"squeezenet1_1"}
LONE_ACTIVATIONS = {"RELU", "RELU6"}


@pytest.fixture(scope="module")
def zoo():
    return importlib.import_module("tests.dse.convert.torch_models")


@pytest.fixture(scope="module")
def torch():
    return importlib.import_module("torch")


@pytest.fixture(scope="module")
def bench():
    with hil.Bench(hil.BuildTarget(boards.load("virtual-m4"), hil.Toolchain.find())) as bench:
        yield bench


@pytest.mark.parametrize("form", ["torchscript", "dynamo", "pt2"])
@pytest.mark.parametrize("name", NAMES)
def test_converts_closely_and_runs_exactly(zoo, bench, tmp_path, figure, name, form):
    module, draw = zoo.make(name)
    conversion = convert(zoo.export(module, draw(1), tmp_path, form), draw(32), accept_loss=True)

    assert bool(conversion.refusal()) == (name in HARDLY_MOVING)
    assert not {"TRANSPOSE", *LONE_ACTIVATIONS} & set(operators(conversion.tflite))
    assert {tensor.type for tensor in tensors(conversion.tflite).values()} == {2, 9}  # int32, int8
    assert set(draw(1)) <= set(tensors(conversion.tflite))
    unseen = conversion.load(draw(8))
    errors = [error.relative_l2 for error in conversion.compare(unseen)]
    shown = " and ".join(f"{error:.1%}" for error in errors)
    figure("conversion", name, {"model": f"`{name}`", "relative L2 of each output": shown})
    assert max(errors) < 0.06

    plan = codegen.plan(codegen.load(conversion.tflite), codegen.Config())
    check = Check(conversion.tflite, [conversion.quantize(unseen[0])])
    measurement = bench.run(check.job(plan))
    assert measurement.error is None
    assert check.difference(plan, measurement) is None


def test_a_module_converts_in_eval_mode_and_is_left_as_it_was(zoo):
    module, draw = zoo.make("audio")
    conversion = convert(module.train(), draw(16)["wave"], example_inputs=draw(1)["wave"])
    assert module.training
    assert conversion.framework == "PyTorch"
    assert conversion.compare()[0].relative_l2 < 0.06
    with pytest.raises(InputError, match="give example_inputs"):
        convert(module, draw(16))


def test_outputs_take_the_keys_of_a_returned_dict(zoo):
    module, draw = zoo.make("two_by_two")
    example = tuple(draw(1).values())
    conversion = convert(module, draw(16), example_inputs=example)
    assert [error.name for error in conversion.compare()] == ["mask", "scores"]
    assert list(tensors(conversion.tflite)["mask"].shape) == [1, 12, 16, 2]
    only = convert(module, draw(16), example_inputs=example, outputs=["scores"])
    assert [error.name for error in only.compare()] == ["scores"]


def test_a_dynamic_batch_is_fixed_at_one(zoo, torch):
    module, draw = zoo.make("audio")
    batch = ({0: torch.export.Dim("batch")},)
    program = torch.export.export(module, (draw(4)["wave"],), dynamic_shapes=batch)
    conversion = convert(program, draw(16))
    assert list(tensors(conversion.tflite)["wave"].shape) == [1, 256, 1, 1]
    assert conversion.compare()[0].relative_l2 < 0.06


def test_training_mode_is_refused(zoo, tmp_path):
    module, draw = zoo.make("audio")
    with pytest.raises(InputError, match="training mode"):
        convert(zoo.export(module.train(), draw(1), tmp_path, "pt2"), draw(4))


def test_unsupported_layers_are_listed(torch):
    nn, example = torch.nn, torch.arange(16.0).reshape(1, 1, 4, 4)
    cubic = nn.Upsample(scale_factor=2, mode="bicubic")
    module = nn.Sequential(nn.Conv2d(1, 2, 1), cubic, nn.Conv2d(2, 2, 1), cubic)
    with pytest.raises(InputError, match=r"(?s)2 nodes.*Resize.*Resize.*--outputs conv2d\."):
        convert(module, example, example_inputs=example)
    assert convert(module, example, example_inputs=example, outputs=["conv2d"]).compare()


@pytest.mark.parametrize("kind", ["LSTM", "GRU", "RNN"])
def test_recurrent_layers(torch, kind):
    torch.manual_seed(0)
    layer, data = getattr(torch.nn, kind)(3, 8, batch_first=True), torch.randn(16, 6, 3)
    for error in convert(layer, data, example_inputs=data[:1]).compare():
        assert error.relative_l2 < 0.06


def test_pretrained_resnet18_on_photographs_it_was_not_calibrated_on(torch, figure):
    timm, pictures = map(importlib.import_module, ("timm", "skimage.data"))
    module = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    folder = Path(pictures.__file__).parent
    seen = ("astronaut", "brick", "camera", "coins", "grass", "ihc", "motorcycle_left")
    unseen = ("chelsea.png", "coffee.png", "rocket.jpg", "retina.jpg", "hubble_deep_field.jpg")
    images = ImageOptions("crop", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    conversion = convert(
        module,
        [folder / f"{name}.png" for name in seen],
        example_inputs=torch.zeros(1, 3, 224, 224),
        images=images,
    )
    (error,) = conversion.compare(conversion.load([folder / name for name in unseen], images))
    row = {
        "model": "`timm/resnet18.a1_in1k`",
        "relative L2 of each output": f"{error.relative_l2:.1%}",
    }
    figure("conversion", "pretrained", row | {"least cosine": f"{error.cosine:.4f}"})
    assert error.cosine >= 0.98


def test_the_walk_in_the_docs(tmp_path):
    walk = (Path(__file__).parents[3] / "docs/pytorch.md").read_text("utf-8")
    (tmp_path / "photos").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (16, 12, 16, 3))):
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"photos/{number}.png")

    blocks = re.findall(r"```(python|sh)\n(.*?)```", walk, re.DOTALL)
    for language, code in blocks:
        shell = ["bash", "-ec", f'dse() {{ "{sys.executable}" -m dse "$@"; }}\n{code}']
        command = [sys.executable, "-c", code] if language == "python" else shell
        subprocess.run(command, cwd=tmp_path, check=True)
    assert "model_run" in (tmp_path / "model/model.h").read_text()

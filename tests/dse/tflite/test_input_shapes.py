"""A free size other than the batch must be given, and then holds throughout the model."""

import pytest

import codegen
from dse.cli import main
from dse.errors import InputError
from dse.models.make import Network
from dse.tflite.input_shapes import parse_shapes, with_input_shapes
from tests.codegen.harness import CortexM4, assert_exact


def free_length(dtype="int8"):
    """As the converter writes it, with 1 for each free size."""
    net = Network()
    x = net.input((1, 1, 1, 3), dtype=dtype, name="serving_default_audio:0")
    features = net.fully_connected(net.conv(x, 4, (1, 3), (1, 2)), 5, keep_dims=True)
    y = net.mean(features)
    for tensor in net.writer.graph.tensors[: features.index + 1]:
        if not tensor.buffer:
            tensor.shapeSignature = [-1, 1, -1, tensor.shape[-1]]
    return net.build(y)


@pytest.mark.parametrize(("text", "dtype"), [("1,1,9,3", "int8"), ("audio=1x9x3", "float32")])
def test_the_given_size_reaches_every_layer(text, dtype):
    model = with_input_shapes(free_length(dtype), parse_shapes([text]))
    plan, _ = assert_exact(model, target=CortexM4)
    assert [tensor.size for tensor in plan.graph.tensors.values()] == [27, 20, 25, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,1,9,4", "is N,1,N,3. Give your size for each N"),
        ("9", "is N,1,N,3"),
        ("video=1,1,9,3", "one of the model's inputs, as NAME=SIZES: serving_default_audio:0"),
        ("1,1,N,3", "write it like"),
    ],
)
def test_a_shape_that_does_not_suit_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        with_input_shapes(free_length(), parse_shapes([text]))


def test_a_size_past_the_limit_is_refused():
    with pytest.raises(codegen.ModelError, match="the limit is"):
        codegen.load(with_input_shapes(free_length(), {"": (1, 1, 10**9, 3)}))


def test_the_cure_that_is_printed_works(tmp_path, capsys):
    (tmp_path / "m.tflite").write_bytes(free_length())
    command = ["compile", str(tmp_path / "m.tflite"), "-o", str(tmp_path / "c")]
    assert main(command) == 2
    assert "give --input-shape 1,1,N,3, with your size for N" in capsys.readouterr().err
    assert main([*command, "--input-shape", "1,1,20,3"]) == 0
    assert "_INPUT_0_SHAPE {1, 1, 20, 3}" in (tmp_path / "c/model.h").read_text()

"""ONNX files that carry their own scales."""

import numpy as np
import pytest
from onnx import TensorProto

import codegen
from dse.convert import convert
from dse.errors import InputError
from dse.tflite.writer import Writer
from tests.dse.convert.onnx_models import Graph, operators, tensors


def quantized_conv(g, x, incoming, per_channel=True, unsigned_at=None):
    steps = g.random.integers(-100, 100, (4, 4, 3, 3)).astype(np.int8)
    scales = np.float32([0.002, 0.003, 0.001, 0.004] if per_channel else 0.002)
    zero_points = np.zeros(scales.shape, np.int8)
    stored = (steps, scales, zero_points)
    if unsigned_at is not None:
        stored = ((steps.astype(int) + 128).astype(np.uint8), scales, np.uint8(unsigned_at))
    codes = np.int32([100, -2000, 30, 0])
    weights = g.DequantizeLinear(*stored, axis=0)
    bias = g.DequantizeLinear(codes, scales * np.float32(incoming), axis=0)
    return g.Conv(x, weights, bias, pads=[1, 1, 1, 1]), steps, scales, codes


def quantization(model, name):
    stored = tensors(model)[name].quantization
    return pytest.approx(float(stored.scale[0])), int(stored.zeroPoint[0])


def assert_within_steps(conversion, name, steps):
    (error,) = conversion.compare()
    scale = tensors(conversion.tflite)[name].quantization.scale[0]
    assert error.max_error <= (steps + 0.01) * scale


@pytest.mark.parametrize("opset", [13, 21])
@pytest.mark.parametrize("per_channel", [True, False])
def test_scales_and_weights_are_kept(tmp_path, opset, per_channel):
    g = Graph(opset)
    x = g.qdq(g.input(1, 4, 6, 6), 0.02, 3)
    x, steps, scales, bias = quantized_conv(g, x, 0.02, per_channel)
    x = g.qdq(g.Relu(x), 0.015, 0, np.uint8)
    x = g.qdq(g.MaxPool(x, kernel_shape=[2, 2]), 0.015, 0, np.uint8)
    conversion = convert(g.save(tmp_path / "m.onnx", g.Identity(x, out="y")))

    assert operators(conversion.tflite) == ["CONV_2D", "MAX_POOL_2D"]
    assert quantization(conversion.tflite, "x") == (0.02, 3)
    assert quantization(conversion.tflite, "y") == (0.015, -128)
    file = Writer.editing(conversion.tflite)
    _, weights, offsets = (file.graph.tensors[i] for i in file.graph.operators[0].inputs)
    np.testing.assert_array_equal(weights.quantization.scale, np.broadcast_to(scales, 4))
    assert bytes(file.model.buffers[weights.buffer].data) == steps.transpose(0, 2, 3, 1).tobytes()
    assert bytes(file.model.buffers[offsets.buffer].data) == bias.tobytes()
    assert conversion.notes == ()
    assert_within_steps(conversion, "y", 1)


def test_a_missing_scale_is_named_and_never_guessed(tmp_path):
    g = Graph()
    x, *_ = quantized_conv(g, g.qdq(g.input(1, 4, 6, 6), 0.02), 0.02)
    # Saturation stands in for a ReLU here, so calibration must apply it.
    x = g.GlobalAveragePool(g.qdq(x, 0.01, -128), out="pooled")
    path = g.save(tmp_path / "m.onnx", g.qdq(g.dense(g.Flatten(x), 3, 4), 0.01))
    with pytest.raises(InputError, match=r"has no scale for pooled.*--calibration"):
        convert(path)

    conversion = convert(path, g.data())
    assert quantization(conversion.tflite, "x") == (0.02, 0)
    assert quantization(conversion.tflite, "pooled")[1] == -128
    assert any("had no scale in the file" in note for note in conversion.notes)
    assert conversion.compare()[0].max_error <= 0.0201


def test_a_scale_after_an_average_says_nothing_of_its_input(tmp_path):
    g = Graph()
    x, *_ = quantized_conv(g, g.qdq(g.input(1, 4, 6, 6), 0.02), 0.02)
    path = g.save(tmp_path / "m.onnx", g.qdq(g.AveragePool(x, kernel_shape=[3, 3]), 0.001))
    with pytest.raises(InputError, match=f"has no scale for {x}"):
        convert(path)


def test_differing_scales_are_requantised(tmp_path):
    g = Graph()
    x = g.qdq(g.input(1, 4, 6, 6), 0.02)
    first = g.qdq(quantized_conv(g, x, 0.02)[0], 0.05, 10)
    second = g.qdq(g.Sigmoid(x), 1 / 255, -128)
    joined = g.qdq(g.Concat(first, second, axis=1), 0.05, 10)
    conversion = convert(g.save(tmp_path / "m.onnx", g.Identity(joined, out="y")))
    assert operators(conversion.tflite).count("QUANTIZE") == 2
    assert quantization(conversion.tflite, "y") == (0.05, 10)
    assert_within_steps(conversion, "y", 1)


def test_a_pair_for_each_reader_and_a_relu_between_pairs(tmp_path):
    g = Graph()
    x = g.input(1, 4, 6, 6)
    branch = g.qdq(g.Relu(g.qdq(quantized_conv(g, g.qdq(x, 0.02), 0.02)[0], 0.04)), 0.02, -128)
    total = g.qdq(g.Add(branch, g.qdq(x, 0.02)), 0.05)
    conversion = convert(g.save(tmp_path / "m.onnx", g.Identity(total, out="y")))
    assert operators(conversion.tflite) == ["CONV_2D", "ADD"]
    assert_within_steps(conversion, "y", 1)


@pytest.mark.parametrize(("zero_point", "kept"), [(128, True), (60, False)])
def test_unsigned_weights(tmp_path, zero_point, kept):
    g = Graph()
    x, *_ = quantized_conv(g, g.qdq(g.input(1, 4, 6, 6), 0.02), 0.02, False, zero_point)
    conversion = convert(g.save(tmp_path / "m.onnx", g.Identity(g.qdq(x, 0.05), out="y")))
    assert any("afresh" in note for note in conversion.notes) != kept
    assert_within_steps(conversion, "y", 1)


def test_byte_input(tmp_path):
    g = Graph()
    pixels = g.input(1, 3, 6, 6, element=TensorProto.UINT8)
    x = g.conv(g.Div(g.Cast(pixels, to=TensorProto.FLOAT), 255.0), 4, 3, 3, 3, pads=[1, 1, 1, 1])
    data = g.random.integers(0, 256, (16, 3, 6, 6)).astype(np.uint8)
    conversion = convert(g.save(tmp_path / "m.onnx", x), data)
    assert operators(conversion.tflite) == ["CONV_2D"]
    assert quantization(conversion.tflite, "x") == (1, -128)
    assert conversion.compare()[0].relative_l2 < 0.02


@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_sixteen_bit_activations_need_no_calibration(tmp_path, dtype):
    g, middle = Graph(21), (np.iinfo(dtype).min + 2**15)
    x = g.qdq(g.input(1, 4, 6, 6), 1e-4, middle + 900 * (dtype is np.uint16), dtype)
    x = quantized_conv(g, x, 1e-4)[0]
    # As ONNX Runtime writes it: the ReLU is gone, and the range starts at zero.
    x = g.qdq(x, 5e-5, np.iinfo(dtype).min, dtype)
    conversion = convert(g.save(tmp_path / "m.onnx", g.Identity(x, out="y")))
    assert {str(tensor.dtype) for tensor in codegen.load(conversion.tflite).outputs} == {"int16"}
    (error,) = conversion.compare(conversion.load(g.data()))
    assert error.relative_l2 < 0.002

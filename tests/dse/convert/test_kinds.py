"""Other kinds of source file, int16, and outputs with several parts."""

import numpy as np
import pytest
from onnx import TensorProto

import codegen
from dse import oracle
from dse.convert import convert
from dse.convert.from_onnx import load_onnx
from dse.errors import InputError
from dse.forms import identify
from tests.dse.convert.onnx_cases import CASES
from tests.dse.convert.onnx_models import Graph, operators, tensors


def assert_good(conversion, error_below=0.035):
    for error in conversion.compare():
        assert error.within_tolerance
        assert error.relative_l2 < error_below
    assert [each.problem for each in codegen.describe(conversion.tflite) if each.problem] == []


def test_the_last_window_of_a_ceil_mode_average(tmp_path):
    g = Graph(19)
    pooled = g.AveragePool(g.input(1, 1, 7, 7), kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    path, ramp = g.save(tmp_path / "m.onnx", pooled), np.arange(49.0).reshape(1, 1, 7, 7)
    ((result,),) = load_onnx(path, {}, ()).run([[ramp]])
    assert result[0, 0, -1].tolist() == [42.5, 44.5, 46.5, 48]
    assert_good(convert(path, ramp))


def test_an_old_softmax_spans_all_the_later_axes(tmp_path):
    g = Graph(11)
    path = g.save(tmp_path / "m.onnx", g.Softmax(g.input(1, 2, 3)))
    ((result,),) = load_onnx(path, {}, ()).run([[np.zeros((1, 2, 3))]])
    np.testing.assert_allclose(result, np.full((1, 2, 3), 1 / 6))


def test_onnx_runtimes_operators_need_no_calibration(tmp_path):
    g, grid = Graph(13), (np.float32(0.5), np.uint8(100))
    x = g.QuantizeLinear(g.input(1, 1, 2, 2), *grid)
    weights = np.int8([[[[4]]]]), np.float32(0.5), np.int8(0)
    doubled = g.QLinearConv(x, *grid, *weights, *grid, np.int32([4]))  # 2 x + 1
    total = g.QLinearAdd(doubled, *grid, x, *grid, *grid, domain="com.microsoft")
    largest = g.DequantizeLinear(g.MaxPool(total, kernel_shape=[2, 2]), *grid)
    conversion = convert(g.save(tmp_path / "m.onnx", largest))
    assert operators(conversion.tflite) == ["CONV_2D", "ADD", "MAX_POOL_2D"]
    codes = conversion.quantize([np.float32([[[[1, 2], [-3, 0]]]])])
    assert oracle.run(conversion.tflite, codes).outputs[0].item() == 7 / 0.5 + 100 - 128


def test_tokens_stay_whole_numbers_and_within_the_table(tmp_path):
    g = Graph()
    tokens = g.input(1, 3, element=TensorProto.INT64)
    path = g.save(tmp_path / "m.onnx", g.Gather(g.weights(1000, 4), tokens))
    conversion = convert(path, g.random.integers(0, 1000, (4, 3)))
    assert_good(conversion, 0.02)
    (rows,) = oracle.run(conversion.tflite, [np.int32([[999, 5000, 998]])]).outputs[0]
    assert rows[0].tolist() == rows[1].tolist() != rows[2].tolist()


def test_a_scikit_learn_classifier(tmp_path):
    g, learned = Graph(), {"domain": "ai.onnx.ml"}
    x = g.Scaler(g.input("n", 3), offset=[1.0, 0.0, -1.0], scale=[0.5, 1.0, 2.0], **learned)
    scores = g.Softmax(g.dense(x, 4, 3))
    label = g.ArrayFeatureExtractor(np.int32([2, 3, 5, 7]), g.ArgMax(scores, axis=1), **learned)
    conversion = convert(g.save(tmp_path / "m.onnx", [label, scores]), g.data())
    assert conversion.compare()[0].top1_agreement > 0.9
    assert [each.problem for each in codegen.describe(conversion.tflite) if each.problem] == []


@pytest.mark.parametrize(
    "name",
    [
        "depthwise",
        "concat_clipped",
        "pad",
        "gelu",
        "unit_length",
        "space_to_depth",
        "layer_norm",
        "causal_attention",
    ],
)
def test_int16_activations(tmp_path, name):
    _, build, shape, opset = CASES[name]
    g = Graph(opset)
    path = g.save(tmp_path / "m.onnx", build(g, g.input(*shape)))
    conversion = convert(path, g.data(4), activations="int16")
    assert conversion.quantize(conversion.samples[0])[0].dtype == np.int16
    assert tensors(conversion.tflite)["x"].quantization.zeroPoint == 0
    assert_good(conversion, 0.02 if name == "unit_length" else 0.007)


def test_a_small_part_beside_a_large_one_keeps_its_steps(tmp_path):
    g = Graph()
    x = g.input(1, 3, 4, 4)
    boxes = g.Mul(g.conv(x, 4, 3), 100.0, out="boxes")
    joined = g.Concat(boxes, g.Sigmoid(g.conv(x, 2, 3), out="scores"), axis=1)
    path, data = g.save(tmp_path / "m.onnx", g.Reshape(joined, [1, 6, 16])), g.data(4)
    conversion = convert(path, data)
    assert conversion.compare()[0].spread_error < 0.1
    assert "stays float32" in conversion.notes[-1]
    assert_good(convert(path, data, outputs=["boxes", "scores"]))
    assert_good(convert(path, data, activations="int16"))


def test_a_part_keeps_its_steps_when_it_is_cut_out_again(tmp_path):
    g = Graph()
    x = g.input(1, 4)
    joined = g.Concat(g.Mul(x, 100.0), g.Sigmoid(x, out="scores"), axis=1)
    path = g.save(tmp_path / "m.onnx", g.Split(joined, [4, 4], axis=1, outputs=2))
    assert all(error.spread_error < 0.1 for error in convert(path, g.data(4)).compare())


def test_a_small_channel_of_a_linear_head_is_a_part(tmp_path):
    g = Graph()
    path = g.save(tmp_path / "m.onnx", g.MatMul(g.input(1, 2), [[500.0, 0.5], [100.0, -0.5]]))
    conversion = convert(path, g.data())
    assert conversion.compare()[0].spread_error < 0.1
    assert "stays float32" in conversion.notes[-1]
    assert_good(convert(path, g.data(), activations="int16"))


def test_tensorflow_1s_uint8_needs_no_calibration(shared):
    path = shared / "models/cases/tf1_uint8.tflite"
    assert identify(path).needs_conversion(calibrated=False)
    assert_good(convert(path))
    with pytest.raises(InputError, match="8-bit activations already"):
        convert(path, activations="int16")


def test_a_dynamic_range_model_is_converted_only_with_calibration(shared):
    path = shared / "models/keras/int8/cnn_dynamic_range.tflite"
    assert not identify(path).needs_conversion(calibrated=False)
    assert identify(path).needs_conversion(calibrated=True)
    assert_good(convert(path, shared / "models/keras/data/cnn_dynamic_range.npz"))


def test_a_free_length_is_asked_for(shared):
    path, data = (
        shared / "models/keras/float/free_length.tflite",
        np.random.default_rng(0).normal(size=(4, 9, 3)),
    )
    with pytest.raises(InputError, match=r"--input-shape \S+=1,N,3"):
        convert(path, data)
    assert_good(convert(path, data, input_shapes={"": (1, 9, 3)}))


@pytest.mark.slow
def test_every_float_model_that_keras_and_others_wrote(shared):
    models = shared / "models"
    for path in [*(models / "keras/float").iterdir(), *(models / "cases").glob("*.onnx")]:
        stem = models / "keras/data" / path.stem if path.suffix == ".tflite" else path
        data = next(p for s in (".npz", ".npy") if (p := stem.with_suffix(s)).exists())
        if path.stem not in ("free_length", "yolo_head"):
            assert_good(convert(path, data))

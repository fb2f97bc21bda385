import numpy as np
import pytest

import codegen
from dse.convert import convert
from dse.errors import InputError
from dse.forms import identify
from dse.tflite.writer import OMITTED, Writer
from tests.dse.convert.onnx_models import operators, tensors


def keras_like(path, last="SOFTMAX"):
    """With float16 weights, a dynamic batch's shape arithmetic, and layers left unfused."""
    random, w = np.random.default_rng(0), Writer()

    def layer(kind, inputs, shape, dtype="float32", **options):
        output = w.tensor(kind.lower(), shape, dtype)
        w.operator(kind, inputs, [output], **options)
        return output

    def constant(*shape, dtype=np.float32):
        return w.constant("weights", random.normal(0, 0.3, shape).astype(dtype))

    image = w.tensor("image", (1, 6, 6, 2), "float32", shape_signature=(-1, 6, 6, 2))
    filters = layer("DEQUANTIZE", [constant(4, 3, 3, 2, dtype=np.float16)], (4, 3, 3, 2))
    x = layer("CONV_2D", [image, filters, constant(4)], (1, 6, 6, 4), stride_h=1, stride_w=1)
    x = layer("MUL", [x, constant(4)], (1, 6, 6, 4))
    x = layer("ADD", [x, constant(4)], (1, 6, 6, 4), fused_activation_function="relu")
    halves = [w.tensor(name, (1, 6, 6, 2), "float32") for name in ("left", "right")]
    w.operator("SPLIT", [w.constant("axis", np.array(3, np.int32)), x], halves, num_splits=2)
    x = layer("SUB", halves, (1, 6, 6, 2))
    x = layer("RESHAPE", [x, layer("SHAPE", [x], (4,), "int32", out_type="int32")], (1, 6, 6, 2))
    x = layer("FULLY_CONNECTED", [x, constant(3, 72), OMITTED], (1, 3))
    x = layer(last, [x], (1, 3), **({"beta": 1.0} if last == "SOFTMAX" else {}))
    path.write_bytes(w.finish([image], [x]))
    return path, random.normal(size=(16, 6, 6, 2))


def test_layers_are_fused_and_shape_arithmetic_is_dropped(tmp_path):
    path, data = keras_like(tmp_path / "m.tflite")
    assert identify(path).needs_conversion(calibrated=False)
    conversion = convert(path, data)
    expected = ["CONV_2D", "SLICE", "SLICE", "SUB", "FULLY_CONNECTED", "SOFTMAX"]
    assert operators(conversion.tflite) == expected
    assert conversion.compare()[0].relative_l2 < 0.02


def dense_on_a_sequence(path, *steps):
    """Each step after the product is an operator, with a constant or a fused activation."""
    random, w = np.random.default_rng(0), Writer()
    first, shape = w.tensor("rows", (5, 6), "float32"), (5, 8)
    weights = w.constant("weights", random.normal(0, 0.4, (8, 6)).astype(np.float32))
    w.operator("FULLY_CONNECTED", [first, weights, OMITTED], [x := w.tensor("x", shape, "float32")])
    for kind, *more in steps:
        shape = (1, 5, 8) if kind == "RESHAPE" else shape
        constants = [np.int32(shape)] if kind == "RESHAPE" else map(np.float32, more[:1])
        inputs = [x, *(w.constant("constant", np.array(each)) for each in constants)]
        options = {"fused_activation_function": more[1]} if more[1:] else {}
        w.operator(kind, inputs, [x := w.tensor(kind.lower(), shape, "float32")], **options)
    path.write_bytes(w.finish([first], [x]))
    return path, random.normal(0, 6, (16, 5, 6))


def test_a_bias_and_a_relu_fold_through_a_reshape(tmp_path):
    steps = ("RESHAPE",), ("ADD", np.arange(8), "relu")
    conversion = convert(*dense_on_a_sequence(tmp_path / "m.tflite", *steps))
    assert operators(conversion.tflite) == ["FULLY_CONNECTED", "RESHAPE"]
    assert conversion.compare()[0].relative_l2 < 0.02


def test_a_softplus_with_a_reshape_inside_is_one_table(tmp_path):
    steps = ("EXP",), ("RESHAPE",), ("ADD", 1), ("LOG",)
    conversion = convert(*dense_on_a_sequence(tmp_path / "m.tflite", *steps))
    assert conversion.compare()[0].relative_l2 < 0.02
    plan = codegen.plan(codegen.load(conversion.tflite))
    assert len(plan.layers) == 2
    assert not plan.graph.float_operators


@pytest.mark.parametrize("activations", ["int8", "int16"])
def test_a_sum_that_a_constant_keeps_at_zero_still_runs(tmp_path, activations):
    path, data = dense_on_a_sequence(tmp_path / "m.tflite", ("TANH",), ("ADD", -9e3, "relu"))
    assert convert(path, data, activations=activations).compare()[0].max_error == 0


def test_an_unsupported_head_can_be_cut_off(tmp_path):
    path, data = keras_like(tmp_path / "m.tflite", last="LOCAL_RESPONSE_NORMALIZATION")
    with pytest.raises(
        InputError, match=r"(?s)LOCAL_RESPONSE_NORMALIZATION 9 'local_.*--outputs fully_connected\."
    ):
        convert(path, data)
    (error,) = convert(path, data, outputs=["fully_connected"]).compare()
    assert (error.name, error.within_tolerance) == ("fully_connected", True)


def test_damaged_files_are_refused_or_convert(tmp_path):
    path, data = keras_like(tmp_path / "m.tflite")
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[random.integers(len(whole))] = random.integers(256)
        path.write_bytes(damaged)
        identify(path).needs_conversion(calibrated=False)
        try:
            assert convert(path, data[:1]).compare()[0].count == 3
        except InputError:
            refused += 1
    assert 0 < refused < 60


def smooth_pictures(count, side, seed):
    random = np.random.default_rng(seed)
    coarse = random.uniform(0, 1, (count, side // 8, side // 8, 3)).repeat(8, 1).repeat(8, 2)
    return 0.8 * coarse + random.uniform(0, 0.2, coarse.shape)


@pytest.mark.parametrize(("name", "side", "white"), [("mlperf-ic", 32, 255), ("mlperf-vww", 96, 1)])
def test_real_models(shared, name, side, white):
    path = shared / f"models/float/{name}.tflite"
    conversion = convert(path, smooth_pictures(16, side, 0) * white)
    assert {t.type for t in tensors(conversion.tflite).values()} == {2, 9}  # int32 and int8
    (error,) = conversion.compare(conversion.load(smooth_pictures(8, side, 1) * white))
    assert error.relative_l2 < 0.1
    assert error.top1_agreement == 1


def test_quantised_files_need_no_conversion(shared):
    for folder in ("int8", "unsupported"):
        for path in (shared / "models" / folder).iterdir():
            assert not identify(path).needs_conversion(calibrated=False), path

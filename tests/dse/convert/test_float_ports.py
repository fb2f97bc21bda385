"""Offsets and features in different units stay outside the int8 part."""

import numpy as np
import pytest

import codegen
from codegen.importer.boundary import real_values
from dse import oracle
from dse.convert import convert
from tests.dse.convert.onnx_models import Graph

MEAN, STD = np.float32([101325, 21, 0.4, -3e-3]), np.float32([500, 4, 0.1, 1e-3])


def mlp(g, x, units=2):
    return g.dense(g.Relu(g.dense(x, 16, 4)), units, 16)


def offset_added(g):
    return g.Add(mlp(g, g.input(1, 4), 1), [1013.0]), False


def offset_in_the_bias(g):
    hidden = g.Relu(g.dense(g.input(1, 4), 16, 4))
    return g.Gemm(hidden, g.weights(2, 16), [1013.0, -40.0], transB=1), False


def outputs_in_their_own_units(g):
    return g.Add(g.Mul(mlp(g, g.input(1, 4), 4), STD), MEAN), False


def normalised(g):
    return mlp(g, g.Div(g.Sub(g.input(1, 4), MEAN), STD)), True


def normalised_in_the_weights(g):
    weights = g.weights(16, 4) / STD
    hidden = g.Gemm(g.input(1, 4), weights, -weights @ MEAN, transB=1)
    return g.dense(g.Relu(hidden), 2, 16), True


def both_ends(g):
    return g.Add(g.Mul(mlp(g, g.Div(g.Sub(g.input(1, 4), MEAN), STD), 4), STD), MEAN), True


def window_of_readings(g):
    x = g.Transpose(g.Div(g.Sub(g.input(1, 12, 4), MEAN), STD), perm=[0, 2, 1])
    return g.dense(g.Flatten(g.Relu(g.conv(x, 8, 4, 3, pads=[1, 1]))), 2, 96), True


def converted(build, folder):
    g = Graph()
    output, has_units = build(g)
    x = g.data(300)["x"]
    x = x * STD + MEAN if has_units else x
    return convert(g.save(folder / "m.onnx", output), x[:200]), x[200:]


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize(
    "build",
    [
        *(offset_added, offset_in_the_bias, outputs_in_their_own_units),
        *(normalised, normalised_in_the_weights, both_ends, window_of_readings),
    ],
)
def test_unseen_samples_come_within_a_tenth_of_the_spread(tmp_path, build):
    conversion, unseen = converted(build, tmp_path)
    assert conversion.compare(conversion.load(unseen))[0].spread_error < 0.1
    assert any("stays float32" in note for note in conversion.notes)
    assert not any(operator.problem for operator in codegen.describe(conversion.tflite))


def test_the_float_tail_gives_the_real_values(tmp_path):
    from onnx.reference import ReferenceEvaluator

    conversion, unseen = converted(offset_in_the_bias, tmp_path)
    (output,) = codegen.load(conversion.tflite).outputs
    source = ReferenceEvaluator(str(tmp_path / "m.onnx"))
    for x in unseen[:8]:
        stored = oracle.run(conversion.tflite, conversion.quantize([x])).outputs[0]
        wanted = source.run(None, {"x": x})[0]
        np.testing.assert_allclose(real_values(output, stored), wanted, rtol=0, atol=0.06)


def test_an_ordinary_model_keeps_int8_ports(tmp_path):
    conversion, _ = converted(lambda g: (mlp(g, g.input(1, 4)), False), tmp_path)
    assert all(dtype.startswith("int8") for *_, dtype in conversion.boundary())

"""The quantiser's choices, and the comparison that judges them."""

from dataclasses import replace

import numpy as np
import pytest

from dse.convert import convert
from dse.convert.accuracy import Yardstick, compare
from dse.convert.conversion import quantize
from dse.convert.from_onnx import load_onnx
from dse.convert.network import Port
from dse.convert.parts import Part
from dse.errors import InputError
from tests.dse.convert.onnx_models import Graph, classifier, tensors


def test_figures_of_a_known_difference():
    port = Port("map", (1, 2, 1, 2), channels_first=True)
    got, source = np.float32([[[[[3, 0], [0, 4]]]]]), np.float32([[[[[3, 0], [3, 2]]]]])
    yardstick = Yardstick(port, [Part("map", np.ones((1, 1, 2, 2), bool))], source)
    error = compare(yardstick, got, source, np.array(0.5), rtol=0, atol=2.5)
    assert error.relative_l2 == pytest.approx(np.sqrt(13 / 22))
    assert error.cosine == pytest.approx(17 / (5 * np.sqrt(22)))
    assert (error.max_error, error.top1_agreement, error.outside) == (3, 0.5, 1)
    assert not error.within_tolerance


def test_a_constant_in_place_of_a_large_output_is_ruined():
    source = np.linspace(1012, 1015, 32).reshape(32, 1, 1)
    yardstick = Yardstick(Port("y", (1, 1)), [Part("y", np.ones((1, 1), bool))], source)
    error = compare(yardstick, np.full_like(source, 1013.5), source, np.array(4.0))
    assert error.relative_l2 < 0.001
    assert error.spread_error == pytest.approx(1)
    assert not error.within_tolerance


def test_a_lost_part_is_named_although_the_whole_is_close():
    source = np.random.default_rng(0).uniform(0, 1, (32, 1, 2)) * [500, 1]
    parts = [Part("boxes", np.array([[True, False]])), Part("scores", np.array([[False, True]]))]
    yardstick = Yardstick(Port("y", (1, 2)), parts, source)
    error = compare(yardstick, np.round(source / 2) * 2, source, np.array(2.0))
    assert error.relative_l2 < 0.01
    assert (error.within_tolerance, error.lost_parts) == (False, ("scores",))


def test_tolerances_decide(tmp_path):
    conversion = convert(tmp_path / "m.onnx", classifier(tmp_path / "m.onnx").data())
    assert conversion.compare()[0].within_tolerance
    assert not conversion.compare(rtol=0, atol=1e-6)[0].within_tolerance
    with pytest.raises(InputError, match="atol cannot be -1"):
        conversion.compare(atol=-1)


def test_a_wrong_translation_is_caught(tmp_path):
    data = classifier(tmp_path / "m.onnx").data()
    source = load_onnx(tmp_path / "m.onnx", {}, ())
    other = replace(source, run=lambda samples: [[-y for y in ys] for ys in source.run(samples)])
    with pytest.raises(InputError, match="does not give ONNX's output 'scores'"):
        quantize(lambda: other, data, None)


def test_the_layer_that_loses_most_comes_first(tmp_path):
    g = Graph()
    x = g.Tanh(g.conv(g.input(1, 4, 8, 8), 4, 4))
    x = g.Sub(g.Add(g.Mul(g.Tanh(x), 0.02), x), x, out="cancels")
    conversion = convert(g.save(tmp_path / "m.onnx", g.conv(x, 4, 4)), g.data())
    assert conversion.layer_errors[0].name == "cancels"
    assert conversion.layer_errors[0].after > 0.05


@pytest.mark.parametrize("size", [0.0, 1e-12])
def test_a_dead_filter_keeps_its_bias(tmp_path, size):
    g = Graph()
    weights = g.weights(4, 4, 1, 1)
    weights[0] *= size
    path = g.save(tmp_path / "m.onnx", g.Conv(g.input(1, 4, 4, 4), weights, [3.0, 0, 0, 0]))
    assert convert(path, g.data()).compare()[0].relative_l2 < 0.01


def test_tiny_activations_under_a_relu6(tmp_path):
    g = Graph()
    x = g.Clip(g.Conv(g.input(1, 4, 4, 4), g.weights(4, 4, 1, 1) * 1e-9), 0.0, 6.0)
    assert convert(g.save(tmp_path / "m.onnx", x), g.data()).compare()[0].relative_l2 < 0.02


def test_weak_channels_before_a_depthwise_layer_are_lifted(tmp_path):
    g = Graph()
    gains = np.float32([1, 1, 1, 1 / 16]).reshape(4, 1, 1, 1)
    x = g.Relu(g.Conv(g.input(1, 4, 8, 8), g.weights(4, 4, 1, 1) * gains))
    x = g.Conv(x, np.ones((4, 1, 1, 1)) / gains, group=4)
    assert convert(g.save(tmp_path / "m.onnx", x), g.data()).compare()[0].relative_l2 < 0.02


def test_two_inputs_by_name_or_in_order(tmp_path):
    g = Graph()
    picture, offset = g.input(1, 3, 4, 5, name="picture"), g.input(1, 2, 4, 5, name="offset")
    path = g.save(tmp_path / "m.onnx", g.Add(g.conv(picture, 2, 3), offset))
    data = g.data()
    np.savez(tmp_path / "data.npz", **data)
    model = convert(path, data).tflite
    assert list(tensors(model)["offset"].shape) == [1, 4, 5, 2]
    assert convert(path, tuple(data.values())).tflite == model
    assert convert(path, tmp_path / "data.npz").tflite == model
    with pytest.raises(InputError, match="one array for each input: picture, offset"):
        convert(path, {"picture": data["picture"]})


def test_scores_have_room_for_inputs_that_calibration_missed(tmp_path):
    g = Graph()
    # The two inputs reach their extremes only apart, so their sum can pass all that was seen.
    path = g.save(tmp_path / "m.onnx", g.MatMul(g.input(1, 2), [[1.0, -1.0], [1.0, -1.0]]))
    conversion = convert(path, np.float32([[1, 0], [0, 1], [-1, 0], [0, -1]]))
    assert conversion.compare(conversion.load(np.float32([[0.6, 0.55]])))[0].max_error < 0.015

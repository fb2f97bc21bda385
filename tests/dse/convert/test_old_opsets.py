"""Operators whose meaning changed with the opset.

Where a specification is silent, ONNX Runtime decides.
"""

import importlib

import numpy as np
import pytest

from dse.convert import convert
from dse.convert.calibration import trace
from dse.convert.from_onnx import load_onnx
from dse.convert.passes import simplify
from dse.convert.writing import write_float
from dse.errors import InputError
from tests.dse.convert.onnx_models import Graph

UPGRADES = importlib.import_module("dse.convert.from_onnx.upgrade")


def assert_both_give(g, output, tmp_path, given, wanted):
    """The reference, and the translation in float."""
    source = load_onnx(g.save(tmp_path / "m.onnx", output), {}, ())
    given = np.reshape(given, source.inputs[0].shape).astype(np.float32)
    simplify(source.network)
    (got,) = trace(write_float(source.network), [[source.inputs[0].to_tflite(given)]])
    translated = source.outputs[0].from_tflite(got[source.network.outputs[0]])
    for result in (source.run([[given]])[0][0], translated):
        np.testing.assert_allclose(result.ravel(), np.ravel(wanted), atol=1e-5)


@pytest.mark.parametrize(
    ("scales", "rows", "columns"),
    [
        ((0.75, 0.75), [0, 2, 3], [0, 2, 3, 4, 6, 7, 8]),
        ((1.5, 0.6), [0, 0, 1, 2, 2, 3], [0, 2, 4, 5, 7, 9]),
        ((0.5, 1.3), [0, 2], [0, 0, 1, 2, 3, 3, 4, 5, 6, 6, 7, 8, 9]),
        ((1, 0.7), [0, 1, 2, 3], [0, 2, 3, 5, 6, 8, 9]),
    ],
)
def test_opset_10_rounds_up_along_an_axis_that_shrinks(tmp_path, scales, rows, columns):
    g, pixels = Graph(10), np.arange(40).reshape(4, 10)
    resized = g.Resize(g.input(1, 1, 4, 10), np.float32([1, 1, *scales]))
    assert_both_give(g, resized, tmp_path, pixels, pixels[np.ix_(rows, columns)])


@pytest.mark.parametrize("opset", [7, 9, 10])
def test_old_linear_resizing_starts_at_the_first_pixel(tmp_path, opset):
    g, scales = Graph(opset), [1.0, 1.0, 1.0, 2.0]
    x, resize = g.input(1, 1, 1, 3), g.Resize if opset == 10 else g.Upsample
    y = resize(x, scales, mode="linear") if opset > 7 else resize(x, scales=scales, mode="linear")
    assert_both_give(g, y, tmp_path, [0, 2, 6], [0, 1, 2, 4, 6, 6])


@pytest.mark.parametrize(
    ("opset", "build", "wanted"),
    [
        (11, lambda g, x: g.Softmax(g.Log(x)), [0.1, 0.2, 0.3, 0.4]),
        (13, lambda g, x: g.Softmax(g.Log(x), axis=1), [1 / 4, 1 / 3, 3 / 4, 2 / 3]),
        (7, lambda g, x: g.Clip(x, max=2.5), [1, 2, 2.5, 2.5]),
        (7, lambda g, x: g.Pad(x, pads=[0, -1, 0, 0, 0, 1], value=9.0), [3, 4, 9]),
        (11, lambda g, x: g.Pad(x, [0, -1, 1, 0, 0, 0], mode="edge"), [3, 3, 4]),
        (9, lambda g, x: g.Slice(x, starts=[0, -1], ends=[1, 99]), [3, 4]),
        (11, lambda g, x: g.ReduceSum(g.Unsqueeze(x, axes=[3, 1]), axes=[2]), [4, 6]),
        (7, lambda g, x: g.Split(g.Squeeze(x), split=[1, 1], outputs=2)[1], [3, 4]),
        (9, lambda g, x: g.Scatter(x, [[[1], [0]]], [[[8.0], [9.0]]], axis=2), [1, 8, 9, 4]),
        (
            7,
            lambda g, x: g.BatchNormalization(
                x, *[np.float32([[1, 4], [9, 16]])] * 4, spatial=0, epsilon=0.0
            ),
            [1, 0, -9, -32],
        ),
    ],
)
def test_other_operators(tmp_path, opset, build, wanted):
    g = Graph(opset)
    assert_both_give(g, build(g, g.input(1, 2, 2)), tmp_path, [1, 2, 3, 4], wanted)


def test_the_reference_does_not_share_a_wrong_upgrade(tmp_path, monkeypatch):
    def rounding_down(new):
        options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        new.finish("Resize", new.inputs[0], "", new.inputs[1], **options)

    monkeypatch.setattr(UPGRADES, "_resize", rounding_down)
    g = Graph(10)
    resized = g.Resize(g.input(1, 2, 8, 8), np.float32([1, 1, 0.75, 0.75]))
    with pytest.raises(InputError, match="dse's translation"):
        convert(g.save(tmp_path / "m.onnx", resized), g.data(4))


def test_a_fault_of_the_translation_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(UPGRADES, "_resize", lambda new: new.finish("Add", new.inputs[0], 1))
    g = Graph(10)
    resized = g.Resize(g.input(1, 2, 4, 4), np.float32([1, 1, 2, 2]))
    with pytest.raises(InputError, match=r"^dse failed to translate .* Please report this"):
        convert(g.save(tmp_path / "m.onnx", resized), g.data(4))


def test_a_gemm_transposes_only_its_last_two_axes(tmp_path):
    g = Graph(29)
    x, weights, addend = g.weights(2, 5, 3), g.weights(6, 5), g.weights(2, 1, 6)
    product = g.Gemm(g.input(2, 5, 3), weights, addend, transA=1, transB=1)
    assert_both_give(g, product, tmp_path, x, x.swapaxes(1, 2) @ weights.T + addend)

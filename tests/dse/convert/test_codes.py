"""Models that use quantised codes as numbers give the codes' results, or are refused."""

import numpy as np
import pytest
from onnx import TensorProto

import codegen
from dse import oracle
from dse.convert import convert
from dse.errors import InputError
from dse.tflite.writer import Quantization, Writer
from tests.codegen.harness import assert_exact
from tests.dse.convert.onnx_models import Graph

SCALE, ZERO = np.float32(0.03), np.uint8(120)
CODES = np.arange(256).reshape(1, 1, 16, 16)
BORDER = [0, 0, 1, 1] * 2


def result(conversion, given):
    """The int8 model's output, in real values."""
    (output,) = codegen.load(conversion.tflite).outputs
    (codes,) = oracle.run(conversion.tflite, conversion.quantize([given])).outputs
    return (codes.ravel().astype(float) - output.zero_point) * (output.scale or 1)


def bordered(fill):
    return np.pad(CODES[0, 0], 1, constant_values=fill)


CASES = {
    "to float": (lambda g, q: g.Cast(q, to=TensorProto.FLOAT), CODES),
    "to int64": (lambda g, q: g.Cast(q, to=TensorProto.INT64), CODES),
    "to bool": (lambda g, q: g.Cast(q, to=TensorProto.BOOL), CODES != 0),
    "another scale": (lambda g, q: g.DequantizeLinear(q, 0.5, np.uint8(3)), (CODES - 3) / 2),
    "no zero point": (lambda g, q: g.DequantizeLinear(q, SCALE), CODES * SCALE),
    "padded": (
        lambda g, q: g.DequantizeLinear(g.Pad(q, BORDER), SCALE, ZERO),
        (bordered(0) - 120) * SCALE,
    ),
    "padded with a code": (
        lambda g, q: g.Cast(g.Pad(q, BORDER, np.uint8(9)), to=TensorProto.FLOAT),
        bordered(9),
    ),
    "pooled": (
        lambda g, q: g.Cast(g.MaxPool(q, kernel_shape=[2, 2]), to=TensorProto.FLOAT),
        CODES[..., 1:, 1:],
    ),
    "truncated": (
        lambda g, q: g.Cast(g.DequantizeLinear(q, 0.25, ZERO), to=TensorProto.INT32),
        np.trunc((CODES - 120) / 4),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_onnx(tmp_path, name):
    (build, wanted), g = CASES[name], Graph(13)
    output = build(g, g.QuantizeLinear(g.input(*CODES.shape), SCALE, ZERO))
    conversion = convert(g.save(tmp_path / "m.onnx", output))
    np.testing.assert_allclose(result(conversion, (CODES - 120) * SCALE), wanted.ravel(), atol=1e-5)
    assert conversion.compare()[0].max_error < 1e-5
    if name == "to float":
        assert_exact(conversion.tflite)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.Add(g.QuantizeLinear(x, SCALE, ZERO), ZERO), "Add 'add_1'.*Cast it"),
        (
            lambda g, x: g.Cast(g.DynamicQuantizeLinear(x, outputs=3)[0], to=TensorProto.FLOAT),
            "'dynamicquantizelinear_0'",
        ),
        (
            lambda g, x: g.Cast(g.Slice(x, [0], [1], [1]), to=TensorProto.INT64),
            "Cast 'cast_1': it truncates values of the input 'x'",
        ),
    ],
)
def test_what_int8_cannot_give_is_refused_by_name(tmp_path, build, message):
    g = Graph()
    with pytest.raises(InputError, match=message):
        convert(g.save(tmp_path / "m.onnx", build(g, g.input(1, 4))), g.data())


@pytest.mark.parametrize("kind", ["CAST", "RESHAPE", "MAXIMUM"])
def test_tflite(tmp_path, kind):
    """RESHAPE and MAXIMUM take codes as they are, whatever scale their output states."""
    w, shape = Writer(), (1, 256)
    x, y = w.tensor("x", shape, "float32"), w.tensor("y", shape, "float32")
    w.operator("QUANTIZE", [x], [q := w.tensor("q", shape, "uint8", Quantization(SCALE, ZERO))])
    if kind == "CAST":
        w.operator(kind, [q], [y])
        wanted = CODES
    else:
        moved = w.tensor("moved", shape, "uint8", Quantization(0.5, 3))
        other = w.constant("shape", np.int32(shape)) if kind == "RESHAPE" else q
        w.operator(kind, [q, other], [moved])
        w.operator("DEQUANTIZE", [moved], [y])
        wanted = (CODES - 3) / 2
    (tmp_path / "m.tflite").write_bytes(w.finish([x], [y]))
    conversion = convert(tmp_path / "m.tflite")
    np.testing.assert_allclose(result(conversion, (CODES - 120) * SCALE), wanted.ravel(), atol=1e-5)
    assert conversion.compare()[0].max_error < 1e-5

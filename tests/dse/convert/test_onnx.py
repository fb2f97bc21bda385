"""Every ONNX operator and pattern, against ONNX's reference runtime."""

import re

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import codegen
from dse import oracle
from dse.convert import convert
from dse.convert.calibration import trace
from dse.convert.from_onnx import load_onnx
from dse.convert.passes import simplify
from dse.convert.writing import write_float
from tests.dse.convert.onnx_cases import CASES
from tests.dse.convert.onnx_models import Graph, operators


@pytest.fixture(scope="module")
def micro():
    pytest.importorskip("tflite_micro", reason="its wheel exists only for Linux on x86-64")
    with oracle.Oracle(backend="tests.dse.oracle.micro") as runtime:
        yield runtime


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    expected, build, shape, opset = CASES[request.param]
    g = Graph(opset)
    path = g.save(tmp_path_factory.mktemp("onnx") / "case.onnx", build(g, g.input(*shape)))
    return path, convert(path, g.data(8)), expected


def test_float_translation_computes_the_same(case):
    path, conversion, _ = case
    source = load_onnx(path, {}, ())
    simplify(source.network)
    (sample,) = conversion.samples[:1]
    (got,) = trace(write_float(source.network), [[source.inputs[0].to_tflite(sample[0])]])
    (wanted,) = source.run([sample])
    for port, tensor, values in zip(source.outputs, source.network.outputs, wanted, strict=True):
        np.testing.assert_allclose(port.from_tflite(got[tensor]), values, atol=1e-4)


def test_int8_model_is_clean_and_close(case):
    _, conversion, expected = case
    names = re.sub(r"DEQUANTIZE .*?\bQUANTIZE", "ISLAND", " ".join(operators(conversion.tflite)))
    assert [name for name in names.split() if name != "RESHAPE"] == expected
    for error in conversion.compare():
        assert error.within_tolerance
        assert error.relative_l2 < 0.035 or error.name.startswith("argmax")
    assert [each.problem for each in codegen.describe(conversion.tflite) if each.problem] == []


def test_tflite_micro_runs_it(case, micro):
    _, conversion, _ = case
    inputs = conversion.quantize(conversion.samples[0])
    ours, theirs = (runtime.run(conversion.tflite, inputs).outputs for runtime in (oracle, micro))
    for first, second in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(first.ravel(), second.ravel())


def test_litert_runs_it_by_name(case):
    _, conversion, _ = case
    (codes,) = conversion.quantize(conversion.samples[0])
    interpreter = Interpreter(
        model_content=conversion.tflite, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    outputs = interpreter.get_signature_runner()(x=codes)
    reference = oracle.run(conversion.tflite, [codes]).outputs
    for error, wanted in zip(conversion.compare(conversion.samples[:1]), reference, strict=True):
        # LiteRT rounds FULLY_CONNECTED in its own way.
        np.testing.assert_allclose(outputs[error.name].astype(int), wanted, atol=2)

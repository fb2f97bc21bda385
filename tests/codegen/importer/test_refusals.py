"""What cannot be compiled exactly is refused, with its place and its cure."""

import re

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import codegen
from codegen import limits
from dse import oracle
from dse.cli import main
from dse.models.make import Network
from dse.tflite.writer import Quantization, Writer, serialize
from tests import operator_cases
from tests.codegen.harness import assert_exact


def refusal(model):
    with pytest.raises(codegen.ModelError) as caught:
        codegen.load(model)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "count", "expected"),
    [
        ("npu-compiled", 1, r"operator 0, CUSTOM ethos-u \(int8 Mobilenet\S+\): Vela"),
        (
            "dynamic-range",
            11,
            r"operator 11, FULLY_CONNECTED \(float32 \S+\): .*representative dataset",
        ),
    ],
)
def test_unsupported_files_list_every_problem(shared, tmp_path, capsys, name, count, expected):
    file = shared / f"models/unsupported/{name}.tflite"
    assert main(["compile", str(file), "-o", str(tmp_path / "out")]) == 2
    message = capsys.readouterr().err
    assert re.search(expected, message)
    assert message.count("\n  operator ") == count
    assert sum(info.problem is not None for info in codegen.describe(file)) == count
    assert not (tmp_path / "out").exists()


def test_operators_after_an_unsupported_one_are_still_judged():
    net = Network()
    x = net.input((1, 4, 4, 2))
    y = net.conv(net.operator("L2_POOL_2D", [x], x.samples, name="first"), 2)
    lines = refusal(net.build(net.operator("WHERE", [y], y.samples, name="second"))).splitlines()
    assert [line.split(":")[0] for line in lines[1:]] == [
        "  operator 0, L2_POOL_2D (int8 first)",
        "  operator 2, WHERE (int8 second)",
    ]


def options(**values):
    return lambda file: vars(file.graph.operators[-1].builtinOptions).update(values)


def tensor(slot, **values):
    """Changes an input of the last operator, or with slot None its output."""

    def change(file):
        operator = file.graph.operators[-1]
        found = file.graph.tensors[operator.outputs[0] if slot is None else operator.inputs[slot]]
        for key, value in values.items():
            setattr(found if hasattr(found, key) else found.quantization, key, value)

    return change


def operator(**values):
    return lambda file: vars(file.graph.operators[-1]).update(values)


def graph(**values):
    return lambda file: vars(file.graph).update(values)


def convolution():
    net = Network()
    return net.build(net.conv(net.input((1, 4, 4, 2)), 2, 3))


@pytest.mark.parametrize(
    ("case", "change", "message"),
    [
        (None, options(fusedActivationFunction=4), "not a ReLU"),
        (None, options(padding=2), "neither SAME nor VALID"),
        (None, options(strideW=2), "contradicts its options"),
        (None, options(dilationWFactor=2**30), "spans more than"),
        (None, options(quantizedBiasType=schema.TensorType.INT64), "not int32"),
        (None, operator(builtinOptionsType=schema.BuiltinOptions.AddOptions), "are AddOptions"),
        (None, tensor(1, zeroPoint=[0, 1]), "zero point for each channel"),
        (None, tensor(1, zeroPoint=[3, 3]), "symmetric"),
        (None, tensor(1, quantizedDimension=3), "not one for each filter"),
        (None, tensor(1, sparsity=schema.SparsityParametersT()), "sparse"),
        (None, tensor(1, detailsType=1, details=schema.CustomQuantizationT()), "custom"),
        (None, tensor(1, shape=[2, 3, 3, 3]), "needs 54 bytes and has 36"),
        (None, tensor(0, isVariable=True), "keeps state"),
        (None, tensor(0, scale=[0.1, 0.2], zeroPoint=[0, 0]), "only weights may"),
        (None, tensor(0, shape=[1, -1, 4, 2]), "fixed sizes"),
        (None, tensor(0, shape=[1, 30000, 30000, 2]), "limit is 33,554,432"),
        (None, tensor(None, scale=[np.nan]), "no valid scale"),
        (None, operator(inputs=[3, 1, 2]), "before any operator writes it"),
        (None, operator(outputs=[0]), "already has a value"),
        (None, operator(outputs=[]), "has 0 outputs"),
        (None, operator(opcodeIndex=9), "truncated or damaged"),
        (None, graph(outputs=[1]), "no operator computes it"),
        (None, graph(outputs=[4]), "a tensor that it does not have"),
        (None, graph(inputs=[0, 0]), "twice"),
        ("depthwise", options(depthMultiplier=7), "depth multiplier"),
        ("fully_connected", options(weightsFormat=1), "shuffled"),
        ("fully_connected", options(quantSpec=[1]), "newer than this dse"),
        ("concatenation", options(fusedActivationFunction=1), "fused activation"),
        ("concatenation", tensor(None, scale=[7.0]), "share a scale"),
        ("reduce_max", tensor(None, scale=[7.0]), "share a scale"),
        ("max_pool", tensor(None, scale=[7.0]), "share a scale"),
        ("softmax", tensor(None, scale=[0.5]), "scale 1/256"),
        ("tanh", tensor(None, zeroPoint=[5]), "zero point 0"),
        ("resize_bilinear", options(alignCorners=True, halfPixelCenters=True), "choose one"),
    ],
)
def test_what_is_not_implemented_is_never_ignored(case, change, message):
    file = Writer.editing(operator_cases.make(case, 0).model if case else convolution())
    change(file)
    assert message in refusal(serialize(file.model))


def test_int4_transposed_convolution():
    net = Network()
    y = net.transpose_conv(net.input((1, 2, 2, 2)), 2, weight_type="int4")
    assert "no int4 weights" in refusal(net.build(y))


def test_a_resize_whose_reference_reads_out_of_bounds():
    net = Network()
    y = net.resize(net.input((1, 10, 10, 1)), 224, bilinear=True)
    assert "from 10 to 224" in refusal(net.build(y))


def test_a_comparison_that_the_converter_half_quantised():
    net = Network(activations="int16")
    reals = net.unary("DEQUANTIZE", net.input((1, 4)))
    truths = net.operator("GREATER", [reals, net.constant(())], reals.samples, dtype="bool")
    assert re.search("only one of its sides.*dse convert", refusal(net.build(truths)))


def test_an_operator_that_runs_only_in_float():
    def product(net, x, **result):
        reals = x.samples.prod(-1)
        return net.operator(
            "REDUCE_PROD", [x, net.integers([1])], reals, {"keep_dims": 0}, **result
        )

    net = Network()
    assert "put a DEQUANTIZE before it" in refusal(net.build(product(net, net.input((3, 4)))))
    net = Network()
    cured = product(net, net.unary("DEQUANTIZE", net.input((3, 4))), dtype="float32")
    assert_exact(net.build(net.unary("QUANTIZE", cured)))


def test_zeros_join_plain_int16_values():
    w = Writer()
    x, y = w.tensor("x", (1, 4), "int16"), w.tensor("y", (1, 8), "int16")
    w.operator("CONCATENATION", [x, w.constant("zeros", np.zeros((1, 4), np.int16))], [y], axis=1)
    assert_exact(w.finish([x], [y]))


def test_a_convolution_in_a_float_island():
    net = Network()
    reals = net.unary("DEQUANTIZE", net.input((1, 4, 4, 2)))
    message = refusal(net.build(net.unary("QUANTIZE", net.conv(reals, 2, dtype="float32"))))
    assert re.findall(r"operator \d, (\w+).*dse convert", message) == ["CONV_2D"]


def test_a_float_input_that_is_quantised_twice_stays_float():
    writer = Writer()
    x = writer.tensor("x", (1, 4), "float32")
    outputs = [writer.tensor(f"y{n}", (1, 4), "int8", Quantization(0.1 * n)) for n in (1, 2)]
    for output in outputs:
        writer.operator("QUANTIZE", [x], [output])
    plan, _ = assert_exact(
        writer.finish([x], outputs), inputs=[[np.float32([[-99, -0.05, 0.3, 14]])]]
    )
    assert plan.inputs[0].dtype == "float32"


def test_too_many_operators():
    file = Writer.editing(convolution())
    file.graph.operators *= limits.MAX_OPERATORS + 1
    assert "10,001 operators, and the limit is 10,000" in refusal(serialize(file.model))


def test_one_constant_read_too_often():
    net = Network()
    x = net.input((1, 1 << 20))
    large = net.constant(x.shape, 1)
    for _ in range(129):
        net.writer.operator("ADD", [x.index, large.index], [x.index])
    assert "constant values, and the limit is" in refusal(net.build(x))


def test_a_huge_file_is_refused_unread(tmp_path, capsys):
    huge = tmp_path / "huge.tflite"
    with huge.open("wb") as file:
        file.truncate(1 << 40)
    assert "limit is 134,217,728" in refusal(huge)
    assert main(["inspect", str(huge)]) == 2
    assert "is over 1 GB" in capsys.readouterr().err


def test_the_operator_code_may_stand_in_either_field():
    file = Writer.editing(convolution())
    file.model.operatorCodes[0].deprecatedBuiltinCode = 0
    assert codegen.load(serialize(file.model)).layers[0].operator == "CONV_2D"


def test_weights_may_lie_behind_the_flatbuffer():
    model = convolution()
    file = Writer.editing(model)
    weights = file.model.buffers[1]
    data, weights.data, weights.offset, weights.size = weights.data, None, 4096, len(weights.data)
    builder = flatbuffers.Builder()
    builder.Finish(file.model.Pack(builder), b"TFL3")
    moved = bytes(builder.Output()).ljust(4096, b"\0") + data.tobytes()
    inputs = [np.arange(32, dtype=np.int8)]
    np.testing.assert_array_equal(*(oracle.run(each, inputs).outputs[0] for each in (model, moved)))
    assert_exact(moved)

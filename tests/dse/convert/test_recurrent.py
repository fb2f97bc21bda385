"""Recurrent layers, loops, and models that hand their state to the caller."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import codegen
from dse.convert import convert
from dse.errors import InputError
from dse.tflite.writer import OMITTED, Writer
from tests.dse.convert.onnx_models import Graph, tensors

UNITS = 4


def layer(g, kind, x, sides=1, *states, **attributes):
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind] * UNITS
    weights = g.weights(sides, gates, 3) * 3, g.weights(sides, gates, UNITS) * 2
    outputs = 3 if kind == "LSTM" else 2
    return getattr(g, kind)(
        x,
        *weights,
        g.weights(sides, 2 * gates),
        "",
        *states,
        hidden_size=UNITS,
        outputs=outputs,
        **attributes,
    )


def layer_count(conversion):
    return len(codegen.plan(codegen.load(conversion.tflite), codegen.Config()).graph.layers)


def assert_close(conversion):
    for error in conversion.compare():
        assert error.within_tolerance
        assert error.relative_l2 < 0.05


@pytest.mark.parametrize(
    ("kind", "sides", "attributes"),
    [
        ("LSTM", 2, {"direction": "bidirectional"}),
        ("GRU", 1, {"linear_before_reset": 1, "direction": "reverse"}),
        ("GRU", 1, {"activations": ["HardSigmoid", "Tanh"], "layout": 1}),
        ("RNN", 1, {"activations": ["Relu"]}),
    ],
)
def test_onnx_layers(tmp_path, kind, sides, attributes):
    g = Graph()
    outputs = layer(g, kind, g.input(3, 2, 3), sides, **attributes)
    assert_close(convert(g.save(tmp_path / "m.onnx", outputs), g.data(4)))


def test_an_lstm_with_a_projection_is_refused(tmp_path):
    """PyTorch writes it as an LSTM whose state is too small for its gates."""
    g = Graph()
    weights = g.weights(1, 40, 3), g.weights(1, 40, UNITS)
    outputs = g.LSTM(g.input(3, 1, 3), *weights, hidden_size=UNITS, outputs=3)
    with pytest.raises(InputError, match="proj_size"):
        convert(g.save(tmp_path / "m.onnx", outputs), g.data(4))


def fused(g, x, steps):
    return layer(g, "GRU", x, linear_before_reset=1)[1]


def unrolled(g, x, steps):
    """As PyTorch exports an RNN."""
    driven, weights = g.MatMul(x, g.weights(3, UNITS)), g.weights(UNITS, UNITS)
    state = g.Tanh(g.Gather(driven, 0))
    for step in range(1, steps):
        state = g.Tanh(g.Add(g.MatMul(state, weights), g.Gather(driven, step)))
    return state


def looped(g, x, steps):
    """As tf2onnx exports Keras's layers."""
    outer, g.nodes = g.nodes, []
    driven = g.MatMul(g.Gather(x, "step"), g.weights(3, UNITS))
    g.Tanh(g.Add(driven, g.MatMul("state", g.weights(UNITS, UNITS))), out="next")
    kinds = TensorProto.INT64, TensorProto.BOOL, TensorProto.FLOAT
    ports = [
        [
            helper.make_tensor_value_info(*each, None)
            for each in zip(names, kinds[-len(names) :], strict=True)
        ]
        for names in (("step", "go", "state"), ("go", "next"))
    ]
    body, g.nodes = helper.make_graph(g.nodes, "body", *ports), outer
    return g.Loop(steps, True, np.zeros((1, UNITS)), body=body)


@pytest.mark.parametrize("build", [fused, unrolled, looped])
def test_the_compiled_model_does_not_grow_with_the_sequence(tmp_path, build):
    counts = []
    for steps in (6, 9):
        g = Graph()
        path = g.save(tmp_path / "m.onnx", build(g, g.input(steps, 1, 3), steps))
        conversion = convert(path, g.data(4))
        counts.append(layer_count(conversion))
    assert_close(conversion)
    assert counts[0] == counts[1]


def test_a_loop_collects_its_results_along_a_new_axis(tmp_path):
    g = Graph()
    looped(g, g.input(3, 1, 3), 3)
    (body,) = (each.g for each in g.nodes[-1].attribute)
    body.output.append(body.output[-1])
    g.nodes[-1].output.append("all")
    conversion = convert(g.save(tmp_path / "m.onnx", g.Transpose("all", perm=[1, 0, 2])), g.data(4))
    assert conversion.boundary()[-1][2] == (1, 3, UNITS)
    assert_close(conversion)


def keras_loop(path, steps, is_fixed=True):
    """A simple RNN that returns its sequence, as Keras writes it."""
    random, w = np.random.default_rng(0), Writer()
    main, graphs = w.graph, w.model.subgraphs

    def op(kind, inputs, shape, dtype="float32", **options):
        w.operator(kind, inputs, [output := w.tensor(kind.lower(), shape, dtype)], **options)
        return output

    def ints(values):
        return w.constant("ints", np.array(values, np.int32))

    def operands():
        shapes = (1, UNITS), (steps, 1, UNITS), (steps, 1, 3)
        return [w.tensor("count", (), "int32"), *(w.tensor("x", s, "float32") for s in shapes)]

    def subgraph():
        w.graph = type(main)(tensors=[], operators=[])
        graphs.append(w.graph)
        w.graph.inputs = operands()
        return w.graph.inputs

    def dense(x, depth):
        weights = w.constant("weights", random.normal(0, 0.5, (UNITS, depth)).astype(np.float32))
        return op("FULLY_CONNECTED", [x, weights, OMITTED], (1, UNITS))

    def corner(row, rest):
        return op(
            "CONCATENATION",
            [op("RESHAPE", [row, ints([1])], [1], "int32"), ints(rest)],
            [3],
            "int32",
        )

    count, state, *_ = subgraph()
    if not is_fixed:
        count = op("CAST", [op("SUM", [state, ints([0, 1])], ())], (), "int32")
    w.graph.outputs = [op("LESS", [count, ints(steps)], (), "bool")]

    count, state, kept, sequence = subgraph()
    later = op("ADD", [count, ints(1)], (), "int32")
    driven = dense(op("GATHER", [sequence, count], (1, 3)), 3)
    state = op("TANH", [op("ADD", [driven, dense(state, UNITS)], (1, UNITS))], (1, UNITS))
    rows = [
        op("SLICE", [kept, ints([0, 0, 0]), corner(count, [-1, -1])], (1, 1, UNITS)),
        op("RESHAPE", [state, ints([1, 1, UNITS])], (1, 1, UNITS)),
        op("SLICE", [kept, corner(later, [0, 0]), ints([-1, -1, -1])], (1, 1, UNITS)),
    ]
    for index in rows[::2]:
        w.graph.tensors[index].shapeSignature = [-1, 1, UNITS]
    w.graph.outputs = [later, state, op("CONCATENATION", rows, (steps, 1, UNITS)), sequence]

    w.graph = main
    x, results = w.tensor("sequence", (steps, 1, 3), "float32"), operands()
    zeros = [w.constant("zeros", np.zeros(s, np.float32)) for s in ((1, UNITS), (steps, 1, UNITS))]
    w.operator("WHILE", [ints(0), *zeros, x], results, cond_subgraph_index=1, body_subgraph_index=2)
    path.write_bytes(w.finish([x], [results[2]]))
    return path, random.normal(size=(4, steps, 1, 3))


def test_a_while_with_a_fixed_count(tmp_path):
    short, long = (convert(*keras_loop(tmp_path / "m.tflite", steps)) for steps in (6, 9))
    assert_close(long)
    assert layer_count(short) == layer_count(long)


def test_a_while_that_depends_on_the_data_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"WHILE.*depends on the data.*fixed length"):
        convert(*keras_loop(tmp_path / "m.tflite", 4, is_fixed=False))


def test_keras_2s_fused_lstm(tmp_path):
    random, w = np.random.default_rng(0), Writer()
    shapes = [(UNITS, 3)] * 4 + [(UNITS, UNITS)] * 4 + [(UNITS,)] * 4
    gates = [w.constant("gate", random.normal(0, 0.5, s).astype(np.float32)) for s in shapes]
    x, y = w.tensor("x", (1, 3, 3), "float32"), w.tensor("y", (1, 3, UNITS), "float32")
    states = [w.tensor(name, (1, UNITS), "float32") for name in "hc"]
    for index in states:
        w.graph.tensors[index].isVariable = True
    inputs = [x, *gates[:8], *[OMITTED] * 3, *gates[8:], OMITTED, OMITTED, *states, *[OMITTED] * 4]
    options = {"fused_activation_function": "tanh", "cell_clip": 10.0}
    w.operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [y], **options)
    (tmp_path / "m.tflite").write_bytes(w.finish([x], [y]))
    assert_close(convert(tmp_path / "m.tflite", random.normal(size=(4, 3, 3))))


def test_a_state_is_calibrated_in_order_and_keeps_one_scale(tmp_path):
    g = Graph()
    total = g.Add(g.input(1, 2), g.Mul(g.input(1, 2, name="before"), 0.75), out="after")
    path = g.save(tmp_path / "m.onnx", [g.dense(total, 3, 2), total])
    frames = g.random.uniform(0.9, 1, (20, 2))
    with pytest.raises(InputError, match="--state auto"):
        convert(path, frames)
    conversion = convert(path, frames, state="auto")
    assert conversion.tflite == convert(path, frames, state={"before": "after"}).tflite
    before, after = (tensors(conversion.tflite)[name].quantization for name in ("before", "after"))
    assert (before.scale, before.zeroPoint) == (after.scale, after.zeroPoint)
    assert after.scale[0] * 255 == pytest.approx(4, rel=0.1)  # One frame alone reaches 1.
    assert_close(conversion)


def test_a_doubtful_state_is_refused_with_the_options_to_choose_from(tmp_path):
    g = Graph()
    state, frame = g.input(1, 4, name="h_in"), g.input(1, 4, name="frame")
    after = g.Tanh(g.Add(state, frame), out="h_out")
    path = g.save(tmp_path / "m.onnx", [after, g.Mul(after, frame)])
    with pytest.raises(InputError, match="h_in ← h_out: --state 0=0 "):
        convert(path, g.data()["frame"], state="auto")
    assert_close(convert(path, g.data()["frame"], state={0: 0}))


def test_a_state_whose_ends_would_lie_in_different_orders_is_refused(tmp_path):
    g = Graph()
    mixed = g.Add(g.conv(g.input(1, 2, 3, name="x"), 2, 2, 1), g.input(1, 2, 3, name="h"))
    path = g.save(tmp_path / "m.onnx", g.Flatten(mixed, out="after"))
    with pytest.raises(InputError, match="h and after in different orders"):
        convert(path, g.data()["x"], state={"h": "after"})

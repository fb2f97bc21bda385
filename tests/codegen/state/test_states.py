"""Models that keep state are exact at every step, in the tensors between layers and the state."""

import numpy as np
import pytest

import codegen
from codegen.operators.loop import Loop
from dse import oracle
from dse.models.make import Network
from dse.stepping import describe_steps
from dse.tflite.writer import Quantization, Writer
from tests.codegen.harness import CortexM4, Host, assert_exact, differences, varied_steps
from tests.codegen.state import models

KEEPING = [name for name in models.CASES if name not in ("time_filters", "unrolled")]
PRODUCTS = [f"products/{name}" for name in ("wake-word-v1", "wake-word-v2", "dtln", "svdf")]


def planned(model, **options):
    return codegen.plan(codegen.load(model), codegen.Config.from_dict({"input": options}))


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("name", KEEPING)
def test_exact_on_a_cortex_m4(name):
    plan, program = assert_exact(models.case(name, 0).model, target=CortexM4)
    assert plan.interface.test_steps >= 80
    assert program.stack_bytes <= plan.stack_bytes


@pytest.mark.slow
@pytest.mark.parametrize("name", KEEPING)
def test_exact_in_plain_c_and_the_least_memory(name):
    model = models.case(name, 1).model
    least = codegen.front(codegen.load(model))[0]
    assert_exact(model, target=Host, max_sram=least.sram_bytes)


def test_a_history_is_a_ring_that_holds_each_row_once():
    plan = planned(models.make(models.wake_word))
    assert [state.kind for state in plan.graph.states] == ["ring"] * 4
    assert [state.read.nbytes for state in plan.graph.states] == [5 * 12, 19 * 16, 4 * 8, 6 * 8]
    assert plan.sram_bytes == plan.arena_bytes + plan.state_bytes + plan.stack_bytes


def test_a_history_of_floats_that_is_only_quantised_holds_bytes():
    plan = planned(models.make(models.histories_of_floats))
    assert [state.read.dtype for state in plan.graph.states] == ["int8"] * 3 + ["float32"]
    assert {state.kind for state in plan.graph.states} == {"ring"}
    assert min(layer.index for layer in plan.layers) >= 0


def test_an_operator_with_no_list_of_inputs_or_outputs():
    """So the 16x8 converter writes CALL_ONCE, beside a float input."""
    net = models.Stateful()
    net.declare_input(reals := net.tensor(net.rng.normal(size=(6, 1, 2, 3)), dtype="float32"))
    window = net.history(net.unary("QUANTIZE", reals), 4)
    for operator in net.writer.graph.operators:
        operator.inputs, operator.outputs = operator.inputs or None, operator.outputs or None
    assert_exact(net.build(net.fully_connected(window, 2)))


def test_a_wrong_cell_shows_though_no_output_holds_it(tmp_path):
    def spoiled(files):
        return {
            n: t.replace("cells[unit] = (int16_t)cell;", "cells[unit] = (int16_t)(cell | 1);")
            for n, t in files.items()
        }

    model = models.make(models.lstm_of_one_step)
    plan = planned(model)
    assert differences(model, plan, Host(plan, tmp_path, spoiled), varied_steps(plan, 1)) == [
        "1: state"
    ]


def gated_cell(net, *, same_scale):
    x, state = net.input((1, 3)), net.input((1, 8), name="state")
    scaling = {"scale": state.scale, "zero_point": state.zero_point} if same_scale else {}
    after = net.add(net.fully_connected(x, 8), net.mul(state, net.constant((), 30)), **scaling)
    return [after, net.fully_connected(after, 2)]


@pytest.mark.parametrize(("option", "same_scale"), [("auto", True), ({"state": 0}, False)])
def test_state_as_inputs_and_outputs(option, same_scale):
    model = models.make(gated_cell, same_scale=same_scale)
    plan, _ = assert_exact(model, {"input": {"state": option}})
    assert [[t.size for t in side] for side in (plan.inputs, plan.outputs)] == [[3], [2]]
    assert codegen.Config.from_dict(plan.config.to_dict()) == plan.config


def test_a_history_as_an_input_and_an_output_is_a_ring():
    net = Network()
    x = net.input((1, 1, 1, 4))
    window = net.concatenate(
        [net.input((1, 3, 1, 4), scale=x.scale, zero_point=x.zero_point), x], 1
    )
    results = net.conv(window, 2, (4, 1), padding="valid"), net.strided_slice(window, np.s_[:, 1:])
    plan, _ = assert_exact(net.build(*results), {"input": {"state": "auto"}})
    assert [state.kind for state in plan.graph.states] == ["ring"]
    assert "feeds it from output 1." in describe_steps(plan)[0]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("auto", "unclear which output is the next value of input 1"),
        ({1: 5}, "no output 5. It has 0 "),
        ({0: 0}, "Pair tensors of one size"),
        ({1: 0, 2: 0}, "names a tensor twice"),
    ],
)
def test_pairs_that_do_not_fit_are_refused(option, message):
    net = Network()
    x, a, b = net.input((1, 3)), net.input((1, 4)), net.input((1, 4))
    model = net.build(net.add(a, net.fully_connected(x, 4)), net.mul(a, b))
    with pytest.raises(codegen.ConfigError, match=message):
        planned(model, state=option)


def test_a_variable_with_no_first_value_is_refused():
    net = models.Stateful()
    outputs = models.running_values(net)
    net.firsts["b"] = None, None
    with pytest.raises(codegen.ModelError, match="reads the variable 'b' before it has a value"):
        codegen.load(net.build(*outputs))


def test_an_lstm_with_peepholes_is_refused():
    file = Writer.editing(models.make(models.lstm_of_one_step))
    lstm = file.graph.operators[-1]
    lstm.inputs = [lstm.inputs[12] if slot == 10 else i for slot, i in enumerate(lstm.inputs)]
    with pytest.raises(codegen.ModelError, match="it has peepholes"):
        codegen.load(file.finish(file.graph.inputs, file.graph.outputs))


@pytest.mark.parametrize("delivery", ["rows", "frames"])
def test_a_model_with_state_takes_its_input_whole(delivery):
    with pytest.raises(codegen.ConfigError, match=r"keeps state.*delivery: whole"):
        planned(models.make(models.wake_word), delivery=delivery)


@pytest.mark.parametrize("options", [{"backwards": True}, {"sequence": False}])
def test_unrolled_steps_become_one_loop(options):
    plan, _ = assert_exact(models.make(models.unrolled, **options))
    assert [len(x.op.rows) for x in plan.graph.layers if isinstance(x.op, Loop)] == [8]


def test_flash_does_not_grow_with_the_steps():
    short, long = (planned(models.make(models.unrolled, steps=n)).flash_bytes for n in (20, 200))
    assert long < 1.1 * short


def svdf_with_a_zero_point():
    """One filter that passes its input on, through a state whose zero point is 100."""
    net = models.Stateful()
    x, write = net.input((1, 1), scale=1.0, zero_point=0), net.writer.constant
    one = write("one", np.ones((1, 1), np.int8), Quantization(1.0))
    bias = write("bias", np.zeros(1, np.int32), Quantization(1.0))
    inputs = [x, one, one, bias, net.state_tensor(1, "int8", 1.0, 100)]
    return net.build(net.operator("SVDF", inputs, x.samples, {"rank": 1}, scale=2.0, zero_point=0))


def svdf_outputs(runtime):
    model = svdf_with_a_zero_point()
    return [runtime.run(model, [np.int8([[x]])]).outputs[0].item() for x in (-128, 20, 26, 28, 126)]


def test_an_svdfs_state_saturates_after_its_zero_point_is_added():
    assert svdf_outputs(oracle) == [-64, 10, 13, 14, 14]
    assert_exact(svdf_with_a_zero_point())


def test_tflite_micro_wraps_that_state_instead():
    pytest.importorskip("tflite_micro", reason="its wheel exists only for Linux on x86-64")
    with oracle.Oracle(backend="tests.dse.oracle.micro") as micro:
        assert svdf_outputs(micro) == [-64, 10, 13, -114, -65]


def assert_as_tflite_micro(model):
    pytest.importorskip("tflite_micro", reason="its wheel exists only for Linux on x86-64")
    ours = theirs = oracle.Evaluation({}, ())
    seen = set()
    with oracle.Oracle(backend="tests.dse.oracle.micro") as micro:
        for inputs in varied_steps(planned(model), 80):
            ours, theirs = (
                oracle.run(model, inputs, ours.kept),
                micro.run(model, inputs, theirs.kept),
            )
            for index in ours.tensors.keys() & theirs.tensors.keys():
                np.testing.assert_array_equal(
                    ours[index].ravel(), theirs[index].ravel(), f"{index}"
                )
                seen.add(index)
    assert seen >= {*ours.output_indices, *(key for key in ours.kept if isinstance(key, int))}


@pytest.mark.parametrize(
    "name",
    [
        "lstms",
        "svdfs",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("running_values", "lstm_in_16_bits")),
    ],
)
def test_the_oracle_steps_as_tflite_micro_does(name):
    assert_as_tflite_micro(models.case(name, 0).model)


@pytest.mark.slow
@pytest.mark.parametrize("path", [*PRODUCTS, "unsupported/lstm"])
def test_the_oracle_steps_real_models_as_tflite_micro_does(shared, path):
    assert_as_tflite_micro((shared / f"models/{path}.tflite").read_bytes())


def test_a_limit_on_sram_counts_the_state():
    graph = codegen.load(models.make(models.wake_word))
    least = codegen.front(graph)[0]
    assert least.state_bytes
    assert codegen.plan(graph, max_sram=least.sram_bytes).sram_bytes == least.sram_bytes
    with pytest.raises(codegen.NoFitError):
        codegen.plan(graph, max_sram=least.sram_bytes - 1)

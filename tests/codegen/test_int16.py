"""int16 activations in whole networks, and what the seeded cases of each operator cannot show."""

from dataclasses import replace

import numpy as np
import pytest

import codegen
from codegen.emit.selftest import selftest_inputs
from codegen.kernels import variants_of
from dse import oracle
from dse.models.make import Network
from dse.oracle.litert import interpreter_of
from dse_base.target import Target
from tests import operator_cases
from tests.codegen.graphs import random_config
from tests.codegen.harness import WARNINGS, CortexM4, Host, assert_exact, require, run
from tests.operator_cases.drawing import number, numbers, pick

EVERY_VALUE = np.arange(-(2**15), 2**15).astype(np.int16)
FILTERS = ["conv", "depthwise", "transpose_conv", "beyond_32_bits"]


def slow(values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def network(seed):
    net = Network(seed, activations="int16")
    size = pick(net, numbers(net, 9, 14), numbers(net, 9, 14), (1, 40))
    x = net.conv(net.input((1, *size, pick(net, 1, 2, 3))), 8, 3, activation="relu")
    inner = net.depthwise(net.conv(x, pick(net, 6, 12)), 3, activation="relu6")
    x = net.leaky_relu(net.add(x, net.conv(inner, 8)))
    x = pick(net, net.max_pool, net.average_pool)(x, 2, padding="same")
    x = net.transpose_conv(net.mul(x, net.unary("LOGISTIC", x)), 5, number(net, 2, 4))
    return net.build(net.softmax(net.fully_connected(net.mean(net.unary("TANH", x)), 7)))


@pytest.mark.parametrize("seed", [0, *slow(range(1, 4))])
def test_in_streams_and_patches(seed):
    model = network(seed)
    assert_exact(model, random_config(seed, codegen.load(model)), [CortexM4, Host][seed % 2])


@pytest.mark.slow
@pytest.mark.parametrize("name", FILTERS)
def test_every_tile_and_its_twin(name):
    case = operator_cases.make(f"int16_{name}", 7)
    choices = {x.index: [*variants_of(x, Target())] for x in codegen.load(case.model).layers}
    for turn in range(max(map(len, choices.values()))):
        pins = {index: names[(turn + index) % len(names)] for index, names in choices.items()}
        assert_exact(case.model, {"kernels": pins}, [CortexM4, Host][turn % 2], case.inputs)


@pytest.mark.parametrize("variant", ["4x2", *slow(["1x8", "portable"])])
def test_sums_past_32_bits_do_not_wrap(variant):
    net = Network(activations="int16")
    x = net.input((1, 1, 4, 1030), scale=1.0)
    y = net.conv(x, 2, weights=-128, weight_scale=1.0, bias=0, scale=2.0**18)
    model, least = net.build(y), np.full(x.shape, -32768, np.int16)
    assert oracle.run(model, [least]).outputs[0].flat[0] == 1030 * 2**22 // 2**18
    assert_exact(model, {"kernels": {0: variant}}, CortexM4, [[least], [~least]])


@pytest.mark.parametrize("name", ["TANH", "LOGISTIC", "RELU", "LEAKY_RELU"])
def test_functions_give_the_oracles_result_for_every_value(name):
    for seed, scale in enumerate([2.0**-13, 2.0**-12, 2.0**-11, 2.4413e-4, 1e-6, 7e-5, 3e-3, 0.4]):
        net = Network(seed, activations="int16")
        x = net.input(EVERY_VALUE.shape, scale=scale)
        model = net.build(net.leaky_relu(x, 0.3) if name == "LEAKY_RELU" else net.unary(name, x))
        (layer,) = codegen.load(model).layers
        layer = replace(layer, inputs=(replace(layer.input, data=EVERY_VALUE),))
        expected = oracle.run(model, [EVERY_VALUE]).outputs[0]
        np.testing.assert_array_equal(layer.op.output_values(layer), expected)


def test_the_oracles_gelu_is_literts_but_for_a_c_librarys_last_bit():
    net = Network(activations="int16")
    x = net.input(EVERY_VALUE.shape)
    y = net.operator("GELU", [x], x.samples, {"approximate": False})
    interpreter = interpreter_of(model := net.build(y))
    interpreter.set_tensor(x.index, EVERY_VALUE)
    interpreter.invoke()
    errors = oracle.run(model, [EVERY_VALUE]).outputs[0] - interpreter.get_tensor(y.index)
    assert abs(errors).max() <= 1
    assert np.count_nonzero(errors) < 512


def test_clamps_fuse_and_dead_filters_are_pruned():
    net = Network(activations="int16")
    weights = net.rng.integers(-127, 128, (12, 1, 1, 4))
    weights[[0, 5, 6, 10]] = 0
    x = net.conv(net.input((1, 5, 5, 4)), 12, weights=weights)
    x = net.unary("RELU", x, scale=x.scale)
    ceiling = net.constant((), 9000, scale=x.scale)
    x = net.operator("MINIMUM", [ceiling, x], x.samples, scale=x.scale)
    plan, _ = assert_exact(
        net.build(net.conv(net.depthwise(x, 3, padding="valid"), 3)), {}, CortexM4
    )
    assert [layer.output.channels for layer in plan.graph.layers] == [8, 8, 3]
    assert plan.graph.layers[0].op.clamp == (0, 9000)


def test_the_self_test_reaches_both_ends_and_passes(tmp_path):
    require("gcc")
    net = Network(activations="int16")
    model = net.build(net.conv(net.input((1, 9, 9, 2)), 3, 3))
    plan = codegen.plan(codegen.load(model))

    def reference(inputs):
        result = oracle.run(model, inputs)
        return result.tensors, result.outputs

    files = codegen.generate(plan) | codegen.generate_selftest(plan, reference)
    files["main.c"] = (
        '#include "model.h"\nstatic _Alignas(8) char arena[MODEL_ARENA_BYTES];\n'
        "int main(void) { return model_selftest(arena); }\n"
    )
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    run(["gcc", *WARNINGS, *tmp_path.glob("*.c"), "-o", tmp_path / "program"])
    run([tmp_path / "program"])
    assert set(selftest_inputs(plan, 1)[0].ravel()) == {-32768, 32767}
    assert len(set(selftest_inputs(plan, 0)[0].ravel())) > 30


def test_a_zero_point_is_refused():
    net = Network(activations="int16")
    model = net.build(net.conv(net.input((1, 2, 2, 4), zero_point=5), 4))
    with pytest.raises(codegen.ModelError, match=r"zero point 5; .* symmetric"):
        codegen.load(model)


@pytest.mark.parametrize("name", ["unsupported/int16-conv", *slow(["products/speaker-id"])])
def test_real_models(shared, name):
    assert_exact((shared / f"models/{name}.tflite").read_bytes(), {}, CortexM4)

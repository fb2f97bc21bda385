"""Every operator and option against the oracle, alone and in every schedule."""

import numpy as np
import pytest

import codegen
from codegen.operators import IMPORTERS, PLAIN_IMPORTERS
from codegen.operators.table import Table
from dse import oracle
from dse.models.make import Network
from dse.tflite.writer import pack_int4
from tests import operator_cases
from tests.codegen.graphs import random_config, random_layer
from tests.codegen.harness import CLANG_M4, GCC_M4, HARD, SOFT, CortexM4, Host, assert_exact
from tests.codegen.state import models as stepping
from tests.operator_cases.drawing import CASES, index_entry, number, numbers, pick
from tests.operator_cases.islands import floats, plain, quantized, reduced
from tests.operator_cases.rearranging import gathered, moved, to_depth, to_space

TABLES = ["logistic", "tanh", "hard_swish", "relu", "relu6", "relu_n1_to_1", "leaky_relu"]
TABLES += ["int8_to_int8", "int8_to_uint8"]
LONG = ["exact_float_functions", "library_float_functions", "more_float_functions", "casts"]
LONG += ["float_arithmetic", "int32_arithmetic", "int64_arithmetic", "indexed_moves_of_every_type"]
BUILDS = [
    (compiler, (level, *floats))
    for compiler, floats in ((GCC_M4, HARD), (CLANG_M4, SOFT))
    for level in ("-O0", "-Os", "-O2", "-O3")
]


def slow(values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


@pytest.mark.sweep(every=10)
@pytest.mark.parametrize("name", [*(name for name in CASES if name not in LONG), *slow(LONG)])
def test_on_the_emulated_core(name):
    case = operator_cases.make(name, 0)
    plan, program = assert_exact(case.model, target=CortexM4, inputs=case.inputs)
    assert program.stack_bytes <= plan.stack_bytes


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CASES if name not in LONG[:4]])
def test_on_more_seeds_and_compilers(name):
    """Each case takes every third build, or a rare one just one, and neighbours take the others."""
    step = len(BUILDS) if name in operator_cases.RARE else 3
    for seed, (compiler, flags) in [*enumerate(BUILDS, start=1)][
        [*CASES].index(name) % step :: step
    ]:
        case = operator_cases.make(name, seed)
        config = {"opt_level": flags[0][1:].replace("O0", "O2")}
        plan, program = assert_exact(
            case.model, config, CortexM4, case.inputs, compiler=compiler, flags=flags
        )
        if compiler is GCC_M4 and flags[0] != "-O0":
            assert program.stack_bytes <= plan.stack_bytes
    if name not in operator_cases.RARE:
        case = operator_cases.make(name, 20)
        assert_exact(case.model, target=Host, inputs=case.inputs)


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("name", TABLES)
def test_tables_hold_the_oracles_result_for_every_byte(name):
    codes = np.arange(-128, 128, dtype=np.int8)
    for seed in range(60):
        model = operator_cases.make(name, seed).model
        (layer,) = codegen.load(model).layers
        assert isinstance(layer.op, Table)
        np.testing.assert_array_equal(
            layer.op.results, oracle.run(model, [codes]).outputs[0].ravel()
        )


@pytest.mark.slow
def test_every_registered_operator_has_a_case():
    models = [operator_cases.make(name, seed).model for name in CASES for seed in range(4)]
    models += [stepping.case(name, 0).model for name in stepping.CASES]
    infos = (info for model in models for info in codegen.describe(model))
    covered = {info.operator.removeprefix("CUSTOM ") for info in infos}
    assert {*IMPORTERS, *PLAIN_IMPORTERS} <= covered


def further_layer(net, x):
    kept = {"scale": x.scale, "zero_point": x.zero_point}
    _, height, width, channels = x.shape
    size = numbers(net, 2, 16)
    key = tuple(index_entry(net, side) for side in x.shape[1:])
    key = (slice(None), *(entry if isinstance(entry, slice) else slice(None) for entry in key))
    pads = [(0, 0), *(numbers(net, 0, 3) for _ in range(3))]
    padding = pick(net, "same", "valid")
    layers = [
        lambda: net.resize(x, size, **pick(net, {}, {"half_pixel_centers": True})),
        lambda: net.resize(x, size, bilinear=True, align_corners=pick(net, True, False)),
        lambda: net.transpose_conv(x, 4, numbers(net, 1, 4), numbers(net, 1, 2), padding=padding),
        lambda: net.strided_slice(x, key),
        lambda: net.pad(x, pads, number(net, -128, 127)),
        lambda: net.concatenate([x, net.conv(x, pick(net, 3, 4), 3, **kept)]),
        lambda: net.concatenate([x, net.depthwise(x, **kept)], pick(net, 1, 2)),
        lambda: net.add(*net.split(net.conv(x, 8), 2)),
        lambda: net.prelu(x, net.constant(pick(net, (channels,), (height, width, 1)))),
        lambda: net.softmax(x),
        lambda: net.unary("LOG_SOFTMAX", x),
        lambda: net.mul(x, net.unary("LOGISTIC", x)),
        lambda: net.unary("QUANTIZE", net.unary("QUANTIZE", x, dtype="int16", zero_point=0)),
        lambda: net.sub(x, net.reduce_max(x, pick(net, [1], [1, 2], [1, 3], [3]), True)),
        lambda: net.transpose(x, pick(net, (0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 3, 1))),
        lambda: net.transpose_conv(x, 5, numbers(net, 2, 4), 2, padding=padding),
        lambda: net.resize(net.conv(x, 4), (2 * height, 2 * width), bilinear=True),
    ]
    return pick(net, *layers)()


def rearranging_layer(net, x):
    _, height, width, channels = x.shape
    axis, edges = number(net, 1, 3), np.array([numbers(net, 0, size - 1) for size in x.shape])
    picks, other = net.rng.integers(0, x.shape[axis], 7), net.depthwise(x)
    layers = [
        lambda: moved(net, "MIRROR_PAD", x, [x, net.integers(edges)], x.shape + edges.sum(1)),
        lambda: moved(net, "REVERSE_V2", x, [x, net.integers([axis])], x.shape),
        lambda: gathered(net, x, net.integers(picks), (7,), axis),
        lambda: to_space(net, net.conv(x, 8), 2),
        lambda: to_depth(net, net.pad(x, [(0, 0), (height % 2, 0), (0, width % 2), (0, 0)]), 2),
        lambda: net.operator("SQUARED_DIFFERENCE", [x, other], x.samples**2),
        lambda: net.operator("L2_NORMALIZATION", [x], x.samples, scale=1 / 128, zero_point=0),
        lambda: net.operator("CUMSUM", [x, net.integers(3)], channels * x.samples),
        lambda: quantized(net, plain(net, "MUL", floats(net, x), floats(net, other))),
        lambda: quantized(net, reduced(net, "MEAN", plain(net, "SIN", floats(net, x)), [3])),
    ]
    return pick(net, *layers)()


def mixed_network(seed, rearranging):
    net = Network(seed)
    x = net.input((1, *numbers(net, 5, 12), pick(net, 1, 3, 4)))
    for _ in range(3):
        x = (rearranging_layer if rearranging else further_layer)(net, x)
        if pick(net, True, False):
            x = random_layer(net, net.rng, x, pick(net, "pointwise", "depthwise", "pool"))
    return net.build(*pick(net, [x], [x], [net.arg_max(x, dtype="int64")]))


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("seed", [*range(8), *slow(range(8, 24)), 24, *slow(range(25, 29))])
def test_in_streams_and_patches(seed):
    model = mixed_network(seed, rearranging=seed >= 24)
    assert_exact(
        model, random_config(seed, codegen.load(model)), [Host, CortexM4, CortexM4][seed % 3]
    )


def test_div_on_all_pairs_of_bytes():
    """Many lie so near a tie that its scale must be worked out in float64."""
    net, codes = Network(0), np.arange(-128, 128, dtype=np.int8)
    a, b = (net.input((1, 1, 256, 256), scale=scale, zero_point=0) for scale in (0.05, 0.031))
    model = net.build(
        net.operator("DIV", [a, b], a.samples, {}, scale=0.05 / 0.031 / 90, zero_point=0)
    )
    assert_exact(model, inputs=[[x.reshape(a.shape).copy() for x in np.meshgrid(codes, codes)]])


def test_softmax_at_the_edge_of_its_sum():
    """Rows of equal peaks: TFLite aborts from 512, and 32 bits wrap at 8,192."""
    net = Network()
    peaks = [1, 255, 256, 511, 512, 513, 4096, 8192]
    model = net.build(net.softmax(net.input((len(peaks), 8200), scale=0.2)))
    logits = np.where(np.arange(8200) < np.array(peaks)[:, None], 127, -128).astype(np.int8)
    assert oracle.run(model, [logits]).outputs[0][:, 0].tolist() == [127, *[-127] * 3, *[-128] * 4]
    assert_exact(model, inputs=[[logits]])


@pytest.mark.parametrize("name", ["space_to_batch_padded", "dilated_in_one_dimension"])
def test_dilation_spelt_as_space_to_batch_becomes_one_convolution(name):
    for seed in range(5):
        plan = codegen.plan(codegen.load(operator_cases.make(name, seed).model), codegen.Config())
        assert not [layer for layer in plan.layers if "BATCH" in layer.operator]


@pytest.mark.parametrize("count", [12, 13, 150])
def test_a_long_concatenation_stays_within_the_stack(count):
    net = Network()
    inputs = [net.input((1, 3, 2, channels), zero_point=0) for channels in (1, 4, 6)]
    parts = [pick(net, *inputs) for _ in range(count)]
    parts.insert(12, net.constant((1, 3, 2, 2)))
    plan, program = assert_exact(net.build(net.concatenate(parts)), target=CortexM4)
    assert program.stack_bytes <= plan.stack_bytes


def test_shape_arithmetic_costs_no_layer():
    graph = codegen.load(operator_cases.make("dynamic_batch", 0).model)
    assert [layer.operator for layer in graph.layers] == ["CONV_2D", "SOFTMAX"]


def test_int4_weights_stay_packed():
    def flash_bytes(weight_type):
        net = Network()
        y = net.conv(net.input((1, 4, 4, 64)), 64, 3, weight_type=weight_type)
        plan = codegen.plan(codegen.load(net.build(y)), codegen.Config())
        return plan.flash_bytes, pack_int4(net.parameters[y].weights).size

    packed, weight_bytes = flash_bytes("int4")
    assert packed < weight_bytes + 4096 < flash_bytes("int8")[0]

"""Every registered variant, on the emulated core and as plain C, against the oracle."""

import numpy as np
import pytest

import codegen
from codegen.dtype import DType
from codegen.kernels import VARIANTS
from codegen.kernels.dense.winograd.form import Side
from codegen.operators.binary import Add, Mul
from codegen.operators.convolution import Conv
from codegen.operators.pool import Pool
from codegen.operators.table import Table
from dse.models.make import Network
from dse_base.target import Target
from tests.codegen.graphs import ACTIVATIONS, CHANNELS, pick, random_layer
from tests.codegen.harness import (
    CLANG_M4,
    GCC_M4,
    HARD,
    SOFT,
    CortexM4,
    Host,
    assert_exact,
    chip_for,
    random_inputs,
    require,
)
from tests.codegen.test_schedules import seeds

EVERY_BYTE = np.arange(-128, 128, dtype=np.int8)
TILED_KINDS = ["pointwise", "dense", "int4", "grouped", "multiplied"]


def names_of(operator):
    """Of those that take bytes. One that differs from another only in its budget is a slow case."""
    seen = set()
    for variant in VARIANTS[operator]:
        if variant.name == "column":  # a step's shape, which tests/codegen/state has
            continue
        if any(DType.INT8 in signature.inputs[0] for signature in variant.kernel.types):
            kind = variant.kernel, str(variant.parameters | {"budget": 0})
            yield variant.name, [pytest.mark.slow] * (kind in seen)
            seen.add(kind)


CONV_VARIANTS = [pytest.param(name, marks=marks) for name, marks in names_of(Conv)]


def is_depthwise(variant):
    return variant.startswith(("row", "planes", "taps"))


def chip_of(name):
    """The Target and the runner for a variant's name."""
    return chip_for(next(v for each in VARIANTS.values() for v in each if v.name == name))


def assert_pinned_is_exact(model, variant, **options):
    chip, runner = chip_of(variant)
    return assert_exact(model, pinned(model, variant), runner, chip=chip, **options)


def pinned(model, variant):
    """Wherever it applies, which must be somewhere."""
    kernels = codegen.knobs(codegen.load(model), target=chip_of(variant)[0]).kernels
    chosen = {index: variant for index, names in kernels.items() if variant in names}
    assert chosen
    return {"kernels": chosen}


def random_shapes(seed, operator, variant):
    """Separate layers of the operator. Some read a ReLU's output, which is stored unsigned."""
    rng, net, outputs = np.random.default_rng(seed), Network(seed), []
    for number in range(7):
        sides = [pick(rng, [1, 2, 3, 5, 9, 14]) for _ in range(2)] if number else [6, 11]
        x = net.input((1, *sides, pick(rng, [*CHANNELS, 64, 100]) if number else 8))
        if operator is Conv:
            kinds = ["depthwise"] if is_depthwise(variant) else TILED_KINDS
            if variant.startswith("winograd"):
                x = net.conv(x, pick(rng, [8, 12, 40]), activation=pick(rng, ACTIVATIONS))
                kernel = pick(rng, [3, 3, (3, 1), (1, 3), (7, 1), (2, 3), (4, 5)]) if number else 3
                outputs.append(
                    net.conv(x, pick(rng, [8, 9, 14]), kernel, activation=pick(rng, ACTIVATIONS))
                )
                continue
            x = net.conv(x, x.shape[-1], activation="relu") if rng.random() < 0.4 else x
            x = x if number else net.conv(x, 20)
            outputs.append(random_layer(net, rng, x, kinds[number % len(kinds)]))
        elif operator is Table:
            outputs.append(random_layer(net, rng, x, "table"))
        elif operator is Pool:
            outputs.append(random_layer(net, rng, x, ["pool", "mean"][number % 2]))
        else:
            other = net.input(pick(rng, [x.shape, (1, 1, 1, x.shape[-1]), (1, 1, *x.shape[2:])]))
            combine = net.mul if operator is Mul else pick(rng, [net.add, net.sub])
            outputs.append(combine(*[x, other][:: pick(rng, [1, -1])], pick(rng, ACTIVATIONS)))
    return net.build(*outputs)


@pytest.mark.sweep(every=10)
@pytest.mark.parametrize("seed", seeds(1, 3))
@pytest.mark.parametrize(
    ("operator", "variant"),
    [
        pytest.param(op, name, marks=marks)
        for op in (Conv, Add, Mul, Pool, Table)
        for name, marks in names_of(op)
    ],
)
def test_variant_is_exact_on_random_shapes(operator, variant, seed):
    model = random_shapes(seed, operator, variant)
    assert_pinned_is_exact(model, variant)
    assert_pinned_is_exact(model, variant, flags=["-O1", "-DMODEL_PLAIN_C"])


def filters_of(variant, net, x, **layer):
    if is_depthwise(variant):
        return net.depthwise(x, 3, **layer)
    return net.conv(x, x.shape[-1], 3 if variant.startswith("winograd") else 1, **layer)


@pytest.mark.sweep(every=10)
@pytest.mark.parametrize("variant", CONV_VARIANTS)
def test_ties_and_multipliers_of_one_and_more(variant):
    """Powers of two put every other sum on a tie, in one rounding or in both."""
    net = Network(0)
    x = net.input((1, 16, 16, 24), scale=1.0, zero_point=3)
    unit = np.eye(24).reshape(24, 1, 1, 24)
    if is_depthwise(variant):
        unit = np.pad(np.ones((1, 1, 1, 24)), ((0, 0), (1, 1), (1, 1), (0, 0)))
    elif variant.startswith("winograd"):
        unit = np.pad(unit, ((0, 0), (1, 1), (1, 1), (0, 0)))
    scale_sets = [
        [2.0**-n for n in range(2, 10)],
        [0.5, 0.25, 0.75, 0.125, 0.5, 0.375, 0.25, 0.99],
        [1.0, 0.25, 3.0, 0.5, 17.5, 2.0, 0.125, 1.5],
        [0.25] * 8,
        [0.5] * 8,
        [2.0] * 8,
    ]
    if "shared" in variant or variant in ("1x8-quads", "1x8-quads-staged", "taps"):
        # These are offered only where every channel shifts right.
        scale_sets = [scales for scales in scale_sets if max(scales) < 0.5]
    outputs = [
        filters_of(variant, net, x, weights=unit, weight_scale=3 * scales, bias=np.arange(-12, 12),
                   scale=1.0, zero_point=zero_point, activation=activation)
        for scales in scale_sets
        for activation, zero_point in (("none", -5), ("relu", -128), ("relu6", 9))
    ]  # fmt: skip
    model = net.build(*outputs)
    inputs = [[np.repeat(EVERY_BYTE, 24).reshape(x.shape)]]
    assert len(pinned(model, variant)["kernels"]) == len(outputs)
    assert_pinned_is_exact(model, variant, inputs=inputs)


@pytest.mark.sweep(every=10)
@pytest.mark.parametrize("variant", CONV_VARIANTS)
def test_extreme_weights_and_inputs(variant):
    net, outputs = Network(0), []
    for zero_point, depth in ((-128, 60), (127, 132), (0, 31)):
        x = net.input((1, 3, 9, depth), zero_point=zero_point)
        alternating = np.resize([127, -128], depth)
        by_filter = alternating if is_depthwise(variant) else alternating.reshape(-1, 1, 1, 1)
        for weights in (127, -128, -127, by_filter):
            taps = 9 if is_depthwise(variant) else depth * 9 if "winograd" in variant else depth
            scaling = {"weight_scale": 1 / (255 * taps)}
            outputs.append(filters_of(variant, net, x, weights=weights, scale=x.scale, **scaling))
    model = net.build(*outputs)
    assert_pinned_is_exact(model, variant)


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize(
    "variant",
    [
        "4x2",
        "4x2-held",
        "2x4",
        "1x8",
        "1x6-direct",
        "2x4-staged-2k",
        "2x4-shared-2k",
        "1x8-quads",
        "1x8-quads-sums",
    ],
)
def test_int4_weights_stay_packed_and_exact_at_their_extremes(variant):
    net = Network(0)
    x = net.input((1, 3, 9, 92), zero_point=127)
    layers = [{"weights": -8, "weight_scale": 1e-3}, {"weights": 7, "weight_scale": 1e-3}, {}]
    model = net.build(*(net.conv(x, 64, weight_type="int4", **layer) for layer in layers))
    plan, _ = assert_pinned_is_exact(model, variant)
    if variant in ("1x8", "1x8-quads"):
        assert_pinned_is_exact(model, variant, flags=["-O1", "-DMODEL_PLAIN_C"])
    for step in plan.stages:
        assert 4 * step.choice.kernels[0].constants().size <= 64 * (92 // 2 + 17)


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("variant", ["planes-4k", "planes-shared"])
def test_planes_work_in_bands_in_place_and_keep_int4_packed(variant):
    net = Network(0)
    x = net.conv(net.input((1, 23, 31, 3)), 8, activation="relu")
    x = net.depthwise(net.depthwise(x, 3, activation="relu"), (5, 4), (1, 2), weight_type="int4")
    model = net.build(net.depthwise(net.depthwise(x, 7, 2, weight_type="int4"), 2, padding="valid"))
    config = pinned(model, variant) | {"streams": "none"}
    for runner in (CortexM4, Host):
        plan, _ = assert_exact(model, config, runner, [random_inputs(codegen.load(model), 0)])
    banded, _, seven, _ = plan.path[1:]
    assert 1 < banded.kernels[0].rows_at_once < 23
    assert banded.overlap
    assert seven.kernels[0].constant_bytes <= 8 * (25 + 16)


@pytest.mark.parametrize("variant", ["winograd-16k", "winograd4-24k"])
def test_winograd_works_in_place_in_patches_and_in_streams(variant):
    net = Network(0)
    x = net.input((1, 31, 21, 8))
    for kernel in (3, (4, 3), 3, 3, 3):
        x = net.conv(x, 8, kernel, activation="relu")
    model = net.build(x)
    config = pinned(model, variant) | {"n_patches": 3, "split_index": 2, "streams": [[3, 4]]}
    plan, program = assert_exact(model, config, CortexM4, [random_inputs(codegen.load(model), 0)])
    assert [step.mode for step in plan.stages] == ["patches", "whole", "rows"]
    assert plan.stages[1].choice.overlap
    assert program.stack_bytes <= plan.stack_bytes


@pytest.mark.parametrize("signed", [False, True])
def test_the_wide_transform_holds_the_inputs_that_stretch_it_most(signed):
    """Each channel is black or white by the signs of one point's row of the transform."""
    net, signs = Network(0), np.sign(Side(3, 4).transform.inputs)
    x = net.input((1, 6, 6, 72), zero_point=-128)
    layers = [{"weights": weights, "weight_scale": 1e-6} for weights in (127, -128)] + [{}]
    model = net.build(*(net.conv(x, 8, 3, padding="valid", **each) for each in layers))
    patterns = np.einsum("py,qx->yxpq", signs, signs).reshape(1, 6, 6, 36)
    inputs = np.where(np.concatenate([patterns, -patterns], -1) > 0, 127, -128).astype(np.int8)
    config = pinned(model, "winograd4-56k") | {"input": {"type": "int8" if signed else "uint8"}}
    assert len(config["kernels"]) == len(layers)
    assert_exact(model, config, CortexM4, [[inputs], [np.roll(inputs, 2, -1)]])


def test_a_range_that_cannot_be_proved_keeps_the_portable_kernel():
    net = Network(0)
    x = net.input((1, 2, 4, 8), scale=1.0)
    near_overflow = net.conv(x, 4, bias=2**30, weight_scale=2.0**-10, scale=2.0**14, zero_point=-60)
    live = net.conv(
        x, 4, weights=127, bias=2**24, weight_scale=2.0**-11, scale=2.0**14, zero_point=99
    )
    model = net.build(near_overflow, live)
    assert codegen.knobs(codegen.load(model)).kernels[1] == ("portable",)
    assert_exact(model, target=CortexM4)


def test_a_dense_layer_after_a_flatten_is_fast_with_no_scratch():
    net = Network(0)
    x = net.reshape(net.conv(net.input((1, 25, 20, 1)), 8, activation="relu"), (1, -1))
    model = net.build(net.fully_connected(x, 16))
    plan, _ = assert_exact(model, target=CortexM4, max_sram=5000)
    no_waits = Target(code_miss_cycles=0, constant_miss_cycles=0)
    dense = codegen.plan(codegen.load(model), plan.config, target=no_waits).layers[-1]
    assert dense.cycles < 1.6 * dense.macs


def test_deep_layers_and_maps_of_one_pixel():
    net = Network(0)
    x = net.input((1, 1, 1, 1028))
    deep = net.fully_connected(net.input((5, 2500)), 7)
    model = net.build(net.depthwise(x, 5), net.conv(x, 9, 3), net.conv(x, 1), deep)
    plan, _ = assert_exact(model, pinned(model, "1x8"), CortexM4)
    assert "portable" not in plan.config.kernels.values()


@pytest.mark.slow
@pytest.mark.parametrize("seed", seeds(1, 6))
def test_add_sub_and_mul_on_all_pairs_of_bytes(seed):
    rng, net = np.random.default_rng(seed), Network(seed)
    outputs, inputs = [], []
    for ratio in (1.0, 0.5, 2.0**-7, 37.0, *rng.uniform(0.2, 5, 2)):
        a = net.input((1, 1, 256, 256), scale=0.125, zero_point=int(rng.integers(-128, 128)))
        b = net.input(a.shape, scale=0.125 * ratio, zero_point=int(rng.integers(-128, 128)))
        scale = pick(rng, [0.25, 0.125 * (1 + ratio)])
        outputs += [
            op(a, b, pick(rng, ACTIVATIONS), scale=scale) for op in (net.add, net.sub, net.mul)
        ]
        inputs += [axis.reshape(a.shape).copy() for axis in np.meshgrid(EVERY_BYTE, EVERY_BYTE)]
    plan, _ = assert_exact(net.build(*outputs), target=CortexM4, inputs=[inputs])
    assert set(plan.config.kernels.values()) == {"unrolled"}


def test_sums_of_more_pixels_than_16_bits_hold():
    net = Network(0)
    x = net.input((1, 20, 257, 4))
    model = net.build(net.mean(x), net.average_pool(x, (20, 257)), net.mean(x, (2,)))
    assert_exact(model, pinned(model, "words"), CortexM4)


def every_family():
    net = Network(5)
    x = net.conv(net.input((1, 14, 13, 3)), 8, 3, activation="relu6")
    y = net.conv(net.depthwise(net.conv(x, 28, activation="relu6"), 7, activation="relu6"), 8)
    x = net.max_pool(net.depthwise(net.add(x, y), 3, 2), 2, 1)
    return net.build(net.fully_connected(net.mean(net.mul(x, x)), 11))


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("level", ["O0", "Os", "O2", "O3"])
@pytest.mark.parametrize(
    "float_abi", [SOFT, pytest.param(HARD, marks=pytest.mark.slow)], ids=["soft", "hard"]
)
@pytest.mark.parametrize("compiler", [GCC_M4, CLANG_M4], ids=["gcc", "clang"])
def test_every_compiler_level_and_float_abi(compiler, float_abi, level):
    if compiler is CLANG_M4:
        require("clang")
    model, config = every_family(), {"n_patches": 2, "split_index": 3, "streams": [[3, 8]]}
    config["opt_level"] = "O2" if level == "O0" else level
    options = {"compiler": compiler, "flags": [f"-{level}", *float_abi]}
    plan, program = assert_exact(model, config, CortexM4, **options)
    if compiler is GCC_M4 and level != "O0":
        assert program.stack_bytes <= plan.stack_bytes


def test_plain_c_on_the_host_gives_the_same_bytes():
    model = every_family()
    assert_exact(model, target=Host, inputs=[random_inputs(codegen.load(model), 1)])

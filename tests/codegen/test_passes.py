"""Each pass does its job, and every tensor that it leaves still matches the oracle."""

import numpy as np
import pytest

import codegen
from dse.models.make import Network
from tests.codegen.harness import CortexM4, assert_exact

MARGINS = [(0, 0), (1, 2), (2, 0), (0, 0)]


def operators(plan):
    return [layer.operator for layer in plan.layers]


def with_dead_filters(last_kernel):
    """Of 16 filters, 8 give a constant that is not the zero point."""
    net = Network(1)
    weights = np.random.default_rng(1).integers(-127, 128, (16, 1, 1, 4))
    weights[::2] = 0
    x = net.conv(net.input((1, 6, 7, 4)), 16, weights=weights, bias=np.full(16, 9000))
    return net.build(
        net.conv(
            net.max_pool(net.depthwise(x, 3, padding="valid", bias=np.full(16, 9000)), 2),
            5,
            last_kernel,
        )
    )


def test_dead_filters_are_removed_along_their_chain():
    plan, _ = assert_exact(with_dead_filters(1), target=CortexM4)
    assert [layer.shape[-1] for layer in plan.layers] == [8, 8, 8, 5]


def test_a_constant_that_meets_padding_is_kept():
    plan, _ = assert_exact(with_dead_filters(3), target=CortexM4)
    assert plan.layers[0].shape[-1] == 16


def test_pruning_can_be_turned_off():
    plan = codegen.plan(codegen.load(with_dead_filters(1)), codegen.Config(prune=False))
    assert plan.layers[0].shape[-1] == 16


def test_channels_that_nothing_reads_are_removed():
    net = Network(0)
    weights = np.random.default_rng(0).integers(-127, 128, (6, 3, 3, 12))
    weights[..., 4:] = 0
    x = net.conv(net.conv(net.input((1, 5, 5, 3)), 12), 6, 3, weights=weights)
    plan, _ = assert_exact(net.build(x), target=CortexM4)
    assert plan.layers[0].shape[-1] == 4


@pytest.mark.parametrize("padding", ["valid", "same"])
def test_pad_is_folded_into_a_convolution_and_kept_before_a_pool(padding):
    net = Network(0)
    x = net.depthwise(net.pad(net.input((1, 7, 6, 4)), MARGINS), 3, 2, padding=padding)
    plan, _ = assert_exact(net.build(net.average_pool(net.pad(x, MARGINS), 2)), target=CortexM4)
    assert operators(plan) == ["DEPTHWISE_CONV_2D", "PAD", "AVERAGE_POOL_2D"]


def test_a_clamp_joins_its_convolution_and_two_tables_become_one():
    net = Network(0)
    x = net.conv(net.input((1, 4, 5, 4)), 8)
    x = net.unary("RELU", x, scale=x.scale, zero_point=x.zero_point)
    plan, _ = assert_exact(
        net.build(net.unary("TANH", net.unary("HARD_SWISH", x))), target=CortexM4
    )
    assert operators(plan) == ["CONV_2D", "HARD_SWISH"]


def test_layers_that_reach_no_output_are_dropped():
    net = Network(0)
    x = net.input((1, 4, 4, 4))
    net.conv(x, 8)
    assert operators(codegen.plan(codegen.load(net.build(net.mean(x))))) == ["MEAN"]


def test_branches_run_one_after_the_other_if_that_needs_less():
    net = Network(0)
    x = net.input((1, 8, 8, 4))
    wide = [net.conv(x, 64), net.conv(x, 64)]
    model = net.build(net.add(*(net.conv(y, 4) for y in wide)))
    plan, _ = assert_exact(model, {"streams": "none", "n_patches": 1}, CortexM4, max_sram=6000)
    assert [layer.index for layer in plan.layers] in ([0, 2, 1, 3, 4], [1, 3, 0, 2, 4])


def sequence(shape):
    def along(size):
        return (size, 1) if shape[2] == 1 else (1, size)

    net = Network(0)
    x = net.conv(net.input(shape), 16, along(5), along(2), activation="relu")
    y = net.conv(net.depthwise(net.conv(x, 48, along(3), dilation=along(2)), along(7)), 16)
    x = net.unary("HARD_SWISH", net.add(net.add(x, y), net.constant((16,))))
    return net.build(net.mean(net.max_pool(x, along(2))))


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("shape", [(1, 1, 150, 3), (1, 150, 1, 3)], ids=["across", "down"])
def test_a_sequence_gets_tiles_and_streams_whichever_way_it_runs(shape):
    fastest, _ = assert_exact(sequence(shape), target=CortexM4)
    assert fastest.layers[1].cycles < 1.6 * fastest.layers[1].macs
    assert_exact(sequence(shape), target=CortexM4, flags=["-O1", "-DMODEL_PLAIN_C"])
    streamed, _ = assert_exact(sequence(shape), target=CortexM4, max_sram=2000)
    assert streamed.arena_bytes < 75 * 48 / 2 < fastest.arena_bytes


def test_unsigned_pixels_cost_no_layer_before_a_convolution():
    net = Network(0)
    model = net.build(net.conv(net.input((1, 6, 6, 3)), 8, 3))
    plan, _ = assert_exact(model, {"input": {"type": "uint8"}}, CortexM4)
    assert (operators(plan), plan.inputs[0].dtype) == (["CONV_2D"], "uint8")

"""An operator that becomes several layers is tuned and streamed like any other."""

from dataclasses import replace

import pytest

import codegen
from dse.models.make import Network
from tests.codegen.graphs import random_config
from tests.codegen.harness import CortexM4, assert_exact


def split_and_joined():
    net = Network(1)
    left, right = net.split(net.conv(net.input((1, 24, 12, 2)), 32, 3), 2)
    kept = {"scale": left.scale, "zero_point": left.zero_point}
    joined = net.concatenate([left, net.depthwise(right, **kept)] * 7)
    return net.build(net.conv(joined, 2))


def test_a_stream_runs_through_a_split_and_a_long_concatenation():
    model = split_and_joined()
    plan, _ = assert_exact(model, target=CortexM4, max_sram=12_000)
    assert {layer.mode for layer in plan.layers} == {"rows"}
    assert codegen.plan(codegen.load(model), plan.config).layers == plan.layers


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("seed", range(3))
def test_every_schedule_that_the_knobs_offer_is_exact(seed):
    model = split_and_joined()
    assert_exact(model, random_config(seed, codegen.load(model), patches=seed == 0))


def test_a_later_layer_gets_a_fast_kernel_unless_it_is_pinned():
    graph = as_one_operator(lambda net, x: net.conv(net.transpose(x, (0, 2, 1, 3)), 8))
    assert codegen.plan(graph).layers[1].variant != "portable"
    pinned = codegen.plan(graph, codegen.Config(kernels={0: "portable"}))
    assert [layer.variant for layer in pinned.layers] == ["portable"] * 2


def test_layers_that_take_different_variants_are_all_recorded():
    graph = as_one_operator(lambda net, x: net.max_pool(net.unary("TANH", x)))
    plan = codegen.plan(graph)
    assert plan.config.kernels == {0: "unrolled+words"}
    other = codegen.plan(graph, codegen.Config(kernels={0: "portable+words"}))
    assert [layer.variant for layer in other.layers] == ["portable", "words"]
    with pytest.raises(codegen.ConfigError, match="Choose from unrolled, portable, words"):
        codegen.plan(graph, codegen.Config(kernels={0: "words+words"}))


def as_one_operator(layers):
    net = Network()
    graph = codegen.load(net.build(layers(net, net.input((1, 8, 8, 8)))))
    parts = (replace(layer, index=0, part=layer.index) for layer in graph.layers)
    return replace(graph, layers=tuple(parts))

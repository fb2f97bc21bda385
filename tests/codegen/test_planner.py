"""Properties of the planner and the placement, which need no compiler."""

import re
from itertools import pairwise, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import codegen
from codegen.schedule.checker import check
from dse.models.make import Network
from tests.codegen.graphs import random_config, random_network

SEEDS = st.integers(0, 10_000)


def price(plan):
    return sum(step.choice.price for step in plan.stages)


def largest_live_set(plan):
    """Worked out afresh from the buffers: the most bytes that any layer finds in use."""
    largest = 0
    for position in range(len(plan.layers)):
        spans = [(b.offset, b.size) for b in plan.buffers if b.first <= position <= b.last]
        used = end = 0
        for offset, size in sorted(spans):
            used += max(offset + size - max(offset, end), 0)
            end = max(end, offset + size)
        largest = max(largest, used)
    return largest


def inverted_residuals(side=16):
    net = Network(0)
    x = net.conv(net.input((1, side, side, 3)), 8, 3, activation="relu6")
    y = net.conv(net.depthwise(net.conv(x, 48, activation="relu6"), 3, activation="relu6"), 8)
    return codegen.load(net.build(net.mean(net.add(x, y))))


@pytest.mark.slow
@settings(max_examples=40)
@given(SEEDS, SEEDS)
def test_any_config_is_safe_and_plans_to_itself_again(model_seed, config_seed):
    graph = codegen.load(random_network(model_seed))
    plan = codegen.plan(graph, codegen.Config.from_dict(random_config(config_seed, graph)))
    check(plan)
    again = codegen.plan(graph, codegen.Config.from_dict(plan.config.to_dict()))
    assert (again.config, again.buffers) == (plan.config, plan.buffers)
    assert all(0 <= b.offset <= plan.arena_bytes - b.size for b in plan.buffers)


@pytest.mark.slow
@settings(max_examples=12)
@given(SEEDS)
def test_a_front_trades_time_for_memory_and_each_point_can_be_asked_for(seed):
    graph = codegen.load(random_network(seed))
    front = codegen.front(graph)
    for smaller, larger in pairwise(front):
        assert smaller.sram_bytes < larger.sram_bytes
    for point in front:
        check(point)
        limited = codegen.plan(graph, max_sram=point.sram_bytes, slack=0)
        assert limited.sram_bytes <= point.sram_bytes
        assert price(limited) == pytest.approx(price(point))
    with pytest.raises(codegen.NoFitError) as refusal:
        codegen.plan(graph, max_sram=1)
    least = int(re.search(r"The least is ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    assert codegen.plan(graph, max_sram=least).sram_bytes == least <= front[0].sram_bytes
    with pytest.raises(codegen.NoFitError):
        codegen.plan(graph, max_sram=least - 1)


def test_no_way_to_cut_the_layers_into_streams_beats_the_planner():
    graph = inverted_residuals()
    order, tried = codegen.knobs(graph).order, []
    for cuts in product([False, True], repeat=len(order) - 1):
        ends = [0, *(at for at, cut in enumerate(cuts, start=1) if cut), len(order)]
        streams = [[order[a], order[b - 1]] for a, b in pairwise(ends) if b - a > 1]
        tried += codegen.front(
            graph, codegen.Config.from_dict({"streams": streams, "n_patches": 1})
        )
    for limit in sorted({plan.sram_bytes for plan in tried}):
        best = min(price(plan) for plan in tried if plan.sram_bytes <= limit)
        assert price(codegen.plan(graph, max_sram=limit, slack=0)) <= 1.002 * best


def test_of_builds_within_half_a_percent_of_the_fastest_the_smallest_is_taken():
    net = Network(0)
    x = net.conv(net.input((1, 12, 12, 4)), 96, activation="relu")
    x = net.conv(x, 8)
    graph = codegen.load(net.build(net.conv(net.conv(x, 32, 9, activation="relu"), 8, 9)))
    slow_tail = codegen.Config(kernels={2: "portable", 3: "portable"})
    fastest, chosen = codegen.plan(graph, slow_tail, slack=0), codegen.plan(graph, slow_tail)
    assert chosen.cycles <= 1.005 * fastest.cycles
    as_fast = [p for p in codegen.front(graph, slow_tail) if p.cycles <= 1.0049 * fastest.cycles]
    assert chosen.arena_bytes <= 1.01 * as_fast[0].arena_bytes < fastest.arena_bytes


def test_the_arena_is_within_three_percent_of_the_largest_live_set():
    for plan in codegen.front(inverted_residuals(side=32)):
        assert plan.arena_bytes <= 1.03 * largest_live_set(plan)


def test_in_place_and_streams_each_save_memory():
    graph = inverted_residuals()
    configs = [{"streams": "none", "inplace": False}, {"streams": "none"}, {}]
    least = [
        codegen.front(graph, codegen.Config.from_dict(config | {"n_patches": 1}))[0].arena_bytes
        for config in configs
    ]
    expanded = 16 * 16 * 48
    assert least[0] > 2 * expanded > least[1] > expanded > 2 * least[2]


def test_too_little_sram_names_the_layer_that_sets_the_least():
    with pytest.raises(codegen.NoFitError, match=r"fits in 1,000 bytes.* set by operator \d"):
        codegen.plan(inverted_residuals(), max_sram=1000)


def test_the_layer_that_converts_unsigned_pixels_is_not_called_an_operator():
    net = Network()
    graph = codegen.load(net.build(net.softmax(net.input((1, 64)))))
    for limit in ("max_sram", "max_flash"):
        with pytest.raises(codegen.NoFitError) as refusal:
            codegen.plan(graph, codegen.Config(input={"type": "uint8"}), **{limit: 10})
        assert "-1" not in str(refusal.value)
        assert refusal.value.least_sram_bytes or refusal.value.least_flash_bytes


def test_a_flash_limit_trades_speed_and_is_refused_below_the_least():
    graph = inverted_residuals()
    fastest = codegen.plan(graph)
    smaller = codegen.plan(graph, max_flash=fastest.flash_bytes - 1000)
    assert smaller.flash_bytes <= fastest.flash_bytes - 1000
    assert smaller.cycles > fastest.cycles
    with pytest.raises(codegen.NoFitError, match="Nothing fits in 500 bytes of flash"):
        codegen.plan(graph, max_flash=500)


def test_a_correction_changes_the_choice():
    def slow_assembly(index, variant, mode):
        return 1.0 if variant == "portable" else 1000.0

    plan = codegen.plan(inverted_residuals(), correction=slow_assembly)
    assert set(plan.config.kernels.values()) == {"portable"}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"n_patches": 17, "split_index": 2}, "n_patches cannot be 17 at split_index 2.* most 16"),
        ({"n_patches": 2, "split_index": 9}, "split_index cannot be 9.* 1 to 5"),
        ({"kernels": {0: "row"}}, r"operator 0 \(CONV_2D\) has no variant 'row'"),
        ({"inplace": {40: True}}, "inplace names operator 40"),
        ({"streams": [[3, 1]]}, "3 to 1 cannot be fused"),
        ({"streams": [[0, 2], [2, 3]]}, "share a layer"),
        ({"streams": [[1, 3]], "n_patches": 2, "split_index": 2}, "exactly those layers"),
        ({"streams": "none", "input": {"delivery": "cols"}}, "input.delivery cannot be"),
        ({"n_patch": 2}, "Did you mean n_patches"),
    ],
)
def test_an_illegal_config_is_refused_by_its_key(config, message):
    with pytest.raises(codegen.ConfigError, match=message):
        codegen.plan(inverted_residuals(), codegen.Config.from_dict(config))

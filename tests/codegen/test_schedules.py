"""Random graphs under random schedules, against the oracle in every tensor."""

import pytest

import codegen
from dse.models.make import Network
from tests.codegen.graphs import random_config, random_network
from tests.codegen.harness import CortexM4, Host, assert_exact


def seeds(quick, slow):
    later = (pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, quick + slow))
    return [*range(quick), *later]


def check_random(seed, target, **schedule):
    model = random_network(seed)
    plan, program = assert_exact(
        model, random_config(seed, codegen.load(model), **schedule), target
    )
    if target is CortexM4:
        assert program.stack_bytes <= plan.stack_bytes


@pytest.mark.parametrize("seed", seeds(2, 14))
def test_streams_are_exact_under_address_sanitizer(seed):
    check_random(seed, Host, patches=False)


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("seed", seeds(2, 14))
def test_patches_are_exact_under_address_sanitizer(seed):
    check_random(1000 + seed, Host, patches=True)


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("seed", seeds(6, 40))
def test_any_schedule_is_exact_on_the_emulated_core(seed):
    check_random(2000 + seed, CortexM4)


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("target", [Host, CortexM4])
@pytest.mark.parametrize("seed", seeds(2, 6))
def test_rows_by_callback_are_exact_and_asked_for_in_order(seed, target):
    net = Network(seed)
    x = net.input((1, 9 + seed, 12, 3))
    y = net.conv(x, 8, 1 + seed % 4, 1 + seed % 3, padding=["same", "valid"][seed % 2])
    if seed % 4 == 1:
        y = net.conv(net.add(x, net.conv(x, 3, 3)), 8)
    model = net.build(net.depthwise(net.conv(y, 12, activation="relu"), 3))
    plan, _ = assert_exact(model, random_config(seed, codegen.load(model), delivery="rows"), target)
    # Converted pixels are a second buffer of that name.
    kinds = [b.kind for b in plan.buffers if b.name == plan.inputs[0].name]
    assert kinds[0] == "ring"
    assert "tensor" not in kinds


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize(("n_patches", "split_index"), [(3, 2), (4, 3), (5, 4), (7, 5), (2, 6)])
def test_patches_that_do_not_divide_with_a_residual_inside_or_across(n_patches, split_index):
    net = Network(3)
    x = net.conv(net.input((1, 26, 21, 3)), 8, 3, 2)
    y = net.conv(net.depthwise(net.conv(x, 16, activation="relu6"), 7, activation="relu6"), 8)
    model = net.build(net.depthwise(net.add(x, y), 5, 2))
    config = {"n_patches": n_patches, "split_index": split_index, "streams": "none"}
    plan, _ = assert_exact(model, config, CortexM4)
    assert [layer.mode for layer in plan.layers].count("patches") == split_index


def test_a_stream_computes_no_row_twice_and_holds_no_inner_tensor_whole():
    net = Network(0)
    x = net.conv(net.input((1, 32, 8, 4)), 32, activation="relu6")
    model = net.build(net.mean(net.depthwise(x, 5, activation="relu6")))
    plan, _ = assert_exact(model, {"streams": [[0, 2]], "n_patches": 1}, CortexM4)
    (step,) = plan.stages
    rows = [(call.position, row) for call in step.stage.bands[0] for row in range(*call[1:])]
    assert len(rows) == len(set(rows)) == 3 * 32
    assert sorted(b.size for b in plan.buffers if b.kind == "ring") == [8 * 32, 5 * 8 * 32]

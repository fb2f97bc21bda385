"""A window model, frame by frame, gives what the whole model gives on the latest window."""

import numpy as np
import pytest

import codegen
from tests.codegen.harness import CortexM4, Host, assert_exact
from tests.codegen.state.models import make

VALID = {"padding": "valid", "activation": "relu"}


def separable(net):
    x = net.input((1, 20, 1, 8))
    for taps in (3, 5):
        x = net.conv(net.depthwise(x, (taps, 1), **VALID), 12, activation="relu")
    return [net.softmax(net.fully_connected(net.reshape(x, (1, -1)), 3))]


def keras_1d(net):
    """Time lies across the columns, with a pooling, a residual and a mean over all of it."""
    x = net.max_pool(
        net.conv(net.expand_dims(net.input((1, 41, 3)), 1), 8, (1, 4), **VALID), (1, 2)
    )
    x = net.add(net.strided_slice(x, np.s_[:, :, 1:-1]), net.conv(x, 8, (1, 3), **VALID))
    return [net.fully_connected(net.mean(x), 2)]


def causal(net):
    """Its padding lies beyond what the last time step sees."""
    x = net.input((1, 16, 1, 4))
    for dilation in (1, 2, 4):
        padded = net.pad(x, [(0, 0), (dilation, 0), (0, 0), (0, 0)])
        x = net.add(x, net.conv(padded, 4, (2, 1), dilation=(dilation, 1), **VALID))
    return [net.fully_connected(net.strided_slice(x, np.s_[:, -1:]), 2)]


def padded_midway(net):
    x = net.conv(net.reshape(net.input((1, 14 * 6)), (1, 14, 6, 1)), 4, 3, 2, **VALID)
    return [x, net.conv(net.depthwise(x, 3), 2)]


def time_across(net):
    x = net.conv(net.input((1, 5, 18, 2)), 4, 3, (1, 2), **VALID)
    return [net.depthwise(net.mul(x, net.constant((1, 3, 1, 4))), (3, 2), padding="valid"), x]


def channels_first(net):
    x = net.expand_dims(net.transpose(net.input((1, 3, 12)), (0, 2, 1)), 2)
    return [net.fully_connected(net.conv(x, 4, (3, 1), **VALID), 2, depth=40)]


def one_by_one(net):
    x = net.conv(net.input((1, 6, 1, 3)), 4)
    total = net.strided_slice(x, np.s_[:, :1])
    for row in range(1, 6):
        total = net.sub(net.strided_slice(x, np.s_[:, row : row + 1]), total)
    return [total]


def by_frames(build, **options):
    config = codegen.Config.from_dict({"input": {"delivery": "frames", **options}})
    return codegen.plan(codegen.load(make(build)), config)


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize(
    ("build", "options", "axis", "hop", "reason"),
    [
        (separable, {"type": "uint8"}, 1, 1, "as one vector"),
        (keras_1d, {}, 1, 2, "pools over the whole window"),
        (keras_1d, {"hop": 3}, 1, 3, "stride of 2 does not divide its input's hop of 3"),
        (causal, {}, 1, 1, None),
        (padded_midway, {}, 1, 12, "up to operator 3: it pads along time"),
        (time_across, {"time_axis": -2}, 2, 2, None),
        (one_by_one, {}, 1, 1, "frames singly"),
        (channels_first, {}, 2, 1, "as one vector"),
    ],
)
def test_exact_from_the_first_step(build, options, axis, hop, reason):
    target = CortexM4 if build is separable else Host
    plan, _ = assert_exact(make(build), {"input": {"delivery": "frames", **options}}, target)
    window = plan.graph.window
    assert (window.axis, window.hop, plan.inputs[0].shape[axis]) == (axis, hop, hop)
    assert [reason in line for line in window.recomputed] == [True] * bool(reason)


@pytest.mark.slow
@pytest.mark.parametrize("build", [separable, causal, padded_midway])
@pytest.mark.parametrize("hop", [5, 16])
def test_any_hop_is_exact(build, hop):
    assert_exact(make(build), {"input": {"delivery": "frames", "hop": hop}})


def test_readers_of_single_frames_share_one_ring():
    assert [state.read.nbytes for state in by_frames(one_by_one).graph.states] == [6 * 4]


def test_a_step_computes_only_the_new_rows():
    macs = [layer.macs for layer in by_frames(separable).layers if layer.macs]
    assert macs == [3 * 8, 8 * 12, 5 * 12, 12 * 12, 14 * 12 * 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_axis": 2}, "time_axis cannot be 2: the input is 1×20×1×8, so give 1 or 3"),
        ({"hop": 21}, "hop cannot be 21: give 1 to 20"),
        ({"hop": 1, "delivery": "whole"}, "need delivery: frames"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(codegen.ConfigError, match=message):
        by_frames(separable, **options)

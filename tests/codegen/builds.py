"""Seeded builds of every kind. Some seeds calibrate the sizes, and the others check them."""

from collections.abc import Iterator
from functools import cache

import numpy as np

import codegen
from codegen.schedule.sizes.forms import IN_FLOAT
from dse.models.make import Network
from experiments.sizes.linking import CORES
from tests import operator_cases
from tests.codegen import test_int16
from tests.codegen.graphs import KINDS, pick, random_config, random_layer, random_network
from tests.codegen.operators.test_exact import mixed_network
from tests.codegen.sound import cases as sound
from tests.codegen.state import models as stepping
from tests.codegen.state import test_frames

WIDTHS = [8, 12, 16, 24, 32, 40, 48, 64, 72, 96, 128, 144, 256]
LEAN = ["planes-shared", "2x4-shared-2k", "2x4-shared-16k", "taps", "1x8-quads"]
WINDOW_MODELS = [test_frames.separable, test_frames.keras_1d, test_frames.causal]


def trained_shapes(seed, activations="int8"):
    """The shapes of real networks, whose offsets outgrow an instruction's own."""
    rng, net = np.random.default_rng(seed), Network(seed, activations=activations)
    side = pick(rng, [6, 10, 16, 24, 32, 48])
    size = pick(rng, [(side, side)] * 4 + [(49, 10), (25, 5), (40, 1), (1, 64)])
    x = net.input((1, *size, pick(rng, [1, 3, 3, 8, 40])))
    weights = {"weight_type": "int4"} if activations == "int8" and rng.random() < 0.15 else {}
    relu = {"activation": pick(rng, ["relu", "relu6"])} | weights
    first = pick(rng, [3, 3, 5, (10, 4), (3, 1)])
    x = net.conv(x, pick(rng, WIDTHS[:8]), first, pick(rng, [1, 2, 2]), **relu)
    for _ in range(2):
        stride, width, kind = pick(rng, [1, 1, 2]), pick(rng, WIDTHS), rng.integers(4)
        if kind == 0:
            x = net.conv(net.depthwise(x, 3, stride, **relu), width, **relu)
        elif kind == 1:
            wide = net.depthwise(net.conv(x, width, **relu), pick(rng, [3, 5, 7]), **relu)
            x = net.add(x, net.conv(wide, x.shape[-1], **weights))
        elif kind == 2:
            x = net.conv(x, min(width, 8192 // x.shape[-1], 48), 3, stride, **relu)
        else:
            x = pick(rng, [net.max_pool, net.average_pool])(x, 2, padding="same")
    if rng.random() < 0.5:
        x = net.mean(x) if rng.random() < 0.5 else net.average_pool(x, x.shape[1:3])
        x = net.fully_connected(net.reshape(x, (1, -1)), pick(rng, [2, 10, 12, 64, 128]))
        x = net.softmax(x) if rng.random() < 0.5 else net.fully_connected(x, 4)
    return net.build(x)


def deep_windows(seed):
    """Layers that Winograd's kernels take, which the planner then chooses."""
    rng, net = np.random.default_rng(seed), Network(seed)
    x = net.input((1, *rng.integers(4, 26, 2).tolist(), pick(rng, WIDTHS[:4])))
    for _ in range(2):
        kernel = pick(rng, [3, 3, 3, (3, 1), 5])
        x = net.conv(x, pick(rng, WIDTHS[:4]), kernel, activation=pick(rng, ["relu", "none"]))
    return net.build(x)


def int16_blocks(seed):
    rng, net = np.random.default_rng(seed), Network(seed, activations="int16")
    x = net.input((1, *rng.integers(1, 24, 2).tolist(), pick(rng, [1, 3, 4, 8])))
    for _ in range(3):
        x = random_layer(net, rng, x, pick(rng, [k for k in KINDS if k not in ("int4", "table")]))
    return net.build(x)


def long_stage(seed):
    """Many cheap layers, which try the schedule's own code."""
    rng, net = np.random.default_rng(seed), Network(seed)
    x = net.input((1, *rng.integers(6, 40, 2).tolist(), pick(rng, [4, 8, 24])))
    for _ in range(rng.integers(4, 20)):
        y = net.unary("TANH", net.max_pool(x, 3, 1, padding="same"))
        x = net.add(x, y) if rng.random() < 0.3 else y
    return net.build(x)


def _in_turn(cases, make):
    names = list(cases)
    return lambda seed: make(names[seed % len(names)], seed).model


MODELS = {
    "operators": _in_turn(operator_cases.CASES, operator_cases.make),
    "state": _in_turn(stepping.CASES, stepping.case),
    "frames": lambda seed: stepping.make(WINDOW_MODELS[seed % len(WINDOW_MODELS)], seed),
    "blocks": lambda seed: random_network(seed, blocks=4),
    "trained": trained_shapes,
    "mixed": lambda seed: mixed_network(seed, rearranging=seed % 2),
    "int16": test_int16.network,
    "int16 blocks": int16_blocks,
    "int16 trained": lambda seed: trained_shapes(seed, "int16"),
    "long": long_stage,
    "windows": deep_windows,
    "sound": lambda seed: sound.product(seed)[0],
}


def seeded_plan(kind: str, seed: int, core: str, opt_level: str) -> codegen.Plan:
    """Returns the planner's own choice, or one with a random schedule and kernels."""
    try:
        rng, graph = np.random.default_rng([seed, 1]), codegen.load(MODELS[kind](seed))
    except codegen.ModelError:  # A random layer can lose all its signal, and with it its scale.
        return seeded_plan(kind, seed + 1_000_000, core, opt_level)
    target = CORES[core].target
    config = {"input": {"delivery": "frames"}} if kind == "frames" else {}
    config = {"input": sound.product(seed)[1]} if kind == "sound" else config
    if kind not in ("state", "frames", "sound") and rng.random() < (
        0.6 if kind in ("trained", "windows") else 0.8
    ):
        for delivery in ("rows", "whole")[int(rng.random() < 0.85) :]:
            try:
                config = random_config(seed, graph, delivery=delivery, target=target)
                break
            except codegen.ConfigError:
                continue
    elif rng.random() < 0.5:
        knobs = codegen.knobs(graph, codegen.Config.from_dict(config), target=target)
        lean = {index: [n for n in names if n in LEAN] for index, names in knobs.kernels.items()}
        config["kernels"] = {i: pick(rng, lean[i] or names) for i, names in knobs.kernels.items()}
    config = codegen.Config.from_dict(config | {"opt_level": opt_level})
    return codegen.plan(graph, config, target=target, slack=0)


# A round builds each kind so many times, on cores that take the same code.
COUNTS = {"operators": len(operator_cases.CASES), "state": len(stepping.CASES), "frames": 3}
COUNTS |= {"blocks": 20, "trained": 20, "mixed": 4, "long": 2, "windows": 6, "sound": 10}
COUNTS |= {"int16": 2, "int16 blocks": 8, "int16 trained": 3}
ALIKE = [("m4f", "m33f", "m7f"), ("m0", "m0+"), ("m3",), ("m4", "m33", "m7"), ("m7fd",)]
LEVELS = ["O2", "Os", "O2", "O3"]
FIRST_CALIBRATING_SEED = 10_000


@cache
def _computes_in_floats(case_number):
    plan = seeded_plan("operators", case_number, "m4", "O2")
    return any(file.form.endswith(IN_FLOAT) for file in plan.files)


def calibrating(round_number: int) -> Iterator[tuple[str, int, str, str]]:
    """Yields the kind, seed, core and level of each build of a round."""
    # The last two groups differ from the first only in floats.
    only_floats = round_number % len(ALIKE) >= 3
    for kind, count in COUNTS.items():
        for number in range(count):
            seed = FIRST_CALIBRATING_SEED + round_number * count + number
            floats = kind == "sound" or (kind == "operators" and _computes_in_floats(seed % count))
            if only_floats and not floats:
                continue
            core = pick(np.random.default_rng([seed, 2]), ALIKE[round_number % len(ALIKE)])
            yield kind, seed, core, LEVELS[(number + round_number) % len(LEVELS)]


def checking(seed):
    """Returns the kind, seed, core and level of a build that the table was not fitted to."""
    rng = np.random.default_rng([seed, 3])
    kind = pick(rng, [*MODELS, "operators", "operators", "operators", "trained"])
    core = list(CORES)[seed % len(CORES)]
    return kind, int(rng.integers(FIRST_CALIBRATING_SEED)), core, pick(rng, LEVELS)

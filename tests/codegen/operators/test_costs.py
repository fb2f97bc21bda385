"""The kernels outside the main families: their speed, and how well it is predicted.

With --record this renews the figures of docs/operators.md.
"""

import pytest

import codegen
from dse import oracle
from dse.models.make import Network
from experiments.benchmark.ruler import Ruler
from tests.codegen.harness import require

SHAPE = (1, 12, 12, 32)


def shuffled(net, x):
    return net.transpose(net.reshape(x, (*SHAPE[:3], 2, -1)), (0, 1, 2, 4, 3))


# Each layer, and the most cycles that it may take for a MAC, or else for a value.
LAYERS = {
    "concatenation": (lambda net, x: net.concatenate([x, x]), 0.9),
    "pad": (lambda net, x: net.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), 1.1),
    "slice": (lambda net, x: net.slice(x, (0, 0, 0, 16), (1, 12, 12, 16)), 1.2),
    "nearest": (lambda net, x: net.resize(x, 24), 1.1),
    "space_to_batch": (lambda net, x: net.space_to_batch(x, (2, 2), [(1, 1), (1, 1)]), 1.3),
    "transpose": (lambda net, x: net.transpose(x, (0, 3, 1, 2)), 3.5),
    "shuffle": (shuffled, 3.5),
    "bilinear_doubling": (lambda net, x: net.resize(x, 24, bilinear=True), 16),
    "bilinear": (lambda net, x: net.resize(x, 19, bilinear=True), 23),
    "arg_max": (lambda net, x: net.arg_max(x), 12),
    "prelu": (lambda net, x: net.prelu(x, net.constant((32,), scale=0.003)), 22),
    "to_int16": (lambda net, x: net.unary("QUANTIZE", x, dtype="int16", zero_point=0), 17),
    "softmax": (lambda net, x: net.softmax(x), 50),
    "log_softmax": (lambda net, x: net.unary("LOG_SOFTMAX", x), 48),
    "transpose_conv": (lambda net, x: net.transpose_conv(x, 16, 3, 2), 2.7),
}

CASES = {
    "transpose": "to NCHW",
    "shuffle": "a channel shuffle",
    "bilinear_doubling": "to twice the size",
    "bilinear": "to 19×19",
    "to_int16": "to int16",
    "transpose_conv": "3×3 at stride 2, with 16 filters",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LAYERS)
def test_cycles_on_the_ruler(shared, figure, name):
    require("arm-none-eabi-gcc")
    (layer, most), net = LAYERS[name], Network()
    model, inputs = net.build(layer(net, net.input(SHAPE))), net.random_inputs()
    plan = codegen.plan(codegen.load(model), codegen.Config(inplace=False))
    expected = oracle.run(model, inputs).outputs[0]
    figures = Ruler(shared / "ruler-v2").count(
        plan, inputs[0].tobytes(), expected.tobytes(), watch_data=True
    )
    cycles = figures["m4_cycles"]
    each = cycles / (plan.layers[0].macs or (inputs[0] if name == "arg_max" else expected).size)
    unit = "a MAC" if plan.layers[0].macs else "an input" if name == "arg_max" else "an output"
    case = CASES.get(name, "")
    row = {"operator": plan.layers[0].operator, "case": case, "cycles": round(each, 1), "for": unit}
    figure("operator speed", name, row)
    assert figures["unaligned_accesses"] == 0
    assert figures["icache_miss_share"] <= 0.1
    assert each <= most
    assert plan.cycles == pytest.approx(figures["chip_cycles"], rel=0.15)

"""The speed of int16 layers on the ruler's STM32L4R5. With --record this renews docs/int16.md."""

import pytest

import codegen
from dse import oracle
from dse.models.make import Network
from experiments.benchmark.ruler import Ruler
from tests.codegen.harness import require

MAP = (1, 12, 12, 64)

# Each layer's input, the layer, and the most cycles that it may take for a MAC, or else a value.
LAYERS = {
    "Pointwise, 64 filters": (MAP, lambda net, x: net.conv(x, 64), 1.7),
    "Dense 3×3, 16 filters": (MAP, lambda net, x: net.conv(x, 16, 3), 1.8),
    "Dense 3×3, 16 filters, 64-bit sums": (
        (1, 4, 4, 256),
        lambda net, x: net.conv(x, 16, 3, weights=100),
        2,
    ),
    "Transposed 3×3 at stride 2, 16 filters": (MAP, lambda net, x: net.transpose_conv(x, 16, 3), 2),
    "Fully connected, 64 units": ((16, 64), lambda net, x: net.fully_connected(x, 64), 1.7),
    "Fully connected, 64 units, one row": ((1, 64), lambda net, x: net.fully_connected(x, 64), 2.3),
    "Depthwise 3×3": (MAP, lambda net, x: net.depthwise(x), 4.8),
    "ADD": (MAP, lambda net, x: net.add(x, net.constant((64,))), 32),
    "TANH": (MAP, lambda net, x: net.unary("TANH", x), 36),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LAYERS)
def test_cycles_on_the_l4r5(shared, figure, name):
    require("arm-none-eabi-gcc")
    (shape, layer, most), net = LAYERS[name], Network(activations="int16")
    model, inputs = net.build(layer(net, net.input(shape))), net.random_inputs()
    plan = codegen.plan(codegen.load(model), codegen.Config(inplace=False))
    expected = oracle.run(model, inputs).outputs[0]
    figures = Ruler(shared / "ruler-v2").count(
        plan, inputs[0].tobytes(), expected.tobytes(), board="nucleo-l4r5zi"
    )
    cycles, macs = figures["chip_cycles"], plan.layers[0].macs
    each, unit = cycles / (macs or expected.size), "a MAC" if macs else "a value"
    row = {"layer": name, "input": "×".join(map(str, shape)), "cycles": round(each, 2), "for": unit}
    figure("int16 speed", name, row)
    assert each <= most
    assert plan.cycles == pytest.approx(cycles, rel=0.15)

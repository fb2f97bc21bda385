"""One step of the real models with state, on the ruler's STM32L4R5."""

import pytest

from dse.stepping import Feeding, Stepper
from experiments.benchmark.ruler import Ruler
from tests.codegen.harness import CortexM4, assert_exact, varied_steps

# The input's options, and the goal in cycles.
STEPS = {
    "products/wake-word-v1": ({}, None),
    "products/wake-word-v2": ({}, 75_000),
    "products/dtln": ({}, 800_000),
    "products/svdf": ({}, None),
    "products/rnnoise": ({"state": "auto"}, None),
    "unsupported/lstm": ({}, 300_000),
    "int8/mlperf-sww": ({"delivery": "frames"}, 120_000),
}


@pytest.mark.slow
@pytest.mark.parametrize("path", STEPS)
def test_exact_and_within_its_goal(shared, figure, path):
    model, (options, goal) = (shared / f"models/{path}.tflite").read_bytes(), STEPS[path]
    plan, program = assert_exact(model, {"input": options}, CortexM4)
    assert program.stack_bytes <= plan.stack_bytes
    (inputs,) = varied_steps(plan, 1)
    expected = Stepper(model, Feeding.of(plan))(inputs).outputs[0]
    ruler = Ruler(shared / "ruler-v2")
    counts = ruler.count(plan, inputs[0].tobytes(), expected.tobytes(), board="nucleo-l4r5zi")
    assert counts["ram_bytes"] <= plan.sram_bytes
    assert plan.cycles == pytest.approx(counts["chip_cycles"], rel=0.10)
    assert goal is None or counts["chip_cycles"] <= goal
    name = path.partition("/")[2]
    row = {
        "model": name + ", by frames" * bool(plan.graph.window),
        "MACs": sum(layer.macs for layer in plan.layers),
        "cycles": counts["chip_cycles"],
        "SRAM": plan.sram_bytes,
        "of which state": plan.state_bytes,
    }
    if goal:
        figure("steps", name, row)

"""An operator whose inputs are all constants is computed at import, exactly."""

import numpy as np
import pytest

import codegen
from codegen.importer.lowering import _Lowering
from codegen.importer.source import read_source
from dse import oracle
from dse.models.make import Network
from dse.tflite.writer import Writer, serialize
from tests import operator_cases
from tests.codegen.harness import CortexM4, assert_exact

FLOAT_BOUNDARIES = {
    "channels_first_input",
    "flatten_with_dynamic_batch",
    "moved_before_quantize",
    "several_inputs_and_outputs",
}
# As a constant, it would be read.
UNREAD_INPUTS = {"int16_shape_as_an_input"}


def with_constant_inputs(model, inputs):
    file = Writer.editing(model)
    for index, values in zip(file.graph.inputs, inputs, strict=True):
        file.graph.tensors[index].buffer = file.graph.tensors[file.constant("", values)].buffer
    file.graph.inputs = []
    return serialize(file.model)


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize(
    "name", sorted(set(operator_cases.CASES) - FLOAT_BOUNDARIES - UNREAD_INPUTS)
)
def test_every_operator_folds_to_the_oracles_values(name):
    for seed in range(2 if name in operator_cases.RARE else 6):
        case = operator_cases.make(name, seed)
        for inputs in case.inputs[:2]:
            lowering = _Lowering(read_source(with_constant_inputs(case.model, inputs)))
            assert [info.problem for info in lowering.operators if info.problem] == []
            for index, expected in oracle.run(case.model, inputs).tensors.items():
                folded = lowering.tensors[index].data
                np.testing.assert_array_equal(folded.ravel(), expected.ravel())


def test_a_constant_branch_leaves_no_layer():
    net = Network()
    codes = net.conv(net.pad(net.constant((1, 2, 2, 3)), [(0, 0), (1, 0), (0, 1), (0, 0)]), 4, 3)
    positions = net.softmax(net.resize(codes, 6, bilinear=True))
    model = net.build(net.add(net.input((1, 6, 6, 4)), positions))
    plan, _ = assert_exact(model, target=CortexM4)
    assert [layer.operator for layer in plan.layers] == ["ADD"]


def test_a_float_constant_is_quantised():
    net = Network()
    reals = np.arange(-600, 600, dtype=np.float32) * np.float32(0.025)
    floats = net.writer.constant("floats", reals)
    codes = net.operator("QUANTIZE", [floats], np.stack([reals] * 6), scale=0.1, zero_point=3)
    x = net.input(reals.shape, scale=0.1, zero_point=3)
    plan, _ = assert_exact(net.build(net.concatenate([x, codes])), target=CortexM4)
    assert [layer.operator for layer in plan.layers] == ["CONCATENATION"]


def test_endless_folding_is_refused():
    net = Network()
    y = net.max_pool(net.constant((1, 8, 8, 1)), 2, 1, padding="same")
    options = net.writer.graph.operators[-1].builtinOptions
    options.filterHeight = options.filterWidth = 30_000
    with pytest.raises(codegen.ModelError, match="steps on constants, and the limit is"):
        codegen.load(net.build(net.add(net.input(y.shape), y)))

"""What Keras writes and what products ship, where a folder of real models is at hand."""

import numpy as np
import pytest

import codegen
from dse import oracle
from dse.tflite.input_shapes import with_input_shapes
from tests.codegen.harness import CortexM4, assert_exact

KERAS = (
    "attention",
    "conv1d_causal_dilated",
    "dense_on_sequence",
    "embedding",
    "gelu",
    "layernorm",
    "relu_max_value",
    "softplus",
    "upsampling2d",
)


def test_every_int8_keras_model_loads(shared):
    refused = set()
    for path in (shared / "models/keras/int8").glob("*.tflite"):
        try:
            codegen.load(path)
        except codegen.ModelError:
            refused.add(path.stem)
    assert refused == {"cnn_dynamic_range", "free_length"}


@pytest.mark.slow
@pytest.mark.parametrize("name", [*KERAS, "free_length"])
def test_keras_models_are_exact(shared, name):
    model = (shared / f"models/keras/int8/{name}.tflite").read_bytes()
    shapes = {"": (1, 40, 3)} if name == "free_length" else {}
    assert_exact(with_input_shapes(model, shapes), target=CortexM4)


def test_negative_scales_give_what_their_positive_twin_does(shared):
    twins = shared / "models/cases/negative-scales.tflite", shared / "models/keras/int8/cnn.tflite"
    negative, positive = (codegen.load(path).layers[0].op for path in twins)
    np.testing.assert_array_equal(negative.weights, positive.weights)
    np.testing.assert_array_equal(negative.multipliers, positive.multipliers)


@pytest.mark.parametrize(
    ("name", "expected"), [("mirror_pad", [10, 11, 8, 9, 10, 11, 12, 13]), ("sum", [30, 32])]
)
def test_small_cases_give_tflite_micros_values(shared, name, expected):
    model, inputs = (
        (shared / f"models/cases/{name}.tflite").read_bytes(),
        [np.arange(32, dtype=np.int8)],
    )
    assert oracle.run(model, inputs).outputs[0].ravel()[: len(expected)].tolist() == expected
    assert_exact(model, target=CortexM4, inputs=[inputs])

import numpy as np
import pytest

from dse.convert import convert
from dse.errors import InputError
from dse.study.training.saving import examples_for, saved


@pytest.mark.torch
def test_a_module_gets_its_input_with_or_without_a_batch():
    import torch
    from torch import nn

    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(72, 3))
    for shape in ((1, 8, 8), (1, 1, 8, 8)):
        (example,) = examples_for(model, [shape])
        assert example.shape == (1, 1, 8, 8)
    with pytest.raises(InputError, match="set its `example_input_array`"):
        examples_for(model, [(8, 8, 3)])
    model.example_input_array = torch.zeros(1, 1, 8, 8)
    samples = np.random.default_rng(0).random((20, 1, 8, 8), np.float32)
    with saved(model, examples_for(model, [(8, 8, 3)])).as_file("net") as path:
        assert convert(path, samples).framework == "PyTorch"
    assert model.training


@pytest.mark.keras
def test_a_keras_model_is_saved_as_keras_does():
    import keras

    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
    with saved(model, examples_for(model, [])).as_file("net") as path:
        again = keras.saving.load_model(path)
    assert np.array_equal(again.get_weights()[0], model.get_weights()[0])


def test_what_is_no_model_is_refused():
    with pytest.raises(InputError, match="A NoneType is no model"):
        saved(None, None)

"""Keras files and models. Each result is compared with Keras's own."""

import importlib
from types import SimpleNamespace

import numpy as np
import pytest

import codegen
from dse.cli import main
from dse.convert import convert
from dse.convert.from_tflite import load_tflite
from dse.errors import InputError
from dse.stepping import Feeding, Stepper

pytestmark = pytest.mark.keras
DATA = np.random.default_rng(0).normal(size=(60, 10, 3)).astype(np.float32)


def library(version):
    keras = importlib.import_module("keras" if version == 3 else "tf_keras")
    keras.utils.set_random_seed(0)
    return keras


def error_of(conversion, samples, expected):
    """Returns the int8 model's error over the expected spread, with its state kept throughout."""
    plan = codegen.plan(codegen.load(conversion.tflite))
    (source,), (output,) = plan.inputs, plan.outputs
    codes = np.clip(np.rint(samples / source.scale) + source.zero_point, -128, 127).astype(np.int8)
    step = Stepper(conversion.tflite, Feeding.of(plan))
    got = np.array([step([each[None]]).outputs[0] for each in codes], float).reshape(expected.shape)
    return ((got - output.zero_point) * output.scale - expected).std() / expected.std(axis=0).mean()


@pytest.mark.parametrize(("version", "suffix"), [(3, ".keras"), (2, ".h5")])
def test_a_file_with_recurrent_layers_and_a_free_batch(tmp_path, version, suffix):
    keras = library(version)
    layers, given = keras.layers, keras.Input((10, 3), name="motion")
    x = layers.DepthwiseConv1D(3, padding="same")(layers.BatchNormalization()(given)) * 2 + given
    x = layers.GRU(6)(layers.Dropout(0.5)(x))
    model = keras.Model(given, layers.Dense(4, name="scores")(x))
    model.compile(loss="mse")
    model.save(path := tmp_path / f"m{suffix}")
    conversion = convert(path, DATA)
    assert [port.name for _, port, *_ in conversion.boundary()] == ["motion", "scores"]
    assert error_of(conversion, DATA, np.asarray(model(DATA))) < 0.1


@pytest.mark.parametrize("version", [2, 3])
def test_a_stateful_model_keeps_its_state_and_is_left_as_it_was(version):
    keras = library(version)
    cell = keras.layers.LSTM(8, stateful=True)
    model = keras.Sequential([keras.Input((1, 3), batch_size=4), cell, keras.layers.Dense(2)])
    steps = DATA.reshape(-1, 1, 3)[:80]
    conversion = convert(model, steps)
    expected = np.array([model(np.repeat(each[None], 4, 0))[0] for each in steps])
    assert cell.stateful and codegen.load(conversion.tflite).states
    assert error_of(conversion, steps, expected) < 0.1


def test_loading_runs_no_code_from_the_file(tmp_path):
    keras, mark = library(3), str(tmp_path / "ran")

    def marking(x, mark=mark):
        __import__("pathlib").Path(mark).touch()
        return x * 2

    class Doubling(keras.layers.Layer):
        def call(self, x):
            return x * 2

    for layer, file, words in (
        (keras.layers.Lambda(lambda x: marking(x), name="twice"), "a.h5", "Lambda layer 'twice'"),
        (Doubling(name="mine"), "b.keras", "custom Doubling 'mine'"),
    ):
        model = keras.Sequential([keras.Input((10, 3)), layer, keras.layers.Dense(2)])
        model.save(tmp_path / file)
        (tmp_path / "ran").unlink(missing_ok=True)
        with pytest.raises(InputError, match=f"{words}.*dse.convert.convert"):
            convert(tmp_path / file, DATA)
        assert not (tmp_path / "ran").exists()
    assert error_of(convert(model, DATA), DATA, np.asarray(model(DATA))) < 0.1  # the cure


def test_the_shared_h5_file_compiles(shared, tmp_path):
    model = shared / "cases/models/keras_file.h5"
    options = ["--calibration", str(model.with_suffix(".npy")), "-o", str(tmp_path / "lib")]
    assert main(["compile", str(model), *options]) == 0
    samples, right = (np.load(model.with_suffix(suffix)) for suffix in (".npy", ".right.npy"))
    conversion = SimpleNamespace(tflite=(tmp_path / "lib/model.tflite").read_bytes())
    assert error_of(conversion, samples[: len(right)], right) < 0.1


def test_flex_tensor_lists_compute_what_keras_does():
    tf, keras = importlib.import_module("tensorflow"), library(2)
    both = keras.layers.Bidirectional(keras.layers.LSTM(4, return_sequences=True))
    model = keras.Sequential([keras.Input((10, 3)), both, keras.layers.SimpleRNN(5)])
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.target_spec.supported_ops = [
        tf.lite.OpsSet.TFLITE_BUILTINS,
        tf.lite.OpsSet.SELECT_TF_OPS,
    ]
    converter._experimental_lower_tensor_list_ops = False
    data = converter.convert()
    assert b"FlexTensorList" in data
    ((got,),) = load_tflite(data, "flex", {}, ()).run([[DATA[:1]]])
    np.testing.assert_allclose(got, model(DATA[:1]), atol=1e-5)
    assert error_of(convert(data, DATA), DATA, np.asarray(model(DATA))) < 0.15

import json

import numpy as np
import pytest

import codegen
import dse
from codegen.importer.boundary import real_values
from dse import oracle
from dse.cli import main
from tests.codegen.state.models import make, wake_word
from tests.dse.study.choice import classifier, write_choice


def outputs_of(model, samples):
    return np.array([oracle.run(model, [each[None]]).outputs[0].ravel() for each in samples])


def test_accuracy_and_confusion_are_the_oracles(tmp_path, capsys):
    write_choice(tmp_path)
    stored, expected = np.load(tmp_path / "test.npz"), np.zeros((4, 4), int)
    np.add.at(expected, (stored["labels"], outputs_of(classifier(8), stored["x"]).argmax(1)), 1)
    words = ["evaluate", str(tmp_path / "small.tflite"), "--data", str(tmp_path / "test.npz")]
    assert main([*words, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["confusion"] == expected.tolist()
    assert result["accuracy"] == pytest.approx(100 * expected.trace() / 40)
    assert result["interval"][0] < result["accuracy"] < result["interval"][1]
    assert main(words) == 0
    assert f"Accuracy {result['accuracy']:.1f}% on 40 samples" in capsys.readouterr().out


def test_a_regression_has_errors(tmp_path):
    model, samples = classifier(8), np.random.default_rng(0).integers(-9, 9, (9, 12, 12, 3), "int8")
    values = real_values(codegen.load(model).outputs[0], outputs_of(model, samples))
    np.savez(tmp_path / "test.npz", x=samples, labels=values + 0.25)
    result = dse.evaluate(model, tmp_path / "test.npz")
    assert result.accuracy is None
    assert (result.mean_absolute_error, result.largest_error) == pytest.approx((0.25, 0.25), 1e-4)


def test_a_model_with_state_takes_a_sequence_for_each_sample(tmp_path):
    (shape,) = (tensor.shape for tensor in codegen.plan(codegen.load(make(wake_word))).inputs)
    for label in ("0", "1"):
        (tmp_path / label).mkdir()
        np.save(tmp_path / label / "a.npy", np.full((12, *shape), int(label), np.int8))
    assert dse.evaluate(make(wake_word), tmp_path).confusion.sum(axis=1)[:2].tolist() == [1, 1]


def test_samples_with_no_labels_are_refused(tmp_path):
    np.save(tmp_path / "bare.npy", np.zeros((2, 12, 12, 3), np.int8))
    with pytest.raises(dse.InputError, match="has no labels"):
        dse.evaluate(classifier(8), tmp_path / "bare.npy")

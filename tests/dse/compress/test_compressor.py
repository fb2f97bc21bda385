import numpy as np
import pytest

import codegen
from codegen.passes.prune import prune_channels
from dse import oracle
from dse.compress import Compressor, Loss, Recipe, Share
from dse.compress.ladder import Rung, ladder_of
from dse.compress.moments import Moments
from dse.compress.rounding import round_to_int4
from dse.compress.samples import doubt_labels
from dse.errors import InputError
from dse.models.make import Network
from dse.oracle.litert import interpreter_of
from tests.dse.compress.classifier import classes_of, classifier, dataset, pictures


@pytest.fixture(scope="module")
def compressor():
    model, inputs = classifier(), pictures(240)
    return Compressor(model, dataset(inputs, classes_of(model, inputs)))


def everything(compressor):
    return Recipe(int4=tuple(compressor.candidates))


def test_a_recipe_changes_only_its_own_layers(compressor):
    assert list(compressor.candidates) == [0, 1, 2, 4]
    assert compressor.apply(Recipe()) == compressor.model
    small = compressor.apply(Recipe(int4=(4, 1)))
    convolutions = [layer for layer in codegen.load(small).layers if hasattr(layer.op, "int4")]
    assert [layer.index for layer in convolutions if layer.op.int4] == [1, 4]
    assert (convolutions[0].op.weights == compressor.graph.layers[0].op.weights).all()
    assert len(small) < len(compressor.model) - 512 * 24 // 2
    with pytest.raises(InputError, match=r"Operator 3 cannot .* These can: 0, 1, 2, 4"):
        compressor.apply(Recipe(int4=(3,)))


def test_tflite_micro_and_litert_run_the_file(compressor):
    pytest.importorskip("tflite_micro")
    small = compressor.apply(everything(compressor))
    interpreter_of(small).invoke()
    with oracle.Oracle(backend="tests.dse.oracle.micro") as micro:
        for sample in compressor.split.held_out.samples[:5]:
            theirs, ours = micro.run(small, sample), oracle.run(small, sample)
            assert all((ours[index] == values).all() for index, values in theirs.tensors.items())


def test_the_score_is_of_the_file_on_samples_that_made_no_recipe(compressor):
    split, recipe = compressor.split, everything(compressor)
    parts = (split.calibrating, split.choosing, split.held_out)
    assert [len(part) for part in parts] == [60, 60, 120]
    assert len({sample[0].tobytes() for part in parts for sample in part.samples}) == 240
    inputs = [sample[0][0] for sample in split.held_out.samples]
    right = classes_of(compressor.apply(recipe), inputs) == split.held_out.labels
    score = compressor.score(recipe)
    assert score.accuracy == score.agreement == Share(right.sum(), 120)
    assert score.loss.points == pytest.approx(100 - score.accuracy.percent)
    assert 0 < score.noise < 0.1


def test_the_same_data_gives_the_same_file_and_copies_are_left_out(compressor):
    again = Compressor(compressor.model, dataset(np.tile(pictures(240), (2, 1, 1, 1))))
    assert again.apply(everything(again)) == compressor.apply(everything(compressor))
    assert again.split.notes == ("Samples that repeat another are left out: 240.",)


@pytest.mark.parametrize("taps", [64, 1100])
def test_rounding_beats_the_nearest_values(taps):
    random, net = np.random.default_rng(0), Network(seed=1)
    model = net.build(net.conv(net.input((1, 12, 12, taps), zero_point=0), 8))
    mixing = random.normal(0, 10, (8, taps))
    inputs = (random.normal(0, 1, (16, 12, 12, 8)) @ mixing + 20).clip(-128, 127).astype(np.int8)
    (candidate,) = Compressor(model, dataset(inputs)).candidates.values()
    moments = Moments(candidate, seed=0)
    moments.add(inputs[:8])
    rounded, unseen = round_to_int4(candidate, moments), inputs[8:].reshape(-1, taps)

    weights, steps = candidate.weights[0], rounded.steps[0]
    wanted = unseen @ weights.T + candidate.bias[0]
    ours = (unseen.astype(int) @ rounded.weights[0].T + rounded.bias[0]) * steps - wanted
    step = abs(weights).max(axis=1, keepdims=True) / 7
    nearest = unseen @ (np.rint(weights / step) * step - weights).T
    assert np.square(ours).mean() < 0.1 * nearest.var(axis=0).mean()
    assert abs(ours.mean(axis=0)).max() < 0.2 * ours.std()


def test_dead_filters_and_unused_channels_stay_prunable():
    net, random = Network(seed=2), np.random.default_rng(2)
    first, second = random.integers(-127, 128, (2, 32, 1, 1, 32))
    first[:4], first[4:8], second[..., 8:12] = 0, np.sign(first[4:8]), 0
    scales, bias = np.full(32, 0.004), np.zeros(32, np.int32)
    scales[4:8], bias[4:8] = 1e-9, -(2**31) + 2**16  # nearly dead, with a bias at the limit
    x = net.input((1, 4, 4, 32))
    x = net.conv(x, 32, weights=first, weight_scale=scales, bias=bias, activation="relu")
    model = net.build(net.conv(x, 32, weights=second))
    compressor = Compressor(model, dataset(random.integers(-128, 128, (40, 4, 4, 32), np.int8)))
    small = compressor.apply(everything(compressor))
    before, after = (prune_channels(codegen.load(each)).layers[0] for each in (model, small))
    assert before.output.kept_channels == after.output.kept_channels == tuple(range(12, 32))
    assert compressor.candidates[0].saved_bytes == 20 * 32 // 2
    assert codegen.load(small).layers[0].op.bias[4:8].tolist() == bias[4:8].tolist()


def test_the_ladder_is_a_knapsacks_front():
    layers = [(100, 1.0), (60, 0.1), (50, 0.2)]
    ladder = ladder_of([Rung(Recipe(int4=(n,)), *layer) for n, layer in enumerate(layers)])
    assert [rung.recipe.int4 for rung in ladder] == [(), (1,), (1, 2), (0, 1), (0, 1, 2)]


def test_intervals():
    assert Share(81, 263).interval == pytest.approx((25.53, 36.62), abs=0.01)
    assert Share(20, 20).interval == pytest.approx((83.89, 100), abs=0.01)
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        kinds = random.choice(3, 300, p=[0.03, 0.02, 0.95])
        low, high = Loss.between(kinds != 1, kinds != 0).interval
        covered += low <= 1 <= high
    assert 0.93 <= covered / 400 <= 0.99


def test_labels_of_other_classes_are_doubted():
    labels = np.arange(200) % 10
    assert doubt_labels(labels, np.where(np.arange(200) % 7, labels, 0)) is None
    assert "no better than guessing" in doubt_labels(labels, (labels + 1) % 10)
    swapped = np.array([0, 1, 2, 5, 4, 3, 6, 7, 8, 9])[labels]
    assert "100% of the samples labelled 3 for class 5" in doubt_labels(labels, swapped)
    assert doubt_labels(np.zeros(200, int), np.zeros(200, int)) is None

import pytest
from optuna.distributions import IntDistribution

from dse.errors import InputError
from dse.study.experiment import dump_experiment, load_experiment
from dse.study.experiment.training import Training
from dse.study.training.attempts import Attempt
from dse.study.training.lessons import rivals_of, taken_architectures
from dse.study.training.sizing import Outlook
from dse.study.training.steering import Lesson, let_prune, new_trial
from hil.errors import HilError
from hil.farm.hosts.workers import seats

FUNCTIONS = {"build": "search.py:build", "train": "search.py:train"}


def test_the_sampler_learns_to_keep_within_the_limits():
    """Wider is better in every cost, but only up to 30 fits."""
    ranges = {"width": IntDistribution(1, 100)}
    lessons = [Lesson({"width": w}, ranges, [-w / 100] * 2, w / 30 - 1) for w in range(2, 100, 5)]
    trials = (new_trial(lessons, 2, "guided", seed, {}) for seed in range(20))
    assert sum(trial.suggest_int("width", 1, 100) <= 35 for trial in trials) >= 16


def test_a_choice_may_be_any_object():
    trial = new_trial([], 2, "guided", 0, {"kind": "dict"})
    assert trial.suggest_categorical("kind", [list, dict, (3, 3)]) is dict
    assert trial.params == {"kind": "dict"}


@pytest.mark.parametrize(
    ("pruner", "reports", "value", "pruned"),
    [
        ("median", "accuracy", 0.1, True),
        ("median", "accuracy", 0.9, False),
        ("median", "loss", 0.9, True),
        ("halving", "accuracy", 0.1, True),
        ("halving", "accuracy", 0.9, False),
        ("none", "accuracy", 0.1, False),
    ],
)
def test_pruning(pruner, reports, value, pruned):
    trial = new_trial([], 2, "guided", 0, {})
    rivals = [dict.fromkeys(range(4), level) for level in (0.4, 0.5, 0.6, 0.7)]
    curve = let_prune(trial, Training(**FUNCTIONS, pruner=pruner, reports=reports), rivals)
    for step in range(2):
        trial.report(value, step)
    assert (trial.should_prune(), curve) == (pruned, {0: value, 1: value})


def test_a_model_is_pruned_only_against_those_that_are_no_slower():
    def attempt(ms):
        outlook = Outlook({"latency_ms": ms}, 0, (), ())
        return Attempt(number=ms, outcome="trained", outlook=outlook, curve={0: ms})

    assert rivals_of(attempt(2), [attempt(1), attempt(3)]) == [{0: 1}]


def test_an_architecture_comes_again_only_if_train_has_parameters():
    done = Attempt(number=0, outcome="trained", parameters={"w": 1}, of_build=("w",), seconds=1)
    unfit = done.but(outcome="unfit", parameters={"w": 9}, seconds=0)
    assert taken_architectures([done, unfit]) == {done.architecture, unfit.architecture}
    tuned = done.but(parameters={"w": 1, "rate": 0.1})
    assert taken_architectures([tuned, unfit]) == {unfit.architecture}


def test_trainers_are_seated_by_cores_and_gpus():
    small, large = {"Resources": {"CPU": 2}}, {"Resources": {"CPU": 6, "GPU": 1}}
    assert seats([small, large], 2, 0, None) == [small, large, large, large]
    assert seats([small, large], 1, 0, 2) == [small, large]
    assert seats([small, large], 1, 0.5, None) == [large, large]
    with pytest.raises(HilError, match="No host has 1 core and 1 GPU"):
        seats([small], 1, 1, None)


def test_the_functions_lie_beside_the_experiment(tmp_path):
    (path := tmp_path / "night.yaml").write_text(
        "model: {build: a b.py:build, train: a b.py:train, timeout: 2min}\nevaluation: t.npz"
    )
    experiment = load_experiment(path)
    assert experiment.training.files == (tmp_path / "a b.py",)
    assert experiment.objectives == ("latency", "sram", "accuracy")
    path.write_text(dump_experiment(experiment))
    assert load_experiment(path) == experiment


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": {"build": "search.py:build"}}, "model.train is missing"),
        ({"model": FUNCTIONS | {"build": "search.py"}}, "as search.py:build"),
        ({"model": FUNCTIONS | {"gpu": 1}}, "gpus"),
        ({"evaluation": None}, "accuracy needs labelled samples"),
    ],
)
def test_mistakes_in_the_experiment(changes, words):
    with pytest.raises(InputError, match=words):
        load_experiment({"model": FUNCTIONS, "evaluation": "t.npz"} | changes)

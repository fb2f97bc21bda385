"""A user's file for a search of architectures. It needs no framework, and trains at once."""

import os
import time
from pathlib import Path

import numpy as np
import optuna
from onnx import TensorProto, helper, numpy_helper

HERE = Path(__file__).parent
SAMPLES = np.load(HERE / "train.npz")
with (HERE / "imports").open("a") as imports:
    print(os.getpid(), file=imports)


def network(hidden, head, last="Identity"):
    nodes = [
        helper.make_node("MatMul", ["x", "hidden"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["features"]),
        helper.make_node("MatMul", ["features", "head"], ["scores"]),
        helper.make_node(last, ["scores"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 16])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 3])],
        [
            numpy_helper.from_array(values.astype(np.float32), name)
            for name, values in (("hidden", hidden), ("head", head))
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def of_width(width, last="Identity"):
    return network(np.random.normal(size=(16, width)), np.random.normal(size=(width, 3)), last)


def build(trial):
    return of_width(trial.suggest_categorical("width", [4, 12, 32, 4000]))


def train(model, trial):
    with (HERE / "trainings").open("a") as trainings:
        print(trial.params, file=trainings)
    hidden = numpy_helper.to_array(model.graph.initializer[0])
    features = (SAMPLES["x"] @ hidden).clip(0)
    spread = features.T @ features + 100 * np.eye(features.shape[1])
    trial.report(0.5, 0)
    return network(hidden, np.linalg.solve(spread, features.T @ np.eye(3)[SAMPLES["labels"]]))


def build_faulty(trial):
    fault = trial.suggest_categorical("fault", ["none", *FAULTS, "operator", "weights"])
    return of_width(8, "Hardmax" if fault == "operator" else "Identity")


FAULTS = {
    "exception": lambda _: 1 / 0,
    "nan": lambda trial: trial.report(float("nan"), 3),
    "slow": lambda _: time.sleep(600),
    "crash": lambda _: os._exit(1),
}


def train_faulty(model, trial):
    print("=what the user printed")
    if (fault := trial.params["fault"]) == "weights":
        return network(np.full((16, 8), np.nan), np.ones((8, 3)))
    FAULTS.get(fault, bool)(trial)
    return train(model, trial)


def train_never(model, trial):
    trial.suggest_float("rate", 0, 1)
    raise RuntimeError("no data")


def train_pruned(model, trial):
    if trial.params["width"] == 32:
        raise optuna.TrialPruned
    return train(model, trial)


def build_listener(trial):
    """It takes two frames of eight bands."""
    high_hz = trial.suggest_categorical("high_hz", [4000, 7000])
    front_end = {"kind": "mel", "window": 256, "hop": 128, "channels": 8, "high_hz": high_hz}
    trial.set_user_attr("front_end", front_end)
    return of_width(8)


def leave_untrained(model, trial):
    pass

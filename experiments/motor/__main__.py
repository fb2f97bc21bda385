"""Writes three small classifiers of a motor's vibration, their data, and an experiment.

The vibrations are synthetic. The filters are random and only the last layer is fitted, so this
needs no training framework.
"""

import shutil
from pathlib import Path

import numpy as np
import onnx
import typer
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Reals = NDArray[np.float32]

AXES, STEPS, STATES = 3, 256, 6
WIDTHS = {"small": 12, "medium": 24, "large": 48}
_TAPS, _STRIDE, _NOISE = 9, 2, 0.6


def vibrations(count: int, random: np.random.Generator) -> tuple[Reals, NDArray[np.int64]]:
    """Each state of the motor has its own tone on each axis, at a speed that varies a little."""
    tones = np.random.default_rng(0).uniform(0.03, 0.3, (STATES, AXES, 1))
    labels = random.integers(STATES, size=count)
    turns = tones[labels] * random.normal(1, 0.06, (count, 1, 1)) * np.arange(STEPS)
    signal = np.sin(2 * np.pi * (turns + random.random((count, AXES, 1))))
    return (signal + random.normal(0, _NOISE, signal.shape)).astype(np.float32), labels


def classifier(width: int, samples: Reals, labels: NDArray[np.int64]) -> onnx.ModelProto:
    random, nodes, weights, values = np.random.default_rng(width), [], {}, samples
    for layer, filters in enumerate((width, width)):
        shape = (filters, values.shape[1], _TAPS)
        kernel = weights[f"w{layer}"] = random.normal(0, (shape[1] * _TAPS) ** -0.5, shape)
        windows = sliding_window_view(values, _TAPS, axis=2)[:, :, ::_STRIDE]
        values = np.einsum("nctk,fck->nft", windows, kernel, optimize=True).clip(0)
        nodes += [
            helper.make_node("Conv", [f"x{layer}", f"w{layer}"], [f"c{layer}"], strides=[_STRIDE]),
            helper.make_node("Relu", [f"c{layer}"], [f"x{layer + 1}"]),
        ]
    features = values.mean(axis=2)
    centred = features - features.mean(axis=0)
    # The ridge keeps the weights small enough for int8.
    spread = centred.T @ centred / len(labels) + 3e-4 * np.eye(width)
    weights["w"] = np.linalg.solve(spread, centred.T @ np.eye(STATES)[labels] / len(labels))
    weights["b"] = -features.mean(axis=0) @ weights["w"]
    nodes += [
        helper.make_node("GlobalAveragePool", ["x2"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["features"]),
        helper.make_node("Gemm", ["features", "w", "b"], ["state"]),
    ]
    graph = helper.make_graph(
        nodes,
        "motor",
        [helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, [1, AXES, STEPS])],
        [helper.make_tensor_value_info("state", onnx.TensorProto.FLOAT, [1, STATES])],
        [numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write_example(folder: Path) -> None:
    """Write the example into FOLDER, which must be new."""
    if folder.exists():
        raise typer.BadParameter(f"{folder} exists: name a new folder.")
    folder.mkdir(parents=True)
    random = np.random.default_rng(1)
    training, (samples, labels) = vibrations(3000, random), vibrations(1000, random)
    for name, width in WIDTHS.items():
        onnx.save(classifier(width, *training), folder / f"{name}.onnx")
    np.save(folder / "calibration.npy", training[0][:200])
    np.savez(folder / "test.npz", inputs=samples, labels=labels)
    for name in ("motor.yaml", "prices.csv"):
        shutil.copy(Path(__file__).with_name(name), folder)
    typer.echo(f"Wrote {folder}. Next: dse run {folder / 'motor.yaml'}")


if __name__ == "__main__":
    typer.run(write_example)

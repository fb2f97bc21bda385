"""A Keras model to a Network, by way of TensorFlow's converter and a float .tflite."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dse.convert.from_keras.tracing import Traced, trace
from dse.convert.from_tflite import load_tflite
from dse.convert.network import Shape
from dse.convert.source import Source, require
from dse.convert.variables import with_variables
from dse.errors import InputError
from dse.tflite.writer import Writer

_QUIET = {"KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "3", "CUDA_VISIBLE_DEVICES": ""}


def load_keras(model: Path | Any, shapes: Mapping[str, Shape], outputs: Sequence[str]) -> Source:
    """`model` is a file, or a model that the user's own program holds."""
    name = str(model) if isinstance(model, Path) else model.name
    if find_spec("tensorflow") is None:
        require("tensorflow", "keras")
    if isinstance(model, Path):
        traced = _traced_apart(model, name, shapes)
    elif "keras" not in sys.modules or sys.modules["keras"].backend.backend() == "tensorflow":
        traced = trace(model, name, shapes)
    else:
        with TemporaryDirectory() as folder:
            model.save(saved := Path(folder, "model.keras"))
            traced = _traced_apart(saved, name, shapes)
    states = {state: f"{state}/next" for state in traced.states}
    results = [*(outputs or traced.outputs), *states.values()]
    source = load_tflite(_named(traced), name, {}, results if outputs else ())
    ports = {port.name: port for port in source.inputs}
    firsts = {pair: np.zeros(ports[pair[0]].shape) for pair in states.items() if pair[0] in ports}
    return replace(with_variables(source, firsts), framework="Keras, as a float .tflite")


def _traced_apart(path: Path, name: str, shapes: Mapping[str, Shape]) -> Traced:
    """TensorFlow prints as it loads, can abort, and fixes Keras's backend for a whole process."""
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", f"{__name__}.child", str(path), name, folder]
        done = subprocess.run(
            [*command, json.dumps(shapes)],
            env=os.environ | _QUIET,
            capture_output=True,
            check=False,
        )
        if not (answer := Path(folder, "answer.json")).is_file():
            last = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
            raise InputError(
                f"TensorFlow stopped while it converted {name}: {' '.join(last)[:300]}. "
                "Export a float .tflite where the model was trained, and give that."
            )
        values = json.loads(answer.read_text("utf-8"))
        if isinstance(values, str):
            raise InputError(values)
        return Traced(Path(folder, "model.tflite").read_bytes(), *values)


def _named(traced: Traced) -> bytes:
    """The converter calls every output Identity."""
    writer = Writer.editing(traced.tflite)
    graph = writer.graph
    outputs = [*traced.outputs, *(f"{state}/next" for state in traced.states)]
    for ports, names in (
        (graph.inputs, [*traced.inputs, *traced.states]),
        (graph.outputs, outputs),
    ):
        for index, name in zip(ports, names, strict=True):
            graph.tensors[index].name = name
    writer.model.signatureDefs = None
    return writer.finish(graph.inputs, graph.outputs)

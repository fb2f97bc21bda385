"""A small hand-written library, its numpy twin, and ways to spoil it."""

import shutil
from pathlib import Path

import numpy as np

import boards
import hil
from dse_base.tensors import TensorSpec
from tests.tools import need

INPUT = TensorSpec("image", (1, 6, 8, 3), "int8")


def target(board="nucleo-l4r5zi", clock_hz=None):
    need(shutil.which("arm-none-eabi-gcc"), "arm-none-eabi-gcc: run `dse setup`")
    board = boards.load(board) if isinstance(board, str | Path) else board
    return hil.BuildTarget(board, hil.Toolchain.find(), clock_hz)


def toy_job(extra="", rows=False, **options):
    """`extra` is C that runs at the end of layer 1."""
    files = {path.name: path.read_text() for path in (Path(__file__).parent / "toy").iterdir()}
    files["toy_options.h"] = f"#define TOY_ROWS {int(rows)}\n"
    files["model_layer_1.c"] = files["model_layer_1.c"].replace("/* extra */", extra)
    return hil.Job(files, **{"inputs": (INPUT,), "expected_cycles": 3000} | options)


def spin(count):
    return f"for (volatile int spin = 0; spin < {count}; spin++) {{}}"


def assert_exact(job, measurement):
    assert measurement.ok, measurement.log
    for stimulus, result in zip(job.stimuli, measurement.results, strict=True):
        (image,) = stimulus.arrays(job.inputs)
        scaled = (3 * image.view(np.uint8).astype(np.int64).ravel() + 1).astype(np.uint8)
        output = scaled.reshape(6, 24).sum(axis=0).astype(np.uint8)
        assert result.tensor_checksums == (int(scaled @ np.arange(1, 145)),)
        assert result.output_checksums == (hil.checksum(output),)
        assert result.outputs == ((output.tobytes(),) if job.keep_outputs else ())

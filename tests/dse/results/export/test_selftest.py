"""model_selftest passes under every schedule, and fails on one wrong weight."""

from dataclasses import replace

import numpy as np
import pytest

import codegen
from codegen.emit.selftest import selftest_input_count, selftest_inputs
from dse import oracle
from dse.models.make import Network
from dse.results.export import write_export
from dse.tflite.writer import Writer, serialize
from tests.dse.results.export import exports

MAIN = """#include "model.h"
static _Alignas(8) char arena[MODEL_ARENA_BYTES];
int main(void) { return 10 + model_selftest(arena); }
"""


def selftest_passes(folder):
    (folder / "main.c").write_text(MAIN)
    sources = [path.name for path in folder.glob("*.c")]
    exports.run("gcc", "-fsanitize=address,undefined", *sources, cwd=folder)
    return {"10": True, "11": False}[
        exports.run("sh", "-c", "./a.out; echo $?", cwd=folder).strip()
    ]


def weights_of(file):
    kinds = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    layers = [op for op in file.graph.operators if file.operator_name(op) in kinds]
    return [file.model.buffers[file.graph.tensors[op.inputs[1]].buffer] for op in layers]


def with_one_wrong_weight(model, layer, position, bit):
    file = Writer.editing(model)
    buffer = weights_of(file)[layer]
    buffer.data = buffer.data.copy()
    buffer.data[position % len(buffer.data)] ^= 1 << bit
    return serialize(file.model)


def test_it_passes_with_patches(tmp_path):
    updates = {"n_patches": 3, "split_index": 3}
    assert selftest_passes(
        exports.export(exports.vision()[1], tmp_path / "m", updates=updates).folder
    )


def test_it_passes_with_several_inputs_and_outputs(tmp_path):
    net = Network(0)
    first, second = net.input((1, 4, 4, 3), dtype="float32"), net.input((1, 3), dtype="uint8")
    total = net.add(first, second)
    model = net.build(net.arg_max(total), net.conv(total, 5))
    assert selftest_passes(exports.export(model, tmp_path / "m").folder)


def test_it_passes_with_inputs_of_plain_numbers(tmp_path):
    net = Network(0)
    dtypes = "bool", "float32", "int8", "int32", "int64"
    inputs = [net.tensor(np.zeros((6, 2, 5)), dtype=dtype) for dtype in dtypes]
    for tensor in inputs:
        net.declare_input(tensor)
    model = net.build(*(net.transpose(tensor, (1, 0)) for tensor in inputs))
    export = exports.export(model, tmp_path / "m")
    truths, reals, _, *indices = selftest_inputs(export.library.plan, 1)
    assert set(truths.view(np.uint8).ravel()) <= {0, 1}
    assert ((abs(reals) >= 0.5) & (abs(reals) < 128)).all()
    assert all(0 <= each.min() < each.max() < 256 for each in indices)
    assert selftest_passes(export.folder)


def test_it_catches_a_wrong_weight_that_leaves_the_output_alone(tmp_path):
    model = exports.sound()[1]
    right = exports.export(model, tmp_path / "right")
    inputs = selftest_inputs(right.library.plan, 0)
    output = oracle.run(model, inputs).outputs[0]
    damaged = next(
        candidate
        for candidate in (with_one_wrong_weight(model, 0, position, 0) for position in range(99))
        if np.array_equal(oracle.run(candidate, inputs).outputs[0], output)
    )
    wrong = exports.export(damaged, tmp_path / "wrong", config=right.config).folder
    assert selftest_passes(wrong)
    (wrong / "model_selftest.c").write_bytes((right.folder / "model_selftest.c").read_bytes())
    assert not selftest_passes(wrong)


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("updates", [{}, exports.STREAMED], ids=["whole", "rows"])
def test_the_c_of_another_version_gets_a_test_of_its_outputs(tmp_path, updates):
    model = exports.vision()[1]
    library = exports.export(model, tmp_path / "today", updates=updates).library
    write_export(replace(library, plan=None), folder := tmp_path / "old")
    assert "another version" in (folder / "README.md").read_text("utf-8")
    assert selftest_passes(folder)
    if not updates:
        wrong = exports.export(with_one_wrong_weight(model, -1, 5, 6), tmp_path / "wrong").folder
        (wrong / "model_selftest.c").write_bytes((folder / "model_selftest.c").read_bytes())
        assert not selftest_passes(wrong)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mcunet-vww1", "mlperf-vww", "mlperf-kws", "mlperf-ad"])
def test_its_inputs_notice_flipped_bits_in_real_models(shared, figure, name):
    """A bit matters if it changes the output for the model's sample input."""
    model = (shared / f"models/int8/{name}.tflite").read_bytes()
    plan = codegen.plan(codegen.load(model), codegen.Config())
    sample = [np.fromfile(shared / f"models/samples/{name}.in.bin", np.int8)]
    inputs = [selftest_inputs(plan, number) for number in range(selftest_input_count(plan))]

    def checksums(data):
        for each in inputs:
            tensors = oracle.run(data, each).tensors
            yield [checked.checksum(tensors[checked.tensor]) for checked in plan.checked]

    expected, output = list(checksums(model)), oracle.run(model, sample).outputs[0]
    random, layers = np.random.default_rng(0), len(weights_of(Writer.editing(model)))
    caught, matters = [], []
    for _ in range(100):
        damaged = with_one_wrong_weight(model, *random.integers((layers, 1 << 30, 8)))
        caught.append(any(a != b for a, b in zip(checksums(damaged), expected, strict=True)))
        matters.append(not np.array_equal(oracle.run(damaged, sample).outputs[0], output))
    missed = sum(bit and not seen for bit, seen in zip(matters, caught, strict=True))
    row = {
        "model": name,
        "caught": sum(caught),
        "that change the output for the model's sample input": sum(matters),
        "of those, caught": sum(matters) - missed,
    }
    figure("self-test", name, row)
    assert missed == 0

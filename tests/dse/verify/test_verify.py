import contextlib
import json
import re

import numpy as np
import pytest

import boards
import codegen
import hil
from dse import oracle
from dse.cli import main
from dse.data.classes import predicted_class
from dse.models.make import Network
from dse.tflite.writer import Writer, serialize
from dse.verify import Check
from dse.verify.build import Build
from dse.verify.verification import verify_build


@pytest.fixture(scope="module")
def warm_bench():
    with hil.Bench(hil.BuildTarget(boards.load("virtual-m4"), hil.Toolchain.find())) as bench:
        yield bench


@pytest.fixture
def bench(warm_bench, monkeypatch):
    """The command, too, gets the one warm Renode."""
    monkeypatch.setattr(hil, "Bench", lambda *_: contextlib.nullcontext(warm_bench), raising=False)
    return warm_bench


@pytest.fixture(scope="module")
def model():
    net = Network(4)
    x = net.conv(net.input((1, 10, 9, 3), name="image"), 8, 3, name="first")
    x = net.conv(x, 8, name="middle")
    return net.build(net.fully_connected(net.mean(x), 4, name="scores"))


@pytest.fixture
def file(model, tmp_path):
    path = tmp_path / "small.tflite"
    path.write_bytes(model)
    return str(path)


def corrupted(model):
    """One weight of the middle layer is off by 32."""
    editor = Writer.editing(model)
    weights = editor.graph.tensors[editor.graph.operators[1].inputs[1]]
    buffer = editor.model.buffers[weights.buffer]
    buffer.data = buffer.data.copy()
    buffer.data[21] ^= 32
    return serialize(editor.model)


@pytest.mark.slow
def test_as_json(bench, model, file, tmp_path, capsys):
    images = np.random.default_rng(0).integers(-128, 128, (2, 10, 9, 3), np.int8)
    best = [int(oracle.run(model, [image]).outputs[0].argmax()) for image in images]
    np.savez(tmp_path / "data.npz", image=images, labels=[best[0], (best[1] + 1) % 4])
    assert main(["verify", file, "--inputs", str(tmp_path / "data.npz"), "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["passed"], document["exact"], document["accuracy"]) == (True, True, 50)
    assert [sample["class"] for sample in document["samples"]] == best
    assert [layer["wrong_inputs"] for layer in document["layers"]] == [0] * 4


def test_an_exact_build_with_labelled_samples(bench, model, file, tmp_path, capsys):
    images = np.random.default_rng(0).integers(-128, 128, (4, 10, 9, 3), np.int8)
    scores = [oracle.run(model, [image]).outputs[0].ravel() for image in images]
    labels = np.argmax(scores, axis=1)
    labels[3] = (labels[3] + 1) % 4
    np.savez(tmp_path / "set.npz", image=images, labels=labels)
    arguments = ["--inputs", str(tmp_path / "set.npz"), "-u", "input.type=uint8"]
    assert main(["verify", file, *arguments]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"CONV_2D +middle +10x9x8 +exact", printed)
    assert re.search(r"\nscores +4 +exact", printed)
    assert str(scores[2].tolist()) in printed
    assert "Accuracy on the board: 75.0% (3 of 4)" in printed
    assert "Exact: 4 layers and 1 output equal the oracle's on 7 inputs." in printed


def test_labels_give_no_accuracy_for_a_map(bench, tmp_path, capsys):
    net = Network()
    (tmp_path / "map.tflite").write_bytes(net.build(net.conv(net.input((1, 4, 4, 3)), 2)))
    np.savez(tmp_path / "set.npz", x=np.zeros((2, 4, 4, 3)), labels=[0, 1])
    arguments = ["--inputs", str(tmp_path / "set.npz"), "-u", "n_patches=2"]
    assert main(["verify", str(tmp_path / "map.tflite"), *arguments]) == 0
    printed, remarks = capsys.readouterr()
    assert printed.startswith("Ran newly generated C on virtual-m4 (Cortex-M4 at 120 MHz), in Ren")
    assert "Patches: 2x2, split 1." in printed
    assert "Accuracy" not in printed
    assert "The labels are not used" in remarks


@pytest.mark.parametrize(
    "updates",
    [
        ["n_patches=3", "split_index=2"],
        pytest.param(["input.delivery=rows", "streams=[[0, 2]]"], marks=pytest.mark.slow),
    ],
)
def test_one_corrupt_weight_is_traced_to_its_layer(
    bench, model, file, updates, monkeypatch, capsys
):
    wrong, load = corrupted(model), codegen.load
    monkeypatch.setattr("dse.models.sources._graph_of", lambda _: load(wrong))
    assert main(["verify", file, *(f"--update={update}" for update in updates)]) == 1
    printed = capsys.readouterr().out
    assert re.search(r"first +10x9x8 +exact", printed)
    assert (
        "Not exact: layer 1, CONV_2D (middle), differs from the oracle on seeded input 1" in printed
    )

    graph = load(model)
    inputs = hil.seeded_stimuli()[0].arrays([graph.inputs[0].spec])
    right, got = (oracle.run(each, inputs)[graph.layers[1].output.index] for each in (model, wrong))
    distances = np.abs(right.astype(int) - got)
    first = tuple(np.argwhere(distances)[0].tolist())
    assert (
        f"{np.count_nonzero(distances)} of its 720 values differ, by at most {distances.max()}. "
        f"The first is at {list(first)}: {got[first]} in place of {right[first]}."
    ) in printed


def test_a_fault_of_the_timed_build_alone_names_the_output(bench, model, monkeypatch):
    generate = codegen.generate

    def spoiled(plan):
        files = generate(plan)
        source = files["model.c"]
        end = source.index("\n}", source.index("void model_run(")) + 1
        fault = "#ifndef MODEL_TRACED_H\n((int8_t *)model_output(arena, 0))[2] ^= 1;\n#endif\n"
        return files | {"model.c": source[:end] + fault + source[end:]}

    monkeypatch.setattr(codegen, "generate", spoiled)
    result = verify_build(bench, Check(model), Build.generated(codegen.plan(codegen.load(model))))
    assert str(result.difference).startswith("output scores of the timed build differs")
    assert (result.damage.wrong, result.damage.farthest, result.damage.position) == (1, 1, (0, 2))


@pytest.mark.slow
def test_the_photographs_and_the_spectrograms(bench, shared, capsys):
    models, samples = shared / "models/int8", shared / "models/samples"
    photographs = [f"--inputs={samples / name}" for name in ("person.bmp", "no_person.bmp")]
    assert (
        main(["verify", str(models / "person-detect.tflite"), *photographs, "--pixels=bytes"]) == 0
    )
    printed = capsys.readouterr().out
    assert re.search(r"person.bmp +1 +\[-113, 113\]\nno_person.bmp +0 +\[57, -57\]", printed)
    spectrograms = f"--inputs={samples / 'mlperf-sww.npz'}"
    assert main(["verify", str(models / "mlperf-sww.tflite"), spectrograms]) == 0
    assert "(41 of 45)" in capsys.readouterr().out


@pytest.mark.slow
def test_a_float_model_is_judged_twice(bench, shared, tmp_path, capsys):
    blocks = np.random.default_rng(0).uniform(0, 255, (16, 4, 4, 3))
    np.save(tmp_path / "images.npy", blocks.repeat(8, axis=1).repeat(8, axis=2))
    command = ["verify", str(shared / "models/float/mlperf-ic.tflite")]
    command += [f"--calibration={tmp_path / 'images.npy'}", f"--out={tmp_path / 'kept.tflite'}"]
    assert main([*command, "--atol=0.5"]) == 0
    assert main([*command, "--atol=0", "--rtol=0"]) == 1
    assert capsys.readouterr().out.count("Exact: ") == 2
    assert codegen.load(tmp_path / "kept.tflite").inputs[0].shape == (1, 32, 32, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--inputs", "turned.npy"], r"\(9, 10, 3\).*\(1, 10, 9, 3\)"),
        (["--inputs", "labelled.npz"], "classes 0 to 3"),
        (["--inputs", "absent.npy"], "absent.npy does not exist"),
        (["--atol", "1"], "must match exactly"),
        (["--mean", "grey"], "--mean cannot be 'grey'"),
        (["--farm", "farm.yaml"], "needs --board"),
        (["--farm", "farm.yaml", "--board", "STM32G031x8"], "STM32G031x8 is a bare part"),
        (["--inputs", "turned.npy", "-o", "turned.npy"], "turned.npy is an input of this command"),
    ],
)
def test_bad_input_costs_no_build(file, arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hil, "Bench", None, raising=False)
    np.save("turned.npy", np.zeros((9, 10, 3)))
    np.savez("labelled.npz", image=np.zeros((10, 9, 3)), labels=[4])
    assert main(["verify", file, *arguments]) == 2
    assert re.search(message, capsys.readouterr().err)


@pytest.mark.parametrize(
    ("values", "dtype", "scale", "zero_point", "expected"),
    [
        ([3, 9, 9], "int8", 0.1, 0, 1),
        ([7], "int32", 0.0, 0, 7),
        ([-5], "int8", 1 / 256, -128, 0),
        ([5], "int8", 1 / 256, -128, 1),
        ([-5], "int8", 0.01, -10, 1),
    ],
)
def test_the_class_that_an_output_names(values, dtype, scale, zero_point, expected):
    output = codegen.Tensor(0, "output", (len(values),), dtype, scale, zero_point)
    assert predicted_class(np.array(values, dtype), output) == expected


def test_many_samples_run_in_batches_with_progress(
    bench, model, file, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("dse.verify.verification._BATCH_SAMPLES", (4, 4))
    images = np.random.default_rng(1).integers(-128, 128, (9, 10, 9, 3), np.int8)
    labels = [oracle.run(model, [image]).outputs[0].argmax() for image in images]
    np.savez(tmp_path / "set.npz", image=images, labels=labels)
    assert main(["verify", file, "--inputs", str(tmp_path / "set.npz")]) == 0
    printed, remarks = capsys.readouterr()
    assert "100.0% (9 of 9)" in printed
    assert "on 12 inputs" in printed
    assert re.search(r"4 of 9 samples\n8 of 9 samples, about \d+ min left", remarks)


def test_running_out_of_memory_is_not_a_difference(file, monkeypatch, capsys):
    def exhausted(*_, **__):
        raise MemoryError

    monkeypatch.setattr("dse.data.load", exhausted)
    assert main(["verify", file, "--inputs", "large.npy"]) == 2
    assert "out of memory" in capsys.readouterr().err

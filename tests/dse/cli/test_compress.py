import json
import re
from pathlib import Path

import numpy as np
import pytest

import codegen
from tests.dse.compress.classifier import classes_of, classifier, pictures


@pytest.fixture(scope="module")
def labelled():
    model, inputs = classifier(), pictures(200)
    return model, inputs, classes_of(model, inputs)


@pytest.fixture
def compress(command, labelled):
    model, inputs, labels = labelled
    Path("m.tflite").write_bytes(model)

    def compress(options, status=0, **arrays):
        np.savez("data.npz", **(arrays or {"x": inputs, "labels": labels}))
        return command(f"compress m.tflite --data data.npz -o out.tflite {options}", status)

    return compress


def test_within_flash(compress, command, labelled):
    limit = codegen.plan(codegen.load(labelled[0])).flash_bytes - 6500
    printed = compress(f"--max-flash {limit}")
    assert re.search(r"On 100 held-out.*\n  accuracy before  100.0% \(96.3 to 100.0\)", printed.out)
    assert re.search(r"4  FULLY_CONNECTED .* 6,144 .* int4", printed.out)
    assert "100 held-out samples are too few to tell" in printed.err
    built = json.loads(command(printed.out.split("Next: dse ")[1] + " --json").out)
    assert built["flash_bytes"] <= limit
    assert re.search(rf"flash bytes, predicted .* {built['flash_bytes']:,}\n", printed.out)


def test_within_a_loss_and_without_labels(compress, labelled):
    document = json.loads(compress("--max-accuracy-loss 30 --json", x=labelled[1]).out)
    assert document["int4"] == [0, 1, 2, 4]
    assert document["accuracy_loss"] is document["after"]["accuracy"] is None
    low, high = document["agreement_interval"]
    assert 70 < low < document["agreement"] <= high
    assert document["after"]["flash_bytes"] < document["before"]["flash_bytes"]


def test_nothing_is_lost_where_nothing_has_to_be(compress, labelled):
    printed = compress("--max-flash 1M", x=labelled[1][:20])
    assert "it fits as it is" in printed.err
    assert "accuracy" not in printed.out
    assert Path("out.tflite").read_bytes() == labelled[0]


def test_refusals(compress, labelled):
    _, inputs, labels = labelled
    for options, arrays, message in (
        ("", {}, "Say what to aim for"),
        ("--max-accuracy-loss -1", {}, "percentage points from 0 to 100"),
        ("--max-flash 9k", {"x": inputs, "labels": labels + 4}, "has classes 0 to 3"),
        ("--max-accuracy-loss 1", {"x": inputs, "labels": (labels + 1) % 4}, "not match its class"),
        ("--max-flash 9k", {"x": inputs[:, :7]}, "(200, 7, 8, 4), but the model's input"),
        ("--max-flash 9k", {"x": inputs[:3]}, "has 3 different samples"),
        ("--max-flash 9k -o m.tflite", {}, "is the model itself"),
        ("--max-flash 9k -o small.tflite", {}, "dse compress did not write it"),
    ):
        assert message in compress(options, 2, **arrays).err
    assert "int4 weights in every layer" in compress("--max-flash 2k", 1, x=inputs[:20]).err
    assert not Path("out.tflite").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "limit"), [("mlperf-ic", "--max-flash 60000"), ("mlperf-kws", "--max-accuracy-loss 1")]
)
def test_real_models(command, shared, figure, name, limit):
    model, data = shared / f"models/int8/{name}.tflite", shared / f"models/labelled/{name}.npz"
    result = json.loads(command(f"compress {model} --data {data} {limit} -o o.tflite --json").out)
    before, after, (low, high) = result["before"], result["after"], result["accuracy_loss_interval"]
    row = {
        "model": name,
        "option": f"`{limit}`",
        "int4 layers": len(result["int4"]),
        "flash bytes": f"{before['flash_bytes']:,} to {after['flash_bytes']:,}",
        "cycles": f"{after['cycles'] / before['cycles'] - 1:+.0%}",
        "held out": result["held_out_samples"],
        "accuracy": f"{before['accuracy']:.1f}% to {after['accuracy']:.1f}%",
        "points lost": f"{result['accuracy_loss']:.1f} ({low:.1f} to {high:.1f})",
    }
    figure("compression", name, row)
    assert after["flash_bytes"] <= min(60_000, before["flash_bytes"] - 5000)
    assert result["accuracy_loss"] <= 1.5

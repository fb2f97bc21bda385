"""What a team's CI job relies on."""

import json

import numpy as np

from tests.dse.convert.onnx_models import classifier


def test_inspect_as_json(command):
    document = json.loads(command("inspect small.tflite --json").out)
    assert document["supported"]
    assert document["inputs"][0]["shape"] == [1, 24, 24, 3]
    assert document["operators"][0]["macs"] == 24 * 24 * 8 * 27
    assert f"{document['sram_bytes']:,} bytes" in command("inspect small.tflite").out
    assert "portable" in document["knobs"]["kernels"]["0"]


def test_convert_as_json(command):
    np.save("data.npy", classifier("m.onnx").data(20)["image"])
    document = json.loads(command("convert m.onnx --calibration data.npy -o m.tflite --json").out)
    assert (document["file"], document["calibration_samples"]) == ("m.tflite", 20)
    assert document["within_tolerance"]
    assert 0 < document["against_source"][0]["relative_l2"] < 0.1


def test_compile_as_json(command):
    document = json.loads(command("compile small.tflite --clock 80MHz -o lib --json").out)
    assert (document["timing"], document["rough"]) == ("predicted", False)
    assert (document["board"], document["board_named"]) == ("nucleo-l4r5zi", False)
    assert document["latency_ms"] == round(document["cycles"] / 80_000, 6)
    text = command("compile small.tflite --config lib -o lib --max-growth 0%").out
    assert "timed as nucleo-l4r5zi at 80 MHz" in text
    assert all(f"{document[key]:,} " in text for key in ("cycles", "sram_bytes", "flash_bytes"))
    assert sum(document["flash"].values()) == document["flash_bytes"]
    assert f"weights {document['flash']['weights']:,}, other constants" in text

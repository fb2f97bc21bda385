import functools
import hashlib
import threading
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from dse import oracle
from dse.cli import main
from dse.errors import InputError
from dse.models import zoo
from dse.models.zoo import catalogue, store
from dse.tflite.writer import Writer

TRAINED = b"trained weights"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "path", lambda model: tmp_path / "cache" / f"{model.name}.tflite")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server's address, and the file that it serves as mcunet-vww1."""
    sha256 = hashlib.sha256(TRAINED).hexdigest()
    model = replace(zoo.entry("mcunet-vww1"), sha256=sha256, size_bytes=len(TRAINED))
    monkeypatch.setitem(catalogue.CATALOGUE, model.name, model)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    served = tmp_path / "www/mit-han-lab/tinyengine" / model.source.commit / "assets/vww.tflite"
    served.parent.mkdir(parents=True)
    served.write_bytes(TRAINED)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", served
        server.shutdown()


def fetch(url):
    return main(["models", "fetch", "mcunet-vww1", "--mirror", url])


def test_a_fetched_model_takes_the_stand_ins_place(mirror, capsys):
    before = zoo.resolve("zoo:mcunet-vww1")
    assert before.stand_in
    assert "dse models fetch mcunet-vww1" in " ".join(before.notes)
    assert fetch(mirror[0]) == 0
    after = zoo.resolve("zoo:mcunet-vww1")
    assert (after.data, after.notes) == (TRAINED, ())
    assert capsys.readouterr().out.strip() == str(after.path)
    assert main(["models", "list"]) == 0
    assert " kB  fetched" in capsys.readouterr().out


@pytest.mark.parametrize("content", [b"trained weighty", TRAINED + b"!", TRAINED[:5], None])
def test_a_wrong_or_missing_download_saves_nothing(mirror, content, tmp_path, capsys):
    url, served = mirror
    served.unlink() if content is None else served.write_bytes(content)
    assert fetch(url) == 2
    assert ("Could not download" if content is None else "SHA-256") in capsys.readouterr().err
    assert not list(tmp_path.glob("cache/*"))


def test_a_damaged_cache_is_refused_and_fetched_again(mirror):
    fetch(mirror[0])
    store.path(zoo.entry("mcunet-vww1")).write_bytes(b"rot")
    with pytest.raises(InputError, match=r"damaged.*dse models fetch"):
        zoo.resolve("zoo:mcunet-vww1")
    fetch(mirror[0])
    assert zoo.resolve("zoo:mcunet-vww1").data == TRAINED


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("zoo:mlperf-kws", "dse models fetch mlperf-kws"),
        ("zoo:mcunet-vww", r"Did you mean mcunet-vww1\?"),
        ("mlperf-kws", r"Did you mean zoo:mlperf-kws\?"),
        ("absent.tflite", "absent.tflite does not exist"),
        (".", "is not a file"),
    ],
)
def test_a_model_that_is_not_there_names_the_cure(reference, message, tmp_path):
    with pytest.raises(InputError, match=message):
        zoo.resolve(reference, tmp_path)


def test_the_catalogue_pins_the_real_files(shared):
    found = {
        file.stem: (file.stat().st_size, hashlib.sha256(file.read_bytes()).hexdigest())
        for file in (shared / "models/int8").glob("*.tflite")
    }
    assert found == {name: (m.size_bytes, m.sha256) for name, m in catalogue.CATALOGUE.items()}


def architecture(model):
    file = Writer.editing(model)
    return [
        (
            file.operator_name(operator),
            [list(file.graph.tensors[i].shape) for i in (*operator.inputs[:2], *operator.outputs)],
            getattr(operator.builtinOptions, "fusedActivationFunction", None),
        )
        for operator in file.graph.operators
    ]


def test_the_stand_in_has_the_real_architecture(shared):
    real = (shared / "models/int8/mcunet-vww1.tflite").read_bytes()
    assert architecture(zoo.resolve("zoo:mcunet-vww1").data) == architecture(real)


def test_the_stand_ins_activations_neither_die_nor_saturate():
    model = zoo.resolve("zoo:mcunet-vww1").data
    noise = np.random.default_rng(5).integers(-128, 128, 19200, np.int8)
    ramp = np.linspace(-128, 127, 19200).astype(np.int8)
    first, second = oracle.run(model, [noise]), oracle.run(model, [ramp])
    file = Writer.editing(model)
    for operator in file.graph.operators:
        if file.operator_name(operator) not in ("PAD", "DEQUANTIZE"):
            values = first[index := operator.outputs[0]]
            assert (values != second[index]).mean() > 0.4
            assert max((values == 127).mean(), (second[index] == 127).mean()) < 0.05

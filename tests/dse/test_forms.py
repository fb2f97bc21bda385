"""Each form in which people keep a model is taken, or is refused with a cure that works."""

import shlex
import zipfile

import numpy as np
import pytest

from dse.cli import main
from dse.errors import InputError
from dse.forms import Form, identify
from dse.models.make import Network
from tests.dse.convert.onnx_models import classifier


@pytest.fixture(scope="module")
def model():
    net = Network(0)
    return net.build(net.fully_connected(net.input((1, 12)), 3))


def hexadecimal(data, form="0x{:02x}"):
    lines = (data[at : at + 12] for at in range(0, len(data), 12))
    return ",\n  ".join(", ".join(map(form.format, line)) for line in lines)


SOURCES = {
    "xxd": lambda m: f"unsigned char m[] = {{\n  {hexadecimal(m)}\n}};\nunsigned int m_len = 9;\n",
    "tensorflow": lambda m: (
        '// Made by: xxd -i { "a.tflite"\n#include "model.h"\nnamespace a {\n'
        f"alignas(16) const uint8_t g_model[] DATA_ALIGN_ATTRIBUTE = {{{hexadecimal(m)},}};\n}}"
    ),
    "two declarations": lambda m: (
        "#ifdef __GNUC__\nconst uint8_t m[] __attribute__((aligned(4))) PROGMEM = {\n#else\n"
        f"const uint8_t m[] = {{\n#endif\n{hexadecimal(m, '0X{:02X}u /* ; */')}}};"
    ),
    "signed": lambda m: f"int8_t m[9] = {{{', '.join(map(str, np.frombuffer(m, np.int8)))}}};",
    "casts": lambda m: "static char m[]{" + hexadecimal(m, "(char)0x{:x}") + "};",
    "strings": lambda m: (
        "const char m[] =\n" + hexadecimal(m, '"\\x{:02x}"').replace(",", "") + ";"
    ),
    "beside other arrays": lambda m: (
        'const char *labels[] = {"on", "off"};\nconst float mean[] = {0.5f, 1e3};\n'
        f"const uint8_t sample[] = {{1, 2, 3}};\nconst uint8_t m[] = {{{hexadecimal(m)}}};"
    ),
}


@pytest.mark.parametrize("saved", [("\n", "utf-8"), ("\r\n", "utf-16"), ("\r", "utf-8-sig")])
@pytest.mark.parametrize("style", SOURCES)
def test_a_c_array_is_the_tflite_in_it(tmp_path, model, style, saved):
    (path := tmp_path / "any.txt").write_bytes(
        SOURCES[style](model).replace("\n", saved[0]).encode(saved[1])
    )
    assert (identify(path).form, identify(path).tflite) == (Form.QUANTIZED, model)


def test_a_c_array_gives_the_library_of_its_tflite(shared, tmp_path):
    for name in ("c_array.cc", "c_array.right.tflite"):
        assert (
            main(["compile", str(shared / "cases/models" / name), "-o", str(tmp_path / name)]) == 0
        )
    assert main(["inspect", str(shared / "cases/models/c_array.cc")]) == 0
    first, second = (
        {f.name: f.read_bytes() for f in each.glob("*.c")} for each in tmp_path.iterdir()
    )
    assert first == second != {}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            lambda m: SOURCES["xxd"](m) + SOURCES["tensorflow"](m + b"\0"),
            "2 models: m, g_model. Copy",
        ),
        (lambda m: "extern const unsigned char g_model[];", "only declares its array"),
        (lambda m: SOURCES["xxd"](m)[:400], "ends in the middle"),
        (lambda m: SOURCES["xxd"](m).replace("\n};", ", oops};"), "'oops' in its array is no byte"),
        (lambda m: '#include "edge-impulse-sdk/a.h"\nint8_t tensor_data0[] = {1};', "EON compiler"),
        (lambda m: 'INCBIN(model, "a/b.tflite");', "only includes a/b.tflite"),
        (lambda m: "x,y\n1,2\n", "none of its arrays"),
    ],
)
def test_source_without_one_model_says_what_to_do(tmp_path, model, source, message):
    (path := tmp_path / "model.cc").write_text(source(model))
    with pytest.raises(InputError, match=message):
        identify(path)


def test_the_content_decides_and_not_the_name(tmp_path, model):
    (tmp_path / "a.onnx").write_bytes(model)
    classifier(tmp_path / "b.onnx")
    assert identify(tmp_path / "a.onnx").form is Form.QUANTIZED
    assert identify((tmp_path / "b.onnx").rename(tmp_path / "b.bin")).form is Form.ONNX


def test_the_cure_for_an_archive_leads_to_a_library(tmp_path, monkeypatch, model, capsys):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("project.zip", "w") as archive:
        archive.writestr("src/tflite-model/learn_5.h", SOURCES["tensorflow"](model))
    assert main(["compile", "project.zip", "-o", "lib"]) == 2
    inside = capsys.readouterr().err.partition("and give ")[2].rstrip(".\n")
    zipfile.ZipFile("project.zip").extractall()
    assert main(["compile", inside, "-o", "lib"]) == 0


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("name", ["flex_rnn.tflite", "word_labels.onnx", "ort_quantised.onnx"])
def test_the_printed_commands_lead_from_a_refusal_to_a_library(
    shared, tmp_path, monkeypatch, capsys, name
):
    monkeypatch.chdir(tmp_path)
    model = shared / "cases/models" / name
    data = str(model.with_suffix(".npy"))
    assert (
        main(["compress", str(model), "--data", data, "--max-flash", "9k", "-o", "c.tflite"]) == 2
    )
    cure = capsys.readouterr().err.partition("first: dse ")[2]
    assert main([data if word == "DATA" else word for word in shlex.split(cure)]) == 0
    assert main(shlex.split(capsys.readouterr().out.partition("Next: dse ")[2])) == 0
    assert list(tmp_path.glob("*/model.c"))

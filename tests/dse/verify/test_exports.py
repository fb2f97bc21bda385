"""`dse verify --config`, on exports for a Cortex-M0+ with 8k of SRAM."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import codegen
import hil
from dse import parts
from dse.cli import main
from dse.compiling.chip import Chip
from dse.limits import Limits
from dse.models.sources import load_model
from dse.tflite.writer import Writer, serialize
from dse.verify.choice import choose_build
from dse.verify.platform import board_for
from tests.dse.verify.test_verify import corrupted, model  # noqa: F401

PART = "STM32G031x8"
NAME = "job"  # as a header of the test firmware, and the start of its macros


@pytest.fixture(scope="module")
def warm_bench():
    with hil.Bench(
        hil.BuildTarget(parts.emulated(parts.find(PART)), hil.Toolchain.find())
    ) as bench:
        yield bench


@pytest.fixture(scope="module")
def original(model, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("export")
    (folder / "small.tflite").write_bytes(model)
    options = ["--board", PART, "--name", NAME, "-u", "n_patches=2", "split_index=2"]
    assert main(["compile", str(folder / "small.tflite"), "-o", str(folder / "lib"), *options]) == 0
    return folder


@pytest.fixture
def lib(original, tmp_path, monkeypatch):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "lib"


@pytest.fixture
def verify(warm_bench, lib, monkeypatch, capsys):
    def on_the_part(target, _):
        assert target == warm_bench.target
        return contextlib.nullcontext(warm_bench)

    def run(*options, file="small.tflite", config="lib"):
        capsys.readouterr()
        status = main(["verify", file, "--config", config, "--json", *options])
        document = json.loads(capsys.readouterr().out)
        assert (status, document["cause"] is None) == (1 - document["passed"], document["passed"])
        return document

    monkeypatch.setattr(hil, "Bench", on_the_part, raising=False)
    return run


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count
    path.write_text(text)


def spoil_a_weight(lib, by=64):
    pattern = r"(constants\[\d+\] = \{\s*\w+, \w+, )(\w+)"
    edit(lib / f"{NAME}_layer_1.c", pattern, lambda match: f"{match[1]}{int(match[2], 0) ^ by}")


def faults(file="small.tflite"):
    return choose_build(load_model(file), Path("lib"), {}, Limits(), None).build.faults


def test_an_export_runs_on_its_own_core_with_its_self_test(verify, lib):
    (lib / "main.c").write_text("#error The user's own files are none of the library's.\n")
    edit(lib / f"{NAME}_layer_0.c", r"\A", "// Reviewed.\n")
    (lib / f"{NAME}.c").write_bytes((lib / f"{NAME}.c").read_bytes().replace(b"\n", b"\r\n"))
    found = verify(config="lib/config.yaml")
    assert (found["passed"], found["self_test"], found["rough"]) == (True, True, False)
    assert (found["board"], found["core"], found["folder"]) == (PART, "cortex-m0plus", "lib")
    assert [layer["wrong_inputs"] for layer in found["layers"]] == [0] * 4


def test_a_corrupt_weight_fails_its_layer_and_the_self_test(verify, lib):
    spoil_a_weight(lib)
    found = verify()
    assert (found["passed"], found["exact"], found["self_test"]) == (False, False, False)
    assert re.match(r"layer 1, CONV_2D \(middle\), differs.* values differ", found["difference"])
    assert found["layers"][0]["wrong_inputs"] == 0


def test_other_weights_are_traced_to_their_layer_though_they_prune_otherwise(verify, lib, model):  # noqa: F811
    editor = Writer.editing(model)
    weights = editor.graph.tensors[editor.graph.operators[1].inputs[1]]
    buffer = editor.model.buffers[weights.buffer]
    buffer.data = (buffer.data.reshape(8, 8) * np.uint8([0, 1] * 4)).ravel()
    (lib.parent / "pruned.tflite").write_bytes(serialize(editor.model))
    assert codegen.plan(codegen.load("pruned.tflite")).checked[0].stored.kept_channels
    assert main(["compile", "pruned.tflite", "--board", PART, "-o", "pruned"]) == 0
    for file, config in (("pruned.tflite", "lib"), ("small.tflite", "pruned")):
        found = verify(file=file, config=config)
        assert (found["self_test"], found["difference"][:8]) == (True, "layer 1,")
        assert "made from another file" in found["cause"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("not C;", rf"does not build: {NAME}_layer_1\.c"),
        ("for (;;) {}", rf"hang: .* in {NAME}_layer_1"),
        # The first is UDIV, which Armv6-M lacks. Nor does it load a word from an odd address.
        ('__asm volatile(".inst.w 0xfbb0f0f1");', rf"hard fault .* in {NAME}_layer_1"),
        (
            '__asm volatile("ldr r3, [%0]" :: "l"(0x20000001) : "r3");',
            rf"hard fault .* in {NAME}_layer_1",
        ),
    ],
)
def test_a_build_that_does_not_finish_still_prints_json(verify, lib, statement, cause):
    start = rf"void {NAME}_layer_1\([^;{{]*\{{"
    edit(lib / f"{NAME}_layer_1.c", start, lambda match: match[0] + statement)
    found = verify()
    assert re.search(cause, found["cause"]) and "(layer 1, CONV_2D) was changed" in found["cause"]
    assert (found["exact"], found["board"], found["cycles"]) == (False, PART, None)


def test_the_parts_memory_is_the_librarys_alone_and_still_holds(verify, lib):
    def with_arena(size):
        edit(lib / f"{NAME}.h", r"(_ARENA_BYTES) \d+", rf"\1 {size}")
        (lib / "checksums.sha256").unlink(missing_ok=True)
        (lib / f"{NAME}_selftest.c").unlink(missing_ok=True)
        return verify("--max-sram", "8100")

    found = with_arena(7800)
    assert (found["passed"], found["self_test"], len(found["layers"])) == (True, None, 4)
    cause = with_arena(8192)["cause"]
    assert f"of SRAM, and {PART} has 8,192." in cause and "--max-sram allows 8,100." in cause


def test_what_no_input_may_show_is_found_in_the_text(lib, model):  # noqa: F811
    assert faults() == ()
    (lib.parent / "padded.tflite").write_bytes(model + bytes(16))
    assert faults("padded.tflite") == ()
    (lib.parent / "other.tflite").write_bytes(corrupted(model))
    assert (
        f"{NAME}_layer_1.c (layer 1, CONV_2D) is not what other.tflite" in faults("other.tflite")[0]
    )

    spoil_a_weight(lib, by=1)
    assert faults() == (f"{NAME}_layer_1.c (layer 1, CONV_2D) was changed after it was exported.",)
    (lib / "checksums.sha256").unlink()
    (lib / f"{NAME}_layer_2.c").unlink()
    assert faults() == (
        f"{NAME}_layer_2.c (layer 2, MEAN) is missing.",
        f"{NAME}_layer_1.c (layer 1, CONV_2D) has other constants than the model.",
    )


def test_another_releases_code_is_no_fault(lib, monkeypatch):
    generate = codegen.generate
    monkeypatch.setattr(
        codegen, "generate", lambda *given: {k: f"{v}int a;" for k, v in generate(*given).items()}
    )
    assert faults() == ()


def test_only_a_config_with_no_c_gets_new_c(lib, capsys):
    assert main(["verify", "small.tflite", "--config", "lib", "-u", "n_patches=3"]) == 2
    assert "-u n_patches asks for other C than lib holds" in capsys.readouterr().err
    source = load_model("small.tflite")
    assert choose_build(source, lib, {"n_patches": 2}, Limits(), None).build.folder == lib

    for file in lib.glob("*.[ch]"):
        file.unlink()
    assert main(["verify", "small.tflite", "--config", "lib"]) == 2
    assert "lib holds no exported C" in capsys.readouterr().err
    choice = choose_build(source, lib / "config.yaml", {"n_patches": 3}, Limits(), None)
    assert (choice.build.folder, choice.build.plan.config.n_patches) == (None, 3)
    assert (choice.chip.name, "new C is generated" in choice.remarks[0]) == (PART, True)


def test_a_board_whose_files_are_not_at_hand_keeps_its_core_and_timing():
    target = parts.find("STM32F103xB").target()
    board = board_for(Chip("mine", 72_000_000, target, rough=False, assumes=None))
    assert (board.name, board.core, board.facts.fpu) == ("virtual-m3", "cortex-m3", None)
    assert (board.chip(), board.rough) == (target, True)

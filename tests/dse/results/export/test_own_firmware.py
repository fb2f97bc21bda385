"""Exports in a plain Makefile project on Renode, pre-empted all the time, on four cores."""

import shutil

import numpy as np
import pytest

from dse import oracle
from hil.devices.renode.process import Renode
from tests.dse.results.export import emulator, exports

UPDATES = {"vision": exports.STREAMED, "sound": {"opt_level": "Os"}}


@pytest.fixture(scope="module")
def renode():
    with Renode() as monitor:
        yield monitor


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = shutil.copytree(emulator.PROJECT, tmp_path_factory.mktemp("own") / "firmware")
    arrays, make = {}, ""
    for name, updates in UPDATES.items():
        net, model = getattr(exports, name)()
        exports.export(model, folder / name, name=name, updates=updates)
        make += exports.snippet(folder / name, "make")
        (sample,) = net.random_inputs(0)
        arrays[f"{name}_sample"] = sample.view(np.uint8) ^ (0x80 if name == "vision" else 0)
        arrays[f"{name}_expected"] = oracle.run(model, [sample]).outputs[0].view(np.uint8)
    (folder / "libraries.mk").write_text(make)
    (folder / "samples.h").write_text(
        "".join(
            f"static const unsigned char {name}[] = {{{', '.join(map(str, values.ravel()))}}};\n"
            for name, values in arrays.items()
        )
    )
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("core", emulator.CPU_FLAGS)
def test_two_exports_share_an_arena_under_interrupts(renode, project, core):
    emulator.build(project, core, UPDATES)
    assert emulator.uses_simd(project) == (core in emulator.WITH_DSP)

    read = emulator.emulate(renode, project, core)
    assert (read("right"), read("wrong"), read("second_wrong")) == (6, 0, 0)
    assert read("selftests_passed") == 2
    assert read("second_right") > 10
    assert read("switches") > 1000
    assert read("yields") > 100


def test_make_applies_the_level_and_the_sections(project):
    levels = {
        line.split()[-1]: [word for word in line.split() if word.startswith("-O")][-1]
        for line in emulator.build(project, "cortex-m4", UPDATES).splitlines()
        if " -c " in line
    }
    assert set(levels.values()) == {"-O2", "-Os", "-Og"}
    for name, level in levels.items():
        assert level == ("-O2" if "vision" in name else "-Os" if "sound" in name else "-Og")

    for path in (project / "build").glob("*.o"):
        if path.stem.startswith("sound"):
            assert emulator.sections(path) <= {"text", "rodata"}, path.name
        elif path.stem.startswith("vision") and path.stem != "vision_selftest":
            assert emulator.sections(path) <= {"itcm", "qspi"}, path.name


def test_the_level_outlasts_flags_on_makes_command_line(project):
    planned = exports.run("make", "-nB", "CFLAGS=-O0", "build/sound.o", cwd=project)
    assert "-O0 -Os" in planned

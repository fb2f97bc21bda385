"""Exports in a plain Makefile project on Renode, pre-empted all the time, on four cores."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from dse import oracle
from hil.renode.process import Renode
from tests.dse.export import exports

PROJECT = Path(__file__).parent / "project"
PLAIN_C = "DEFINES=-DVISION_PLAIN_C -DSOUND_PLAIN_C"
CORES = {
    "cortex-m4": [],
    "cortex-m33": ["CPU=-mcpu=cortex-m33"],
    "cortex-m3": ["CPU=-mcpu=cortex-m3", PLAIN_C],
    "cortex-m0+": ["CPU=-mcpu=cortex-m0plus", PLAIN_C],
}
COUNTERS = "done faults switches yields right wrong second_right second_wrong selftests_passed"


@pytest.fixture(scope="module")
def renode():
    with Renode() as monitor:
        yield monitor


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = shutil.copytree(PROJECT, tmp_path_factory.mktemp("own") / "firmware")
    arrays, make = {}, ""
    for name, updates in (("vision", exports.STREAMED), ("sound", {"opt_level": "Os"})):
        net, model = getattr(exports, name)()
        exports.export(model, folder / name, name=name, updates=updates)
        make += exports.snippet(folder / name, "make")
        (sample,) = net.random_inputs(0)
        arrays[f"{name}_sample"] = sample.view(np.uint8) ^ (0x80 if name == "vision" else 0)
        arrays[f"{name}_expected"] = oracle.run(model, [sample]).outputs[0].view(np.uint8)
    (folder / "from_readme.mk").write_text(make)
    (folder / "samples.h").write_text(
        "".join(
            f"static const unsigned char {name}[] = {{{', '.join(map(str, values.ravel()))}}};\n"
            for name, values in arrays.items()
        )
    )
    return folder


def build(project, core):
    shutil.rmtree(project / "build", ignore_errors=True)
    return exports.run("make", *CORES[core], cwd=project)


def symbols(project):
    with (project / "build/firmware.elf").open("rb") as file:
        table = ELFFile(file).get_section_by_name(".symtab")
        return {symbol.name: symbol["st_value"] for symbol in table.iter_symbols()}


def emulate(renode, project, core):
    platform = project / "core.repl"
    platform.write_text((PROJECT / "platform.repl").read_text().replace("CORE", core))
    renode.command(
        "Clear",
        "mach create",
        f"machine LoadPlatformDescription @{platform}",
        f"sysbus LoadELF @{project}/build/firmware.elf",
        "cpu VectorTableOffset 0x08000000",
        "emulation SetGlobalAdvanceImmediately true",
    )
    address = symbols(project)
    for _ in range(100):
        renode.command('emulation RunFor "0.05"')
        counters = {
            name: int(renode.command(f"sysbus ReadDoubleWord {address[name]:#x}").split()[-1], 16)
            for name in COUNTERS.split()
        }
        if counters["done"] or counters["faults"]:
            break
    return counters


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_two_exports_share_an_arena_under_interrupts(renode, project, core):
    build(project, core)
    code = exports.run("arm-none-eabi-objdump", "-d", "build/firmware.elf", cwd=project)
    assert ("smlad" in code) == (PLAIN_C not in CORES[core])

    counted = emulate(renode, project, core)
    assert (counted["done"], counted["faults"]) == (1, 0)
    assert (counted["right"], counted["wrong"], counted["second_wrong"]) == (6, 0, 0)
    assert counted["selftests_passed"] == 2
    assert counted["second_right"] > 10
    assert counted["switches"] > 1000
    assert counted["yields"] > 100


def test_make_applies_the_level_and_the_sections(project):
    levels = {
        line.split()[-1]: [word for word in line.split() if word.startswith("-O")][-1]
        for line in build(project, "cortex-m4").splitlines()
        if " -c " in line
    }
    for name, level in levels.items():
        assert level == ("-O2" if "vision" in name else "-Os" if "sound" in name else "-Og")

    for path in (project / "build").glob("*.o"):
        with path.open("rb") as file:
            used = {
                section.name.split(".")[1]
                for section in ELFFile(file).iter_sections()
                if section["sh_flags"] & 2 and section["sh_size"]  # SHF_ALLOC
            }
        if path.stem.startswith("sound"):
            assert used <= {"text", "rodata"}, path.name
        elif path.stem.startswith("vision") and path.stem != "vision_selftest":
            assert used <= {"fast_code", "external_flash"}, path.name

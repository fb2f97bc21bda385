"""The files around the generated C: each is built or run as its README says."""

import json
import re
from dataclasses import replace

import pytest

from dse import oracle
from dse.results.export import Figures, write_export
from dse_base.yaml_file import read_yaml
from tests.dse.results.export import emulator, exports
from tests.dse.results.export.exports import run

STRICT = ("-std=c11", "-Wall", "-Wextra", "-Wmissing-prototypes", "-Wshadow", "-Wundef", "-Werror")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("exports")


@pytest.fixture(scope="module")
def sound(root):
    return exports.export(exports.sound()[1], root / "sound", name="sound")


@pytest.fixture(scope="module")
def vision(root):
    updates = exports.STREAMED | {"opt_level": "O3"}
    return exports.export(exports.vision()[1], root / "vision", name="vision", updates=updates)


@pytest.mark.parametrize("name", ["sound", "vision"])
def test_the_example_runs_as_its_comment_says(request, name):
    folder = request.getfixturevalue(name).folder
    command = re.search(r"cc -O2 .*", (folder / "example/example.c").read_text())[0]
    printed = run("sh", "-c", command.replace("-O2", " ".join(STRICT)), cwd=folder)
    assert printed.startswith("The self-test passed.\noutput[0] = ")


def test_a_recursive_glob_finds_no_main(sound, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }\n")
    run("gcc", *STRICT, "main.c", *sound.folder.rglob("*.c"), cwd=tmp_path)


@pytest.fixture(scope="module")
def cmake_project(root, sound, vision):
    (root / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(product C CXX)\n"
        "add_compile_options(-Wall -Wextra -Werror)\nadd_executable(firmware main.cpp)\n"
        # STM32CubeMX's plain form, or the one with keywords: a target may have only one of them.
        "add_library(hal INTERFACE)\ntarget_link_libraries(firmware ${FORM} hal)\n"
        + "".join(exports.snippet(each.folder, "cmake") for each in (sound, vision))
    )
    (root / "main.cpp").write_text(
        '#include "sound.h"\n#include "vision.h"\n'
        "alignas(8) static unsigned char arena[SOUND_ARENA_BYTES + VISION_ARENA_BYTES];\n"
        "int main() { sound_run(arena); return sound_selftest(arena) | vision_selftest(arena); }\n"
    )
    return root


def test_cmake_builds_two_exports_into_a_cpp_program(cmake_project):
    root = cmake_project
    options = ("-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DFORM=PRIVATE")
    run("cmake", "-B", "build", *options, cwd=root)
    run("cmake", "--build", "build", cwd=root)
    run(root / "build/firmware", cwd=root)
    for entry in json.loads((root / "build/compile_commands.json").read_text()):
        level = re.findall(r" (-O\w)", entry["command"])[-1]
        assert level == ("-O2" if "/sound/" in entry["file"] else "-O3")


def test_cmake_builds_them_for_a_cortex_m4(cmake_project):
    flags = f"{emulator.CPU_FLAGS['cortex-m4']} -mthumb"
    (cmake_project / "arm.cmake").write_text(
        "set(CMAKE_SYSTEM_NAME Generic)\nset(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)\n"
        "set(CMAKE_C_COMPILER arm-none-eabi-gcc)\n"
        # The C driver, so that no C++ library is needed.
        "set(CMAKE_CXX_COMPILER arm-none-eabi-gcc)\n"
        f'set(CMAKE_C_FLAGS "{flags}")\nset(CMAKE_CXX_FLAGS "{flags} -fno-exceptions")\n'
        'set(CMAKE_EXE_LINKER_FLAGS "-nostartfiles -e main")\n'
    )
    options = ("-DCMAKE_TOOLCHAIN_FILE=arm.cmake", "-DCMAKE_BUILD_TYPE=Debug")
    run("cmake", "-B", "arm", *options, cwd=cmake_project)
    run("cmake", "--build", "arm", cwd=cmake_project)
    assert "smlad" in run("arm-none-eabi-objdump", "-d", "arm/firmware", cwd=cmake_project)


def test_the_zephyr_module_names_every_source(vision, tmp_path):
    """Zephyr itself is not at hand: its four commands are stand-ins that print their arguments."""
    module = read_yaml(vision.folder / "zephyr/module.yml")
    assert module["name"] == "vision"
    commands = (
        "library_named",
        "include_directories",
        "library_sources",
        "library_compile_options",
    )
    (tmp_path / "zephyr.cmake").write_text(
        "".join(
            f'function(zephyr_{name})\nmessage(STATUS "${{ARGV}}")\nendfunction()\n'
            for name in commands
        )
        + f'include("{vision.folder / module["build"]["cmake"]}/CMakeLists.txt")\n'
    )
    lines = run("cmake", "-P", "zephyr.cmake", cwd=tmp_path).replace("zephyr/..", "").splitlines()
    name, include, sources, level = (line.removeprefix("-- ") for line in lines)
    assert (name, tmp_path / include, level) == ("vision", vision.folder, "-O3")
    assert {tmp_path / path for path in sources.split(";")} == set(vision.folder.glob("*.c"))


def test_the_readme_states_what_was_measured(sound, tmp_path):
    figures = Figures(
        "measured",
        1_200_000,
        900,
        5000,
        15.0,
        "nucleo-h743zi",
        80_000_000,
        compiler="GCC 13.3",
        cflags=("-flto",),
    )
    config = sound.config.replace(arena_region="dtcm", opt_level="Os")
    write_export(replace(sound.library, figures=figures, config=config), tmp_path)
    readme = (tmp_path / "README.md").read_text("utf-8")
    for fact in (
        "15.00 ms, 1,200,000 cycles, measured",
        "nucleo-h743zi at 80 MHz",
        "GCC 13.3, `-Os -flto`",
        "`dtcm`, at 0x20000000",
    ):
        assert fact in readme
    assert "cycles, predicted" in (sound.folder / "README.md").read_text("utf-8")


def test_a_library_with_no_time_states_none(sound, tmp_path):
    figures = replace(sound.figures, cycles=None, latency_ms=None, untimed="its flash is outside")
    write_export(replace(sound.library, figures=figures), tmp_path)
    assert "| Time | Unknown: its flash is outside. |" in (tmp_path / "README.md").read_text(
        "utf-8"
    )
    for file in ("README.md", "config.yaml"):
        assert "cycles" not in re.sub(
            r"(?ms)^target:.*?^(?=\w)", "", (tmp_path / file).read_text("utf-8")
        )


def test_an_export_without_a_self_test_says_why_and_builds(sound, tmp_path, monkeypatch):
    def refuse(*_):
        raise oracle.OracleError

    monkeypatch.setattr(oracle, "run", refuse)
    write_export(replace(sound.library), tmp_path)
    assert "reference runtime" in (tmp_path / "README.md").read_text("utf-8")
    assert "selftest" not in (tmp_path / "CMakeLists.txt").read_text()
    sources = tmp_path.rglob("*.c")
    run("gcc", *STRICT, "-DSOUND_EXAMPLE", *sources, cwd=tmp_path)


def test_yield_runs_after_each_layer_and_each_row(sound, vision, tmp_path):
    (tmp_path / "options.h").write_text(
        "extern int yields;\n#define SOUND_YIELD() ++yields\n#define VISION_YIELD() ++yields\n"
    )
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "sound.h"\n#include "vision.h"\nint yields;\n'
        "static _Alignas(8) char arena[SOUND_ARENA_BYTES + VISION_ARENA_BYTES];\n"
        "static int row(void *context, int row, void *to) { return 0; }\n"
        'int main(void) { sound_run(arena); printf("%d ", yields); yields = 0;\n'
        '    vision_run_rows(arena, row, 0); printf("%d", yields); }\n'
    )
    flags = [f'-D{name}_OPTIONS="options.h"' for name in ("SOUND", "VISION")]
    flags += ["-I.", f"-I{sound.folder}", f"-I{vision.folder}"]
    run(
        "gcc", *flags, "main.c", *sound.folder.glob("*.c"), *vision.folder.glob("*.c"), cwd=tmp_path
    )
    by_layer, by_row = map(int, run("./a.out", cwd=tmp_path).split())
    assert by_layer >= len(sound.library.layout.layers)
    assert by_row >= 4 * len(vision.library.layout.layers)

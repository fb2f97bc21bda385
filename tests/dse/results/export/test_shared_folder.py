"""Two libraries in one folder."""

import shutil

import pytest

import dse
from dse.results.export.exported import find_library
from tests.dse.results.export import exports
from tests.dse.results.export.exports import run
from tests.dse_base.faults import contents


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("shared")
    (root / "wake.tflite").write_bytes(exports.sound()[1])
    (root / "wake_word.tflite").write_bytes(exports.vision()[1])
    dse.compile(root / "wake.tflite", root / "lib", name="wake")
    first = contents(root / "lib")
    dse.compile(root / "wake_word.tflite", root / "lib", name="wake_word", force=True)
    return root, first


@pytest.fixture
def root(built, tmp_path):
    return shutil.copytree(built[0], tmp_path / "copy")


def test_the_first_stays_as_it_was_and_each_has_its_own_files(built):
    lib = built[0] / "lib"
    assert built[1].items() < contents(lib).items()
    run("sha256sum", "--check", "checksums.sha256", "wake_word.checksums.sha256", cwd=lib)
    first, second = find_library(lib, "wake"), find_library(lib / "wake_word.config.yaml")
    assert {path.name for path in first.sources} == {
        f for f in built[1] if f.startswith("wake") and f[-2] == "."
    }
    assert sorted(first.sources + second.sources) == sorted(lib.glob("*.[ch]"))
    with pytest.raises(dse.InputError, match=r"config\.yaml for wake, or .*wake_word\.config"):
        find_library(lib)


def test_both_build_as_their_readmes_say(root):
    (root / "lib").rename(root / "wake")
    (root / "wake_word").symlink_to("wake")
    (root / "main.c").write_text(
        '#include "wake.h"\n#include "wake_word.h"\n'
        "static _Alignas(8) char arena[WAKE_ARENA_BYTES + WAKE_WORD_ARENA_BYTES];\n"
        "int main(void) { return wake_selftest(arena) | wake_word_selftest(arena); }\n"
    )
    (root / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(product C)\n"
        "add_executable(firmware main.c)\n"
        + exports.snippet(root / "wake", "cmake")
        + exports.snippet(root / "wake", "cmake", readme="wake_word.README.md")
        # Zephyr's application is a target of this name.
        + "add_library(app main.c)\n"
        + exports.snippet(root / "wake", "cmake", 1, "wake_word.README.md")
    )
    run("cmake", "-B", "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", cwd=root)
    run("cmake", "--build", "build", "--target", "firmware", cwd=root)
    run(root / "build/firmware", cwd=root)
    assert "app.dir/wake_word/wake_word.c" in (root / "build/compile_commands.json").read_text()


@pytest.mark.parametrize("name", ["wake", "wake_word"])
def test_each_rebuilds_alone(root, name):
    lib, before = root / "lib", contents(root / "lib")
    own = find_library(lib, name)
    dse.compile(root / f"{name}.tflite", lib, config=lib, updates={"kernels": "portable"})
    changed = {file for file, _ in before.items() ^ contents(lib).items()}
    assert own.paths.config in changed
    assert changed <= own.files | find_library(lib, name).files | {own.paths.checksums}


@pytest.mark.parametrize(
    "lost", [("checksums.sha256",), ("checksums.sha256", "config.yaml"), ("wake.h",)]
)
def test_force_spares_a_library_that_has_lost_files(built, tmp_path, lost):
    left = {file: content for file, content in built[1].items() if file not in lost}
    for file, content in left.items():
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_bytes(content)
    dse.compile(built[0] / "wake_word.tflite", tmp_path, name="vad", force=True)
    assert left.items() < contents(tmp_path).items()


@pytest.mark.parametrize("name", ["Wake", "wake_selftest"])
def test_names_that_clash_are_refused(root, name):
    before = contents(root)
    with pytest.raises(dse.InputError, match=r"would clash.*another --name"):
        dse.compile(root / "wake.tflite", root / "lib", name=name, force=True)
    assert contents(root) == before

import subprocess
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from PIL import Image

import dse
from dse.results.export import folder, write_export
from dse.results.export.folder import export_files
from dse.results.export.paths import USUAL
from dse_base.yaml_file import read_yaml
from tests.dse.results.export import exports
from tests.dse.simulated import write_model
from tests.dse_base.faults import contents, failing, visible


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return exports.export(exports.vision()[1], tmp_path_factory.mktemp("vision")).library


@pytest.fixture(scope="module")
def smaller(tmp_path_factory):
    return exports.export(exports.sound()[1], tmp_path_factory.mktemp("sound")).library


@pytest.fixture(autouse=True)
def no_picture(request, monkeypatch):
    """Drawing it is most of an export's time."""
    if "lifecycle" not in request.node.name:
        monkeypatch.setattr("dse.results.export.lifecycle.draw_lifecycle", lambda _: b"picture")


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path)


def test_a_new_export_replaces_the_old_one_and_nothing_else(library, smaller, tmp_path):
    write_export(library, out := tmp_path / "out")
    (out / "main.c").write_text("mine")
    (out / "model_layer_9_mine.c").write_bytes(copy := (out / "model_layer_1.c").read_bytes())
    for path in (out / "model.h", out / "checksums.sha256"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    for each in (out, fresh := tmp_path / "fresh"):
        write_export(smaller, each)
    assert contents(out) == contents(fresh) | {"main.c": b"mine", "model_layer_9_mine.c": copy}


def sha256sum(folder, files="*"):
    command = f"sha256sum {files} > checksums.sha256"
    subprocess.run(command, shell=True, cwd=folder, capture_output=True, check=False)


@pytest.mark.parametrize("exported_before", [False, True])
@pytest.mark.parametrize("files", ["*", "$(find * -type f ! -name '*.sha256' | LC_ALL=C sort)"])
@pytest.mark.parametrize("own", ["main.c", "model_glue.c"])
def test_a_users_checksums_make_no_file_ours(library, tmp_path, exported_before, files, own):
    if exported_before:
        write_export(library, tmp_path)
    else:
        (tmp_path / "config.yaml").write_text("mine: true")
    (tmp_path / own).write_text("mine")
    sha256sum(tmp_path, files)
    before = contents(tmp_path)
    with pytest.raises(dse.InputError, match=r"holds checksums\.sha256.*--force"):
        write_export(library, tmp_path)
    assert contents(tmp_path) == before
    write_export(library, tmp_path, force=True)
    write_export(library, tmp_path, force=True)
    assert (tmp_path / own).read_text() == "mine"


def test_force_leaves_no_old_layer_where_the_list_is_lost(library, smaller, tmp_path):
    write_export(library, out := tmp_path / "out")
    sha256sum(out)
    write_export(smaller, out, force=True)
    write_export(smaller, tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


@pytest.mark.parametrize("obstacle", ["README.md/notes", "example"])
def test_force_replaces_no_folder_with_a_file_or_the_reverse(library, tmp_path, obstacle):
    (tmp_path / obstacle).parent.mkdir(exist_ok=True)
    (tmp_path / obstacle).write_text("mine")
    with pytest.raises(dse.InputError, match="the library needs that name"):
        write_export(library, tmp_path, force=True)
    assert contents(tmp_path) == {obstacle: b"mine"}


def test_a_folder_is_checked_under_any_spelling(library, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(dse.InputError, match=r"holds README\.md"):
        write_export(library, tmp_path / "new/..")


def converted(library):
    return replace(library, model=replace(library.model, converted=True))


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("way", ["itself", "symlink_to", "hardlink_to"])
def test_the_source_model_is_never_overwritten(library, tmp_path, force, way):
    (out := tmp_path / "out").mkdir()
    (given := out / "model.tflite").write_bytes(b"float")
    if way != "itself":
        getattr(given := tmp_path / "alias.tflite", way)(out / "model.tflite")
    with pytest.raises(dse.InputError, match="an input of this command"):
        write_export(converted(library), out, force=force, inputs=[given])
    assert contents(out) == {"model.tflite": b"float"}


def test_data_is_never_overwritten_and_an_export_may_lie_among_it(library, smaller, tmp_path):
    (tmp_path / "lifecycle.png").write_bytes(b"a photo")
    with pytest.raises(dse.InputError, match=r"lifecycle\.png is an input"):
        write_export(library, tmp_path, force=True, inputs=[tmp_path])
    for each in (library, smaller):
        write_export(each, tmp_path / "lib", inputs=[tmp_path])


def test_an_export_rebuilds_in_place_from_its_own_files(library, smaller, tmp_path):
    write_export(converted(library), tmp_path)
    own, config = tmp_path / "model.tflite", tmp_path / "config.yaml"
    dse.compile(own, tmp_path, config=config, updates={"kernels": "portable"})
    assert own.read_bytes() == library.model.data
    write_export(converted(smaller), tmp_path, inputs=[config])
    assert own.read_bytes() == smaller.model.data
    write_export(library, tmp_path)
    assert not own.exists()


def test_a_users_model_in_the_folder_never_becomes_ours(library, smaller, tmp_path):
    (own := tmp_path / "model.tflite").write_bytes(library.model.data)
    write_export(converted(library), tmp_path, inputs=[own])
    write_export(smaller, tmp_path, force=True)
    assert own.read_bytes() == library.model.data


@pytest.mark.parametrize("place", ["link", "."])
def test_the_folder_may_be_a_link_or_the_working_directory(
    library, smaller, tmp_path, monkeypatch, place
):
    write_export(smaller, tmp_path / "fresh")
    write_export(library, out := tmp_path / "out")
    (tmp_path / "link").symlink_to(out)
    monkeypatch.chdir(out if place == "." else tmp_path)
    write_export(smaller, Path(place))
    assert contents(Path(place)) == contents(out) == contents(tmp_path / "fresh")


def test_a_killed_export_is_old_or_new_and_the_next_needs_no_force(
    library, smaller, tmp_path, monkeypatch
):
    """tests/dse_base/test_transaction.py stops at every step, and this at every seventh."""
    files = {id(each): export_files(each, USUAL) for each in (library, smaller)}
    monkeypatch.setattr(folder, "export_files", lambda each, _: dict(files[id(each)]))
    write_export(smaller, tmp_path)
    new = contents(tmp_path)
    for step in count(0, 7):
        write_export(library, tmp_path)
        old = contents(tmp_path)
        with failing("kill", step) as fault:
            write_export(smaller, tmp_path)
        assert visible(tmp_path) in (old, new)
        write_export(smaller, tmp_path)
        assert contents(tmp_path) == new
        if not fault.happened:
            break
    assert step > 50


@pytest.mark.parametrize("exported_before", [False, True])
def test_the_users_work_is_never_overwritten(model, tmp_path, exported_before):
    out = tmp_path / "out"
    out.mkdir()
    if exported_before:
        dse.compile(model, out)
    (out / "CMakeLists.txt").write_text("mine")
    before = contents(out)
    with pytest.raises(dse.InputError, match=r"holds CMakeLists\.txt.*--force"):
        dse.compile(model, out, updates={"kernels": "portable"})
    assert contents(out) == before
    dse.compile(model, out, force=True)
    assert "add_library" in (out / "CMakeLists.txt").read_text()


def test_the_list_of_files_cannot_reach_outside(model, tmp_path):
    dse.compile(model, tmp_path / "out")
    (tmp_path / "precious").write_text("mine")
    with (tmp_path / "out/checksums.sha256").open("a") as file:
        file.write("0  ../precious\n")
    dse.compile(model, tmp_path / "out", force=True)
    assert (tmp_path / "precious").exists()


def test_config_yaml_rebuilds_the_same_files(model, tmp_path):
    dse.compile(model, tmp_path / "a", max_sram="8k", name="on", updates={"input.type": "uint8"})
    dse.compile(model, tmp_path / "b", config=tmp_path / "a/config.yaml")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert read_yaml(tmp_path / "a/config.yaml")["format"] == 1


def test_the_next_model(model, tmp_path):
    config = tmp_path / "a/config.yaml"
    first = dse.compile(model, tmp_path / "a", max_sram="8k")
    retrained = write_model(tmp_path, "retrained.tflite", seed=1)
    second = dse.compile(retrained, tmp_path / "b", config=config)
    assert second.config.streams == first.config.streams
    assert second.previous.sram_bytes == first.figures.sram_bytes
    config.write_text(config.read_text().replace("sram: 8192", "sram: 1k"))
    with pytest.raises(dse.NoResultError):
        dse.compile(retrained, tmp_path / "c", config=config)
    with pytest.raises(
        dse.InputError, match=r"layer 1 was CONV_2D .*x24, and is now CONV_2D .*x32"
    ):
        dse.compile(write_model(tmp_path, "wide.tflite", width=32), tmp_path / "c", config=config)
    assert not (tmp_path / "c").exists()


def test_lifecycle_png_shows_streams(model, tmp_path):
    def orange_pixels(streams):
        dse.compile(model, tmp_path / "out", updates={"streams": streams, "n_patches": 1})
        colours = Image.open(tmp_path / "out/lifecycle.png").convert("RGB").getcolors(1 << 20)
        return sum(count for count, (r, g, b) in colours if r > 230 and 150 < g < 190 and b < 130)

    assert orange_pixels("none") == 0
    assert orange_pixels([[1, 3]]) > 1000

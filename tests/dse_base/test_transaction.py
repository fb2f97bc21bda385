import errno
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from dse_base.transaction import transaction
from tests.dse_base.faults import KINDS, contents, failing, visible

KEPT = {"main.c": b"mine", "same.c": b"same"}
OLD = KEPT | {"a.c": b"old a", "b.h": b"old b", "gone.c": b"old", "config": b"old config"}
NEW = KEPT | {"a.c": b"new a", "b.h": b"new b", "sub/added.c": b"new", "config": b"new config"}


def write(folder, files):
    with transaction(folder) as change:
        names = (OLD | NEW).keys() - {"main.c"}
        change.commit({name: files.get(name) for name in sorted(names)})


def mend(folder):
    with transaction(folder):
        pass


def interrupted(root, kind):
    """Folders in which the change from OLD to NEW failed, one for each of its steps."""
    for step in count():
        (folder := root / str(step)).mkdir()
        for name, content in OLD.items():
            (folder / name).write_bytes(content)
        with failing(kind, step) as fault:
            write(folder, NEW)
        if not fault.happened:
            assert step > 10
            assert contents(folder) == NEW
            return
        yield folder


@pytest.fixture
def no_links(monkeypatch):
    def symlink(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "symlink", symlink)


@pytest.mark.parametrize("kind", KINDS)
def test_a_folder_is_old_or_new_after_a_failure_at_any_step(tmp_path, kind):
    for folder in interrupted(tmp_path, kind):
        left = visible(folder)
        assert left in (OLD, NEW)
        if kind != "kill":
            assert contents(folder) == left
        mend(folder)
        assert contents(folder) == left


def test_mending_may_be_killed_too(tmp_path):
    for folder in interrupted(tmp_path, "kill"):
        left = visible(folder)
        for step in count():
            with failing("kill", step) as fault:
                mend(folder)
            assert visible(folder) == left
            if not fault.happened:
                break
        assert contents(folder) == left


@pytest.mark.parametrize("kind", KINDS)
def test_without_links_old_and_new_code_never_meet(tmp_path, kind, no_links):
    for folder in interrupted(tmp_path, kind):
        left = visible(folder)
        code = {name: text for name, text in left.items() if name != "config"}
        assert code.items() <= OLD.items() or code.items() <= NEW.items()
        assert "config" in left
        mend(folder)
        assert contents(folder) in (OLD, NEW)


@pytest.mark.parametrize("links", [True, False])
def test_a_file_that_the_user_saved_after_a_kill_stays(tmp_path, request, links):
    if not links:
        request.getfixturevalue("no_links")
    for folder in interrupted(tmp_path, "kill"):
        (folder / "a.c").unlink(missing_ok=True)
        (folder / "a.c").write_bytes(b"edited")
        mend(folder)
        assert contents(folder)["a.c"] == b"edited"


def test_a_failed_first_change_leaves_no_folder_and_names_it(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pathlib.Path.write_bytes", lambda *_: os.close(-1))
        with pytest.raises(OSError, match="new/lib'"):
            write(tmp_path / "new/lib", NEW)
    assert contents(tmp_path) == {}


def test_modes_stay_and_an_unchanged_file_keeps_its_time(tmp_path):
    write(tmp_path, OLD)
    os.utime(tmp_path / "same.c", (1, 1))
    (tmp_path / "a.c").chmod(0o640)
    write(tmp_path, NEW)
    assert (tmp_path / "same.c").stat().st_mtime == 1
    assert (tmp_path / "a.c").stat().st_mode & 0o777 == 0o640


def test_a_linked_file_is_replaced_and_not_written_through(tmp_path):
    write(folder := tmp_path / "lib", {})
    (tmp_path / "precious").write_bytes(b"mine")
    (folder / "a.c").symlink_to("../precious")
    (folder / "b.h").hardlink_to(tmp_path / "precious")
    write(folder, NEW)
    assert (tmp_path / "precious").read_bytes() == b"mine"
    assert contents(folder) | KEPT == NEW


def test_writers_take_turns(tmp_path):
    def take_turn(number):
        with transaction(tmp_path) as change:
            assert len(set(visible(tmp_path).values())) <= 1
            change.commit({f"{file}.c": str(number).encode() for file in range(8)})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(take_turn, range(40)))
    assert len(contents(tmp_path)) == 8
    assert len(set(contents(tmp_path).values())) == 1

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dse_base.errors import InputError
from dse_base.files import protect_inputs, write_atomically
from tests.dse_base.faults import contents, failing


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    write_atomically(sample := Path("data/cats/0.npy"), b"sample")
    Path("soft").symlink_to(sample)
    Path("hard").hardlink_to(sample)
    Path("data/cats/loop").symlink_to("..")
    return sample


@pytest.mark.parametrize("given", ["data/cats/0.npy", "soft", "hard", "data", "~/data"])
@pytest.mark.parametrize(
    "out", ["data/cats/0.npy", "soft", "hard", "new/../data/cats/loop/cats/0.npy"]
)
def test_an_input_is_known_under_any_name(data, given, out):
    with pytest.raises(InputError, match="an input of this command"):
        protect_inputs([Path("other"), Path(out)], [Path("missing"), Path(given)])


def test_new_files_and_models_may_go_among_data(data):
    write_atomically(Path("data/small.tflite"), b"model")
    protect_inputs([Path("data/new.npy"), Path("data/small.tflite")], [Path("data")])
    with pytest.raises(InputError):
        protect_inputs([Path("data/small.tflite")], [Path("data/small.tflite")])


def test_the_next_write_removes_what_a_killed_one_left(tmp_path):
    write_atomically(tmp_path / ".notes.partial", b"mine")
    with failing("kill", 1):
        write_atomically(tmp_path / "first", b"lost")
    assert len(contents(tmp_path)) == 2
    write_atomically(tmp_path / "second", b"whole")
    assert contents(tmp_path) == {".notes.partial": b"mine", "second": b"whole"}


def test_writers_in_one_folder_leave_each_other_alone(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: write_atomically(tmp_path / str(n % 3), b"whole"), range(300)))
    assert contents(tmp_path) == dict.fromkeys("012", b"whole")

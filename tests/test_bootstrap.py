"""bootstrap's own logic, with a pip and a dse that only note how they were called."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PYTHON = f"""#!/bin/sh
case "$*" in
"-m venv --clear "*)
    mkdir -p "$4/bin" && cp "$0" "$4/bin/python" && echo "$4" >"$4/bin/activate"
    printf '#!/bin/sh\\necho "dse $*" >>"$CALLS"\\nexit ${{SETUP_STATUS:-0}}\\n' >"$4/bin/dse"
    chmod +x "$4/bin/dse"; echo venv >>"$CALLS" ;;
"-m pip install "*) echo pip >>"$CALLS"; exit ${{PIP_STATUS:-0}} ;;
"-m pip --version"|"-c import ensurepip") ;;
*) exec "{sys.executable}" "$@" ;;
esac
"""


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "my checkout"
    folder.mkdir()
    shutil.copy(Path(__file__).parents[1] / "bootstrap", folder)
    for name in ("pyproject.toml", "constraints.txt"):
        (folder / name).write_text(name)
    (tmp_path / "python").write_text(PYTHON)
    (tmp_path / "python").chmod(0o755)
    return folder


def bootstrap(checkout, *arguments, **variables):
    calls = checkout.parent / "calls"
    calls.write_text("")
    variables |= {"PATH": "/usr/bin:/bin", "PYTHON": checkout.parent / "python", "CALLS": calls}
    done = subprocess.run([checkout / "bootstrap", *arguments], env=variables, capture_output=True)
    return done.returncode, done.stdout, calls.read_text().splitlines()


def test_it_sets_up_once_and_runs_its_arguments(checkout):
    assert bootstrap(checkout, "echo", "a  b") == (0, b"a  b\n", ["venv", "pip", "dse setup"])
    assert bootstrap(checkout, "sh", "-c", "dse x; exit 7") == (7, b"", ["dse x"])
    (checkout / "constraints.txt").write_text("newer pins")
    assert bootstrap(checkout)[2] == ["pip", "dse setup"]
    assert bootstrap(checkout.rename(checkout.with_name("moved")))[2] == [
        "venv",
        "pip",
        "dse setup",
    ]


def test_a_failed_step_is_tried_again(checkout):
    assert bootstrap(checkout, "true", PIP_STATUS="1") == (2, b"", ["venv", "pip"])
    assert bootstrap(checkout, SETUP_STATUS="2") == (2, b"", ["pip", "dse setup"])
    assert bootstrap(checkout, "true") == (0, b"", ["dse setup"])

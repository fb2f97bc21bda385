"""Failures at a chosen change to the disk, and what a folder holds afterwards."""

import errno
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

KINDS = ("kill", "full disk", "one error", "Ctrl-C")
_TAKE_ROOM = [(os, "mkdir"), (os, "symlink"), (Path, "write_bytes"), (shutil, "copyfile")]
_OTHERS = [(os, name) for name in ("replace", "rename", "unlink", "rmdir", "chmod")]


class Killed(BaseException):
    pass


@contextmanager
def failing(kind, step):
    """After a kill nothing changes the disk, and after a full disk nothing finds room on it."""
    fault = SimpleNamespace(happened=False, steps=0)

    def guard(function, takes_room):
        def guarded(*arguments, **options):
            due, fault.steps = fault.steps >= step, fault.steps + 1
            first = due and not fault.happened
            if due and kind == "kill":
                error = Killed()
            elif (due and kind == "full disk" and takes_room) or (first and kind == "one error"):
                error = OSError(errno.ENOSPC, "No space left on device")
            elif first and kind == "Ctrl-C":
                error = KeyboardInterrupt()
            else:
                return function(*arguments, **options)
            fault.happened = True
            if first and function.__name__ == "write_bytes":
                function(arguments[0], arguments[1][:1])
            raise error

        return guarded

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in (*_TAKE_ROOM, *_OTHERS):
            patch.setattr(owner, name, guard(getattr(owner, name), (owner, name) in _TAKE_ROOM))
        try:
            yield fault
        except (Killed, KeyboardInterrupt, OSError):
            if not fault.happened:
                raise


def contents(folder):
    """Every file by its path, with None for a link or an empty folder."""
    return {
        path.relative_to(folder).as_posix(): (
            None if path.is_symlink() or path.is_dir() else path.read_bytes()
        )
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file() or not any(path.iterdir())
    }


def visible(folder):
    """What a compiler would read."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {f.as_posix(): (folder / f).read_bytes() for f in files if not str(f).startswith(".")}

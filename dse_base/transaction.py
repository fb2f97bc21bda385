"""Replacing several files of a folder in one step.

A folder cannot be swapped whole, since it may hold other files or be someone's working directory.
So the old and the new contents are first written to `.dse.partial/old` and `new`. Each file that
will change then becomes a link through `.dse.partial/current`, which points at `old`. One rename
points it at `new`. Last, each link gives way to the file that it leads to. A reader sees all the
old files or all the new ones at every moment, and that last step also mends what a kill left.
"""

import errno
import filecmp
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from dse_base.files import locked, real_path, remove_partial_files

_SUFFIX = ".partial"  # so that no search for *.c finds a staged file
_NO_LINKS = (errno.EPERM, errno.EACCES, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL, errno.EROFS)


@contextmanager
def transaction(folder: Path) -> Iterator["Transaction"]:
    """Wait for other writers of the folder, and finish or undo the change of a killed one."""
    real = real_path(folder)
    missing = [path for path in (real, *real.parents) if not path.exists()]
    change = Transaction(real)
    try:
        with locked(change.work, change.create):
            try:
                folder.mkdir(parents=True, exist_ok=True)  # so that the caller's spelling works too
                change.settle()
                yield change
                change.settle()
                change.work.rmdir()
            except BaseException:
                with suppress(OSError):  # the first error is the one to report
                    change.settle()
                    change.work.rmdir()
                raise
    except BaseException as error:
        for path in missing:
            with suppress(OSError):
                path.rmdir()
        if isinstance(error, OSError) and error.errno and _SUFFIX in str(error.filename or _SUFFIX):
            raise OSError(error.errno, error.strerror, str(folder)) from None
        raise


class Transaction:
    def __init__(self, folder: Path) -> None:
        self.folder, self.work = folder, folder / f".dse{_SUFFIX}"
        self._old, self._new = self.work / "old", self.work / "new"
        self._current = self.work / "current"

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            self.work.mkdir()

    def commit(self, files: Mapping[str, bytes | None]) -> None:
        """Write these files, and remove those given as None. An unchanged one keeps its time."""
        for parent in {(self.folder / name).parent for name in files}:
            remove_partial_files(parent)
        changed = [name for name, content in files.items() if self._read(name) != content]
        self._old.mkdir()
        self._new.mkdir()
        for name in changed:
            self._stage(name, files[name])
        try:
            self._current.symlink_to(self._old.name, target_is_directory=True)
        except OSError as error:
            if error.errno not in _NO_LINKS:
                raise
            self._new.rename(self._current)
            return
        for name in changed:
            (self.folder / name).parent.mkdir(exist_ok=True)
            self._link(self.folder / name, self._route(name))
        self._link(self._current, self._new.name)

    def settle(self) -> None:
        """Put plain files in place: the new ones if the change was committed, or else the old."""
        staged = [*self._old.glob("*"), *self._new.glob("*"), *self._current.glob("*")]
        names = sorted({unquote(path.name.removesuffix(_SUFFIX)) for path in staged})
        if self._current.is_symlink():
            names = [name for name in names if self._is_linked(name)]
        else:
            names = self._make_way(names) if self._current.is_dir() else []
        for name in names:
            path, wanted = self.folder / name, self._current / _staged(name)
            if wanted.exists():
                path.parent.mkdir(exist_ok=True)
                wanted.replace(path)
            elif path.is_symlink():
                path.unlink()
        for parent in {unquote(path.name).rpartition("/")[0] for path in staged} - {""}:
            with suppress(OSError):
                (self.folder / parent).rmdir()  # only if it is empty
        for path in sorted(self.work.iterdir()):  # `current` goes first
            if path.is_symlink():
                path.unlink()
            else:
                shutil.rmtree(path)

    def _make_way(self, names: list[str]) -> list[str]:
        """Without links, as on FAT, all the old files go before the first new one comes.

        Those that cannot be compiled stay until they are replaced, as a rerun may read them.
        """
        free = []
        for name in names:
            path, old = self.folder / name, self._old / _staged(name)
            if path.exists():
                if not (old.exists() and filecmp.cmp(path, old, shallow=False)):
                    continue  # it is the new file, or was edited after a kill
                if path.suffix in (".c", ".h") or not (self._current / old.name).exists():
                    path.unlink()
            free.append(name)
        return free

    def _stage(self, name: str, content: bytes | None) -> None:
        path, old, new = self.folder / name, self._old / _staged(name), self._new / _staged(name)
        if path.is_symlink() and path.exists():
            old.symlink_to(path.resolve())
        elif path.exists():
            shutil.copy2(path, old)
        if content is not None:
            new.write_bytes(content)
            if path.exists():
                shutil.copymode(path, new)

    def _read(self, name: str) -> bytes | None:
        return (self.folder / name).read_bytes() if (self.folder / name).exists() else None

    def _route(self, name: str) -> str:
        return os.path.relpath(self._current / _staged(name), (self.folder / name).parent.resolve())

    def _is_linked(self, name: str) -> bool:
        path = self.folder / name
        return path.is_symlink() and path.readlink() == Path(self._route(name))

    def _link(self, path: Path, target: str) -> None:
        (self.work / "link").symlink_to(target, target_is_directory=path == self._current)
        (self.work / "link").replace(path)


def _staged(name: str) -> str:
    return quote(name, safe="") + _SUFFIX

"""Writing files so that no input is lost, and a crash or a full disk never leaves half of one."""

import os
import re
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dse_base.errors import InputError

try:
    import fcntl
except ImportError:  # Windows, which itself keeps an open file from being removed
    fcntl = None  # type: ignore[assignment]

_PARTIAL = re.compile(r"\..+\.[0-9a-f]{12}\.partial", re.DOTALL)
# A sweep lists a whole folder, so a large folder is swept less often than at every write.
_ENTRIES_PER_WRITE = 256
_writes_before_sweep: Counter[Path] = Counter()


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to write an output that is one of the inputs, by whatever link or spelling.

    A folder among the inputs stands for the data in it, at any depth. A `.tflite` is not data.
    """
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    if not existing:
        return
    for given in _with_homes(inputs):
        for path in _data_in(given) if given.is_dir() else [given]:
            if output := existing.get(_identity(path) or (-1, -1)):
                what = "an input" if output == path else f"the same file as {path}, an input"
                raise InputError(
                    f"{output} is {what} of this command, and writing there would destroy it. "
                    "Choose another place for the output, or move that file."
                )


def is_among(path: Path, files: Iterable[Path]) -> bool:
    """Whether `path` exists and is one of the files, by whatever link or spelling."""
    return (identity := _identity(path)) is not None and identity in map(
        _identity, _with_homes(files)
    )


def real_path(path: Path) -> Path:
    """Returns where a write would land: `new/../file` does not exist until its folders are made."""
    return Path(os.path.realpath(path))


def _with_homes(paths: Iterable[Path]) -> Iterator[Path]:
    """Some readers expand a leading ~, so a path may mean either of two files."""
    for path in paths:
        yield path
        if str(path).startswith("~"):
            with suppress(RuntimeError):
                yield path.expanduser()


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = real_path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _data_in(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (identity := _identity(Path(parent))) in seen:
            folders.clear()
            continue
        seen.add(identity)
        yield from (Path(parent, name) for name in names if not name.lower().endswith(".tflite"))


def write_atomically(path: Path, content: bytes | str, *, durable: bool = False) -> None:
    """Replace `path` in one step. `durable` also waits for the disk, to outlast a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _writes_before_sweep[path.parent] -= 1
    if _writes_before_sweep[path.parent] < 0:
        _writes_before_sweep[path.parent] = remove_partial_files(path.parent) // _ENTRIES_PER_WRITE
    partial = path.with_name(f".{path.name[:48]}.{uuid.uuid4().hex[:12]}.partial")
    try:
        with locked(partial, partial.touch, os.O_WRONLY):
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            if path.is_file():
                shutil.copymode(path, partial)
            partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def remove_partial_files(folder: Path) -> int:
    """Remove what killed writers left in a folder, and return the number of its entries."""
    try:
        names = [entry.name for entry in folder.iterdir()]
    except OSError:
        return 0
    for name in filter(_PARTIAL.fullmatch, names):
        with suppress(OSError), ExitStack() as held:
            if fcntl is not None:
                file = held.enter_context((folder / name).open("rb"))
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)  # fails while its writer lives
            (folder / name).unlink()
    return len(names)


@contextmanager
def locked(path: Path, create: Callable[[], None], mode: int = os.O_RDONLY) -> Iterator[None]:
    """Create a file or folder and hold its lock. Whoever holds the lock may remove it."""
    if fcntl is None:
        create()
        yield
        return
    while True:
        create()
        try:
            descriptor = os.open(path, mode)
        except FileNotFoundError:
            continue
        try:
            with suppress(OSError):  # a file system without locks must still take files
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            status = os.fstat(descriptor)
            if _identity(path) == (status.st_dev, status.st_ino):
                yield
                return
        finally:
            os.close(descriptor)

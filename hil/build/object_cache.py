"""Object files by content, so that a trial compiles only what changed."""

import hashlib
import os
import posixpath
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dse_base.files import write_atomically
from hil.folders import cache_folder

MAX_BYTES = 512 << 20

_LOCAL_INCLUDE = re.compile(r'#[ \t]*include[ \t]*"([^"\n]+)"')


def object_key(name: str, files: Mapping[str, str], recipe: Sequence[str]) -> str:
    """A hash of a source file, the files it includes, and the compiler and its flags."""
    digest = hashlib.sha256(repr(tuple(recipe)).encode())
    reached = [name]
    for current in reached:
        text = files[current]
        digest.update(f"{current}\0{len(text)}\0{text}".encode())
        for spelled in _LOCAL_INCLUDE.findall(text):
            included = posixpath.normpath(posixpath.join(posixpath.dirname(current), spelled))
            if included in files and included not in reached:
                reached.append(included)
    return digest.hexdigest()


class ObjectCache:
    """Shared by concurrent builds without a lock: entries appear atomically, and are copied out."""

    def __init__(self, folder: Path | None = None, max_bytes: int = MAX_BYTES) -> None:
        self._folder = folder or cache_folder() / "objects"
        self._max_bytes = max_bytes
        self._grown: set[Path] = set()

    def fetch(self, key: str, destination: Path) -> bool:
        entry = self._entry(key)
        try:
            shutil.copyfile(entry, destination)
            os.utime(entry)
        except OSError:
            return False
        return destination.stat().st_size > 0  # a power cut can leave an empty file

    def store(self, key: str, source: Path) -> None:
        """A full or read-only cache only makes builds slower."""
        entry = self._entry(key)
        with suppress(OSError):
            write_atomically(entry, source.read_bytes())
            self._grown.add(entry.parent)

    def trim(self) -> None:
        """Drop the least recently used entries of the shards that grew.

        Each of the 256 shards has its share of the cap, so the cost does not rise with the cache.
        A shard always keeps its newest entry.
        """
        while self._grown:
            with suppress(OSError):  # another build may be trimming it too
                entries = [(path.stat(), path) for path in self._grown.pop().iterdir()]
                entries.sort(key=lambda entry: -entry[0].st_mtime_ns)
                kept_bytes = 0
                for position, (status, path) in enumerate(entries):
                    kept_bytes += status.st_size
                    if position and kept_bytes > self._max_bytes // 256:
                        path.unlink()

    def _entry(self, key: str) -> Path:
        return self._folder / key[:2] / key[2:]

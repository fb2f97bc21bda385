"""What a host knows of a real board across runs: who has it, its erases, its last state."""

import fcntl
import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from dse_base.files import write_atomically
from hil.devices.slot import Slot
from hil.errors import BoardBusy
from hil.folders import lock_folder, state_folder


@dataclass(frozen=True)
class Record:
    erases: int = 0
    problem: str | None = None  # why it last failed the known-good build, until it passes again
    time: float | None = None
    format: int = 1


class Ledger:
    """Boards are known by probe and by port, not by name, since farm files may differ."""

    def __init__(self, slot: Slot) -> None:
        self._name = slot.name
        port = hashlib.sha256(str(slot.port).encode()).hexdigest()[:16]
        self._keys = [f"probe-{slot.probe.upper()}"] if slot.probe else []
        self._keys.append(f"port-{port}")
        self._path = state_folder() / "boards" / f"{self._keys[0]}.json"
        self._locks: list[int] = []

    def acquire(self, user: str) -> None:
        """The kernel frees the board when this process ends, however it ends."""
        for key in self._keys:
            descriptor = _open_shared(lock_folder() / key)
            self._locks.append(descriptor)
            if not _try_lock(descriptor):
                holder = os.read(descriptor, 200).decode(errors="replace") or "another process"
                self.release()
                raise BoardBusy(f"in use by {holder}")
            with suppress(OSError):
                os.ftruncate(descriptor, 0)
                os.write(descriptor, user.encode())

    def release(self) -> None:
        while self._locks:
            os.close(self._locks.pop())

    def holder(self) -> str | None:
        """Returns a phrase such as `in use by ...`."""
        try:
            self.acquire("dse farm status")
        except BoardBusy as busy:
            return str(busy)
        self.release()
        return None

    def read(self) -> Record:
        try:
            values = json.loads(self._path.read_bytes())
            return Record(int(values["erases"]), values["problem"], values["time"])
        except (OSError, ValueError, TypeError, KeyError):
            return Record()

    def count_erases(self, count: int) -> None:
        record = self.read()
        self._write(replace(record, erases=record.erases + count))

    def note(self, problem: str | None) -> None:
        self._write(replace(self.read(), problem=problem, time=time.time()))

    def _write(self, record: Record) -> None:
        with suppress(OSError):  # A full disk is no reason to stop measuring.
            write_atomically(self._path, json.dumps(asdict(record)))


def _open_shared(path: Path) -> int:
    """In a sticky folder, Linux refuses O_CREAT on another user's file even if it is writable."""
    flags = os.O_RDWR | os.O_NOFOLLOW
    try:
        descriptor = os.open(path, flags | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, flags)
    os.fchmod(descriptor, 0o666)
    return descriptor


def _try_lock(descriptor: int) -> bool:
    for _ in range(3):  # `dse farm status` holds a lock for an instant
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.02)
    return False

"""Child processes that cannot outlive us, even if we are killed with SIGKILL."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

# Waits for its standard input to close, which happens when the process at the other end dies.
# Its arguments are a process group, a folder, and PID:START for single processes. The start time
# tells a process from a later one with the same number.
_WATCH = """read -r line
group=$1 folder=$2
shift 2
[ -z "$group" ] || kill -9 "-$group"
for process; do
    start=$(sed 's/.*) //' "/proc/${process%:*}/stat" | cut -d ' ' -f 20)
    [ "$start" != "${process#*:}" ] || kill -9 "${process%:*}"
done
[ -z "$folder" ] || { sleep 2; rm -rf "$folder"; }
"""


class _Watcher:
    def __init__(
        self, group: int | None = None, folder: Path | None = None, processes: Sequence[str] = ()
    ) -> None:
        self._shell = subprocess.Popen(
            [
                "/bin/sh",
                "-c",
                _WATCH,
                "dse-watcher",
                str(group or ""),
                str(folder or ""),
                *processes,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        with self._shell:
            self._shell.kill()

    def trigger(self) -> None:
        self._shell.communicate()


class Child:
    """A process in a group of its own: Ctrl-C does not reach it, and the group ends with us."""

    def __init__(self, arguments: Sequence[str], **options: Any) -> None:
        self.process: subprocess.Popen[bytes] = subprocess.Popen(
            arguments, start_new_session=True, **options
        )
        self._watcher: _Watcher | None = _Watcher(group=self.process.pid)

    def end(self) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            watcher.dismiss()
            self.process.wait()


class Strays:
    """Processes that a library started for us, and that would linger after we are killed."""

    def __init__(self, pids: Iterable[int]) -> None:
        processes = []
        for pid in pids:
            with suppress(OSError):
                fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()
                processes.append(f"{pid}:{int(fields[19])}")
        self._watcher = _Watcher(processes=processes)

    def end(self) -> None:
        self._watcher.trigger()


class Scratch:
    """A private temporary folder that is removed however we end."""

    def __init__(self, prefix: str, parent: str | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        self._watcher = _Watcher(folder=self.path)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._watcher.dismiss()


def run_command(
    arguments: Sequence[str], seconds: float, environment: Mapping[str, str], folder: Path | None
) -> tuple[int | None, str]:
    """The exit status, or None after a time-out, and all that the command printed."""
    with tempfile.TemporaryFile() as output:
        child = Child(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            cwd=folder,
        )
        try:
            status: int | None = child.process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            child.end()
        output.seek(0)
        return status, output.read().decode(errors="replace")

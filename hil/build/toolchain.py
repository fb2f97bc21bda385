"""The compiler, and what a build is for."""

import errno
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from boards import Board
from boards.timing import Core, FpuName
from hil.errors import BuildFault, HilError

GCC = "arm-none-eabi-gcc"
DOWNLOAD_PAGE = "https://developer.arm.com/downloads/-/arm-gnu-toolchain-downloads"
COMPILE_SECONDS = 900
# Without --nmagic a segment starts at a page boundary, and flashing it could erase a bootloader.
LINK_FLAGS = (
    "-nostartfiles",
    "--specs=nano.specs",
    "--specs=nosys.specs",
    "-Wl,--gc-sections,--nmagic",
)
_NOT_THE_CODES_FAULT = {
    "No space left on device": errno.ENOSPC,
    "Disk quota exceeded": errno.EDQUOT,
    "signal terminated program": errno.EINTR,
    "out of memory": errno.ENOMEM,
}


@dataclass(frozen=True)
class Toolchain:
    path: str
    version: str
    cflags: tuple[str, ...] = ()

    @classmethod
    def find(cls, path: str | Path | None = None, cflags: Sequence[str] = ()) -> Self:
        """`path` is the compiler, its folder or the folder above; by default PATH is searched."""
        for flag in cflags:
            if flag.startswith("-O"):
                raise HilError(
                    f"toolchain.cflags holds {flag}, which would hide the knob opt_level. "
                    "Remove it, and set opt_level under space."
                )
        compiler = _locate(path)
        try:
            banner = _ask(compiler, "--version").stdout
            machine = _ask(compiler, "-dumpmachine").stdout.strip()
            trial = _ask(compiler, *cflags, "-fsyntax-only", "-xc", "-") if cflags else None
        except (OSError, subprocess.TimeoutExpired) as error:
            raise HilError(f"{compiler} does not run ({error}): check toolchain.path.") from None
        if machine != "arm-none-eabi" or "clang" in banner:
            raise HilError(f"{compiler} is not GCC for arm-none-eabi: check toolchain.path.")
        # Flags such as -mfloat-abi=hard are legal only beside a board's -mcpu.
        if trial and "unrecognized" in trial.stderr:
            raise HilError(f"Correct toolchain.cflags: {trial.stderr.splitlines()[0]}")
        return cls(compiler, banner.splitlines()[0].partition(" ")[2], tuple(cflags))

    def run(self, folder: Path, arguments: Sequence[str]) -> str:
        """Raises BuildFault if the code is at fault, and OSError if the host is."""
        try:
            done = subprocess.run(
                [self.path, "-pipe", *arguments],
                cwd=folder,
                env=os.environ | {"LC_ALL": "C", "TMPDIR": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=COMPILE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise BuildFault(
                f"the compiler took more than {COMPILE_SECONDS} s on one file"
            ) from None
        if done.returncode == 0:
            return done.stdout
        if done.returncode < 0:
            raise OSError(errno.EINTR, f"the compiler was killed by signal {-done.returncode}")
        for phrase, number in _NOT_THE_CODES_FAULT.items():
            if phrase in done.stdout:
                raise OSError(number, f"the compiler stopped: {phrase}")
        first = re.search(
            r"(?mi)^.*(error|undefined reference|multiple definition).*$", done.stdout
        )
        raise BuildFault(f"does not build: {first[0] if first else done.stdout[:200]}", done.stdout)


@dataclass(frozen=True, init=False)
class BuildTarget:
    """A board at a clock, and the compiler that builds for it."""

    board: Board
    toolchain: Toolchain
    clock_hz: int

    def __init__(self, board: Board, toolchain: Toolchain, clock_hz: int | None = None) -> None:
        if clock_hz is not None:
            board.check_clock(clock_hz)
        object.__setattr__(self, "board", board)
        object.__setattr__(self, "toolchain", toolchain)
        object.__setattr__(self, "clock_hz", clock_hz or board.clock_hz)

    @property
    def flags(self) -> tuple[str, ...]:
        """Everything but the optimisation level. The user's come last, and so win."""
        return (*machine_flags(self.board.core, self.board.facts.fpu), *self.toolchain.cflags)


def machine_flags(core: Core, fpu: FpuName | None) -> tuple[str, ...]:
    floats = ("-mfloat-abi=hard", f"-mfpu={fpu}") if fpu else ("-mfloat-abi=soft",)
    return (f"-mcpu={core}", "-mthumb", *floats, "-ffunction-sections", "-fdata-sections")


def _locate(path: str | Path | None) -> str:
    if path is None:
        if found := shutil.which(GCC):
            return found
        cure = "run `dse setup`" if sys.platform == "linux" else f"get it from {DOWNLOAD_PAGE}"
        raise HilError(f"{GCC} is not on PATH: {cure}.")
    given = Path(path).expanduser()
    for candidate in (given / "bin" / GCC, given / GCC, given):
        if found := shutil.which(candidate):
            return str(Path(found).absolute())
    raise HilError(f"There is no {GCC} at {path}: set toolchain.path to it, or to its folder.")


def _ask(compiler: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [compiler, *arguments],
        input="",
        capture_output=True,
        text=True,
        errors="replace",
        timeout=60,
    )

"""The compiler, and what a build is for."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from boards import Board
from hil.errors import HilError

GCC = "arm-none-eabi-gcc"
DOWNLOAD_PAGE = "https://developer.arm.com/downloads/-/arm-gnu-toolchain-downloads"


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
        fpu = self.board.facts.fpu
        return (
            f"-mcpu={self.board.core}",
            "-mthumb",
            *(("-mfloat-abi=hard", f"-mfpu={fpu}") if fpu else ("-mfloat-abi=soft",)),
            "-ffunction-sections",
            "-fdata-sections",
            *self.toolchain.cflags,
        )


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

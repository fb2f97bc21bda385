"""A real board behind the Device interface."""

import errno
import tempfile
import termios
import time
from contextlib import suppress
from pathlib import Path

import serial

from boards import Board
from hil.build.image import Image
from hil.build.toolchain import BuildTarget
from hil.devices.flashers import BIN_NAME, ELF_NAME, fill_in, flasher_for
from hil.devices.probes import own_spelling
from hil.devices.slot import Slot
from hil.errors import BoardFault, FlashFault, HilError, ProbeUnreachable
from hil.folders import user_environment
from hil.job import Timing
from hil.link.protocol import open_port
from hil.processes import run_command

COMMAND_SECONDS = 180.0  # erasing and writing all 2 MB of a chip takes under a minute

_NO_USB_ACCESS = "LIBUSB_ERROR_ACCESS"
_PROBE_NOT_OPENED = (_NO_USB_ACCESS, "Error: open failed")
_USB_CURE = (
    "This user may not open the probe: install its udev rules, which `dse setup --openocd` does, "
    "join the group that they name (plugdev on Debian), log in again and plug the board in again"
)


class SiliconDevice:
    timing: Timing = "measured"

    def __init__(self, board: Board, slot: Slot, silence_seconds: float, folder: Path) -> None:
        self.silence_seconds = silence_seconds
        self._board = board
        self._slot = slot.model_copy(update={"probe": slot.probe and own_spelling(slot.probe)})
        self._flasher = flasher_for(board, self._slot)
        self._folder = folder if folder.is_dir() else None  # another host need not have it

    def start(self) -> None:
        pass

    def load(self, image: Image, target: BuildTarget, under_reset: bool = False) -> None:
        self._refuse_outside(image)
        with tempfile.TemporaryDirectory(prefix="dse-flash-") as name:
            (Path(name) / ELF_NAME).write_bytes(image.elf)
            (Path(name) / BIN_NAME).write_bytes(image.flash_contents())
            if problem := self._run(self._flasher.flash_command(Path(name), under_reset)):
                untouched = any(sign in problem for sign in _PROBE_NOT_OPENED)
                raise (ProbeUnreachable if untouched else FlashFault)(f"flashing failed: {problem}")

    def open_port(self) -> serial.SerialBase:
        """Waits for a port that is coming back: a probe enumerates anew after a power cut."""
        deadline = time.monotonic() + self.silence_seconds
        while True:
            try:
                return open_port(self._slot.port or "", self._board.facts.serial.baud)
            except (OSError, termios.error, ValueError) as error:
                if time.monotonic() < deadline:
                    time.sleep(0.2)
                    continue
                cure = _port_cure(self._slot.port or "", error)
                raise BoardFault(f"the port does not open: {error}{cure}") from None

    def reset(self) -> bool:
        with tempfile.TemporaryDirectory(prefix="dse-reset-") as name:
            command = self._flasher.reset_command(Path(name))
            if command and (problem := self._run(command)):
                raise BoardFault(f"the reset failed: {problem}")
        return command is not None

    def power_cycle(self) -> None:
        assert self._slot.power_cycle
        if problem := self._run(fill_in(self._slot.power_cycle, self._board, self._slot)):
            raise BoardFault(f"the power cycle failed: {problem}")
        self.open_port().close()  # The probe is back when its port is.

    def count_cycles(self, on: bool) -> None:
        pass

    def last_run(self) -> tuple[int | None, int]:
        return None, 0

    def check(self) -> None:
        pass

    def close(self) -> None:
        pass

    def _refuse_outside(self, image: Image) -> None:
        board, flasher = self._board, self._slot.flasher
        if image.uses_outside and not board.maps_memories:
            raise HilError(f"Nothing was flashed. {board.why_unmapped}")
        if image.outside_contents() and flasher and "{elf}" not in " ".join(flasher.command):
            raise HilError(
                "This build has weights in external flash, which {bin} does not hold, so nothing "
                "was flashed. Give the farm file a flasher command that writes {elf}."
            )

    def _run(self, command: list[str]) -> str | None:
        """What went wrong, if anything."""
        try:
            status, output = run_command(command, COMMAND_SECONDS, user_environment(), self._folder)
        except (FileNotFoundError, PermissionError) as error:
            raise HilError(
                f"{command[0]} cannot be run ({error.strerror}): install it, or mend the farm file."
            ) from None
        if status is None:
            return f"{command[0]} was still running after {COMMAND_SECONDS:.0f} s"
        return f"{command[0]} exited with {status}: {_gist(output)}" if status else None


def _gist(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if "error" in line.lower()][:2] or lines[-2:]
    # OpenOCD tells of a wrong serial number only on an Info line.
    telling = [line for line in lines if "matches the serial" in line and line not in errors][:1]
    gist = "; ".join(telling + errors)[:300]
    return f"{gist}. {_USB_CURE} ({_NO_USB_ACCESS})" if _NO_USB_ACCESS in output else gist


def _port_cure(port: str, error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number in (errno.EWOULDBLOCK, errno.EBUSY):
        return ". Another program has it: close that one"
    with suppress(OSError, KeyError):
        if number == errno.EACCES:  # The group differs from one system's udev rules to the next.
            return f". Add this user to the group {Path(port).group()}, and log in again"
    return ""

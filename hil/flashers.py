"""Programs that write an image to a real board."""

import shutil
from pathlib import Path
from typing import Protocol

from boards import Board
from hil.errors import HilError
from hil.farm import PLACEHOLDER, FlasherCommands, Slot

ELF_NAME, BIN_NAME = "firmware.elf", "firmware.bin"


class Flasher(Protocol):
    def flash_command(self, folder: Path) -> list[str]:
        """Writes, verifies and starts the image that lies in `folder`."""

    def reset_command(self) -> list[str] | None: ...


class OpenOcd:
    def __init__(self, board: Board, probe: str) -> None:
        if not board.facts.probe.openocd:
            raise HilError(f"{board.name} has no probe.openocd: add it, or give a flasher command.")
        # OpenOCD's three servers would listen, and collide with those of the next board's.
        settings = [f"adapter serial {probe}"]
        settings += [f"{server}_port disabled" for server in ("gdb", "tcl", "telnet")]
        self.prefix = ["openocd"]
        for script in board.facts.probe.openocd:
            own = board.folder / script
            self.prefix += ["-f", str(own) if own.is_file() else script]
        for setting in settings:
            self.prefix += ["-c", setting]

    def flash_command(self, folder: Path) -> list[str]:
        return [*self.prefix, "-c", f"program {{{folder / ELF_NAME}}} verify reset exit"]

    def reset_command(self) -> list[str] | None:
        return [*self.prefix, "-c", "init", "-c", "reset run", "-c", "shutdown"]


class CommandFlasher:
    """The user's own tool: STM32CubeProgrammer, pyOCD, st-flash."""

    def __init__(self, board: Board, slot: Slot, commands: FlasherCommands) -> None:
        self._board, self._slot, self._commands = board, slot, commands

    def flash_command(self, folder: Path) -> list[str]:
        return fill_in(self._commands.command, self._board, self._slot, folder)

    def reset_command(self) -> list[str] | None:
        reset = self._commands.reset
        return fill_in(reset, self._board, self._slot) if reset else None


def flasher_for(board: Board, slot: Slot) -> Flasher:
    if slot.flasher:
        return CommandFlasher(board, slot, slot.flasher)
    if not shutil.which("openocd"):
        raise HilError("OpenOCD is not installed: run `dse setup --openocd`, or give a flasher.")
    return OpenOcd(board, slot.probe or "")


def fill_in(command: tuple[str, ...], board: Board, slot: Slot, folder: Path = Path()) -> list[str]:
    values = {
        "elf": str(folder / ELF_NAME),
        "bin": str(folder / BIN_NAME),
        "address": f"{board.facts.flash.origin:#010x}",
        "probe": slot.probe or "",
        "port": slot.port or "",
        "name": slot.name,
    }
    return [PLACEHOLDER.sub(lambda match: values[match[1]], argument) for argument in command]

"""The farm file: which boards there are, and how each is reached."""

import re
import socket
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

import boards
from boards.schema import Seconds, Section, read_file
from hil.errors import HilError
from hil.job import Timing

PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
PLACEHOLDERS = ("elf", "bin", "address", "probe", "port", "name")
PLAIN_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"


def check_name(name: str) -> str:
    if not re.fullmatch(PLAIN_NAME, name):
        raise ValueError(f"{name!r} may hold only letters, digits, dots, hyphens and underscores.")
    return name


def _check_command(command: object) -> object:
    if not isinstance(command, list | tuple) or not command:
        raise ValueError("give a list of arguments, as [st-flash, reset]: no shell is used.")
    for argument in command:
        if isinstance(argument, dict):
            raise ValueError('put an argument with braces in quotes, as "{elf}".')
        for name in PLACEHOLDER.findall(str(argument)):
            if name not in PLACEHOLDERS:
                known = ", ".join(f"{{{name}}}" for name in PLACEHOLDERS)
                raise ValueError(f"{{{name}}} is not a placeholder. There are {known}.")
    return command


def _check_port(port: str) -> str:
    if "://" in port and not re.fullmatch(r"(socket|rfc2217)://[^/?]+:\d{1,5}(\?.*)?", port):
        raise ValueError(f"{port} must be a device, socket://HOST:PORT or rfc2217://HOST:PORT.")
    return port


def check_address(address: str) -> str:
    match = re.fullmatch(r"([A-Za-z0-9.-]{1,253}):([0-9]{1,5})", address)
    if not match or not 0 < int(match[2]) < 65536:
        raise ValueError(f"{address} is not the address of a head: write it as HOST:PORT.")
    return address


Name = Annotated[str, AfterValidator(check_name)]
Command = Annotated[tuple[str, ...], BeforeValidator(_check_command)]


class FlasherCommands(Section):
    command: Command
    reset: Command | None = None


class Slot(Section):
    """One board of the farm."""

    name: Name
    board: str | None = None
    enabled: bool = True
    renode: bool = False
    host: Name | None = None
    probe: Name | None = None
    port: Annotated[str, AfterValidator(_check_port)] | None = None
    flasher: Annotated[
        FlasherCommands | None, BeforeValidator(lambda value: None if value == "openocd" else value)
    ] = None
    power_cycle: Command | None = None

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        if not self.enabled:
            return self
        if self.board is None:
            raise ValueError(f"{self.name} needs board: `dse boards list` shows the choices.")
        if self.renode and (self.probe or self.port or self.flasher or self.power_cycle):
            raise ValueError(f"{self.name} is Renode: remove probe, port, flasher and power_cycle.")
        if not self.renode and not self.port:
            raise ValueError(f"{self.name} needs port, or renode: true. `dse farm scan` finds it.")
        if not self.renode and not self.probe and not self.flasher:
            raise ValueError(f"{self.name} needs probe, its ST-LINK's serial number, or a flasher.")
        return self

    @property
    def timing(self) -> Timing:
        return "modelled" if self.renode else "measured"

    @property
    def is_here(self) -> bool:
        return self.host in (None, "localhost", socket.gethostname(), this_host())


class Settings(Section):
    verbatim = ("name", "board", "host", "probe", "port", "command", "reset", "power_cycle")

    cluster: Annotated[str, AfterValidator(check_address)] | None = None
    token_file: str | None = None
    erase_budget: Annotated[int, Field(ge=1)] = 200
    repeats: Annotated[int, Field(ge=1, le=1000)] = 5
    timeout: Seconds = 5.0
    quarantine: Seconds = 60.0
    wait_for_boards: Seconds = 1800.0
    boards: Annotated[tuple[Slot, ...], BeforeValidator(lambda value: value or ())] = ()

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        wired = [slot for slot in self.boards if slot.enabled]
        claims: dict[str, list[tuple[str, str | None]]] = {
            "name": [(slot.name, None) for slot in self.boards],
            "probe": [(slot.probe.upper(), None) for slot in wired if slot.probe],
            "port": [(slot.port, slot.host) for slot in wired if slot.port],
        }
        for key, values in claims.items():
            for (value, _), count in Counter(values).items():
                if count > 1:
                    raise ValueError(f"two boards have the {key} {value}: change or remove one.")
        return self


@dataclass(frozen=True)
class Farm:
    settings: Settings
    path: Path | None = None

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent if self.path else Path.cwd()

    @property
    def token_file(self) -> Path | None:
        name = self.settings.token_file
        return self.folder / Path(name).expanduser() if name else None

    def board_of(self, slot: Slot) -> boards.Board:
        try:
            return boards.load(slot.board or "", relative_to=self.folder)
        except boards.BoardError as error:
            raise HilError(f"{self.path}: {slot.name}: {error}") from None

    def slots_for(self, board: boards.Board) -> list[Slot]:
        """The enabled boards of this kind. Renode counts only where there is no real one."""
        if self.path is None:
            return list(self.settings.boards)
        slots = [s for s in self.settings.boards if s.enabled]
        slots = [slot for slot in slots if self.board_of(slot).name == board.name]
        if not slots:
            raise HilError(
                f"{self.path} has no enabled {board.name}: set `enabled: true` on one whose flash "
                "may be erased, or change the board. `dse farm status` lists them."
            )
        return [slot for slot in slots if not slot.renode] or slots


def load_farm(path: str | Path) -> Farm:
    farm = Farm(read_file(Path(path), Settings, HilError), Path(path))
    for slot in farm.settings.boards:
        if slot.enabled:
            farm.board_of(slot)
    return farm


def local_farm(instances: int) -> Farm:
    """Renode on this machine, where a fault is either brief or here to stay."""
    slots = tuple(Slot(name=f"renode-{n + 1}", board="any", renode=True) for n in range(instances))
    return Farm(Settings.model_construct(boards=slots, quarantine=2.0, wait_for_boards=90.0))


def timing_of(board: boards.Board, farm: Farm | None) -> Timing:
    return farm.slots_for(board)[0].timing if farm else "modelled"


def this_host() -> str:
    return socket.gethostname().partition(".")[0]

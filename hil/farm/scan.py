"""Finding attached ST-LINKs, and adding them to a farm file."""

import itertools
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import boards
from dse_base.files import real_path, write_atomically
from dse_base.validation import read_file
from dse_base.yaml_file import YamlError, parse_yaml, read_text
from hil.devices.probes import attached_probes
from hil.devices.slot import Slot
from hil.errors import HilError
from hil.farm.editor import Entry, edited
from hil.farm.file import Settings

NEW_FILE = """\
# A run erases the flash of every board with `enabled: true`. `dse farm scan` keeps your edits.
# To let a run switch a stuck board off and on, give it a command, such as
#   power_cycle: [uhubctl, -l, 1-1, -p, "2", -a, cycle]
format: 1
boards:
"""


@dataclass(frozen=True)
class Found:
    probe: str
    port: str
    board: str | None  # None if the probe does not tell


def attached(dev: Path = Path("/dev")) -> list[Found]:
    """Only reads names that the system has already: no board is opened or reset."""
    found = []
    for probe, port in attached_probes().items():
        stable = _links_to(Path(port), dev / "serial/by-id") or [Path(port)]
        found.append(Found(probe, str(stable[0]), _board_behind(probe, dev)))
    return found


def merge_into(path: Path, found: Sequence[Found], host: str) -> list[tuple[str, str]]:
    """Add new probes, disabled, and follow known ones to another host. Returns (name, news)."""
    path = real_path(path)
    known = read_file(path, Settings, HilError).boards if path.exists() else ()
    positions = {slot.probe.upper(): at for at, slot in enumerate(known) if slot.probe}
    changes: dict[int, Entry] = {}
    additions: list[Entry] = []
    wanted, news = list(known), []
    for item in found:
        position = positions.get(item.probe.upper())
        if position is None:
            name = _unused_name(item, {slot.name for slot in wanted})
            entry = {"name": name, "board": item.board, "enabled": "false", "probe": item.probe}
            additions.append(entry | {"port": item.port, "host": host})
            wanted.append(Slot.model_validate(additions[-1]))
            news.append((name, "new, disabled" + ("" if item.board else "; fill in its board")))
        elif _has_moved(known[position], host):
            changes[position] = {"host": host, "port": item.port}
            wanted[position] = known[position].model_copy(update=changes[position])
            news.append((known[position].name, f"moved here from {known[position].host}"))
        else:
            news.append((known[position].name, "known"))
    if changes or additions:
        before = (read_text(path) if path.exists() else "") or NEW_FILE
        text = edited(before, changes, additions)
        if _boards_in(text) != wanted:  # as when other boards inherit from one that has moved
            entries = [s.model_dump(exclude_defaults=True) for s in wanted if s not in known]
            lines = "".join(f"\n  - {json.dumps(entry)}" for entry in entries)
            raise HilError(
                f"{path} cannot be changed safely. Put these under boards by hand:{lines}"
            )
        write_atomically(path.resolve(), text)
    return news


def _boards_in(text: str) -> list[Slot] | None:
    with suppress(YamlError, ValueError):
        values = parse_yaml(text, "", Settings.verbatim) or {}
        return list(Settings.model_validate({"boards": values.get("boards")}).boards)
    return None


def _has_moved(slot: Slot, host: str) -> bool:
    return slot.host not in (None, "localhost", host) and "://" not in (slot.port or "")


def _unused_name(item: Found, taken: set[str]) -> str:
    stem = item.board.rpartition("-")[2] if item.board else "board"
    return next(name for n in itertools.count(1) if (name := f"{stem}-{n}") not in taken)


def _links_to(device: Path, folder: Path) -> list[Path]:
    return sorted(link for link in folder.glob("*") if link.resolve() == device.resolve())


def _board_behind(probe: str, dev: Path) -> str | None:
    """An ST-LINK is also a drive. Its label names the chip, and its MBED.HTM the board's id."""
    for drive in (dev / "disk/by-id").glob(f"usb-*{probe}*"):
        labels = " ".join(link.name for link in _links_to(drive, dev / "disk/by-label"))
        board_id = _board_id(drive.resolve())
        for board in map(boards.load, boards.names()):
            facts = board.facts.probe
            if board_id in facts.board_ids or (facts.drive_label and facts.drive_label in labels):
                return board.name
    return None


def _board_id(drive: Path) -> str | None:
    for partition in psutil.disk_partitions():
        if Path(partition.device) == drive:
            with suppress(OSError):
                page = Path(partition.mountpoint, "MBED.HTM").read_text(errors="replace")
                return page.partition("code=")[2][:4]
    return None

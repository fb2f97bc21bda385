"""Starts a user's own board from an existing one."""

import re
from pathlib import Path

from boards.board import FACTS_FILE, PLATFORM_FILE, Board, names
from boards.errors import BoardError
from dse_base.transaction import transaction


def copy_board(like: Board, folder: Path, *, with_platform: bool = True) -> list[Path]:
    """Write a self-contained board folder, comments included, and return its files."""
    if folder.name.lower() in names():
        raise BoardError(f"{folder.name} is a bundled board's name: choose another.")
    taken = BoardError(f"{folder} exists already: choose another name, or remove it.")
    if folder.is_file():
        raise taken
    facts = (like.folder / FACTS_FILE).read_text(encoding="utf-8-sig")
    facts = re.sub(r"(?m)^startup:.*$", "startup: clock.c", facts)
    facts = re.sub(r"(?m)^description:.*$", f"description: like {like.name}", facts)
    files = {"clock.c": like.startup, PLATFORM_FILE: like.platform if with_platform else None}
    for name, script in like.scripts.items():
        facts = facts.replace(name, Path(name).name)
        files[Path(name).name] = script
    texts = {name: text for name, text in {FACTS_FILE: facts, **files}.items() if text is not None}
    with transaction(folder) as change:
        if any(entry.name != change.work.name for entry in folder.iterdir()):
            raise taken
        change.commit({name: text.encode() for name, text in texts.items()})
    return [folder / name for name in texts]

"""Finds the data files below a folder, and the class of each."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from dse.data import images, sound, tables
from dse.data.reading import Reading
from dse.errors import InputError

FORMS = "a .npy, an .npz, a raw .bin, an image, a .wav, a .csv, or a folder of those"
# A folder gives the first of these that it holds: a table beside pictures describes them.
_KINDS = ({".npy", ".npz", ".bin", *images.SUFFIXES}, sound.SUFFIXES, tables.SUFFIXES)
_SPLITS = re.compile(r"(train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval)([-_ ]?(set|data))?", re.I)
_LEFT_BY_SYSTEMS = ("__macosx", "thumbs.db", "desktop.ini")


def files_of(path: Path, reading: Reading) -> dict[Path, str | None]:
    """A file, or a folder's data files in natural order, each with the name of its class."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give {FORMS}.")
    if not path.is_dir():
        return {path: None}
    everything = sorted(_walk(path, frozenset()), key=_natural)
    by_kind = ([file for file in everything if file.suffix.lower() in kind] for kind in _KINDS)
    files = next(filter(None, by_kind), [])
    skipped = Counter(file.suffix.lower() or "no suffix" for file in {*everything} - {*files})
    kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in sorted(skipped.items()))
    if not files:
        raise InputError(f"{path} holds no data{f', only {kinds}' * bool(kinds)}. Give {FORMS}.")
    if skipped:
        reading.remark(f"Files in {path} that are not read as samples: {kinds}.")
    return dict.fromkeys(files) | _classes(path, files, reading)


def _entries(folder: Path) -> list[Path]:
    return [
        entry
        for entry in folder.iterdir()
        if not entry.name.startswith(".") and entry.name.lower() not in _LEFT_BY_SYSTEMS
    ]


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Goes through symbolic links too, but not round a loop of them."""
    if (real := folder.resolve()) in above:
        return
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _walk(entry, above | {real})
        elif entry.is_file():
            yield entry
        elif entry.is_symlink() and not entry.exists():
            raise InputError(
                f"{entry} is a link to {entry.readlink()}, which does not exist. Mend or remove it."
            )


def _natural(file: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(file))


def _classes(folder: Path, files: list[Path], reading: Reading) -> dict[Path, str]:
    """Every subfolder is a class, as trainers count them, whether or not it holds data."""
    steps = {file: file.relative_to(folder).parts[:-1] for file in files}
    roots = [folder]
    tops = sorted({parts[0] for parts in steps.values() if parts})
    if tops and all(map(_SPLITS.fullmatch, tops)):
        reading.remark(f"In {folder}, {' and '.join(tops)} are taken for splits, not for classes.")
        steps = {file: parts[1:] for file, parts in steps.items()}
        roots = [folder / split for split in tops]
    if outside := [file for file, parts in steps.items() if not parts]:
        if len(outside) < len(files):
            reading.remark(f"{folder} gives no labels, since {outside[0]} is in no class's folder.")
        return {}
    names = {entry.name for root in roots for entry in _entries(root) if entry.is_dir()}
    empty = names - {parts[0] for parts in steps.values()}
    if empty:
        reading.remark(f"Subfolders of {folder} with no samples: {', '.join(sorted(empty))}.")
    filled = reading.class_names - reading.empty_classes | names - empty
    reading.class_names |= names
    reading.empty_classes = reading.class_names - filled
    return {file: parts[0] for file, parts in steps.items()}

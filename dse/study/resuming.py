"""Whether a folder may take an experiment's trials. A resume may add candidates, and no more."""

from dse.errors import InputError
from dse.results.runs.folder import RunFolder
from dse.results.runs.records import Contents, Manifest
from dse.tables import quoted

LOCK = ".lock"
_DIFFERENCES = {
    "model_sha256": "another model",
    "board": "another board",
    "has_wait_states": "an earlier dse's cycles, which have no wait states",
    "board_fingerprint": "an earlier version of this board's files",
    "timing": "another kind of timing",
    "clock_hz": "another clock",
    "targets": "another model of the chip's timing",
    "compiler": "another compiler",
    "cflags": "other compiler flags",
    "input": "other input options",
    "prune": "another setting of prune",
    "objectives": "other objectives",
    "evaluation": "other evaluation data",
    "generator": "another version of the code generator",  # last: its digest covers the others
}
_LISTED = ("model_sha256", "board", "clock_hz")
_TOO_LONG_TO_SHOW = ("has_wait_states", "targets", "evaluation")


def stored_contents(folder: RunFolder) -> Contents | None:
    """Returns the candidates that have trials in the folder, and refuses one that is no run."""
    path = folder.path
    if not folder.manifest.exists():
        names = {entry.name for entry in path.iterdir()} if path.is_dir() else set()
        if LOCK in names:
            names.discard("models")  # a run that was killed as it began had got that far
        if path.is_file() or any(name[0] != "." for name in names):
            raise InputError(f"{path} exists and is not a run: choose a new folder with --out.")
        return None
    contents, records = folder.read()
    if contents.training:
        raise InputError(f"{path} holds a search of architectures: choose a new folder with --out.")
    tried = {contents.of(record.candidate).key for record in records}
    kept = tuple(manifest for manifest in contents.candidates if manifest.key in tried)
    # With no trials there is nothing to mix with, as after a first attempt with a mistyped flag.
    return Contents(candidates=kept) if kept else None


def check_unchanged(
    folder: RunFolder, old: Manifest, new: Manifest, *, may_list_both: bool = True
) -> None:
    path = folder.path
    for field, difference in _DIFFERENCES.items():
        before, now = getattr(old.identity, field), getattr(new.identity, field)
        if before == now:
            continue
        if field == "model_sha256":
            before, now = (f"{m.model_name} {m.identity.model_sha256[:8]}" for m in (old, new))
        elif field == "input":
            before, now = (
                ", ".join(map(str, o.model_dump().values()))[:200] for o in (before, now)
            )
        elif field == "clock_hz":
            before, now = (f"{hertz / 1e6:g} MHz" for hertz in (before, now))
        elif isinstance(before, tuple):
            before, now = (" ".join(words) or "none" for words in (before, now))
        values = "" if field in _TOO_LONG_TO_SHOW else f" ({before}; now {now})"
        hint = f" Add --from {quoted(path)} to start from what it found."
        raise InputError(
            f"{path} holds a run with {difference}{values}, "
            "and the two cannot share a front. Choose a new folder with --out."
            + " Or list both, to compare them in this run." * (field in _LISTED and may_list_both)
            + (hint if old.architecture == new.architecture else "")
        )

"""Writing an export into a folder without harming what the user keeps there."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from dse.errors import InputError
from dse.results.export.config_file import dump_config
from dse.results.export.library import Library
from dse.results.export.project_files import project_files
from dse_base.files import write_atomically

# Lists what an export wrote, in the format of sha256sum, so that the next one knows what is ours.
CHECKSUMS = "checksums.sha256"
_MEANT_FOR_EDITING = ("config.yaml",)


def export_files(library: Library) -> dict[str, bytes]:
    """Every file of an export, by its path in the folder."""
    from dse.results.export.lifecycle import draw_lifecycle  # matplotlib is slow to import

    texts = {**library.sources, "config.yaml": dump_config(library), **project_files(library)}
    files = {name: text.encode() for name, text in texts.items()}
    files["lifecycle.png"] = draw_lifecycle(library)
    if library.model.converted or library.model.compressed:
        files[f"{library.name}.tflite"] = library.model.data
    return files


def write_export(
    library: Library, folder: Path, *, force: bool = False, inputs: Iterable[Path] = ()
) -> None:
    """Write the export, replacing an earlier one. Files of the user's own are left alone."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: give a folder to write the library into.")
    files = export_files(library)
    earlier = _read_checksums(folder)
    if not force:
        _refuse_to_lose_work(folder, files, earlier)
    digests = {(name, _digest(content)) for name, content in files.items()}
    # Until the last file is in place both exports count as ours, so a crash is mended by a rerun.
    _write_checksums(folder, earlier | digests)
    for name, content in files.items():
        if not (folder / name).is_file() or (folder / name).read_bytes() != content:
            write_atomically(folder / name, content)  # an unchanged file keeps its time, for make
    for name in {name for name, _ in earlier} - files.keys():
        if not name.endswith(".tflite"):  # it may be the very model that is being compiled
            (folder / name).unlink(missing_ok=True)
    _write_checksums(folder, digests)


def _refuse_to_lose_work(
    folder: Path, files: Mapping[str, bytes], earlier: set[tuple[str, str]]
) -> None:
    ours = {name for name, _ in earlier}
    at_risk = [CHECKSUMS] if (folder / CHECKSUMS).exists() and not earlier else []
    for name in sorted(ours | files.keys()):
        if not (folder / name).exists() or (name in ours and name in _MEANT_FOR_EDITING):
            continue
        content = (folder / name).read_bytes()
        forms = (content, content.replace(b"\r\n", b"\n"))  # git on Windows rewrites line ends
        if not any(form == files.get(name) or (name, _digest(form)) in earlier for form in forms):
            at_risk.append(name)
    if at_risk:
        listed = ", ".join(at_risk[:4]) + (" and more" if len(at_risk) > 4 else "")
        raise InputError(
            f"{folder} holds {listed}, which dse did not write or you have changed. "
            "Choose another folder, or add --force to replace them."
        )


def _read_checksums(folder: Path) -> set[tuple[str, str]]:
    if not (folder / CHECKSUMS).is_file():
        return set()
    lines = (folder / CHECKSUMS).read_text("utf-8", errors="replace").splitlines()
    entries = {(name, digest) for digest, _, name in (line.partition("  ") for line in lines)}
    if not any(name == "config.yaml" for name, _ in entries):
        return set()  # somebody else's list
    root = folder.resolve()
    return {entry for entry in entries if root in (root / entry[0]).resolve().parents}


def _write_checksums(folder: Path, entries: set[tuple[str, str]]) -> None:
    lines = [f"{digest}  {name}\n" for name, digest in sorted(entries)]
    write_atomically(folder / CHECKSUMS, "".join(lines))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

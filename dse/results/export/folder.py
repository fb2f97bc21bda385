"""Writing an export into a folder without harming what else is kept there."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from dse.errors import InputError
from dse.results.export.config_file import dump_config
from dse.results.export.exported import (
    Exported,
    checksums_of,
    forms_of,
    is_marked,
    libraries_in,
    listed,
)
from dse.results.export.image import loader_files
from dse.results.export.library import Library
from dse.results.export.paths import USUAL, Paths
from dse.results.export.project_files import project_files
from dse_base.files import is_among, protect_inputs
from dse_base.transaction import transaction


def write_export(
    library: Library, folder: Path, *, force: bool = False, inputs: Iterable[Path] = ()
) -> Paths:
    """Write the export, and replace an earlier one of the same name, all or nothing.

    `force` replaces files of the user's that are in the way, but never one of `inputs` or of
    another library. The result says where the README and the config file went.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: give a folder to write the library into.")
    inputs = list(inputs)
    with transaction(folder) as change:
        earlier, others = _place(folder, library.name)
        paths = earlier.paths
        files = export_files(library, paths)
        _keep_model(library, earlier, files, inputs)
        files[paths.checksums] = checksums_of(files)
        stale = _stale(earlier, files)
        _refuse_clashes(library.name, files, others)
        _refuse_obstacles(folder, files)
        _protect_inputs(earlier, files, stale, inputs)
        if not force:
            _refuse_to_lose_work(earlier, files, stale)
        change.commit({**files, **dict.fromkeys(stale)})
    return paths


def export_files(library: Library, paths: Paths) -> dict[str, bytes]:
    """Every file of an export but the list of them, by its path in the folder."""
    from dse.results.export.lifecycle import draw_lifecycle  # matplotlib is slow to import

    texts = {**library.sources, **library.selftest, **project_files(library, paths)}
    texts[paths.config] = dump_config(library, paths.config)
    files = {name: text.encode() for name, text in texts.items()}
    files[paths.picture] = draw_lifecycle(library)
    if library.image:
        files[f"{library.name}.bin"] = library.image
        files |= {name: text.encode() for name, text in loader_files(library).items()}
    model = library.model
    if model.converted or model.compressed or model.parameters is not None:
        files[f"{library.name}.tflite"] = library.model.data
    return files


def _place(folder: Path, name: str) -> tuple[Exported, list[Exported]]:
    """The export to replace, which may have no files, and the libraries that stay."""
    found = libraries_in(folder)
    others = [library for library in found if library.name != name]
    if len(others) < len(found):
        return next(library for library in found if library.name == name), others
    paths = Paths.beside_another(name) if any(each.paths.usual for each in others) else USUAL
    return listed(folder, paths) or Exported(folder, name, paths, frozenset()), others


def _keep_model(
    library: Library, earlier: Exported, files: dict[str, bytes], inputs: Sequence[Path]
) -> None:
    """The export's own .tflite stays a part of it, and an input never becomes one."""
    file, data = f"{library.name}.tflite", library.model.data
    path = earlier.folder / file
    if earlier.is_unchanged(file):
        if path.read_bytes() == data or is_among(path, inputs):
            files.setdefault(file, path.read_bytes())
    elif is_among(path, inputs) and path.read_bytes() == data:
        files.pop(file, None)


def _stale(earlier: Exported, files: Mapping[str, bytes]) -> list[str]:
    """What dse wrote before and writes no longer. Any other file under such a name stays."""
    return [
        file
        for file in sorted(earlier.files - files.keys())
        if earlier.is_unchanged(file) or is_marked(earlier.folder / file)
    ]


def _refuse_clashes(name: str, files: Iterable[str], others: Sequence[Exported]) -> None:
    """Letter case tells neither macros apart nor, on some systems, files."""
    wanted = {file.lower() for file in files}
    for other in others:
        if shared := sorted(file for file in other.files if file.lower() in wanted):
            raise InputError(
                f"{other.folder} holds the library {other.name}, and one named {name} would clash "
                f"with its {shared[0]}. Give another --name, or choose another folder."
            )


def _refuse_obstacles(folder: Path, files: Iterable[str]) -> None:
    for path in (folder / file for file in files):
        parent = path.parent
        if path.exists() and not path.is_file():
            problem = f"{path} is not a file"
        elif parent != folder and (parent.is_symlink() or parent.is_file()):
            problem = f"{parent} is not a plain folder"
        else:
            continue
        raise InputError(
            f"{problem}, and the library needs that name. Move it, or choose another folder."
        )


def _protect_inputs(
    earlier: Exported, files: Mapping[str, bytes], stale: Sequence[str], inputs: Sequence[Path]
) -> None:
    folder = earlier.folder
    at_risk = [file for file in files if files[file] not in forms_of(folder / file)[:1]]
    at_risk += stale
    if earlier.listing or is_marked(earlier.config):  # a rebuild in place reads and rewrites it
        at_risk = [file for file in at_risk if file != earlier.paths.config]
    named = [path for path in inputs if not path.is_dir()]
    protect_inputs((folder / file for file in at_risk), named)
    # An export may lie inside a folder of data, and its files do not become data by that.
    protect_inputs((folder / file for file in at_risk if not _is_ours(earlier, file)), inputs)


def _refuse_to_lose_work(
    earlier: Exported, files: Mapping[str, bytes], stale: Sequence[str]
) -> None:
    folder, checksums = earlier.folder, earlier.paths.checksums
    at_risk = [
        file
        for file in sorted([*files, *stale], key=lambda file: (file != checksums, file))
        if (folder / file).exists()
        and not _is_ours(earlier, file)
        and files.get(file) not in forms_of(folder / file)
    ]
    if at_risk:
        names = ", ".join(at_risk[:4]) + (" and more" if len(at_risk) > 4 else "")
        raise InputError(
            f"{folder} holds {names}, which dse did not write or you have changed. "
            "Choose another folder, or add --force to replace them."
        )


def _is_ours(earlier: Exported, file: str) -> bool:
    """The config file is meant for editing, so it counts whatever it holds."""
    if file in (earlier.paths.checksums, earlier.paths.config):
        return bool(earlier.listing)
    return earlier.is_unchanged(file)

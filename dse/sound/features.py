"""`dse features`: the device's own features, to train on."""

import io
import os
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from codegen.graph import Array
from dse.data.reading import Reading
from dse.data.recordings import require_recordings
from dse.errors import InputError
from dse.forms import identify
from dse.models.heard import features_of
from dse.oracle.hearing import Listener
from dse_base.files import protect_inputs, write_atomically
from dse_base.sound import AnyFrontEnd, front_end_of, preset_names

_HOPS_AT_ONCE = 512


def load_front_end(given: Any) -> AnyFrontEnd:
    """It also takes a manifest, and an export's folder."""
    path = Path(given).expanduser() if isinstance(given, str | Path) else None
    if path and path.suffix.lower() == ".json":
        return front_end_of(identify(path).options["front_end"])
    is_export = path and str(given) not in preset_names() and (path / "config.yaml").is_file()
    return front_end_of(path / "config.yaml" if path and is_export else given)


def features(front_end: Any, sound: str | Path | Array) -> Array:
    """Returns a row of features for each hop of a recording, or of samples at the right rate.

    Samples are int16, or floats from −1 to 1. Silence fills up the last hop.
    """
    chosen, reading = load_front_end(front_end), Reading()
    if isinstance(sound, str | Path):
        if not (file := Path(sound).expanduser()).is_file():
            raise InputError(f"{file} is no file. Give one WAV or FLAC recording.")
        rows = features_of(chosen, file, reading)
        for note in reading.notes:
            warnings.warn(note, stacklevel=2)
        return rows
    samples, listen = _as_int16(np.asarray(sound)), Listener(chosen)
    samples = np.pad(samples, (0, -len(samples) % chosen.hop))
    cuts = range(_HOPS_AT_ONCE * chosen.hop, len(samples), _HOPS_AT_ONCE * chosen.hop)
    return np.concatenate([listen(block).features for block in np.split(samples, cuts)])


def _as_int16(samples: Array) -> Array:
    is_float = samples.dtype.kind == "f"
    if samples.ndim != 1 or not samples.size or samples.dtype.kind not in "if":
        raise InputError(f"The samples are {samples.dtype} {samples.shape}. Give one row of sound.")
    if not np.abs(samples.astype(np.float64)).max() <= (2 if is_float else 32768):
        raise InputError("The samples are too large. Give int16, or floats from -1 to 1.")
    return np.rint(samples * (32768.0 if is_float else 1)).clip(-32768, 32767).astype(np.int16)


def write_features(
    front_end: AnyFrontEnd, sounds: Sequence[Path], out: Path, force: bool, reading: Reading
) -> int:
    """Writes one .npy, an .npz with an array for each recording, or a folder of .npy files.

    Returns the number of recordings.
    """
    names, suffix = dict(_named(sounds, reading)), out.suffix.lower()
    if suffix == ".npy" and len(names) > 1:
        raise InputError(
            f"{out} holds one recording of these {len(names):,}. Name an .npz or a folder."
        )
    is_file = suffix in (".npy", ".npz")
    targets = [out] if is_file else [out / f"{name}.npy" for name in names]
    protect_inputs(targets, names.values())
    if not force and (taken := next((target for target in targets if target.exists()), None)):
        raise InputError(f"{taken} exists. Add --force to replace it, or name another with -o.")
    arrays = ((name, features_of(front_end, file, reading)) for name, file in names.items())
    if suffix == ".npz":
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, rows in arrays:
                archive.writestr(f"{name}.npy", _saved(rows))
        write_atomically(out, packed.getvalue())
    else:
        for target, (_, rows) in zip(targets, arrays, strict=True):
            write_atomically(target, _saved(rows))
    return len(names)


def _named(sounds: Sequence[Path], reading: Reading) -> Iterator[tuple[str, Path]]:
    """A recording is named by its place below the folder that holds them all."""
    files = [file.absolute() for file in require_recordings(sounds, reading)]
    root = os.path.commonpath([p.absolute() if p.is_dir() else p.absolute().parent for p in sounds])
    stems = Counter(file.with_suffix("") for file in files)
    for file in files:
        is_alone = stems[file.with_suffix("")] == 1
        yield (file.with_suffix("") if is_alone else file).relative_to(root).as_posix(), file


def _saved(rows: Array) -> bytes:
    np.save(stream := io.BytesIO(), rows)
    return stream.getvalue()

"""Where a converted model may be written."""

from pathlib import Path

from dse.convert.writing import DESCRIPTION
from dse.errors import InputError
from dse_base.files import is_among, real_path, write_atomically


def keep(converted: bytes, out: Path) -> None:
    """Write it, unless that would replace anything else."""
    if real_path(out).exists() and real_path(out).read_bytes() != converted:
        raise InputError(f"{out} exists. Give -o another name, or remove that file.")
    write_atomically(out, converted)


def check_destination(out: Path, model: Path, force: bool) -> None:
    if out.is_dir() or out.suffix.lower() != ".tflite":
        raise InputError(
            f"-o names the file to write, such as {model.stem}-int8.tflite; not {out}."
        )
    if is_among(out, [model]):
        raise InputError(f"{out} is the model itself. Give -o another name.")
    there = real_path(out)
    if not force and there.exists() and DESCRIPTION.encode() not in there.read_bytes():
        raise InputError(
            f"{out} exists, and dse convert did not write it. Add --force to replace it."
        )

"""Decides what kind of model a file is, by its content. Every command asks here."""

import struct
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from dse.errors import InputError
from dse.forms.c_array import model_in
from dse.forms.manifest import read_manifest
from dse_base.text import decode

MAX_FILE_BYTES = 1 << 30
SUFFIXES = (".tflite", ".onnx", ".pt2", ".keras", ".h5", ".hdf5", ".c", ".cc", ".cpp", ".h", ".hpp")
"""Those that models usually have. They serve only to improve messages."""

_KINDS = "a .tflite, .onnx, .pt2, .keras or .h5 file, or C source with a .tflite in an array"
_CHECKPOINTS = (".pt", ".pth", ".ckpt", ".safetensors")
_HDF5, _HEAD_BYTES, _MOST_TENSORS = b"\x89HDF\r\n\x1a\n", 4096, 80_000


class Form(Enum):
    QUANTIZED = auto()
    """A .tflite that the compiler takes as it is."""
    FLOAT = auto()
    """A .tflite in float, or in TensorFlow 1's uint8."""
    DYNAMIC_RANGE = auto()
    """A .tflite with int8 weights between float activations."""
    ONNX = auto()
    PYTORCH = auto()
    KERAS = auto()


@dataclass(frozen=True)
class ModelFile:
    path: Path
    form: Form
    tflite: bytes | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """The input options that a manifest sets."""

    @classmethod
    def of_tflite(cls, data: bytes, path: Path = Path("the model")) -> "ModelFile":
        return cls(path, _form_of_tflite(data), data)

    def needs_conversion(self, calibrated: bool = False) -> bool:
        """A dynamic-range model is converted only for a user who gives calibration data."""
        return calibrated if self.form is Form.DYNAMIC_RANGE else self.form is not Form.QUANTIZED


def identify(path: Path, *, in_manifest: bool = False) -> ModelFile:
    """Refuses what is no model that dse reads, and says how to get one."""
    head, suffix = _head_of(path), path.suffix.lower()
    if head[4:8] == b"TFL3":
        return ModelFile.of_tflite(path.read_bytes(), path)
    if suffix == ".json" and not in_manifest:
        model, options = read_manifest(path)
        return replace(identify(model, in_manifest=True), options=options)
    if head.startswith(_HDF5):
        return ModelFile(path, Form.KERAS)
    if head.startswith(b"PK") or suffix in (".pt2", ".keras"):
        return ModelFile(path, _form_of_archive(path))
    if suffix in _CHECKPOINTS:
        raise _checkpoint(path)
    if suffix == ".pb":
        raise _saved_model(path)
    # ONNX has no mark, but its first field is a small version number.
    if suffix == ".onnx" or (head[0] == 8 and len(head) > 2 and head[2] in b"\x12\x28\x3a"):
        return ModelFile(path, Form.ONNX)
    is_wide = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    if (is_wide or b"\0" not in head) and (text := decode(path.read_bytes())):
        return ModelFile.of_tflite(model_in(text, str(path)), path)
    raise InputError(f"{path} is no model that dse knows, or it is damaged. Give {_KINDS}.")


def _head_of(path: Path) -> bytes:
    if (path / "saved_model.pb").is_file():
        raise _saved_model(path)
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. Give {_KINDS}.")
    if not 0 < path.stat().st_size <= MAX_FILE_BYTES:
        cause = "is over 1 GB" if path.stat().st_size else "is empty"
        raise InputError(f"{path} {cause}, so it is no model for a microcontroller.")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer. Fetch the model with git lfs pull.")
    return head


def _form_of_archive(path: Path) -> Form:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    except zipfile.BadZipFile:
        raise InputError(f"{path} is truncated or damaged. Save or copy it again.") from None
    names = {Path(member).name for member in members}
    if names & {"archive_format", "serialized_exported_program.json"}:
        return Form.PYTORCH
    if {"config.json", "metadata.json"} <= {*members}:
        return Form.KERAS
    if "data.pkl" in names:
        raise _checkpoint(path)
    inside = [m for m in members if m.endswith((".tflite", ".onnx")) or "tflite-model/" in m[:-1]]
    wanted = " or ".join(inside[:3]) or _KINDS
    raise InputError(f"{path} is an archive, and not a model. Unpack it, and give {wanted}.")


def _checkpoint(path: Path) -> InputError:
    return InputError(
        f"{path} is a checkpoint, not an exported model. Load it, then write one with: "
        'torch.export.save(torch.export.export(model.eval(), (example,)), "model.pt2")'
    )


def _saved_model(path: Path) -> InputError:
    return InputError(
        f'{path} is a TensorFlow graph. Save the Keras model with model.save("model.keras"), or '
        "write a float .tflite with tf.lite.TFLiteConverter.from_saved_model(FOLDER).convert()."
    )


def _form_of_tflite(data: bytes) -> Form:
    """A damaged file goes to the compiler, which says what is wrong with it."""
    import tflite

    try:
        model = tflite.Model.GetRootAs(data, 0)
        graph = model.Subgraphs(0)
        tensors = [graph.Tensors(i) for i in range(min(graph.TensorsLength(), _MOST_TENSORS))]
        stored = {t.Type() for t in tensors if model.Buffers(t.Buffer()).DataLength()}
        computed = {t.Type() for t in tensors if not model.Buffers(t.Buffer()).DataLength()}
    except (struct.error, AttributeError, IndexError, TypeError, ValueError):
        return Form.QUANTIZED
    kinds = tflite.TensorType
    if computed & {kinds.INT8, kinds.INT16}:
        return Form.QUANTIZED
    is_old = kinds.UINT8 in stored and kinds.UINT8 in computed
    is_float = kinds.FLOAT32 in stored or (
        kinds.FLOAT32 in computed and kinds.UINT8 not in computed
    )
    if not (is_old or is_float):
        return Form.QUANTIZED
    return Form.DYNAMIC_RANGE if kinds.INT8 in stored else Form.FLOAT

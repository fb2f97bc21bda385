"""`--input-shape`: gives the free sizes of a .tflite file's inputs their values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import codegen
from dse.errors import InputError
from dse.tflite.writer import Writer, serialize

InputShapes = Mapping[str, Sequence[int]]
"""Shapes go by input name. A model's only input with a free size may go by the name ""."""


def parse_shapes(texts: Iterable[str] | None) -> dict[str, tuple[int, ...]]:
    """Reads texts such as `1,100,3` or `audio=1x16000`."""
    shapes = {}
    for text in texts or ():
        name, _, sizes = text.rpartition("=")
        parts = re.split(r"\s*[,x×]\s*|\s+", sizes.strip("[]() "))
        if not all(part.isdecimal() and int(part) > 0 for part in parts):
            raise InputError(f"--input-shape cannot be {text!r}: write it like image=1,3,96,96.")
        shapes[name.strip()] = tuple(map(int, parts))
    return shapes


def with_input_shapes(model: bytes, shapes: InputShapes | None) -> bytes:
    """The file with these inputs fixed. The importer and the oracle work out the sizes inside."""
    if not shapes:
        return model
    codegen.describe(model)  # It refuses a damaged file, which the writer would trust.
    file = Writer.editing(model)
    tensors = [file.graph.tensors[index] for index in file.graph.inputs]
    inputs = {(tensor.name or b"").decode(errors="replace"): tensor for tensor in tensors}
    for name, shape in shapes.items():
        name = _full_name(name, inputs)
        stored = _signature(inputs[name])
        sizes = list(shape) if len(shape) != len(stored) - 1 else [1, *shape]
        fits = len(sizes) == len(stored) and all(
            old in (-1, new) and 0 < new < 2**31 for old, new in zip(stored, sizes, strict=True)
        )
        if not fits:
            pattern = ",".join("N" if size == -1 else str(size) for size in stored)
            cure = "Give your size for each N" if -1 in stored else "Leave out --input-shape"
            raise InputError(
                f"--input-shape cannot be {','.join(map(str, shape))}: "
                f"the shape of {name} is {pattern}. {cure}."
            )
        inputs[name].shape, inputs[name].shapeSignature = sizes, None
    return serialize(file.model)


def _signature(tensor: Any) -> list[int]:
    sizes = tensor.shape if tensor.shapeSignature is None else tensor.shapeSignature
    return [] if sizes is None else list(map(int, sizes))


def _full_name(name: str, inputs: Mapping[str, Any]) -> str:
    """TensorFlow stores Keras's `audio` as `serving_default_audio:0`."""
    if name:
        found = [
            full
            for full in inputs
            if re.fullmatch(rf"(serving_default_)?{re.escape(name)}(:0)?", full)
        ]
    else:
        found = [full for full, tensor in inputs.items() if -1 in _signature(tensor)[1:]] or [
            *inputs
        ]
    if name in inputs or len(found) == 1:
        return name if name in inputs else found[0]
    raise InputError(
        f"--input-shape must name one of the model's inputs, as NAME=SIZES: {', '.join(inputs)}."
    )

"""A framework's model as a file that `dse convert` reads."""

import copy
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from dse.convert import is_keras
from dse.errors import InputError
from dse_base.errors import DseError

Shapes = Sequence[tuple[int, ...]]


class Saved(NamedTuple):
    suffix: str
    content: bytes

    @contextmanager
    def as_file(self, name: str) -> Iterator[Path]:
        """A refusal does not name the file's folder, which is gone by the time that it is read."""
        with TemporaryDirectory() as folder:
            (path := Path(folder, name + self.suffix)).write_bytes(self.content)
            try:
                yield path
            except DseError as error:
                raise InputError(str(error).replace(str(path), name)) from None


def is_live(model: object) -> bool:
    """Whether it is a model of PyTorch or Keras, and no file yet."""
    return is_keras(model) or _is_torch(model)


def examples_for(model: Any, shapes: Shapes) -> tuple[Any, ...] | None:
    """Returns the arguments of one call, which only a PyTorch module does not know itself."""
    if not _is_torch(model) or not isinstance(model, (torch := sys.modules["torch"]).nn.Module):
        return None
    if (own := getattr(model, "example_input_array", None)) is not None:
        return tuple(each.cpu() for each in (own if isinstance(own, tuple | list) else [own]))
    if not shapes:
        raise InputError(
            "The shape of the model's input is not known. Add it to the experiment, as "
            "`input_shape: [1, 3, 96, 96]`."
        )
    twin = copy.deepcopy(model).cpu().eval()
    if all(shape[:1] == (1,) for shape in shapes):  # which may be the batch, or one channel
        with suppress(RuntimeError, ValueError), torch.no_grad():
            twin(*(batched := tuple(torch.zeros(1, *shape) for shape in shapes)))
            return batched
    examples = tuple(torch.zeros(s if s[:1] == (1,) else (1, *s)) for s in shapes)
    try:
        twin(*examples)
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"The model does not run on an input of {' and '.join(str(list(s)) for s in shapes)}: "
            f"{error}. If it takes another, set its `example_input_array` in build."
        ) from error
    return examples


def saved(model: Any, examples: tuple[Any, ...] | None) -> Saved:
    if isinstance(model, bytes):
        return Saved(".tflite" if model[4:8] == b"TFL3" else ".onnx", model)
    if isinstance(model, str | Path):
        return Saved(Path(model).suffix, Path(model).read_bytes())
    if hasattr(model, "SerializeToString"):
        return Saved(".onnx", model.SerializeToString())
    if not is_live(model):
        raise InputError(
            f"A {type(model).__name__} is no model. Return an nn.Module, a keras.Model, an ONNX "
            "model, or a model file's path or bytes."
        )
    with TemporaryDirectory() as folder:
        if is_keras(model):
            model.save(path := Path(folder, "model.keras"))
        else:
            export = sys.modules["torch"].export
            if examples:
                model = export.export(copy.deepcopy(model).cpu().eval(), examples)
            export.save(model, path := Path(folder, "model.pt2"))
        return Saved(path.suffix, path.read_bytes())


def _is_torch(model: object) -> bool:
    names = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    return "torch" in names and not is_keras(model)

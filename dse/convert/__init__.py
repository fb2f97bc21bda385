"""ONNX, PyTorch, Keras and float TFLite models to int8 TFLite.

    importer (from_onnx, from_torch, from_keras, from_tflite) → float Network → passes → calibration
    → scales → writing → accuracy → float_ports, where they bring it much closer

Importing this package is cheap: onnx, torch and LiteRT are loaded only when a model needs them.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dse.errors import NoResultError
from dse.forms import Form, ModelFile, identify

if TYPE_CHECKING:
    from dse.convert.conversion import Conversion
    from dse.convert.source import Source
    from dse.convert.states import StateOption
    from dse.data import ImageOptions

__all__ = ["convert"]

Shapes = Mapping[str, tuple[int, ...]]


def convert(
    model: Any,
    calibration: Any = None,
    *,
    example_inputs: Any = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] = (),
    images: "ImageOptions | None" = None,
    activations: str = "int8",
    state: "StateOption" = None,
    accept_loss: bool = False,
) -> "Conversion":
    """Quantise a model. The result's `tflite` is the file's bytes; bad input raises InputError.

    A conversion that ruins an output raises NoResultError.

    Args:
        model: a model's path, a float .tflite's bytes, a `keras.Model`, an `nn.Module`, or an
            `ExportedProgram`.
        calibration: typical inputs in the model's own layout, as paths or as arrays with the
            samples along the first axis: for several inputs a tuple, or a mapping by name.
        example_inputs: the arguments of one call, for an `nn.Module`.
        input_shapes: by input name, for free dimensions other than the batch.
        outputs: tensors at which to end the model, in place of its outputs.
        images: how image files become input values.
        activations: "int8" or "int16". Weights are int8 either way.
        state: "auto", or a mapping from each input that holds a state to the output that
            replaces it. The calibration data is then one sequence of the other inputs.
        accept_loss: return the result even if an output is ruined.
    """
    from dse.convert.conversion import quantize

    shapes = {name: tuple(shape) for name, shape in (input_shapes or {}).items()}
    outputs = [outputs] if isinstance(outputs, str) else outputs
    load_source = partial(loader_of(model, example_inputs), shapes, outputs)
    conversion = quantize(load_source, calibration, images, activations, state)
    if not accept_loss and (refusal := conversion.refusal()):
        raise NoResultError(refusal)
    return conversion


def is_keras(model: object) -> bool:
    return any(kind.__module__.startswith(("keras.", "tf_keras.")) for kind in type(model).__mro__)


def loader_of(model: Any, examples: Any) -> Callable[[Shapes, Sequence[str]], "Source"]:
    if isinstance(model, str | os.PathLike):
        model = identify(Path(model))
    elif isinstance(model, bytes):
        model = ModelFile.of_tflite(model)
    if not isinstance(model, ModelFile):
        if is_keras(model):
            from dse.convert.from_keras import load_keras

            return partial(load_keras, model)
        from dse.convert.from_torch import load_module

        return partial(load_module, model, examples)
    if model.tflite:
        from dse.convert.from_tflite import load_tflite

        return partial(load_tflite, model.tflite, str(model.path))
    if model.form is Form.KERAS:
        from dse.convert.from_keras import load_keras

        return partial(load_keras, model.path)
    if model.form is Form.PYTORCH:
        from dse.convert.from_torch import load_pt2

        return partial(load_pt2, model.path)
    from dse.convert.source import require

    require("onnx", "onnx")
    from dse.convert.from_onnx import load_onnx

    return partial(load_onnx, model.path)

"""ONNX, PyTorch and float TFLite models to int8 TFLite.

    importer (from_onnx, from_torch, from_tflite) → float Network → passes → calibration
    → scales → writing → accuracy → float_ports, where they bring it much closer

Importing this package is cheap: onnx, torch and LiteRT are loaded only when a model needs them.
"""

import os
import struct
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dse.errors import InputError, NoResultError

if TYPE_CHECKING:
    from dse.convert.conversion import Conversion
    from dse.convert.source import Source
    from dse.convert.states import StateOption
    from dse.data import ImageOptions

__all__ = ["convert", "needs_conversion"]

_CHECKPOINTS = (".pt", ".pth", ".ckpt", ".safetensors")
_TENSORFLOW = (".h5", ".keras", ".pb")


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
        model: the path of an .onnx, .pt2 or float .tflite file, an `nn.Module`, or an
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
    if isinstance(model, str | os.PathLike):
        load_source = partial(_load, Path(model), shapes, outputs)
    else:
        from dse.convert.from_torch import load_module

        load_source = partial(load_module, model, example_inputs, shapes, outputs)
    conversion = quantize(load_source, calibration, images, activations, state)
    if not accept_loss and (refusal := conversion.refusal()):
        raise NoResultError(refusal)
    return conversion


def needs_conversion(path: Path, calibrated: bool = False) -> bool:
    """Whether this file is for `convert`, which also says what to do with a checkpoint.

    A dynamic-range model is converted only for a user who gives calibration data.
    """
    if path.suffix.lower() in (".onnx", ".pt2", *_CHECKPOINTS, *_TENSORFLOW):
        return True
    import tflite

    from dse.convert.source import MAX_FILE_BYTES, MAX_NODES

    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES or not _is_tflite(path):
        return False
    try:
        model = tflite.Model.GetRootAs(path.read_bytes(), 0)
        graph = model.Subgraphs(0)
        tensors = [graph.Tensors(i) for i in range(min(graph.TensorsLength(), 4 * MAX_NODES))]
        stored = {t.Type() for t in tensors if model.Buffers(t.Buffer()).DataLength()}
        computed = {t.Type() for t in tensors if not model.Buffers(t.Buffer()).DataLength()}
    except (struct.error, AttributeError, IndexError, TypeError, ValueError):
        return False
    kinds = tflite.TensorType
    if computed & {kinds.INT8, kinds.INT16} or (kinds.INT8 in stored and not calibrated):
        return False
    if kinds.UINT8 in stored and kinds.UINT8 in computed:
        return True
    return kinds.FLOAT32 in stored or (kinds.FLOAT32 in computed and kinds.UINT8 not in computed)


def _is_tflite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8)[4:] == b"TFL3"


def _load(path: Path, shapes: Mapping[str, tuple[int, ...]], outputs: Sequence[str]) -> "Source":
    from dse.convert.source import check_file, require

    check_file(path)
    suffix = path.suffix.lower()
    if _is_tflite(path):
        from dse.convert.from_tflite import load_tflite

        return load_tflite(path, outputs, shapes)
    if suffix == ".onnx":
        require("onnx", "onnx")
        from dse.convert.from_onnx import load_onnx

        return load_onnx(path, shapes, outputs)
    if suffix == ".pt2":
        from dse.convert.from_torch import load_pt2

        return load_pt2(path, shapes, outputs)
    if suffix in _CHECKPOINTS:
        raise InputError(
            f"{path} is a checkpoint, not an exported model. Load it, then write one with: "
            'torch.export.save(torch.export.export(model.eval(), (example,)), "model.pt2")'
        )
    if suffix in _TENSORFLOW:
        raise InputError(f"{path} is a TensorFlow model. Save it as .tflite, in float or int8.")
    raise InputError(f"{path} is not an .onnx, .pt2 or .tflite model, or it is damaged.")

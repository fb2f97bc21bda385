"""A one-operator model with all that a kernel's test needs, as .npz and as a C header."""

import io
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from codegen import graph
from codegen.dtype import DType
from codegen.operators.checks import activation_range
from codegen.quantization import quantize_multiplier
from dse import oracle
from dse.errors import InputError
from dse.models.make.network import Network
from dse.models.make.sketch import Tensor
from dse.models.make.spec import OPERATORS, OperatorSpec
from dse.tflite.writer import pack_int4
from dse_base.files import protect_inputs
from dse_base.templates import package_templates
from dse_base.transaction import transaction

Arrays = dict[str, NDArray[Any]]

_MARK = "Written by dse models make"


def make_case(spec: OperatorSpec) -> tuple[bytes, Arrays]:
    """The .tflite file, and its data by name. Scalars have no axes."""
    net, result = spec.network()
    model = net.build(result)
    inputs = net.random_inputs(spec.seed)
    if spec.activation_type == "int16":
        # Noise hardly ever reaches the ends of so wide a range.
        for values in inputs:
            values.flat[-3:] = -32768, 32767, -32767
    arrays: Arrays = {}
    tensors = [*zip(("input", "input2"), net.inputs, inputs, strict=False)]
    tensors.append(("output", result, oracle.run(model, inputs).outputs[0]))
    for name, tensor, values in tensors:
        arrays[name] = values
        arrays[f"{name}_scale"] = np.array(tensor.scale, np.float32)
        arrays[f"{name}_zero_point"] = np.array(tensor.zero_point, np.int32)
    if spec.has_weights:
        arrays |= _weights(spec, net, result)
    numbers = _geometry(spec, result)
    if "activation" in OPERATORS[spec.operator]:
        code = getattr(tflite.ActivationFunctionType, spec.activation.upper())
        limits = activation_range(
            code, graph.Tensor(0, "", (), DType(result.dtype), result.scale, result.zero_point)
        )
        numbers |= dict(zip(("activation_min", "activation_max"), limits, strict=True))
    return model, arrays | {name: np.array(value, np.int32) for name, value in numbers.items()}


def write_case(spec: OperatorSpec, folder: Path, inputs: Iterable[Path] = ()) -> list[Path]:
    """Write NAME.tflite, NAME.npz and NAME.h. Only an earlier case of that name is replaced."""
    model, arrays = make_case(spec)
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    contents = {".tflite": model, ".npz": packed.getvalue(), ".h": _header(spec, arrays).encode()}
    files = {spec.name + suffix: content for suffix, content in contents.items()}
    paths = [folder / name for name in files]
    protect_inputs(paths, inputs)
    with transaction(folder) as change:
        ours = paths[-1].is_file() and _MARK.encode() in paths[-1].read_bytes()
        if not ours and (taken := [path for path in paths if path.exists()]):
            raise InputError(f"{taken[0]} is in the way. Choose another folder, or another name.")
        change.commit(files)
    return paths


def _weights(spec: OperatorSpec, net: Network, result: Tensor) -> Arrays:
    weights, bias, scales = net.parameters[result]
    scales = np.broadcast_to(scales, spec.channels)
    ratios = float(np.float32(net.inputs[0].scale)) * scales.astype(np.float64) / result.scale
    multipliers, shifts = np.array([quantize_multiplier(ratio) for ratio in ratios], np.int32).T
    packed = {"weights_packed": pack_int4(weights)} if spec.weight_type == "int4" else {}
    return packed | {
        "weights": weights,
        "weight_scales": scales,
        "bias": bias,
        "multipliers": multipliers,
        "shifts": shifts,
    }


def _geometry(spec: OperatorSpec, result: Tensor) -> dict[str, int]:
    keys = OPERATORS[spec.operator]
    numbers = {"groups": spec.groups} if "groups" in keys else {}
    if "kernel" not in keys:
        return numbers
    # A transposed convolution crops what a convolution from its output would pad.
    sizes = result.shape[1:3] if spec.operator == "TRANSPOSE_CONV" else spec.input_size
    for axis, (letter, edges) in enumerate((("h", ("top", "bottom")), ("w", ("left", "right")))):
        for key in sorted(keys & {"kernel", "stride", "dilation"}):
            numbers[f"{key}_{letter}"] = getattr(spec, key)[axis]
        for edge, size in zip(edges, spec.window.pads(axis, sizes[axis]), strict=True):
            numbers[f"pad_{edge}"] = size
    return numbers


def _header(spec: OperatorSpec, arrays: Arrays) -> str:
    def literals(values: NDArray[Any]) -> str:
        spell = "{:.8e}f".format if values.dtype.kind == "f" else str
        return "\n    ".join(textwrap.wrap(", ".join(map(spell, values.ravel().tolist())), 96))

    template = package_templates("dse.models.make", ".", literals=literals).get_template(
        "case.h.j2"
    )
    return template.render(spec=spec, arrays=arrays, mark=_MARK)

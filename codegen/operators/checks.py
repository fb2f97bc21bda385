"""The checks and conversions that importers share."""

import math
from collections.abc import Collection

import tflite

from codegen.dtype import QUANTIZED, SIGNED, STORABLE, DType
from codegen.graph import Tensor
from codegen.quantization import in_float32, quantize_multiplier, round_half_away
from dse_base.errors import DseError

Bounds = tuple[float | None, float | None]
RELU_BOUNDS: dict[str, Bounds] = {
    "RELU": (0.0, None),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
    "RELU_0_TO_1": (0.0, 1.0),
}
_FUSED_BOUNDS: dict[int, Bounds] = {
    tflite.ActivationFunctionType.NONE: (None, None),
    tflite.ActivationFunctionType.RELU: RELU_BOUNDS["RELU"],
    tflite.ActivationFunctionType.RELU_N1_TO_1: RELU_BOUNDS["RELU_N1_TO_1"],
    tflite.ActivationFunctionType.RELU6: RELU_BOUNDS["RELU6"],
}
NEW_SCALES = "give the float model to dse convert"
"""The cure for a scale that is out of range, which the same converter would only write again."""
_REQUANTIZE = {
    DType.FLOAT32: "give this file to dse convert, or quantise the whole model with a "
    "representative dataset",
    DType.INT16: "TFLite has this operator only on int8, so put a QUANTIZE on either side of it",
    DType.UINT8: "this is TensorFlow 1's scheme; dse convert turns it into int8",
}


class UnsupportedError(DseError):
    """This operator cannot be compiled; the message says why and what to do."""


def wrong_type(tensor: Tensor, wanted: Collection[DType]) -> UnsupportedError:
    """int8 stands for all the other types that would do."""
    wanted = {DType.INT8} if DType.INT8 in wanted else wanted
    cure = _REQUANTIZE.get(tensor.dtype, "quantise the whole model to int8")
    if tensor.dtype in SIGNED and DType.FLOAT32 in wanted and QUANTIZED.isdisjoint(wanted):
        cure = "it runs only in float, so put a DEQUANTIZE before it and a QUANTIZE after it"
    names = " or ".join(dtype for dtype in DType if dtype in wanted)
    return UnsupportedError(f"{tensor.name} is {tensor.dtype}, not {names}; {cure}")


def quantized(tensor: Tensor, dtypes: Collection[DType] = QUANTIZED) -> Tensor:
    """The tensor itself, if it has one of these types and one usable scale."""
    if tensor.dtype not in dtypes:
        raise wrong_type(tensor, dtypes)
    if tensor.channel_scales is not None:
        raise UnsupportedError(f"{tensor.name} has a scale for each channel; only weights may")
    low, high = tensor.limits
    # Keras masks attention with nearly the least float, which gives scales of 1e36.
    if not 0 < tensor.scale < 1e37 or not low <= tensor.zero_point <= high:
        raise UnsupportedError(f"{tensor.name} has no valid scale and zero point; {NEW_SCALES}")
    return tensor


def operands(*tensors: Tensor) -> tuple[Tensor, ...]:
    """The tensors themselves, if TFLite's integer arithmetic applies: all of one signed type.

    Which of those types an operator really takes is for its kernels to say.
    """
    dtype = quantized(tensors[0], SIGNED).dtype
    return tuple(quantized(tensor, [dtype]) for tensor in tensors)


def symmetric(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Checks as `operands` does, for TFLite's int16 arithmetic, which knows no zero point."""
    for tensor in operands(*tensors):
        if tensor.dtype is DType.INT16 and tensor.zero_point:
            raise UnsupportedError(
                f"{tensor.name} is int16 with zero point {tensor.zero_point}; "
                "put a QUANTIZE there that makes it symmetric"
            )
    return tensors


def largest_step(tensor: Tensor) -> int:
    """How far a value can lie from a zero point."""
    low, high = tensor.limits
    return high - low if tensor.dtype.size == 1 or tensor.zero_point else -low


def axis_of(tensor: Tensor, axis: int, new_axes: int = 0) -> int:
    """An axis counted from the front."""
    rank = len(tensor.shape) + new_axes
    if not -rank <= axis < rank:
        raise UnsupportedError(f"{tensor.name} has no axis {axis}; export the model again")
    return axis % rank


def require_shape(tensor: Tensor, shape: tuple[int, ...]) -> None:
    """Stored shapes are checked, never believed. Converters mix up the shapes () and (1,)."""
    if (tensor.shape or (1,)) != (shape or (1,)) or not tensor.size:
        raise UnsupportedError(
            f"{tensor.name} has the shape {tensor.shape}, which contradicts its options and "
            f"inputs: they give {shape}; export the model again"
        )


def movable(source: Tensor, output: Tensor) -> None:
    """Check the types of an operator that only copies values."""
    of_one_type(STORABLE, source, output)
    for tensor in (source, output):
        if tensor.dtype in QUANTIZED and tensor.scale:
            quantized(tensor)


def of_one_type(dtypes: Collection[DType], *tensors: Tensor) -> tuple[Tensor, ...]:
    """The tensors themselves, if all have the same one of these types."""
    for tensor in tensors:
        if tensor.dtype not in dtypes:
            raise wrong_type(tensor, dtypes)
        dtypes = [tensor.dtype]
    return tensors


def same_quantization(source: Tensor, output: Tensor) -> None:
    if (source.scale, source.zero_point) != (output.scale, output.zero_point):
        raise UnsupportedError(
            f"{source.name} and {output.name} must share a scale and zero point, as in TFLite; "
            "put a QUANTIZE between them"
        )


def require_quantization(output: Tensor, steps: int, zero_point: int) -> None:
    """Checks an output whose scale TFLite fixes at 1/`steps`."""
    if abs(output.scale * steps - 1) > 1e-3 or output.zero_point != zero_point:
        raise UnsupportedError(
            f"{output.name} must have the scale 1/{steps} and the zero point {zero_point}, "
            f"as in TFLite; {NEW_SCALES}"
        )


def scaling(real: float, largest: int = 255) -> tuple[int, int]:
    """The multiplier and exponent of `real`, if values up to `largest` do not overflow under it."""
    if math.isfinite(real):
        multiplier, exponent = quantize_multiplier(real)
        if largest << max(exponent, 0) < 2**31 - 2**16:
            return multiplier, exponent
    raise UnsupportedError(f"its scales multiply by {real:.3g}, which overflows; {NEW_SCALES}")


def fused_bounds(activation: int) -> Bounds:
    if activation not in _FUSED_BOUNDS:
        raise UnsupportedError("its fused activation is not a ReLU; make it an operator of its own")
    return _FUSED_BOUNDS[activation]


def activation_range(activation: int, output: Tensor) -> tuple[int, int]:
    """The clamp that a fused activation amounts to."""
    return stored_range(fused_bounds(activation), output)


def stored_range(bounds: Bounds, output: Tensor) -> tuple[int, int]:
    least, greatest = output.limits

    def code(bound: float | None, default: int) -> int:
        if bound is None:
            return default
        steps = round_half_away(in_float32(min(max(bound / output.scale, -(2**31)), 2**31)))
        return min(max(output.zero_point + steps, least), greatest)

    low, high = bounds
    return code(low, least), code(high, greatest)

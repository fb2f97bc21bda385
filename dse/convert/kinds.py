"""What the quantiser must know of each of TFLite's operators. One entry says it all."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Kind:
    values: Literal["computed", "within range", "picked", "rearranged"] = "computed"
    """What its output holds. `rearranged` is all the input's values and, padding aside, no others.
    With any but `computed`, the operands and the output share one scale and zero point."""
    weight_axis: int | None = None
    """The axis of the output channels in its weights, which are always input 1."""
    takes_activation: bool = False
    elementwise: bool = False
    compares: bool = False
    float_only: bool = False
    """It has no integer form that every runtime has."""
    among_int16: Literal["int16", "int8", "float"] = "int16"
    """The type in which it runs where the other activations are int16."""
    fixed_scales: Mapping[str, tuple[float, int]] = field(default_factory=dict)
    """The scale and zero point that its output must have in each type, whatever the data."""
    version: int = 2
    """The first version of the operator that has int8."""
    options: Mapping[str, str] = field(default_factory=dict)


_PROBABILITY, _SIGNED_UNIT, _UNIT_16 = (1 / 256, -128), (1 / 128, 0), (1 / 32768, 0)
_ENTRIES = {
    "CONV_2D": Kind(weight_axis=0, takes_activation=True, version=3),
    "DEPTHWISE_CONV_2D": Kind(weight_axis=3, takes_activation=True, version=3),
    "FULLY_CONNECTED": Kind(weight_axis=0, takes_activation=True, version=5),
    "TRANSPOSE_CONV": Kind(weight_axis=0, takes_activation=True, version=4),
    "ADD SUB MUL": Kind(takes_activation=True, elementwise=True),
    "RESHAPE": Kind("rearranged", version=1),
    "TRANSPOSE CONCATENATION REVERSE_V2 TILE BROADCAST_TO PAD MIRROR_PAD": Kind("rearranged"),
    "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND": Kind("rearranged"),
    "DEPTH_TO_SPACE SPACE_TO_DEPTH": Kind("rearranged", among_int16="float"),
    "SLICE STRIDED_SLICE GATHER GATHER_ND": Kind("picked"),
    "RESIZE_NEAREST_NEIGHBOR": Kind("picked", version=3),
    "RESIZE_BILINEAR": Kind("within range", version=3),
    "PADV2 MAX_POOL_2D AVERAGE_POOL_2D REDUCE_MAX REDUCE_MIN": Kind("within range"),
    "MAXIMUM MINIMUM": Kind("within range", elementwise=True),
    # AFFINE, CLIP and ERF are our own, and are written as other operators.
    "SQUARED_DIFFERENCE AFFINE CLIP ABS LOGICAL_AND LOGICAL_OR LOGICAL_NOT": Kind(elementwise=True),
    "LEAKY_RELU": Kind(elementwise=True, version=1),
    "PRELU": Kind(version=1),
    "HARD_SWISH ELU": Kind(elementwise=True, among_int16="float", version=1),
    "GELU": Kind(elementwise=True, among_int16="float"),
    "LOGISTIC": Kind(elementwise=True, fixed_scales={"int8": _PROBABILITY, "int16": _UNIT_16}),
    "TANH": Kind(elementwise=True, fixed_scales={"int8": _SIGNED_UNIT, "int16": _UNIT_16}),
    "SOFTMAX": Kind(fixed_scales={"int8": _PROBABILITY, "int16": _UNIT_16}),
    "LOG_SOFTMAX": Kind(among_int16="int8", fixed_scales={"int8": (16 / 256, 127)}),
    "L2_NORMALIZATION": Kind(among_int16="int8", fixed_scales={"int8": _SIGNED_UNIT}),
    "ARG_MAX ARG_MIN": Kind(among_int16="int8", options={"output_type": "int32"}),
    "LESS LESS_EQUAL GREATER GREATER_EQUAL EQUAL NOT_EQUAL": Kind(
        elementwise=True, float_only=True, compares=True
    ),
    "EXP LOG SQRT RSQRT SIN COS ERF FLOOR CEIL ROUND SIGN DIV POW FLOOR_DIV FLOOR_MOD SELECT_V2 "
    "CAST": Kind(elementwise=True, float_only=True),
}
KINDS: Mapping[str, Kind] = defaultdict(
    Kind, {name: kind for names, kind in _ENTRIES.items() for name in names.split()}
)


def _named(wanted: Callable[[Kind], bool]) -> frozenset[str]:
    return frozenset(name for name, kind in KINDS.items() if wanted(kind))


WEIGHT_AXIS = {name: k.weight_axis for name, k in KINDS.items() if k.weight_axis is not None}
MOVES = _named(lambda kind: kind.values in ("picked", "rearranged"))
KEEP_SCALE = _named(lambda kind: kind.values != "computed")
COMPARISONS = _named(lambda kind: kind.compares)
ELEMENTWISE = _named(lambda kind: kind.elementwise)


def in_float(activations: str) -> frozenset[str]:
    """Returns the operators that must run in float among activations of this type."""
    return _named(lambda k: k.float_only or (activations, k.among_int16) == ("int16", "float"))

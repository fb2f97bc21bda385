"""TFLite's operators, sorted by what the quantiser must know of them."""

# The axis of the output channels in each operator's weights, which are always input 1.
WEIGHT_AXIS = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0}
TAKES_ACTIVATION = frozenset({*WEIGHT_AXIS, "ADD", "SUB", "MUL"})

# Their output has all the input's values and, padding aside, no others.
REARRANGE = frozenset(
    {"RESHAPE", "TRANSPOSE", "CONCATENATION", "REVERSE_V2", "TILE", "BROADCAST_TO"}
    | {"PAD", "MIRROR_PAD", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"}
    | {"DEPTH_TO_SPACE", "SPACE_TO_DEPTH"}
)
MOVES = REARRANGE | {"SLICE", "STRIDED_SLICE", "GATHER", "GATHER_ND", "RESIZE_NEAREST_NEIGHBOR"}
# All their operands and their output share one scale and zero point.
KEEP_SCALE = MOVES | {
    *("PADV2", "RESIZE_BILINEAR", "MAX_POOL_2D", "AVERAGE_POOL_2D"),
    *("REDUCE_MAX", "REDUCE_MIN", "MAXIMUM", "MINIMUM"),
}

COMPARISONS = frozenset({"LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "EQUAL", "NOT_EQUAL"})
# They have no integer form that every runtime has. ERF is our own, and is spelt out.
FLOAT_ONLY = COMPARISONS | {
    *("EXP", "LOG", "SQRT", "RSQRT", "SIN", "COS", "ERF", "FLOOR", "CEIL", "ROUND", "SIGN"),
    *("DIV", "POW", "FLOOR_DIV", "FLOOR_MOD", "SELECT_V2", "CAST"),
}
ELEMENTWISE = FLOAT_ONLY | {
    *("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "AFFINE", "CLIP"),
    *("LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU", "ELU", "GELU", "ABS"),
    *("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT"),
}

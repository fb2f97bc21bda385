"""The most that a model may hold. Far above what fits a microcontroller, and quick to check."""

from math import prod

MAX_FILE_BYTES = 128 << 20
MAX_OPERATORS = 10_000
MAX_TENSORS = 50_000
MAX_LAYERS = 50_000
"""A SPLIT becomes a layer for each output, and a long CONCATENATION several."""
MAX_TENSOR_VALUES = 1 << 25
MAX_RANK = 6
MAX_SIDE = 1 << 18
"""The rows of an activation, counted over all its leading axes, or its columns."""
MAX_CONSTANT_VALUES = 1 << 27
"""A constant counts once for each operator that reads it, since each stores its own copy."""
MAX_FOLDING_STEPS = 1 << 26
"""The values gone through in computing all the operators whose inputs are constants."""


def size_problem(shape: tuple[int, ...]) -> str | None:
    if len(shape) > MAX_RANK:
        return f"has {len(shape)} dimensions; reshape it to at most {MAX_RANK}"
    if prod(shape) > MAX_TENSOR_VALUES:
        return (
            f"has {prod(shape):,} values, and the limit is {MAX_TENSOR_VALUES:,}; "
            "use a smaller model or input"
        )
    return None

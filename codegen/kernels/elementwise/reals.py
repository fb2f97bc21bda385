"""The work of the C in templates/reals.c.j2 and templates/fixed_point.c.j2."""

from codegen.cost.operations import (
    ALU,
    DIVIDE,
    FLOAT,
    HIGH_PRODUCT,
    LOOP,
    Operations,
)
from codegen.dtype import DType

# From the compiler's library, in which a division takes ten times as long.
_DOUBLE = 86 * ALU
_EXP, _LOG = 50 * _DOUBLE, 160 * _DOUBLE
_FUNCTIONS = {
    **dict.fromkeys(("SQRT", "RSQRT"), 25 * (LOOP + 7 * ALU)),
    **dict.fromkeys(("FLOOR", "CEIL", "ROUND"), 7 * _DOUBLE),
    **dict.fromkeys(("FLOOR_DIV", "FLOOR_MOD"), 16 * _DOUBLE),
    **dict.fromkeys(("EXP", "LOGISTIC", "ELU"), _EXP),
    **dict.fromkeys(("TANH", "GELU_BY_TANH"), _EXP + 21 * _DOUBLE),
    **dict.fromkeys(("SIN", "COS"), 210 * _DOUBLE),
    "LOG": _LOG,
    "POW": _EXP + _LOG,
    "GELU": _EXP + 730 * _DOUBLE,
}

RECIPROCAL = 7 * (HIGH_PRODUCT + 8 * ALU) + 3 * LOOP
INVERSE_ROOT = 21 * (HIGH_PRODUCT + 4 * ALU) + 5 * LOOP + 14 * ALU


def formula_work(name: str, dtype: DType) -> tuple[Operations, int]:
    """Returns the work for one value, and the bytes of code with those of the compiler's own
    library.
    """
    if dtype is not DType.FLOAT32:
        return (DIVIDE + 6 * ALU if "DIV" in name or "MOD" in name else 2 * ALU), 40
    if name in _FUNCTIONS:
        return _FUNCTIONS[name] + 2 * FLOAT, 200 if "SQRT" in name else 3600
    if name in ("ADD", "SUB", "MUL", "DIV"):
        # With the clamp.
        return 4 * FLOAT + 10 * ALU + (name == "DIV") * 2 * DIVIDE, 100
    return 2 * FLOAT + 6 * ALU, 80

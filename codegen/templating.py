"""The templates of the C, and the filters that write small Python values as C."""

import math
import re
from collections.abc import Callable, Sequence
from importlib.resources import files
from math import prod
from types import CodeType
from typing import Any

import jinja2
import numpy as np
from jinja2.bccache import Bucket

from codegen import asm
from codegen.graph import Array, Tensor, operator_label
from dse_base.templates import environment

_TEMPLATE_FOLDERS = ("emit/templates", "kernels/templates", "kernels")
C_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
WEIGHT_TABLE = re.compile(
    r"^(?P<prefix>\w+)_WEIGHTS_SECTION static const "
    r"(?=(?:\w+|union \{.*\}) (?:constants|weights)\b)",
    re.MULTILINE,
)
"""It matches the start of the table that holds a layer's weights, whatever its kernel."""


class _Compiled(jinja2.BytecodeCache):
    """Sizing and emitting fill the same templates, which are then compiled only once."""

    def __init__(self) -> None:
        self._code: dict[str, CodeType | None] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.code = self._code.get(bucket.key + bucket.checksum)

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key + bucket.checksum] = bucket.code


_COMPILED = _Compiled()


def c_templates(prefix: str, **filters: Callable[..., Any]) -> jinja2.Environment:
    """The caller gives the filters that write what is long: tables, assembly and comments."""

    def source(template: str) -> str | None:
        """Templates say model_ and MODEL_. Renaming them here spares the model's own names."""
        for folder in _TEMPLATE_FOLDERS:
            if (path := files("codegen") / folder / template).is_file():
                text = re.sub(r"\bmodel(?=_|\.[ch]\b)", prefix, path.read_text("utf-8"))
                return re.sub(r"\bMODEL_", f"{prefix.upper()}_", text)
        return None

    templates = environment(
        jinja2.FunctionLoader(source),
        ctype=ctype,
        dimensions=dimensions,
        enumerate=enumerate,
        flat_index=flat_index,
        intrinsic=asm.intrinsic,
        literal=literal,
        operator_label=operator_label,
        plus=plus,
        repeating=repeating,
        times=times,
        **filters,
    )
    templates.bytecode_cache = _COMPILED
    return templates


def ctype(tensor: Tensor) -> str:
    return tensor.dtype.c_name


def dimensions(tensor: Tensor) -> str:
    return "x".join(map(str, tensor.shape)) or "scalar"


def plus(number: int) -> str:
    return f" + {number}" if number > 0 else f" - {-number}" if number else ""


def times(number: int) -> str:
    return "" if number == 1 else f" * {number}"


def flat_index(shape: Sequence[int]) -> str:
    """An element's place, from loop counters i0, i1, ...; an axis of one is broadcast."""
    terms = [f"i{axis}{times(prod(shape[axis + 1 :]))}" for axis, n in enumerate(shape) if n > 1]
    return " + ".join(terms) or "0"


def repeating(constant: Tensor, output: Tensor) -> Array:
    """The values that a constant repeats, end to end, when it is broadcast over the output."""
    first = next(axis for axis, size in enumerate(constant.shape) if size > 1)
    values = np.asarray(constant.data).reshape(constant.shape[first:])
    return np.broadcast_to(values, output.shape[first:]).ravel()


def literal(value: float) -> str:
    """A Python float is written as a float32."""
    if not isinstance(value, float):
        return "INT64_MIN" if value == -(2**63) else str(int(value))
    if math.isfinite(value):
        return f"{np.float32(value)!s}f"
    return '__builtin_nanf("")' if math.isnan(value) else f"{'-' * (value < 0)}__builtin_inff()"

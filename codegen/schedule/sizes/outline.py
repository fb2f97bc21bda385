"""A file of C without its tables' values and its assembly's text, which is quick to make.

It comes from the very template that is emitted, so the two cannot drift apart.
"""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import jinja2
import numpy as np

from codegen.kernels import Kernel
from codegen.kernels.each_image import EachImage
from codegen.kernels.shared import Shared
from codegen.schedule.sizes.traits import Reading, read
from codegen.templating import C_COMMENT, WEIGHT_TABLE, c_templates, times
from dse_base.instruction_sets import InstructionSet

_BRANCHES = re.compile(
    r"^#if MODEL_(SIMD|THUMB)\n(.*?)(?:^#else\n(.*?))?^#endif\n", re.DOTALL | re.MULTILINE
)
_TABLE = re.compile(
    r"MODEL_WEIGHTS_SECTION static const (?:union \{ )?(\w+) \w+\[(\d*)\]"
    r".* = (?:VALUES\((\d+)\))?.*"
)
_ROUTINE = re.compile(
    r"^MODEL_(?:ASSEMBLY \w+|(SHARED_ASSEMBLY \w+))(.*?BYTES\((\d+), .*?)^\}",
    re.DOTALL | re.MULTILINE,
)


class Outline(NamedTuple):
    table_bytes: int
    weight_bytes: int
    """Those of the tables that `weights_region` moves."""
    routines: Mapping[str, int]
    """The bytes of each. Routines with one key are alike, and are in flash once."""
    c: Reading
    """The rest, whose size is up to the compiler."""


_OUTLINES: WeakKeyDictionary[Kernel[Any], dict[bool, Outline]] = WeakKeyDictionary()


def layer_outline(kernel: Kernel[Any], whole: bool) -> Outline:
    """Outlines a layer that runs whole, or that the schedule calls for some rows at a time."""
    known = _OUTLINES.setdefault(kernel, {})
    if whole not in known:
        known[whole] = _layer_outline(kernel, whole)
    return known[whole]


def _layer_outline(outer: Kernel[Any], whole: bool) -> Outline:
    kernel = outer.image if isinstance(outer, EachImage) else outer
    layer = kernel.layer
    buffers = {f"in{slot}": t for slot, t in enumerate(layer.inputs)} | {"out": layer.output}
    bounds = {"first_row": 0, "end_row": layer.output.rows} if whole else {}
    if kernel.work.mode != "patches":
        bounds["first_column"], bounds["end_column"] = kernel.work.strips[0]
    values = {
        "kernel": kernel,
        "layer": layer,
        "op": layer.op,
        "images": outer.layer.output.size // layer.output.size,
        "rowwise": layer.op.is_rowwise(layer),
        "addresses": [
            (name, f"(y){times(t.columns * t.channels)} + (x){times(t.channels)}")
            for name, t in buffers.items()
        ],
        "bounds": list(bounds.items()),
    }
    values |= dict.fromkeys(("title", "variant", "parameters", "strip_tables"), ())
    return _outline(kernel.template, values, kernel.target.instruction_set, bounds)


def shared_outline(piece: Shared, instruction_set: InstructionSet) -> Outline:
    return _shared_outline(piece.template, piece.name, piece.shape, instruction_set)


@lru_cache(maxsize=256)
def _shared_outline(template: str, name: str, shape: Any, instructions: InstructionSet) -> Outline:
    return _outline(template, {"name": name, "shape": shape}, instructions, {})


def _outline(
    template: str,
    values: Mapping[str, Any],
    instruction_set: InstructionSet,
    constants: Mapping[str, int],
) -> Outline:
    text = C_COMMENT.sub("", _templates().get_template(template).render(notice="", **values))
    built = {each.facts.switch for each in InstructionSet if instruction_set.includes(each)}
    text = _BRANCHES.sub(lambda found: found[2] if found[1] in built else found[3] or "", text)
    tables = [
        (in_words(_item_bytes(found[1]) * int(found[2] or found[3] or 0)), found[0])
        for found in _TABLE.finditer(text)
    ]
    routines = {name + code: in_words(int(size)) for name, code, size in _ROUTINE.findall(text)}
    return Outline(
        sum(nbytes for nbytes, _ in tables),
        sum(
            nbytes + 4 * ("ALIGNED" in line) for nbytes, line in tables if WEIGHT_TABLE.match(line)
        ),
        routines,
        read(_ROUTINE.sub("", _TABLE.sub("", text)), constants),
    )


def in_words(nbytes: int) -> int:
    """Rounds up, since whatever the linker puts next may start on a word."""
    return nbytes + -nbytes % 4


def _item_bytes(ctype: str) -> int:
    return 4 if ctype == "float" else int(re.sub(r"\D", "", ctype)) // 8


@cache
def _templates() -> jinja2.Environment:
    def counted(values: Any, nbytes: int = 4) -> str:
        return f"VALUES({np.size(values)})"

    return c_templates(
        "model",
        assembly_lines=lambda routine: [f"BYTES({routine.code_bytes}, {hash(routine.body)})"],
        comment=lambda text: "",
        facts=lambda layer: (),
        numbers=counted,
        words=counted,
    )

"""What GCC made of seeded builds. `python -m experiments.sizes` renews it."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import TypedDict

FILE_NAME = "measured.json"
ANY = "any"
"""The key of what holds for every form, level or operator."""


class Form(TypedDict):
    """The bytes of a file's compiled C are a sum over its traits, and a margin."""

    bytes_each: Mapping[str, Mapping[str, float]]
    """What each trait adds, by level."""
    margins: Mapping[str, float]
    """Each level's margin is a share of the sum and `MARGIN_BASE_BYTES` together."""
    routines: Mapping[str, list[str]]
    """The routines of libgcc and libc that its files call, by their work."""
    stack_bytes: Mapping[str, tuple[int, int]]
    """The stack at each level, when it runs whole and when in a stage. Its callees are included."""


class Machine(TypedDict):
    forms: Mapping[str, Form]
    members: Mapping[str, int]
    """The bytes of each object of libgcc and libc."""
    routines: Mapping[str, list[str]]
    """The members that each routine pulls in."""


Table = Mapping[str, Machine]
MARGIN_BASE_BYTES = 200


@cache
def table() -> Table:
    stored = json.loads((files(__package__) / FILE_NAME).read_text("utf-8"))
    machines: Table = stored["machines"]
    return machines

"""A history that moves on by some rows at each step. No file has this operator: passes make it."""

from dataclasses import dataclass

from codegen.graph import Operator


@dataclass(frozen=True, eq=False)
class Append(Operator):
    """Puts new rows at the end of a ring, and drops its oldest."""

"""How a kernel describes its work, with no word of what any of it costs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from codegen.asm import Routine
from codegen.cost.operations import Operations


class Calls(NamedTuple):
    routine: Routine
    times: float
    counts: Mapping[str, float]
    """What each loop count that the routine names comes to in one call."""


class Traffic(NamedTuple):
    """Bytes that are read from end to end, again and again."""

    nbytes: float
    passes: float
    cold_passes: float = 0
    """The passes before which other layers may have run."""
    working_set: float = 0
    """What the cache must hold for the other passes to hit, if not `nbytes`."""
    warm: bool = False
    """Even the first pass follows a read of the same bytes."""

    @property
    def held_bytes(self) -> float:
        return self.working_set or self.nbytes


class Effort(NamedTuple):
    compiled: Operations
    flash_bytes: int
    calls: Sequence[Calls] = ()
    code: Sequence[Traffic] = ()
    constants: Sequence[Traffic] = ()
    arena: Sequence[Traffic] = ()
    """What it reads of its scratch again and again. Only an M7 may wait for that."""

"""How the rows of a table make up samples of an input."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from dse_base.tensors import TensorSpec

# A table with a half or a third of a flat input's columns more likely lacks the others.
_LEAST_UNMARKED_STEPS = 4
_LEAST_RECORDINGS = 3


@dataclass(frozen=True)
class Layout:
    spec: TensorSpec

    @property
    def size(self) -> int:
        return math.prod(self.spec.shape)

    @property
    def is_flat(self) -> bool:
        return len(self._axes) == 1

    @property
    def whole_widths(self) -> list[int]:
        """The input's shape names these numbers of columns: a whole sample's, and a step's."""
        if len(self._axes) == 2:
            return [self.size, self._axes[0 if self.spec.channels_first else 1]]
        return [self.size]

    def takes_steps_of(self, width: int, lines: Sequence[int]) -> bool:
        """Says whether rows of this width, on these lines, can be the steps of a flat input."""
        if not self.is_flat or not width or self.size % width:
            return False
        steps = self.size // width
        if width == 1 or self.is_marked(width, lines):
            return True
        return steps >= _LEAST_UNMARKED_STEPS and (_recording_length(lines) or steps) >= steps

    def is_marked(self, width: int, lines: Sequence[int]) -> bool:
        """Says whether empty lines part the table into samples of this width."""
        return _are_samples(_blocks(lines), self.size // width)

    def advice(self, width: int) -> str:
        shapes = f"{self.size} columns, for a sample in each row"
        if not self.is_flat:
            steps = self.whole_widths[1:]
            return shapes + "".join(f", or {n} for a row at each step in time" for n in steps)
        if width and not self.size % width:
            return f"{shapes}, or an empty line after every {self.size // width} rows of steps"
        return f"{shapes}, or a number that divides {self.size} for a row at each step in time"

    @property
    def _axes(self) -> list[int]:
        return [n for n in self.spec.shape if n > 1]


def window_starts(lines: Sequence[int], steps: int) -> list[int]:
    """Returns each sample's first row. No sample spans two recordings."""
    blocks = _blocks(lines)
    if not _are_samples(blocks, steps) and (_recording_length(lines) or 0) < steps:
        blocks = [range(len(lines))]
    return [start for rows in blocks for start in range(rows.start, rows.stop - steps + 1, steps)]


def _blocks(lines: Sequence[int]) -> list[range]:
    """Returns the runs of rows between empty lines, comments and repeated headers."""
    gaps = [row for row in range(1, len(lines)) if lines[row] > lines[row - 1] + 1]
    return [range(*ends) for ends in pairwise([0, *gaps, len(lines)])]


def _are_samples(blocks: list[range], steps: int) -> bool:
    """A few may be cut short, as where a serial monitor was opened late."""
    whole = sum(len(block) == steps for block in blocks)
    return whole > 1 and 2 * whole > len(blocks)


def _recording_length(lines: Sequence[int]) -> int | None:
    """Returns the length of most blocks, unless the empty lines look like strays."""
    blocks = _blocks(lines)
    ((length, count),) = Counter(map(len, blocks)).most_common(1)
    return length if length > 1 and count >= _LEAST_RECORDINGS and 2 * count > len(blocks) else None

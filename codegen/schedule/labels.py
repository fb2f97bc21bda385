"""An arena that holds, in place of each byte, a label that says what was last written there."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from typing import NamedTuple


class Run(NamedTuple):
    """Bytes that are neighbours in the arena, and in what they belong to."""

    address: int
    nbytes: int
    owner: Hashable
    place: int = 0
    """The place of the first byte, within its owner."""

    @property
    def end(self) -> int:
        return self.address + self.nbytes

    @property
    def label(self) -> tuple[Hashable, int]:
        """The same for each of its bytes, so that the cost is by runs and not by bytes."""
        return self.owner, self.place - self.address


class Labels:
    def __init__(self) -> None:
        self._starts = [0]
        self._labels: list[tuple[Hashable, int]] = [(None, 0)]

    def write(self, run: Run) -> None:
        starts, labels, label, end = self._starts, self._labels, run.label, run.end
        if not run.nbytes:
            return
        first, last = bisect_left(starts, run.address), bisect_right(starts, end)
        pieces = [] if first and labels[first - 1] == label else [(run.address, label)]
        if labels[last - 1] != label:
            pieces.append((end, labels[last - 1]))
        starts[first:last] = [start for start, _ in pieces]
        labels[first:last] = [label for _, label in pieces]

    def holds(self, run: Run) -> bool:
        after = bisect_right(self._starts, run.address)
        unbroken = after == len(self._starts) or self._starts[after] >= run.end
        return not run.nbytes or (unbroken and self._labels[after - 1] == run.label)

    def runs(self, address: int, nbytes: int) -> list[Run]:
        """What some bytes hold."""
        end = address + nbytes
        first, last = bisect_right(self._starts, address), bisect_left(self._starts, end)
        edges = [address, *self._starts[first:last], end]
        pieces = zip(edges, edges[1:], self._labels[first - 1 : last], strict=False)
        return [Run(a, b - a, owner, shift + a) for a, b, (owner, shift) in pieces]

"""Shares of samples, with their 95% intervals. All figures are in percent, or its points."""

from dataclasses import dataclass
from math import sqrt
from typing import Self

from codegen.graph import Array

Z_95 = 1.959964


@dataclass(frozen=True)
class Share:
    right: int
    total: int

    @classmethod
    def of(cls, hits: Array) -> Self:
        return cls(int(hits.sum()), len(hits))

    @property
    def percent(self) -> float:
        return 100 * self.right / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, which holds for few samples and near 0 or 100."""
        right, total = self.right, self.total
        centre = (right + Z_95**2 / 2) / (total + Z_95**2)
        reach = Z_95 * sqrt(right * (total - right) / total + Z_95**2 / 4) / (total + Z_95**2)
        return max(100 * (centre - reach), 0), min(100 * (centre + reach), 100)


@dataclass(frozen=True)
class Loss:
    """How much less often one model is right than another, on the same samples."""

    points: float
    interval: tuple[float, float]

    @classmethod
    def between(cls, before: Array, after: Array) -> Self:
        """Only samples on which the two differ count, so it is narrower than either's own.

        The interval is Bonett and Price's for paired shares: Wald's, with one more of each kind.
        """
        lost, won, total = int((before & ~after).sum()), int((after & ~before).sum()), len(before)
        centre, changed = (lost - won) / (total + 2), (lost + won + 2) / (total + 2)
        reach = Z_95 * sqrt((changed - centre**2) / (total + 2))
        interval = max(100 * (centre - reach), -100), min(100 * (centre + reach), 100)
        return cls(100 * (lost - won) / total, interval)

    @classmethod
    def at_most(cls, agreement: Share) -> Self:
        """With no labels, every changed answer may be a wrong one."""
        low, high = agreement.interval
        return cls(100 - agreement.percent, (100 - high, 100 - low))

    @property
    def reach(self) -> float:
        return (self.interval[1] - self.interval[0]) / 2

"""How a rebuilt library compares with the one that its config.yaml came from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dse.compiling.planning import Planned
from dse.errors import InputError, NoResultError

LABELS = {"sram_bytes": "SRAM bytes", "flash_bytes": "flash bytes", "latency_ms": "predicted ms"}


@dataclass(frozen=True)
class Change:
    figure: str  # a key of LABELS
    before: float
    now: float

    @property
    def growth(self) -> float:
        return round(self.now / self.before - 1, 9) if self.before else 0.0


def changes_of(planned: Planned) -> tuple[Change, ...]:
    """The first release's cycles had no wait states, so its time is not compared."""
    stored, plan, chip = planned.stored, planned.plan, planned.chip
    before = stored.predicted
    if before is None:
        return ()
    changes = [
        Change("sram_bytes", before.sram_bytes, plan.sram_bytes),
        Change("flash_bytes", before.flash_bytes, plan.flash_bytes),
    ]
    if stored.target and before.cycles and not chip.untimed:
        before_ms = round(before.cycles / (stored.made_for.clock_hz or chip.clock_hz) * 1000, 6)
        changes.append(Change("latency_ms", before_ms, chip.latency_ms(round(plan.cycles))))
    return tuple(changes)


def parse_growth(value: str | float) -> float:
    """Text needs its percent sign, since 0.5 could be either. A number is a share."""
    share = math.nan
    if not isinstance(value, str):
        share = float(value)
    elif (text := value.strip()).endswith("%") or text == "0":
        digits = text.removesuffix("%").strip().replace(",", ".")
        share = float(digits) / 100 if digits.replace(".", "", 1).isdecimal() else math.nan
    if not 0 <= share < math.inf:
        raise InputError(f"--max-growth cannot be {value!r}: give a percentage, such as 5%.")
    return share


def check_growth(changes: Sequence[Change], allowed: float) -> None:
    if not changes:
        raise InputError(
            "--max-growth compares with the figures under `predicted` in an export's config.yaml: "
            "give such a file as --config."
        )
    lines = [
        f"  {LABELS[change.figure]}: {change.before:,.7g} to {change.now:,.7g}, "
        f"{change.growth:+.2%}"
        for change in changes
        if change.growth > allowed
    ]
    if lines:
        head = f"The library grew by more than {allowed * 100:g}%, so nothing was written:"
        cure = "To accept that, compile once without --max-growth, and keep the new config.yaml."
        raise NoResultError("\n".join([head, *lines, cure]))

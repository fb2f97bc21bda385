"""What a search tells whoever is watching it."""

import contextlib
import sys
from dataclasses import dataclass

from dse.results.runs.choosing import label_of
from dse.results.runs.leaderboard import EXACT, Row
from dse.tables import timing_text
from dse_base.text import printable
from dse_base.units import format_seconds, format_size


@dataclass(frozen=True)
class Status:
    stage: str  # "searching", "training" or "confirming"
    done: int
    total: int | None
    seconds_left: float | None
    front: tuple[Row, ...]
    is_choice: bool  # among several candidates, so that each trial has to name its own


class Progress:
    """Says nothing."""

    def say(self, message: str) -> None:
        """A remark, or an event on the farm."""

    def update(self, status: Status, finished: Row | None = None) -> None:
        """Called about once a second, and with each finished trial."""


class PlainProgress(Progress):
    """A line on standard error for each trial."""

    def say(self, message: str) -> None:
        with contextlib.suppress(OSError):  # a closed terminal or a full log must not end the run
            print(printable(message), file=sys.stderr, flush=True)

    def update(self, status: Status, finished: Row | None = None) -> None:
        if finished:
            self.say(
                f"[{count_text(status)}] {trial_text(finished, status)}; {outlook_text(status)}"
            )


def count_text(status: Status) -> str:
    return f"{status.done}/{status.total}" if status.total else str(status.done)


def outlook_text(status: Status) -> str:
    left = "" if status.seconds_left is None else f", {format_seconds(status.seconds_left)} left"
    return f"{len(status.front)} on the front{left}"


def trial_text(row: Row, status: Status) -> str:
    trial = f"trial {row['trial']}" + f", {label_of(row)}" * status.is_choice
    if row["state"] not in EXACT:
        return f"{trial}: {row['state']}: {row['error']}"
    figures = (
        f"{row['latency_ms']:.2f} ms {timing_text(row)}, SRAM {format_size(row['sram_bytes'])}"
    )
    if row["accuracy"] is not None:
        figures += f", flash {format_size(row['flash_bytes'])}, {row['accuracy']:.1f}% accurate"
    return f"{trial}: {figures}" + (f" ({row['error']})" if row["error"] else "")

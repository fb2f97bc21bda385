"""Showing a search on standard error: a live bar and front on a terminal, else plain lines."""

import contextlib
import sys
from collections.abc import Iterator

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from dse.results.runs.leaderboard import Row
from dse.study.progress import PlainProgress, Progress, Status, count_text, outlook_text, trial_text
from dse.tables import leaderboard_table
from dse_base.text import printable


@contextlib.contextmanager
def watch() -> Iterator[Progress]:
    console = Console(stderr=True, highlight=False)
    if not sys.stderr.isatty() or console.is_dumb_terminal:
        yield PlainProgress()
        return
    with Live(
        Spinner("dots", "planning, and starting the boards"), console=console, transient=True
    ) as live:
        yield LiveProgress(live)


class LiveProgress(Progress):
    def __init__(self, live: Live) -> None:
        self._live = live

    def say(self, message: str) -> None:
        self._live.console.print(Text(printable(message)), soft_wrap=True)

    def update(self, status: Status, finished: Row | None = None) -> None:
        if finished and finished["state"] in ("failed", "mismatch"):
            self.say(trial_text(finished, status))
        bar = Table.grid(padding=(0, 1))
        bar.add_row(
            Text(status.stage),
            ProgressBar(status.total, status.done, width=24),
            Text(f"{count_text(status)} trials, {outlook_text(status)}"),
        )
        room = max(self._live.console.height - 6, 2)
        front = status.front
        if len(front) > room:  # an even sample, with both ends
            front = tuple(front[round(i * (len(front) - 1) / (room - 1))] for i in range(room))
        table = leaderboard_table(front, candidates=status.is_choice) if front else ""
        rows = Text(table, no_wrap=True, overflow="crop")
        self._live.update(Group(rows, bar))

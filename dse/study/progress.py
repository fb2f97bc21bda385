"""What a search tells whoever is watching it."""

from dataclasses import dataclass

from dse.runs.leaderboard import Row


@dataclass(frozen=True)
class Status:
    stage: str  # "searching" or "confirming"
    done: int
    total: int | None
    seconds_left: float | None
    front: tuple[Row, ...]


class Progress:
    """Says nothing. The command line has a bar for terminals, and plain lines for logs."""

    def say(self, message: str) -> None:
        """A remark, or an event on the farm."""

    def update(self, status: Status, finished: Row | None = None) -> None:
        """Called about once a second, and with each finished trial."""

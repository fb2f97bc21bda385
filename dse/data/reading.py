"""What the readers of one dataset's files have in common."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from dse.data.arrays import Array
from dse.errors import InputError

Label = int | str | tuple[float, ...] | None  # a tuple holds a regression's real values
"""A class's number, or its name."""


@dataclass(frozen=True)
class Sample:
    arrays: list[Array]
    name: str
    label: Label = None


@dataclass
class Reading:
    """Gathers what the user should hear, and holds the files to one convention."""

    class_names: set[str] = field(default_factory=set)
    """The folders name these classes."""
    empty_classes: set[str] = field(default_factory=set)
    column_classes: set[str] = field(default_factory=set)
    """The tables name these."""
    _remarks: Counter[str] = field(default_factory=Counter)
    _conventions: dict[str, tuple[str, Path]] = field(default_factory=dict)

    def remark(self, text: str, count: int = 1) -> None:
        """`text` may end with `: #`, where the sum of its counts will stand."""
        if count:
            self._remarks[text] += count

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"{text.removesuffix('#')}{count:,}." if text.endswith(": #") else text
            for text, count in self._remarks.items()
        )

    def agree(self, fact: str, value: str, file: Path, cure: str) -> None:
        first, other = self._conventions.setdefault(fact, (value, file))
        if value != first:
            raise InputError(f"{file} has {value}, but {other} has {first}. {cure}")


def numbered(
    file: Path, columns: list[list[Array]], total: int, labels: list[Label] | None = None
) -> list[Sample]:
    """`columns` has the first of the file's `total` samples, for each input."""
    return [
        Sample(
            list(row),
            file.name if total == 1 else f"{file.name}[{n}]",
            labels[n] if labels else None,
        )
        for n, row in enumerate(zip(*columns, strict=True))
    ]


def check_equal_counts(counts: list[tuple[str, int]]) -> None:
    if len({count for _, count in counts}) > 1:
        listed = ", ".join(f"{source} has {count}" for source, count in counts)
        raise InputError(f"Every input needs the same number of samples, but {listed}.")

"""Matches the columns of a data set's tables by their titles."""

from dataclasses import dataclass, field
from pathlib import Path

from dse.data import titles
from dse.data.reading import Reading
from dse.data.sheet import Sheet
from dse.errors import InputError


@dataclass
class ColumnOrder:
    """The first table with titles sets the order of one input's columns."""

    _first: Path | None = None
    _names: list[str] = field(default_factory=list)
    _reordered: Path | None = None
    _untitled: Path | None = None

    @property
    def keys(self) -> list[str]:
        return [titles.key(name) for name in self._names]

    def arranged(self, sheet: Sheet, columns: list[int], reading: Reading) -> list[int]:
        names = [sheet.name(n) for n in columns]
        if not any(names):
            self._untitled = self._untitled or sheet.file
        elif self._first is None:
            self._first, self._names = sheet.file, names
        elif (keys := [titles.key(name) for name in names]) != self.keys:
            if sorted(keys) != sorted(self.keys) or len(set(keys)) < len(keys):
                raise InputError(
                    f"{sheet.file} has the columns {_listed(names, self._names)}, but "
                    f"{self._first} has {_listed(self._names, names)}. "
                    "Give the columns the same titles in every file, each title once."
                )
            by_key = dict(zip(keys, columns, strict=True))
            columns = [by_key[key] for key in self.keys]
            self._reordered = sheet.file
            order = f"{self._first} ({_listed(self._names, [])})"
            reading.remark(f"Tables whose columns were put in the order of {order}: #")
        if self._untitled and self._reordered:
            raise InputError(
                f"{self._untitled} has no titles, and {self._first} and {self._reordered} order "
                "their columns differently. Give it a header line with the same titles."
            )
        for column in columns:
            if sheet.units and (unit := sheet.units[column].strip("()[] ")):
                key = titles.key(sheet.name(column))
                cure = "Convert them to the unit that the model was trained on, and write it alike."
                reading.agree(f"unit of {key}", f"{key} in {unit}", sheet.file, cure)
        return columns


def _listed(names: list[str], others: list[str]) -> str:
    """Of a wide table, only the first titles that the other lacks are shown."""
    most, shared = 8, {titles.key(name) for name in others}
    own = [name for name in names if titles.key(name) not in shared]
    shown = names if len(names) <= most else (own or names)[:most]
    return ", ".join(map(repr, shown)) + ", ..." * (len(shown) < len(names))

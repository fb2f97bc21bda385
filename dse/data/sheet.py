"""The columns of a CSV file, however a logger, a script or a spreadsheet saved it."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from dse.data import notation, titles
from dse.data.arrays import Array
from dse.data.cells import Row, read_cells
from dse.data.header import Header, find_header
from dse.errors import InputError

_TOTAL = re.compile(r"(grand )?(total|sum|average|mean):?", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """Rows of equal length, without titles, comments, and empty rows and columns."""

    file: Path
    header: list[str] | None
    columns: list[tuple[str, ...]]
    lines: list[int]
    """Each row stands on this line of the file."""
    delimiter: str
    units: list[str] | None = None
    _parsed: dict[int, Array] = field(default_factory=dict)

    def name(self, column: int) -> str:
        """Returns the column's title, which is empty if it has none."""
        return self.header[column] if self.header else ""

    def title(self, column: int) -> str:
        """Returns what a message calls the column."""
        return repr(self.name(column)) if self.name(column) else str(column + 1)

    def holds_numbers(self, column: int) -> bool:
        return any(map(notation.is_number, self.columns[column]))

    def rough_numbers(self, column: int) -> Array:
        """Reads a column only to see what kind it is, and so refuses nothing. NaN fills gaps."""
        if column not in self._parsed:
            mark = self._decimal_mark(column) or "."
            self._parsed[column] = notation.parse(self.columns[column], mark)
        return self._parsed[column]

    def numbers(self, column: int) -> Array:
        cells = self.columns[column]
        if not self._decimal_mark(column):
            # Where commas or spaces separate the columns, a point does not group digits.
            marks = "," if self.delimiter in (",", " ") else ",."
            if (row := notation.first_doubtful(cells, marks)) is not None:
                cell = cells[row]
                raise InputError(
                    f"{self.file}, line {self.lines[row]}: the "
                    f"{'comma' if ',' in cell else 'point'} in {cell} may mark decimals or "
                    f"thousands. For decimals, write this one as {cell}0. For thousands, save "
                    "the numbers without grouping."
                )
        values = self.rough_numbers(column)
        for row in np.flatnonzero(~np.isfinite(values))[:1].tolist():
            raise InputError(
                f"{self.file}, line {self.lines[row]}: column {self.title(column)} "
                f"{f'holds {cells[row]!r}' if cells[row] else 'is empty'}. "
                "Give a number, or remove that line."
            )
        return values

    def _decimal_mark(self, column: int) -> str | None:
        """A column that does not show its mark takes the one that the others agree on."""
        shown = set(filter(None, self._shown_marks))
        return self._shown_marks[column] or (shown.pop() if len(shown) == 1 else None)

    @cached_property
    def _shown_marks(self) -> list[str | None]:
        return [notation.shown_decimal_mark(column) for column in self.columns]


def read_sheet(file: Path) -> Sheet:
    table = read_cells(file)
    header = find_header(file, table)
    body = _body(file, table.rows, header)
    names, first = header.titles or [], body[0]
    width = max(len(names), len(first.cells))
    for line, cells in body:
        if len(cells) > width:
            raise InputError(
                f"{file}, line {line}: it has {len(cells)} values, and line {first.line} has "
                f"{len(first.cells)}. Give every row the same columns."
            )
    columns = list(zip(*(cells + [""] * (width - len(cells)) for _, cells in body), strict=True))
    if len(names) == width - 1 and names[:1] not in ([], [""]) and _are_row_names(columns[0]):
        names = ["", *names]
    used = [n for n, column in enumerate(columns) if any(column)]

    def of_used(cells: list[str] | None) -> list[str] | None:
        return [cells[n] if n < len(cells) else "" for n in used] if cells else None

    lines = [row.line for row in body]
    return Sheet(
        file,
        of_used(names),
        [columns[n] for n in used],
        lines,
        table.delimiter,
        of_used(header.units),
    )


def _body(file: Path, rows: list[Row], header: Header) -> list[Row]:
    """Returns the rows of data. Logs that were joined repeat their header, which is left out."""
    keys = [titles.key(title) for title in header.titles or ()]
    body, openings = [], {title[:1].casefold() for title in header.titles or ()}
    # A header of numbers may well be equal to a row of data.
    in_words = not all(map(notation.is_number, header.titles or ()))
    for row in rows[header.start :]:
        if in_words and row.cells[0][:1].casefold() in openings:
            found = [titles.key(cell) for cell in row.cells]
            if found == keys:
                continue
            if sorted(found) == sorted(keys):
                raise InputError(
                    f"{file}, line {row.line}: the titles come again in another order. "
                    "Move this line and the rows below it to a file of their own."
                )
        if row.cells != header.units:
            body.append(row)
    if not body:
        raise InputError(f"{file} holds no rows of numbers. Save the samples as CSV.")
    line, last = body[-1]
    if len(body) > 1 and _TOTAL.fullmatch(last[0]) and all(c[0] != last[0] for _, c in body[:-1]):
        raise InputError(f"{file}, line {line}: a row of {last[0]!r} is no sample. Remove it.")
    return body


def _are_row_names(cells: tuple[str, ...]) -> bool:
    """R numbers its rows from 1, and its header has no cell for them."""
    return len(cells) > 1 and all(cell == str(n) for n, cell in enumerate(cells, 1))

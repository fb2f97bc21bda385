"""Finds where a table's data starts, and which of the rows above it give titles and units."""

import re
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

import numpy as np

from dse.data import notation, titles
from dse.data.arrays import Array
from dse.data.cells import Cells, Row
from dse.data.notation import is_number
from dse.errors import InputError

_ROWS_SAMPLED = 200
_MOST_HEADER_ROWS = 3
_MISSING = re.compile(r"nan|inf|n/?a|null|none|err(or)?|ovf|.* [-+]?[\d.,]+", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    start: int
    """This many rows stand above the data."""
    titles: list[str] | None = None
    units: list[str] | None = None


def find_header(file: Path, table: Cells) -> Header:
    rows = table.rows
    start = _first_row_of_numbers(file, rows)
    first = rows[start]
    above = _as_wide(rows[:start], first) or _as_wide(
        [row for row in table.comments if row.line < first.line and not _numbers_in(row)], first
    )
    below = rows[start + 1 : start + 1 + _ROWS_SAMPLED]
    names = [cells for cells in above if not _are_units(cells)] or above[:1]
    if not names:
        if not below or not _is_header_of_numbers(file, first, below):
            return Header(start)
        units = below[0].cells if _are_units(below[0].cells) else None
        return Header(start + 1 + bool(units), first.cells, units)
    # Of two rows of words, the lower has the titles, unless it repeats itself as units do.
    chosen = next((cells for cells in names if len(set(cells)) == len(cells)), names[0])
    lower = above[: above.index(chosen)]
    return Header(start, chosen, lower[-1] if lower else None)


def _first_row_of_numbers(file: Path, rows: list[Row]) -> int:
    """What stands above the first row that is as full of numbers as the rest is no data."""
    numeric = [n for n, row in enumerate(rows) if any(map(is_number, row.cells))]
    if not numeric:
        raise InputError(f"{file} holds no rows of numbers. Save the samples as CSV.")
    usual = mode(_numbers_in(rows[n]) for n in reversed(numeric[-_ROWS_SAMPLED:]))
    start = next(n for n in numeric if 2 * _numbers_in(rows[n]) > usual)
    if len(rows[start].cells) != len(rows[numeric[-1]].cells) or usual == 1:
        # A setting such as `Rate,100` may stand above the header of a narrow table.
        words = [n for n in range(start, min(numeric[-1], _ROWS_SAMPLED)) if n not in numeric]
        if words and all(not is_number(row.cells[0]) for row in rows[start : words[0]]):
            start = next(n for n in numeric if n > words[0])
    while start and _filled(rows[start - 1]) == _filled(rows[start]):
        if not any(map(_has_fraction, rows[start - 1].cells)):
            break
        start -= 1  # a damaged row, which is no header
    return start


def _as_wide(rows: list[Row], first: Row) -> list[list[str]]:
    """Returns the last of the rows that span the table, the lowest first."""
    width = _filled(first)
    found: list[list[str]] = []
    for row in rows[: -_MOST_HEADER_ROWS - 1 : -1]:
        if _filled(row) >= max(width - 1, min(width, 2)) or (not found and _are_units(row.cells)):
            found.append(row.cells)
        else:
            break
    lone_remark = len(found) == 1 and sum(map(bool, found[0])) < width - 1
    return [] if lone_remark else found


def _are_units(cells: list[str]) -> bool:
    return 2 * sum(map(titles.is_unit, cells)) > sum(bool(cell) and cell != "1" for cell in cells)


def _is_header_of_numbers(file: Path, first: Row, below: list[Row]) -> bool:
    """Wavelengths make such a header, and so does pandas where columns have no names."""
    if _are_units(below[0].cells) and not any(map(_has_fraction, below[0].cells)):
        return True
    body = [row.cells for row in below if len(row.cells) == len(first.cells)]
    if not body:
        return False
    columns = list(zip(*body, strict=True))
    places = [n for n, cell in enumerate(first.cells) if is_number(cell)]
    cells = [cell for n in places for cell in columns[n]]
    mark = notation.shown_decimal_mark(cells) or "."
    head = notation.parse([first.cells[n] for n in places], mark)
    steps = np.diff(head)
    ordered = bool((steps > 0).all() or (steps < 0).all())
    words = {n: cell for n, cell in enumerate(first.cells) if n not in places}
    known = (titles.is_label, titles.is_time, titles.is_identity)
    if any(kind(cell) and cell not in columns[n] for n, cell in words.items() for kind in known):
        return True
    values = notation.parse(cells, mark).reshape(len(places), -1).T
    if not ordered or not np.isfinite(values).all() or not np.isfinite(head).all():
        return False

    whole = not any(_has_fraction(first.cells[n]) for n in places)
    other_notation = whole and sum(map(_has_fraction, cells)) >= max(0.9 * len(cells), 1)
    far = len(body) > 2 and _lies_far_from(head, values)
    counts = whole and head.tolist() == list(range(len(head)))
    # A word over numbers is a title, unless the rest of its row looks like a damaged sample's.
    odd = counts or far or other_notation or (len(head) > 3 and _is_ramp(head))
    if odd and any(all(map(is_number, columns[n])) and _may_title(n, words[n]) for n in words):
        return True
    if len(head) > 2:
        if (counts and any(map(_has_fraction, cells))) or (other_notation and far):
            return True
        lone_ramp = _is_ramp(head) and len(head) + len(body) > 7 and not any(map(_is_ramp, values))
        doubtful = counts or far or lone_ramp or (other_notation and len(body) > 1)
    elif len(head) == 2:
        doubtful = counts or (other_notation and far)
    else:
        doubtful = other_notation and (counts or far)
    if doubtful:
        raise InputError(
            f"{file}, line {first.line}: its numbers may be the columns' titles, or a sample. "
            "If they are titles, remove the line. If they are a sample, put a line of titles "
            "above it, with a word for each column."
        )
    return False


def _may_title(column: int, cell: str) -> bool:
    """pandas leaves the title of its index empty."""
    return cell[:1].isalpha() and not _MISSING.fullmatch(cell) if cell else column == 0


def _lies_far_from(head: Array, values: Array) -> bool:
    """Says whether most values lie outside their columns' ranges by more than twice their width."""
    low, high = values.min(axis=0), values.max(axis=0)
    far = np.maximum(low - head, head - high) > 2 * (high - low)
    return bool((far & (high > low)).mean() > 0.75)


def _is_ramp(values: Array) -> bool:
    steps = np.diff(values)
    return bool(steps[0] and np.allclose(steps, steps[0]))


def _has_fraction(cell: str) -> bool:
    return is_number(cell) and ("." in cell or "," in cell)


def _numbers_in(row: Row) -> int:
    return sum(map(is_number, row.cells))


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))

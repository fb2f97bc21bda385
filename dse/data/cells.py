"""Splits a text file into rows of cells. Sample tables and price tables both start here."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from dse.data import titles
from dse.errors import InputError
from dse_base.text import decode

_DELIMITERS = ",;\t| "
_LINES_SAMPLED = 50
_CHARACTERS_SAMPLED = 20_000
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_SPREADSHEET_ERROR = re.compile(r"#(N/?[AVD]|[^\s,;]+[!?]|#+)")
_STARTS_AS_NUMBER = re.compile(r"[-+−]?[.,]?\d")
_LONE_NUMBER = re.compile(r'"?[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?"?\n')
_SPACED_DECIMAL_COMMAS = re.compile(r"\d,\d+ [-+]?\d+,\d")
_DIGIT = re.compile(r"\d")


class Row(NamedTuple):
    line: int
    cells: list[str]
    """The empty cells at the row's end are left out."""


@dataclass(frozen=True)
class Cells:
    """Every row of a file that holds something."""

    rows: list[Row]
    comments: list[Row]
    """These are split like rows, without their `#`, since numpy.savetxt writes its header so."""
    delimiter: str
    """It is empty where the file has one column."""


def read_cells(file: Path, is_comment: Callable[[str], bool] = lambda _: False) -> Cells:
    """`is_comment` knows a row that is commented out by what follows the `#` in its first cell."""
    text = None if file.suffix.lower() in _WORKBOOKS else decode(file.read_bytes())
    if text is None or "\0" in text:
        raise InputError(f"{file} is not a text file. Save the table as CSV.")
    lines = [line.strip(" \n") + "\n" for line in io.StringIO(text, newline=None)]
    hashed = {n: line for n, line in enumerate(lines, 1) if line.startswith("#")}
    plain = ["\n" if line.startswith("#") else line for line in lines]
    # Every row of data starts with # where the first column holds such labels as #1 and #2.
    delimiter = _delimiter(
        file, plain if any(map(_DIGIT.search, plain)) else [line.lstrip("# ") for line in lines]
    )
    try:
        rows = list(_split(plain, delimiter))
        # One by one, so that a stray quote in a comment swallows no other line.
        marked = [Row(n, row.cells) for n in hashed for row in _split([hashed[n]], delimiter)]
        marked = [row for row in marked if not is_comment(row.cells[0][1:])]
        kept = list(_rows_among(marked, rows, file))
        comments = [
            Row(n, row.cells)
            for n in sorted(hashed.keys() - {row.line for row in kept})
            for row in _split([hashed[n].lstrip("# ")], delimiter)
        ]
    except csv.Error as error:
        raise InputError(f"{file} is not a table ({error}). Save it again as CSV.") from None
    return Cells(sorted(rows + kept), comments, delimiter)


def _delimiter(file: Path, lines: list[str]) -> str:
    """CleverCSV judges the last lines, since titles and remarks stand above a table."""
    import clevercsv

    filled = [line for line in lines if line.strip(_DELIMITERS + "\n")]
    if not filled or _is_titled_column(filled):
        return ""
    count = min(_LINES_SAMPLED, _CHARACTERS_SAMPLED // len(filled[-1]) + 1)
    sample = "".join(filled[-count:])
    # What is quoted, and spaces that only align the columns, say nothing of the delimiter.
    sample = re.sub(r'"[^"]*"', "0", sample)
    sample = re.sub(r" ?([,;\t|]) ?", r"\1", re.sub(" +", " ", sample))
    # The library would split `1,5 2,5` at the commas, as that gives more columns.
    candidates = (
        _DELIMITERS.replace(",", "") if _SPACED_DECIMAL_COMMAS.search(sample) else _DELIMITERS
    )
    dialect = clevercsv.Detector().detect(sample, candidates, method="consistency")
    if dialect is None:
        raise InputError(
            f"{file}: it is not clear what separates its columns. Save it as CSV, with commas "
            "between the columns and the same columns in every row."
        )
    return dialect.delimiter or ""


def _is_titled_column(lines: list[str]) -> bool:
    """A lone title over lone numbers shows that neither its spaces nor their commas separate."""
    title = next((line for line in reversed(lines) if not _LONE_NUMBER.fullmatch(line)), None)
    if title is None or title == lines[-1]:
        return False
    return not re.search(r"[,;\t|]", title) and not _STARTS_AS_NUMBER.match(title)


def _split(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter or ";", skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(reader.line_num, cells)


def _rows_among(marked: list[Row], plain: list[Row], file: Path) -> Iterator[Row]:
    """Yields the lines that start with `#` and yet are rows of the table, not comments."""
    data = [row for row in plain if _count_digits(row.cells)]
    if not marked or not (usual := data or [row for row in marked if _count_digits(row.cells)]):
        return
    usual = usual[-_LINES_SAMPLED:]
    width = mode(len(row.cells) for row in usual)
    digits = min(_count_digits(row.cells[1:]) for row in usual if len(row.cells) == width)
    firsts = {row.cells[0] for row in plain}
    labelled = any(titles.is_label(row.cells[0]) for row in plain[:_LINES_SAMPLED])
    numeric = not labelled and bool(data) and bool(_STARTS_AS_NUMBER.match(data[-1].cells[0]))
    for row in marked:
        first, *others = row.cells
        name = first.lstrip("# ")
        if _SPREADSHEET_ERROR.fullmatch(first):
            if len(row.cells) == width and (name or others):
                yield row
        elif len(row.cells) != width or not others:
            continue
        elif first == "#":  # the title of a column that counts the rows
            if row.line < usual[0].line and not _count_digits(others) and _counts(usual):
                yield row
        elif numeric or _count_digits(others) < max(digits, 1) or (data and first[1] == " "):
            continue
        elif name in firsts:
            raise InputError(
                f"{file}, line {row.line}: {first!r} may be a name, or a row of {name!r} that is "
                f'commented out. Quote it ("{first}"), or put a space after the #.'
            )
        else:
            yield row


def _count_digits(cells: list[str]) -> int:
    """Returns how many of the cells hold a digit."""
    return sum(bool(_DIGIT.search(cell)) for cell in cells)


def _counts(rows: list[Row]) -> bool:
    return all(row.cells[0].lstrip("#").isdecimal() for row in rows)

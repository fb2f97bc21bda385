"""Reads numbers with decimal points or commas, and with or without marks between thousands."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from dse.data.arrays import Array

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
# A typeset minus, the full-width signs of Asian keyboards, and the marks that only group digits.
_SIGNS = {"−": "-", "\uff0d": "-", "\uff0e": "."}
_PLAIN = str.maketrans(_SIGNS | dict.fromkeys("'\u2019\xa0\u2009\u202f", ""))
_SPACED = re.compile(r"[-+]?[1-9]\d{0,2}( \d{3})+([.,]\d+)?")
# India groups by two digits above the thousands.
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9](\d{{0,2}}([{mark}]\d{{3}})*|\d?([{mark}]\d\d)+)[{mark}]\d{{3}}")
    for mark in ".,"
}
_OTHER = {".": ",", ",": "."}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _NUMBER.fullmatch(_plain(cell)))


def shown_decimal_mark(cells: Sequence[str]) -> str | None:
    """Returns the decimal mark of the first number that can be read in only one way."""
    for cell in cells:
        if ("." in cell or "," in cell) and is_number(cell):
            marks = re.sub(r"[^.,]", "", cell)
            last = marks[-1]
            if _GROUPED[last].fullmatch(_plain(cell)):
                if len(marks) > 1:
                    return _OTHER[last]
            elif marks.count(last) == 1:
                return last
    return None


def first_doubtful(cells: Sequence[str], marks: str) -> int | None:
    """Returns the place of the first number such as 1,234, whose mark may be either kind."""
    for place, cell in enumerate(cells):
        for mark in marks:
            if cell.count(mark) == 1 and _GROUPED[mark].fullmatch(cell.replace("−", "-")):
                return place
    return None


def parse(cells: Sequence[str], decimal_mark: str) -> Array:
    """A cell that holds no number becomes NaN."""
    if decimal_mark == "." and "_" not in "".join(cells):  # Python would read 1_2 as 12
        with suppress(ValueError):
            return np.array(cells, np.float64)
    return np.array([_parse(cell, decimal_mark) for cell in cells])


def _parse(cell: str, decimal_mark: str) -> float:
    whole, mark, fraction = _plain(cell).partition(decimal_mark)
    grouping = _OTHER[decimal_mark]
    if grouping in whole:
        if not _GROUPED[grouping].fullmatch(whole):
            return np.nan
        whole = whole.replace(grouping, "")
    try:
        return np.nan if "_" in cell else float(f"{whole}{'.' * bool(mark)}{fraction}")
    except ValueError:
        return np.nan


def _plain(cell: str) -> str:
    cell = cell.translate(_PLAIN)
    return cell.replace(" ", "") if _SPACED.fullmatch(cell) else cell

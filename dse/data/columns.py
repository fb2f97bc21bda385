"""Decides which columns of a table feed the model, which holds labels, and which are left out."""

import re
from dataclasses import dataclass

import numpy as np

from dse.data import titles
from dse.data.arrays import Array, describe
from dse.data.sheet import Sheet
from dse.data.windows import Layout
from dse.errors import InputError

# Fewer rows than this rise in even steps by chance.
_ROWS_OF_A_CLOCK = 5
_UNIX_TIME = 1e9
_WITH_UNIT = re.compile(r"[-+]?\d+([.,]\d+)? ?[^\d.,:/-]\D*\d?")


@dataclass(frozen=True)
class Roles:
    values: list[int]
    label: int | None
    label_is_guessed: bool = False


def find_roles(sheet: Sheet, layout: Layout, known: set[str]) -> Roles:
    """`known` has the keys of the titles that fed the model in earlier files."""
    everything = range(len(sheet.columns))
    labels = [n for n in everything if titles.is_label(sheet.name(n))]
    others = [n for n in everything if n not in labels and not titles.is_ignored(sheet.name(n))]
    counters = [n for n in others if _is_counter(sheet, n, others)]
    numeric = [n for n in others if n not in counters and sheet.holds_numbers(n)]
    words = [n for n in others if n not in counters and _may_name_classes(sheet, n)]
    label = labels[0] if labels else words[0] if len(words) == 1 else None

    plain = [n for n in numeric if not _is_spare(sheet.name(n))]
    choices = [Roles(columns, label, not labels) for columns in (numeric, plain)]
    if label is None and (classes := _lone_class_numbers(sheet, plain)) is not None:
        choices.append(Roles([n for n in plain if n != classes], classes, True))
    if known:
        named = [n for n in numeric if titles.key(sheet.name(n)) in known]
        if len(named) == len(known):
            return next((c for c in choices if c.values == named), Roles(named, label, not labels))
    for choice in choices:
        if len(choice.values) in layout.whole_widths:
            return choice

    # A feature that is missing must not be made up for by a time, or by the next row.
    fillers = [n for n in counters if sheet.holds_numbers(n)]
    if any(0 < width - len(numeric) <= len(fillers) for width in layout.whole_widths):
        raise _too_few(sheet, layout, numeric, fillers)
    for column in others:
        if column not in counters and all(map(_WITH_UNIT.fullmatch, sheet.columns[column])):
            raise InputError(
                f"{sheet.file}, line {sheet.lines[0]}: column {sheet.title(column)} holds "
                f"{sheet.columns[column][0]!r}. Give plain numbers, or title the column `unused`."
            )
    fitting = [c for c in choices if layout.takes_steps_of(len(c.values), sheet.lines)]
    if not fitting:
        raise InputError(
            f"{sheet.file} has {len(numeric)} columns of numbers, but the model's "
            f"{describe(layout.spec)}. Give {layout.advice(len(numeric))}. In a header, title a "
            "column of classes `label`, one of times `time`, and any other to leave out `unused`."
        )
    return _the_one_that_is_meant(sheet, layout, fitting)


def _too_few(sheet: Sheet, layout: Layout, numeric: list[int], fillers: list[int]) -> InputError:
    column = fillers[-1]
    words = "".join(c if c.isalnum() else " " for c in sheet.name(column)).split()
    title = "_".join([*words, "input"])
    return InputError(
        f"{sheet.file}: column {sheet.title(column)} holds times, ids or row numbers, and is left "
        f"out. That leaves {len(numeric)} of numbers, but the model's {describe(layout.spec)}. "
        f"Add the missing column. If the model does take column {sheet.title(column)}, title it "
        f"`{title}`{'' if sheet.header else ' in a header line'} to keep it."
    )


def _the_one_that_is_meant(sheet: Sheet, layout: Layout, fitting: list[Roles]) -> Roles:
    """Many widths divide a flat input, so its size cannot say whether a column is a channel."""
    marked = [c for c in fitting if layout.is_marked(len(c.values), sheet.lines)]
    widest, narrowest = (marked or fitting)[0], (marked or fitting)[-1]
    for column in sorted({*widest.values} - {*narrowest.values}):
        values = sheet.rough_numbers(column)
        stays = 2 * np.count_nonzero(np.diff(values)) < len(values)
        if stays or _is_spare(sheet.name(column)):
            raise InputError(
                f"{sheet.file}: the model's {describe(layout.spec)}, which may or may not take "
                f"column {sheet.title(column)}. In a header, title it `input` if it does, `label` "
                "if it holds classes, or else `unused`."
            )
    return widest


def _is_spare(title: str) -> bool:
    """Says whether a column of this name is left out where the table has too many."""
    kinds = (titles.may_be_counter, titles.is_identity, titles.is_flag)
    return not titles.is_input(title) and any(kind(title) for kind in kinds)


def _is_counter(sheet: Sheet, column: int, columns: list[int]) -> bool:
    """Says whether the column holds times, ids or row numbers."""
    title = sheet.name(column)
    if titles.is_input(title):
        return False
    if titles.is_time(title) or (sheet.header and not title and column == 0 and len(columns) > 1):
        return True
    if not sheet.holds_numbers(column):
        return titles.is_identity(title)
    values = sheet.rough_numbers(column)
    if titles.is_identity(title) and not (values[np.isfinite(values)] % 1).any():
        return True  # with fractions, `Id` is a current and `UV index` a measurement
    if titles.may_be_counter(title) and _rises(values):
        # A temperature may rise throughout too, but not in even steps.
        return _ticks(values) or (title != "T" and bool((np.diff(values) >= 0).all()))
    if column not in (columns[0], columns[-1]) or len(values) < _ROWS_OF_A_CLOCK:
        return False
    if values[0] >= _UNIX_TIME and _rises(values):
        return True
    counts = values[0] in (0, 1) and bool((np.diff(values) == 1).all())
    if not (counts if title else _ticks(values)) or titles.key(title) in ("x", "y", "z"):
        return False
    rest = (n for n in columns if n != column and sheet.holds_numbers(n))
    return any(not _ticks(np.abs(sheet.rough_numbers(n))) for n in rest)


def _rises(values: Array) -> bool:
    """A counter may stand still for a row, and start again where recordings were joined."""
    steps = np.diff(values)
    return bool((steps > 0).any() and (steps > 0).sum() >= 3 * (steps < 0).sum())


def _ticks(values: Array) -> bool:
    """Says whether the values rise in even steps, but for a clock's jitter and a few gaps."""
    steps = np.diff(values)
    usual = np.median(steps)
    return bool(usual > 0 and (np.abs(steps - usual) <= usual / 4).mean() >= 0.85)


def _may_name_classes(sheet: Sheet, column: int) -> bool:
    cells = sheet.columns[column]
    is_words = not any(cell[:1].isdigit() for cell in cells) and not sheet.holds_numbers(column)
    return is_words and not _is_spare(sheet.name(column))


def _lone_class_numbers(sheet: Sheet, columns: list[int]) -> int | None:
    """Returns the first or the last column, if only one of them can be classes."""
    if len(columns) < 2:
        return None
    keys = [titles.key(sheet.name(n)) for n in columns]
    if keys[-1] == "y" and "x" not in keys:
        return columns[-1]
    found = []
    for column in (columns[0], columns[-1]):
        values = sheet.rough_numbers(column)
        only_rises = len(values) > 1 and bool((np.diff(values) > 0).all())  # as a time does
        whole = np.isfinite(values).all() and not (values % 1).any() and values.min() >= 0
        if whole and not only_rises and not titles.is_input(sheet.name(column)):
            found.append(column)
    return found[0] if len(found) == 1 else None

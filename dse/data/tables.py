"""Turns a table into samples: one in each row, or a row for each step in time."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dse.data.arrays import describe
from dse.data.columns import Roles, find_roles
from dse.data.labels import check_against_folder, window_labels
from dse.data.matching import ColumnOrder
from dse.data.reading import Reading, Sample, numbered
from dse.data.series import from_reals
from dse.data.sheet import Sheet, read_sheet
from dse.data.windows import Layout, window_starts
from dse.errors import InputError
from dse_base.tensors import TensorSpec

SUFFIXES = {".csv", ".tsv"}


class TableReader:
    """Reads the tables of one input, and holds them to the same columns."""

    def __init__(self, spec: TensorSpec, reading: Reading) -> None:
        self._layout, self._reading, self._order = Layout(spec), reading, ColumnOrder()

    def read(self, file: Path, folder_label: str | None, limit: int | None) -> list[Sample]:
        sheet, spec, reading = read_sheet(file), self._layout.spec, self._reading
        roles = self._roles(sheet, folder_label)
        columns = self._order.arranged(sheet, roles.values, reading)
        values = np.stack([sheet.numbers(column) for column in columns], axis=1)

        steps = self._layout.size // len(columns)
        if not (starts := window_starts(sheet.lines, steps)):
            raise InputError(
                f"{file} has {len(values)} rows of {len(columns)} values, but the model's "
                f"{describe(spec)}, which takes {steps} such rows. Give a longer recording."
            )
        if self._layout.is_flat and steps > 1:
            shape = f"{len(columns)} of the input's values in each row"
            reading.agree(f"width of {spec.name}", shape, file, "Give them the same columns.")
            if len(columns) > 1:
                reading.remark(
                    f"Every {steps} rows of {len(columns)} columns are one sample, row after row."
                )
        reading.remark(
            "Rows at a table's end that are no whole window, and are left out: #",
            len(values) - len(starts) * steps,
        )
        windows = values[np.add.outer(starts[:limit], np.arange(steps))]
        if spec.channels_first and not self._layout.is_flat:
            windows = windows.swapaxes(1, 2)
        labels = None
        if roles.label is not None:
            labels = window_labels(sheet, roles.label, starts, steps, reading)
        return numbered(file, [from_reals(windows, spec, file, reading)], len(starts), labels)

    def _roles(self, sheet: Sheet, folder_label: str | None) -> Roles:
        roles, reading = find_roles(sheet, self._layout, set(self._order.keys)), self._reading
        if len(roles.values) not in self._layout.whole_widths or roles.label is not None:
            _check_commas_separate(sheet, roles)
        if (label := roles.label) is not None:
            if roles.label_is_guessed and folder_label is not None:
                check_against_folder(sheet, label, folder_label, reading)
                roles = replace(roles, label=None)
            elif roles.label_is_guessed or folder_label is not None:
                reading.remark(f"Column {sheet.title(label)} of the table is taken for its labels.")
        used = {*roles.values, roles.label}
        if unused := [sheet.title(n) for n in range(len(sheet.columns)) if n not in used]:
            reading.remark(f"Columns of the table that are left out: {', '.join(unused)}.")
        return roles


def _check_commas_separate(sheet: Sheet, roles: Roles) -> None:
    """Lines such as `3,25` are two whole numbers, or one with a decimal comma."""
    if sheet.header or sheet.delimiter != "," or len(sheet.columns) != 2:
        return
    wholes, fractions = sheet.columns
    both_used = len({*roles.values, roles.label} - {None}) == 2
    if both_used and all(
        cell.isdecimal() for cell in (*(w.lstrip("-") for w in wholes), *fractions)
    ):
        raise InputError(
            f"{sheet.file}, line {sheet.lines[0]}: {wholes[0]},{fractions[0]} may be one number "
            "or two. Put a line above it with a title for each column."
        )

"""Reads a table's column of labels."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from dse.data.reading import Label, Reading
from dse.data.sheet import Sheet
from dse.errors import InputError


def window_labels(
    sheet: Sheet, column: int, starts: list[int], steps: int, reading: Reading
) -> list[Label] | None:
    cells: list[Label] = list(sheet.columns[column])
    if "" in cells:
        line = sheet.lines[cells.index("")]
        reading.remark(f"{sheet.file} gives no labels, since line {line} has none.")
        return None
    if sheet.holds_numbers(column) and not any(str(cell).startswith("#") for cell in cells):
        values = sheet.numbers(column)
        if (values % 1).any():
            reading.remark(f"Column {sheet.title(column)} holds no class numbers.")
            return [(float(values[at + steps - 1]),) for at in starts]
        cells = [int(value) for value in values]
    else:
        cells = list(_spelt_alike(sheet.columns[column], reading))
    windows = [cells[at : at + steps] for at in starts]
    mixed = sum(len(set(window)) > 1 for window in windows)
    reading.remark("Windows that span several labels, and get the commonest: #", mixed)
    return [Counter(window).most_common(1)[0][0] if mixed else window[0] for window in windows]


def check_against_folder(sheet: Sheet, column: int, folder: str, reading: Reading) -> None:
    """A column that only looks like labels may repeat its folder's, or be the same everywhere."""
    found = {cell.casefold() for cell in sheet.columns[column]}
    if found == {folder.casefold()}:
        return
    title = sheet.title(column)
    cure = (
        "The folders name classes too. Title the column `label` if it holds the classes, or "
        "`unused` if the folders do."
    )
    if len(found) > 1:
        raise InputError(f"{sheet.file}: column {title} may hold labels. {cure}")
    reading.agree(
        "flag",
        f"{found.pop()!r} in its spare column",
        sheet.file,
        f"That is column {title}. {cure}",
    )


def _spelt_alike(names: Sequence[str], reading: Reading) -> Iterator[str]:
    """`Walk` and `walk.` are one class, spelt as most of the labels are."""

    def key(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold().rstrip(".")

    spellings = {key(name): name for name in reading.class_names | reading.column_classes}
    counts = Counter(names)
    # Capitals sort first, so a stray one must not renumber the classes.
    capitals = 2 * sum(name[:1].isupper() for name in names) > len(names)
    for name in sorted(counts, key=lambda name: (name[:1].isupper() != capitals, -counts[name])):
        if (usual := spellings.setdefault(key(name), name)) != name:
            reading.remark(f"The label {name!r} is taken for {usual!r}.")
    reading.column_classes |= {spellings[key(name)] for name in set(names)}
    return (spellings[key(name)] for name in names)

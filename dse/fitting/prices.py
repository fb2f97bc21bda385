"""A user's own table of parts and prices."""

import re
from collections import Counter
from dataclasses import dataclass
from math import inf
from pathlib import Path

from dse import parts
from dse.data.cells import Row, read_cells
from dse.data.notation import is_number
from dse.data.sheet import Sheet
from dse.errors import InputError

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|SEK|NOK|DKK|PLN|CZK|BRL|KRW|TWD|kr\\.?|zł|Kč"
_CURRENCY = re.compile(rf"[A-Z]{{0,2}}[$€£¥₹₩]|{_CODES}", re.IGNORECASE)
_PRICE_TITLE = re.compile(r"price|cost|preis|prix|precio|prezzo|preço|prijs|pris|cena|价|価", re.I)
# A blank, words such as "call", and a spreadsheet's error all say that a part has no price.
_NO_PRICE = re.compile(r"\D*|#DIV/0!")
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Price:
    amount: float
    written: str
    """The part's name in the table, which may tell its package."""


@dataclass(frozen=True)
class Prices:
    by_part: dict[str, Price]
    """The cheapest of each part's rows."""
    notes: tuple[str, ...]

    def ordered(self, chosen: list[parts.Part]) -> list[parts.Part]:
        """The cheapest first. Those with no price follow, in the order that they had."""
        amounts = {name: price.amount for name, price in self.by_part.items()}
        return sorted(chosen, key=lambda part: amounts.get(part.bare_name, inf))


def read_prices(file: Path) -> Prices:
    """A column of parts, and one of prices: that which is titled so, or the only one of numbers."""
    table = read_cells(file, parts.looks_like_part)
    rows = table.rows
    places = Counter(n for _, cells in rows for n, cell in enumerate(cells) if _is_known(cell))
    if not places:
        raise InputError(
            f"{file} names no known STM32 part. Give a column of names such as STM32G474RET6, "
            "and one of prices."
        )
    ((names, _),) = places.most_common(1)
    listed = [n for n, (_, cells) in enumerate(rows) if parts.looks_like_part(_cell(cells, names))]
    body = [rows[n] for n in listed]
    above = [cells for _, cells in rows[: listed[0]] if len(cells) > 1]
    header = next((cells for cells in above[::-1] if not any(map(_is_amount, cells))), None)
    column = _price_column(file, header, body, names)

    priced = [row for row in body if not _NO_PRICE.fullmatch(_cell(row.cells, column))]
    amounts = _amounts(file, header, priced, column, table.delimiter)
    # Distributors export 0 for a part that they do not sell.
    offers = {row.line: amount for row, amount in zip(priced, amounts, strict=True) if amount}
    if not offers:
        raise InputError(f"{file} holds no prices above 0. Fill in its column of prices.")
    by_part: dict[str, Price] = {}
    strangers = (cells for _, cells in rows if not parts.looks_like_part(_cell(cells, names)))
    unknown = [c[names] for c in strangers if _cell(c, names) and _is_amount(_cell(c, column))]
    for line, cells in body:
        if (amount := offers.get(line)) is None:
            continue
        if not _is_known(written := cells[names]):
            unknown.append(written)
        elif (name := parts.find(written).name) not in by_part or amount < by_part[name].amount:
            by_part[name] = Price(amount, written)
    unpriced = [cells[names] for line, cells in body if line not in offers]
    notes = (
        _listed(file, "parts that are not known", unknown),
        _listed(file, "no price", unpriced),
    )
    return Prices(by_part, tuple(filter(None, notes)))


def _price_column(file: Path, header: list[str] | None, body: list[Row], names: int) -> int:
    width = max(len(cells) for _, cells in body)
    for line, cells in body:
        if header and any(map(_is_amount, cells[len(header) :])):
            raise InputError(
                f"{file}, line {line}: it has {len(cells)} cells under {len(header)} titles. "
                "Quote prices that have a comma, or write them with a point."
            )
    filled = [n for n in range(width) if any(_is_amount(_cell(cells, n)) for _, cells in body)]
    titles = {n: _cell(header or [], n) for n in range(max(width, len(header or ()))) if n != names}
    found = (
        [n for n in filled if _PRICE_TITLE.search(titles.get(n, ""))]
        or [n for n in filled if _CURRENCY.search(titles.get(n, "").upper())]
        or [n for n in filled if any(_CURRENCY.search(_cell(cells, n)) for _, cells in body)]
        or (filled if not any(map(_PRICE_TITLE.search, titles.values())) else [])
    )
    if not found:
        raise InputError(f"{file} holds no prices. Give a column titled price, with numbers.")
    if len(found) > 1:
        shown = " or ".join(repr(titles[n]) if titles[n] else f"column {n + 1}" for n in found)
        raise InputError(
            f"{file}: the price may be {shown}. Title one column, and only one, price."
        )
    return found[0]


def _amounts(
    file: Path, header: list[str] | None, rows: list[Row], column: int, delimiter: str
) -> list[float]:
    cells, lines = [_cell(cells, column) for _, cells in rows], [line for line, _ in rows]
    currencies = {found[0].upper() for cell in cells if (found := _CURRENCY.search(cell))}
    if len(currencies) > 1:
        raise InputError(
            f"{file} mixes {' and '.join(sorted(currencies))}. Give all prices in one currency."
        )
    title = _cell(header or [], column) or "price"
    amounts = Sheet(file, [title], [tuple(map(_bare, cells))], lines, delimiter).numbers(0)
    for line, cell, amount in zip(lines, cells, amounts, strict=True):
        if amount < 0:
            raise InputError(f"{file}, line {line}: the price {cell} is below zero. Correct it.")
    return [float(amount) for amount in amounts]


def _bare(cell: str) -> str:
    number = "".join(_CURRENCY.sub("", cell).split())
    return number if is_number(number) else cell


def _is_amount(cell: str) -> bool:
    return is_number(_bare(cell))


def _is_known(cell: str) -> bool:
    try:
        return parts.looks_like_part(cell) and bool(parts.find(cell))
    except InputError:
        return False


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _listed(file: Path, what: str, names: list[str]) -> str:
    shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
    return f"Rows of {file} with {what} are left out ({len(names):,}): {shown}" * bool(names)

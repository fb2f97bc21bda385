"""How each parameter of a search of architectures bears on the figures."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from dse.results.runs.leaderboard import EXACT, PARAMETER, Row, further_columns

_FIGURES = ["accuracy", "latency_ms", "sram_bytes", "flash_bytes"]
_FEWEST = 4  # trials, for a correlation to be shown


def bearings(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """Returns each parameter's rank correlation with each figure. Words have no order, so none."""
    exact, found = [row for row in rows if row["state"] in EXACT], []
    for column in (each for each in further_columns(rows) if each.startswith(PARAMETER)):
        own = [row for row in exact if row[column] is not None]
        is_number = all(type(row[column]) in (int, float) for row in own)
        ranks: dict[Any, float | None] = dict.fromkeys(_FIGURES)
        if is_number and own:
            frame = pd.DataFrame(own, columns=[column, *_FIGURES]).astype(float)
            ranks |= (
                frame.corr("spearman", _FEWEST)[column].drop(column).dropna().round(2).to_dict()
            )
        name = column.removeprefix(PARAMETER)
        found.append({"name": name, "column": column, "is_number": is_number, "ranks": ranks})
    return found

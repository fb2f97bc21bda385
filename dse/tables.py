"""Plain text for results, which reads the same in a terminal, a pipe and a log."""

import io
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import methodcaller
from pathlib import Path
from typing import Any

from dse_base.text import printable

_NUMBER = re.compile(r"[-+]?[\d,.]+[%×]?|-|")
_UNLIMITED_WIDTH = 100_000  # A terminal may wrap a line, but nothing is ever cut from it.
_CANDIDATE = ("model", "board", "clock_hz")
_FIGURES = ("latency_ms", "timing", "sram_bytes", "flash_bytes")
_SCHEDULE = ("n_patches", "streams", "inplace")
_IF_KNOWN = (
    "accuracy",
    "kept_back_accuracy",
    "recipe",
    "energy_uj",
    "mean_power_uw",
    "idle_share",
    "battery_days",
    "price",
)
_HEADS = {
    "board": "chip",
    "clock_hz": "MHz",
    "sram_bytes": "SRAM B",
    "flash_bytes": "flash B",
    "n_patches": "patches",
    "inplace": "in place",
    "energy_uj": "energy µJ",
    "mean_power_uw": "mean µW",
    "idle_share": "idling",
    "kept_back_accuracy": "kept back",
}
_SPELLINGS: dict[str, Callable[[Mapping[str, Any]], object]] = {
    "trial": lambda row: str(row["trial"]),
    "clock_hz": lambda row: f"{row['clock_hz'] / 1e6:g}",
    "timing": lambda row: timing_text(row),
    "n_patches": lambda row: patches_text(row["n_patches"], row["split_index"]),
    "accuracy": lambda row: row["accuracy"] and f"{row['accuracy']:.1f}%",
    "idle_share": lambda row: row["idle_share"] and f"{row['idle_share']:.0%}",
    "battery_days": lambda row: row["battery_days"] and f"{row['battery_days']:,.1f}",
    "kept_back_accuracy": lambda row: (share := row["kept_back_accuracy"]) and f"{share:.1f}%",
    "state": lambda row: "front" if row["pareto"] else row["state"],
}


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns aligned columns, with numbers to the right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[_cell(value) for value in row] for row in rows]
    grid = Table.grid(padding=(0, 2))
    for _, *column in zip(head, *cells, strict=True):
        numeric = any(column) and all(_NUMBER.fullmatch(cell) for cell in column)
        grid.add_column(justify="right" if numeric else "left", no_wrap=True)
    for row in (head, *cells):
        grid.add_row(*map(Text, row))
    console = Console(file=(text := io.StringIO()), width=_UNLIMITED_WIDTH, color_system=None)
    console.print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def quoted(path: Path | str) -> str:
    """Returns a path as it has to be typed in a shell."""
    if os.name == "nt":
        return f'"{path}"' if " " in str(path) else str(path)
    return shlex.quote(str(path))


def shape_text(shape: Sequence[int]) -> str:
    """Writes a shape such as `96x96x3`, without a batch of one."""
    return "x".join(map(str, shape[1:] if len(shape) > 1 and shape[0] == 1 else shape)) or "1"


def patches_text(n_patches: int | None, split_index: int | None) -> str:
    return f"{n_patches}x{n_patches}, split {split_index}" if (n_patches or 1) > 1 else "none"


def timing_text(row: Mapping[str, Any]) -> str:
    """Returns words such as `modelled, rough`."""
    doubts = [key.replace("_", " ") for key in ("rough", "no_wait_states") if row.get(key)]
    return ", ".join([row["timing"], *doubts])


def leaderboard_table(
    rows: Sequence[Mapping[str, Any]], *, states: bool = False, candidates: bool = False
) -> str:
    """A knob that is at its default in every row is left out, and so are all beside `candidates`.

    A named region is always shown: where all these rows share one, it may be what made them win.
    """
    from codegen.config import BUILD_KNOBS, Config

    usual = Config().cells()
    knobs = [key for key in BUILD_KNOBS if any(row[key] != usual[key] for row in rows)]
    known = [key for key in _IF_KNOWN if any(row.get(key) is not None for row in rows)]
    if candidates:
        lossy = any(row["recipe"] != "original" for row in rows)
        keys = [*_CANDIDATE, *_FIGURES, *(key for key in known if key != "recipe" or lossy)]
    else:
        keys = [
            *_FIGURES,
            *_SCHEDULE,
            *knobs,
            *(k for k in known if k != "recipe" or "accuracy" in known),
        ]
    own = {k: k.removeprefix("param_") for row in rows for k in row if k.startswith("param_")}
    keys = ["trial", *keys, *own, *["state", "error"] * states]
    heads = [(_HEADS | own).get(k, k.replace("_", " ") if k not in knobs else k) for k in keys]
    cells = [_SPELLINGS.get(key, methodcaller("get", key)) for key in keys]
    return table(heads, ([cell(row) for cell in cells] for row in rows))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}" if value >= 1 else f"{value:.4f}"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else printable(str(value))

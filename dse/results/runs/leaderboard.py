"""The leaderboard, a view of the study, and choosing a row of it."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from codegen.config import Config
from dse.errors import NoResultError
from dse.limits import Limits, tightness, wanted_headroom
from dse.objectives import OBJECTIVES
from dse.results.runs.records import ORIGINAL, Manifest, Record
from dse.search_spaces.fronts import Objectives, non_dominated
from dse.tables import timing_text
from dse_base.units import format_size

_USUAL_CELLS = Config().cells()
# Each column's type. Capitalised integers can be missing, as they are for a failed trial.
COLUMNS = {
    "trial": "int64",
    "state": "str",
    "pareto": "bool",
    "latency_ms": "float64",
    "cycles": "Int64",
    "instructions": "Int64",
    "timing": "str",
    "sram_bytes": "Int64",
    "flash_bytes": "Int64",
    **{knob: "int64" if isinstance(cell, int) else "str" for knob, cell in _USUAL_CELLS.items()},
    "input_delivery": "str",
    "input_type": "str",
    "board": "str",
    "error": "str",
    "arena_bytes": "int64",
    "stack_bytes": "Int64",
    "cycles_spread": "Int64",
    "predicted_cycles": "int64",
    "origin": "str",
    "confirms": "Int64",
    "station": "str",
    "clock_hz": "int64",
    "compiler": "str",
    "cflags": "str",
    "build_seconds": "float64",
    "run_seconds": "float64",
    "rough": "bool",
    "no_wait_states": "bool",
    "accuracy": "float64",
    "recipe": "str",
} | {objective.column: objective.quantity.column_type for objective in OBJECTIVES.values()}
EXACT = ("ok", "over_limit")

Row = dict[str, Any]


def row_of(record: Record, manifest: Manifest) -> Row:
    """A trial as today's limits judge it, not yet compared with the others."""
    identity, modelled = manifest.identity, record.timing == "modelled"
    recipe = manifest.recipe(record.recipe)
    row = (
        _USUAL_CELLS
        | record.model_dump()
        | {
            "state": record.outcome,
            "pareto": False,
            "latency_ms": record.cycles and round(record.cycles / identity.clock_hz * 1000, 6),
            "input_delivery": identity.input.delivery,
            "input_type": identity.input.type,
            "board": identity.board,
            "clock_hz": identity.clock_hz,
            "compiler": identity.compiler,
            "cflags": " ".join(identity.cflags),
            "accuracy": recipe and recipe.accuracy,
            "energy_uj": None,
            "price": None,
            "rough": modelled and manifest.rough,
            "no_wait_states": modelled and not identity.has_wait_states,
        }
    )
    if record.outcome == "exact":
        row["error"] = manifest.limits_for(record.arena_region).describe_excess(row)
        row["state"] = "over_limit" if row["error"] else "ok"
    return {column: row[column] for column in COLUMNS}


def front_of(rows: Sequence[Row], objectives: Sequence[str]) -> list[Row]:
    """The `ok` rows that no other of the same timing beats, fastest first."""
    front: list[Row] = []
    for timing in ("measured", "modelled"):
        ranked = [row for row in rows if row["state"] == "ok" and row["timing"] == timing]
        points = Objectives(objectives).costs(ranked)
        best = [row for row, kept in zip(ranked, non_dominated(points), strict=True) if kept]
        front += sorted(best, key=_speed)
    return front


def rows_of(records: Sequence[Record], manifest: Manifest) -> list[Row]:
    rows = [row_of(record, manifest) for record in records]
    for row in front_of(rows, manifest.identity.objectives):
        row["pareto"] = True
    return rows


def frame_of(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(COLUMNS)).astype(COLUMNS)


def csv_of(rows: Sequence[Row]) -> str:
    """Errors quote names from the model, which a spreadsheet must not take for formulas."""
    frame = frame_of(rows)
    for column in (name for name, kind in COLUMNS.items() if kind == "str"):
        frame[column] = frame[column].str.replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
    return frame.to_csv(index=False, lineterminator="\n")


def json_of(rows: Row | Sequence[Row]) -> str:
    return json.dumps(rows, indent=2)


def pick(rows: Sequence[Row], asked: Limits, experiment: Limits, headroom: float = 0) -> Row:
    """The fastest within the limits; with only a latency limit, the smallest; with none, the knee.

    `rows` are exact and have one kind of timing. An asked limit replaces the experiment's.
    Rows that leave `headroom` before a deadline come first, and failing those the fastest.
    Accuracy is given up only as far as the limits force it or `limits.accuracy` allows, and with
    only that it is the knee of the recipe that saves most flash.
    """
    limits = asked.over(experiment)
    fitting = [row for row in rows if not limits.describe_excess(row)]
    if not fitting:
        raise NoResultError(describe_misses(rows, limits))
    if not limits.accuracy:
        fitting = _least_lossy(fitting)
    if headroom:
        fitting = [
            r for r in fitting if not tightness(r["latency_ms"], limits.latency, headroom)
        ] or [min(fitting, key=_speed)]
    if asked.sram or asked.flash:
        return min(fitting, key=_speed)
    if asked.latency:
        return min(fitting, key=lambda row: (row["sram_bytes"], *_speed(row)))
    if limits.accuracy:
        recipes = dict.fromkeys(row["recipe"] for row in fitting)
        knees = (knee([row for row in fitting if row["recipe"] == label]) for label in recipes)
        return min(knees, key=lambda row: row["flash_bytes"])
    return knee(fitting)


def _least_lossy(rows: Sequence[Row]) -> list[Row]:
    """The original's rows, or failing those the most accurate recipe's."""
    original = [row for row in rows if row.get("recipe", ORIGINAL) == ORIGINAL]
    best = None if original else max(row["accuracy"] for row in rows)
    return original or [row for row in rows if row["accuracy"] == best]


def headroom_for(row: Row) -> float:
    return wanted_headroom(row["timing"], row["rough"] or row["no_wait_states"])


def knee(rows: Sequence[Row]) -> Row:
    """The point past which a share of SRAM saved costs a larger share of time."""
    return min(
        _least_lossy(rows), key=lambda row: (row["cycles"] * row["sram_bytes"], *_speed(row))
    )


def confirmations(rows: Sequence[Row]) -> list[tuple[Row, Row]]:
    """Each modelled trial that a board has confirmed, with its measurement, fastest first."""
    measured = [row for row in rows if row["confirms"] is not None and row["state"] in EXACT]
    return [(rows[row["confirms"]], row) for row in sorted(measured, key=_speed)]


def nearest_misses(rows: Sequence[Row], limits: Limits, count: int = 3) -> list[Row]:
    exact = [row for row in rows if row["state"] in EXACT]

    def distance(row: Row) -> tuple[float, ...]:
        return (
            sum(max(share, 0) for share in limits.excess(row).values()),
            *_speed(row),
        )

    return sorted(exact, key=distance)[:count]


def describe_misses(rows: Sequence[Row], limits: Limits) -> str:
    lines = [
        f"  trial {row['trial']}: {row['latency_ms']:.2f} ms {timing_text(row)}, "
        f"SRAM {format_size(row['sram_bytes'])}, flash {format_size(row['flash_bytes'])} "
        f"({limits.describe_excess(row) or row['error']})"
        for row in nearest_misses(rows, limits)
    ]
    return "\n".join([f"No trial meets the limits ({limits}). The nearest misses:", *lines])


def _speed(row: Row) -> tuple[int, int, int, int]:
    return row["cycles"], row["sram_bytes"], row["flash_bytes"], row["trial"]

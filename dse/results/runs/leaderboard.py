"""The leaderboard, which is a view of the study."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from codegen.config import Config
from dse.energy import energy_figures
from dse.objectives import OBJECTIVES
from dse.results.runs.records import Contents, Manifest, Record
from dse.search_spaces.fronts import Objectives, non_dominated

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
    "model": "str",
    "energy_uj": "float64",
    "energy_error": "float64",
    "mean_power_uw": "float64",
    "idle_share": "float64",
    "battery_days": "float64",
    "price": "float64",
    "candidate": "str",
} | {objective.column: objective.quantity.column_type for objective in OBJECTIVES.values()}
EXACT = ("ok", "over_limit")
KEPT_BACK, PARAMETER = "kept_back_accuracy", "param_"

Row = dict[str, Any]


def row_of(record: Record, manifest: Manifest) -> Row:
    """A trial as today's limits judge it, not yet compared with the others."""
    identity, modelled = manifest.identity, record.timing == "modelled"
    recipe, draw = manifest.recipe(record.recipe), manifest.draw
    latency_ms = record.cycles and round(record.cycles / identity.clock_hz * 1000, 6)
    energy_uj = draw.microjoules(record.cycles) if draw and record.cycles else None
    life = manifest.power.life(energy_uj, latency_ms or 0, identity.input.period)
    row = (
        _USUAL_CELLS
        | record.model_dump()
        | {
            "state": record.outcome,
            "pareto": False,
            "latency_ms": latency_ms,
            "input_delivery": identity.input.delivery,
            "input_type": identity.input.type,
            "board": identity.board,
            "clock_hz": identity.clock_hz,
            "compiler": identity.compiler,
            "cflags": " ".join(identity.cflags),
            "accuracy": recipe and recipe.accuracy,
            "model": manifest.model_name,
            "candidate": manifest.key,
            **energy_figures(energy_uj, draw, life),
            "price": manifest.price,
            "rough": modelled and (manifest.rough or record.uses_outside),
            "no_wait_states": modelled and not identity.has_wait_states,
        }
    )
    if record.outcome == "exact":
        row["error"] = manifest.limits_for(record.arena_region).describe_excess(row)
        row["state"] = "over_limit" if row["error"] else "ok"
    return {column: row[column] for column in COLUMNS} | _of_training(record, manifest)


def _of_training(record: Record, manifest: Manifest) -> Row:
    if not record.trained:
        return {}
    kept = manifest.recipes[0].kept_back if manifest.recipes else None
    cells: Row = {PARAMETER + name: value for name, value in record.trained.parameters.items()}
    name = {} if record.candidate else {"model": f"{manifest.model_name}-{record.trained.number}"}
    return name | {KEPT_BACK: kept and kept.accuracy} | cells


def parameters_of(row: Row) -> dict[str, Any]:
    """Returns those that the user's functions asked for in this trial."""
    own = ((key, value) for key, value in row.items() if key.startswith(PARAMETER))
    return {key.removeprefix(PARAMETER): value for key, value in own if value is not None}


def further_columns(rows: Sequence[Row]) -> list[str]:
    """Returns those that only a search of architectures has."""
    return list(dict.fromkeys(key for row in rows for key in row if key not in COLUMNS))


def front_of(rows: Sequence[Row], objectives: Sequence[str]) -> list[Row]:
    """The `ok` rows that no other of the same timing beats, fastest first."""
    front: list[Row] = []
    for timing in ("measured", "modelled"):
        ranked = [row for row in rows if row["state"] == "ok" and row["timing"] == timing]
        points = Objectives(objectives).costs(ranked)
        best = [row for row, kept in zip(ranked, non_dominated(points), strict=True) if kept]
        front += sorted(best, key=speed)
    return front


def rows_of(records: Sequence[Record], contents: Contents) -> list[Row]:
    rows = [row_of(record, contents.of(record.candidate)) for record in records]
    if further := further_columns(rows):
        rows = [dict.fromkeys([*COLUMNS, *further]) | row for row in rows]
    for row in front_of(rows, contents.objectives):
        row["pareto"] = True
    return rows


def frame_of(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=[*COLUMNS, *further_columns(rows)]).astype(COLUMNS)


def csv_of(rows: Sequence[Row]) -> str:
    """Errors quote names from the model, which a spreadsheet must not take for formulas."""
    frame = frame_of(rows)
    return frame.replace(r"^(?=[=+\-@\t\r])", "'", regex=True).to_csv(
        index=False, lineterminator="\n"
    )


def json_of(rows: Row | Sequence[Row]) -> str:
    return json.dumps(rows, indent=2)


def confirmations(rows: Sequence[Row]) -> list[tuple[Row, Row]]:
    """Each modelled trial that a board has confirmed, with its measurement, fastest first."""
    measured = [row for row in rows if row["confirms"] is not None and row["state"] in EXACT]
    return [(rows[row["confirms"]], row) for row in sorted(measured, key=speed)]


def speed(row: Row) -> tuple[float, int, int, int]:
    """Sorts the fastest first."""
    return row["latency_ms"], row["sram_bytes"], row["flash_bytes"], row["trial"]

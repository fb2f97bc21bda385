"""`report.html`: one file with the data, the script and the plotting library inside."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from dse.objectives import OBJECTIVES, USUAL, Objective
from dse.results.export.lifecycle import BUFFER_COLOURS
from dse.results.report.baseline import find_baseline
from dse.results.report.bearings import bearings
from dse.results.report.close_up import close_up
from dse.results.report.details import Build, describe_build, trial_details
from dse.results.report.glossary import CHOICES, explain_kernel
from dse.results.report.marks import PALETTE
from dse.results.report.overview import axes_of, colouring_of
from dse.results.runs.captions import CAUSES, caption, caveats
from dse.results.runs.choosing import balanced, best_timed, headroom_for, knee
from dse.results.runs.folder import RunFolder
from dse.results.runs.leaderboard import EXACT, Row, confirmations, front_of
from dse.results.runs.records import Contents, Manifest
from dse.search_spaces.fronts import Objectives, hypervolume, reference_of
from dse_base.templates import package_templates

_MOST_STEPS = 200  # of the progress curve


def render_page(
    folder: RunFolder, contents: Contents, rows: Sequence[Row], *, running: bool
) -> str:
    manifest, objectives, of_builds = contents.first, contents.objectives, contents.compares_builds
    front = front_of(rows, objectives)
    ranked = [row for row in best_timed(rows) if row["state"] == "ok"]
    window = close_up(rows, front) if of_builds else None
    details = trial_details(folder, contents, rows)
    baseline = _baseline(manifest, rows, details) if of_builds else None
    across, upright, *_ = reversed(axes_of(contents)[:2]) if of_builds else axes_of(contents)
    builds = filter(None, [*details.values(), baseline and baseline["build"]])
    kernels = sorted({kernel for build in builds for *_, kernel, _ in build["layers"]})
    lost = ", ".join(str(trial) for trial in sorted(details) if not details[trial])
    damage = f"Missing or damaged in trials/, so not to be exported: {lost}."
    data = {
        "rows": rows,
        "knee": knee(ranked, objectives)["trial"] if ranked else None,
        "details": details,
        "baseline": baseline,
        "knobs": CHOICES,
        "kernels": {kernel: explain_kernel(kernel) for kernel in kernels},
        "close_up": window and window._asdict(),
        "limits": dict(contents.limits),
        "recipes": [recipe.model_dump() for recipe in manifest.recipes],
        "headroom": [headroom_for(row) for row in rows],
        "objectives": objectives,
        "balanced": balanced(objectives),
        "figures": [_figure(each) for each in OBJECTIVES.values() if _is_shown(each, rows)],
        "axes": {"x": across.column, "y": upright.column, "colour": colouring_of(rows)},
        "choice": contents.is_choice,
        "absent": [dict(each) | {"cause": CAUSES[each.cause]} for each in contents.absent],
        "parameters": bearings(rows),
        "palette": PALETTE,
        "timing": manifest.identity.timing,
        "stepped": of_builds and objectives == USUAL,
        "progress": _progress(contents, rows),
        "colours": BUFFER_COLOURS,
        "page": folder.report.name,
    }
    named = [contents.training] if contents.training else contents.candidates
    templates = package_templates("dse.results.report")
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates.get_template("report.html.j2").render(
        title=", ".join(dict.fromkeys(each.model_name for each in named)),
        caption=caption(contents),
        caveats=caveats(contents.candidates, front) + [damage] * bool(lost),
        running=running,
        written=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        trials=len(rows),
        front=len(front),
        confirmations=confirmations(rows),
        failures=_failures_by_cause(rows),
        tools=manifest.tools | {"cflags": " ".join(manifest.identity.cflags) or "none added"},
        data=data,
        plotly=get_plotlyjs(),
    )


def _is_shown(objective: Objective, rows: Sequence[Row]) -> bool:
    return objective.of_build or any(row[objective.column] is not None for row in rows)


def _figure(objective: Objective) -> dict[str, Any]:
    quantity = objective.quantity
    return {
        **{key: getattr(objective, key) for key in ("name", "label", "column", "example", "scale")},
        "sign": 1 if objective.direction == "minimize" else -1,
        "quantity": quantity.name,
        "unit": quantity.unit,
        "per_limit": quantity.per_limit,
    }


def _baseline(
    manifest: Manifest, rows: Sequence[Row], details: Mapping[int, Build | None]
) -> dict[str, Any] | None:
    point = find_baseline(manifest, rows)
    if point is None:
        return None
    build = None if point.trial is None else details[point.trial]
    if build is None and manifest.baseline:
        build = describe_build(manifest.baseline.config, manifest.baseline.layout)
    return asdict(point) | {"label": point.label, "build": build}


def _progress(contents: Contents, rows: Sequence[Row]) -> list[tuple[int, float]]:
    """The hypervolume as trials came in, as a share of today's."""
    ranked = [row for row in rows if row["state"] == "ok" and row["confirms"] is None]
    if not ranked:
        return []
    points = Objectives(contents.objectives).costs(ranked)
    reference = reference_of(points)
    final = hypervolume(points, reference)
    counts = np.unique(np.geomspace(1, len(points), _MOST_STEPS).round().astype(int))
    return [
        (ranked[count - 1]["trial"], round(100 * hypervolume(points[:count], reference) / final, 2))
        for count in counts
    ]


def _failures_by_cause(rows: Sequence[Row]) -> list[dict[str, Any]]:
    causes: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        if row["state"] not in (*EXACT, "pruned"):
            # Addresses and counts differ between trials with one cause; the layer does not.
            cause = row["error"]
            if row["state"] == "failed":
                cause = re.sub(r"0x[0-9a-fA-F]+|\d[\d,]*", "#", cause)
            causes.setdefault((row["state"], cause), []).append(row)
    return [
        {"state": state, "example": group[0]["error"], "trials": [row["trial"] for row in group]}
        for (state, _), group in sorted(causes.items(), key=lambda item: -len(item[1]))
    ]

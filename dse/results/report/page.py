"""`report.html`: one file with the data, the script and the plotting library inside."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from dse.results.export.lifecycle import BUFFER_COLOURS
from dse.results.report.baseline import find_baseline
from dse.results.report.close_up import close_up
from dse.results.report.details import Build, describe_build, trial_details
from dse.results.report.glossary import CHOICES, explain_kernel
from dse.results.runs.captions import caption, caveats
from dse.results.runs.folder import RunFolder
from dse.results.runs.leaderboard import EXACT, Row, confirmations, front_of, headroom_for, knee
from dse.results.runs.records import Manifest
from dse.search_spaces.fronts import hypervolume, non_dominated
from dse_base.templates import package_templates

_MOST_STEPS = 200  # of the progress curve


def render_page(
    folder: RunFolder, manifest: Manifest, rows: Sequence[Row], *, running: bool
) -> str:
    front = front_of(rows, manifest.identity.objectives)
    ranked = [r for r in rows if r["state"] == "ok" and r["timing"] == front[0]["timing"]]
    window = close_up(rows, front)
    details = trial_details(folder, manifest, rows)
    baseline = _baseline(manifest, rows, details)
    builds = filter(None, [*details.values(), baseline and baseline["build"]])
    kernels = sorted({kernel for build in builds for *_, kernel, _ in build["layers"]})
    lost = ", ".join(str(trial) for trial in sorted(details) if not details[trial])
    damage = f"Missing or damaged in trials/, so not to be exported: {lost}."
    data = {
        "rows": rows,
        "knee": knee(ranked)["trial"] if ranked else None,
        "details": details,
        "baseline": baseline,
        "knobs": CHOICES,
        "kernels": {kernel: explain_kernel(kernel) for kernel in kernels},
        "close_up": window and window._asdict(),
        "limits": dict(manifest.limits),
        "recipes": [recipe.model_dump() for recipe in manifest.recipes],
        "headroom": {r["timing"]: headroom_for(r) for r in rows if r["state"] in EXACT},
        "timing": manifest.identity.timing,
        "stepped": "flash" not in manifest.identity.objectives,
        "progress": _progress(manifest, rows),
        "colours": BUFFER_COLOURS,
        "page": folder.report.name,
    }
    templates = package_templates("dse.results.report")
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates.get_template("report.html.j2").render(
        title=manifest.model_name,
        caption=caption(manifest),
        caveats=caveats(manifest, front) + [damage] * bool(lost),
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


def _progress(manifest: Manifest, rows: Sequence[Row]) -> list[tuple[int, float]]:
    """The latency/SRAM hypervolume as trials came in, as a share of today's."""
    ranked = [r for r in rows if r["state"] == "ok" and r["timing"] == manifest.identity.timing]
    if not ranked:
        return []
    points = np.array([(row["cycles"], row["sram_bytes"]) for row in ranked], dtype=np.float64)
    reference = points[non_dominated(points)].max(axis=0) * 1.1
    final = hypervolume(points, reference)
    counts = np.unique(np.geomspace(1, len(points), _MOST_STEPS).round().astype(int))
    return [
        (ranked[count - 1]["trial"], round(100 * hypervolume(points[:count], reference) / final, 2))
        for count in counts
    ]


def _failures_by_cause(rows: Sequence[Row]) -> list[dict[str, Any]]:
    causes: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        if row["state"] not in EXACT:
            # Addresses and counts differ between trials with one cause; the layer does not.
            cause = row["error"]
            if row["state"] == "failed":
                cause = re.sub(r"0x[0-9a-fA-F]+|\d[\d,]*", "#", cause)
            causes.setdefault((row["state"], cause), []).append(row)
    return [
        {"state": state, "example": group[0]["error"], "trials": [row["trial"] for row in group]}
        for (state, _), group in sorted(causes.items(), key=lambda item: -len(item[1]))
    ]

"""`pareto.png`."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dse.export.lifecycle import png_of
from dse.report.baseline import find_baseline
from dse.runs.captions import caption
from dse.runs.leaderboard import EXACT, Row, front_of
from dse.runs.records import Manifest

_FRONT_COLOURS = {"modelled": "#0969da", "measured": "#1a7f37"}
_NEARBY = 1.5  # a limit further than this beyond the points would squeeze them into a corner


def draw_front(manifest: Manifest, rows: Sequence[Row]) -> bytes:
    figure = Figure(figsize=(8, 5), dpi=120, layout="constrained")
    axes = figure.subplots()
    exact = [row for row in rows if row["state"] in EXACT]
    front = front_of(rows, manifest.identity.objectives)
    timings = sorted({row["timing"] for row in exact}) or [manifest.identity.timing]
    for timing in timings:
        own = [row for row in exact if row["timing"] == timing]
        suffix = f", {timing}" if len(timings) > 1 else ""
        colour = _FRONT_COLOURS[timing]
        if others := [row for row in own if row["state"] == "ok" and not row["pareto"]]:
            axes.scatter(
                *_xy(others), s=16, color=colour, alpha=0.25, label=f"other trials{suffix}"
            )
        if over := [row for row in own if row["state"] == "over_limit"]:
            axes.scatter(
                *_xy(over), s=20, marker="x", color="#cf222e", label=f"over a limit{suffix}"
            )
        if members := [row for row in front if row["timing"] == timing]:
            line = "" if "flash" in manifest.identity.objectives else "-"
            axes.step(
                *_xy(members[::-1]),
                f"o{line}",
                where="post",
                ms=5,
                c=colour,
                label=f"front{suffix}",
            )
    if baseline := find_baseline(manifest, rows):
        point = (baseline.sram_bytes / 1024, baseline.latency_ms)
        axes.plot(*point, "D", ms=10, mfc="none", mec="#9a6700", mew=1.6, label=baseline.label)
    _mark_limits(axes, manifest)
    axes.set(xlabel="SRAM, KiB", ylabel=f"latency, ms ({' and '.join(timings)})")
    axes.set_title(caption(manifest), loc="left", fontsize=10, parse_math=False, wrap=True)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, loc="upper right")
    return png_of(figure)


def _xy(rows: Sequence[Row]) -> tuple[list[float], list[float]]:
    return [row["sram_bytes"] / 1024 for row in rows], [row["latency_ms"] for row in rows]


def _mark_limits(axes: Axes, manifest: Manifest) -> None:
    sram, latency = manifest.limits.sram, manifest.limits.latency
    if sram and sram / 1024 < axes.get_xlim()[1] * _NEARBY:
        axes.axvline(sram / 1024, color="#cf222e", ls="--", lw=1, label="SRAM limit")
    if latency and latency * 1000 < axes.get_ylim()[1] * _NEARBY:
        axes.axhline(latency * 1000, color="#cf222e", ls=":", lw=1.2, label="latency limit")

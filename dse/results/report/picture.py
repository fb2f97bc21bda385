"""`pareto.png`."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dse.results.export.lifecycle import png_of
from dse.results.report.baseline import find_baseline
from dse.results.report.close_up import Window, close_up
from dse.results.report.marks import GREY, RED, number_points
from dse.results.report.overview import draw_overview
from dse.results.runs.captions import caption
from dse.results.runs.choosing import knee
from dse.results.runs.leaderboard import EXACT, Row, front_of
from dse.results.runs.records import Contents, Manifest
from dse_base.text import printable

_FRONT_COLOURS = {"modelled": "#0969da", "measured": "#1a7f37"}
_TITLE_LETTERS = 110
_NEARBY = 1.5  # a limit further than this beyond the points would squeeze them into a corner


def draw_front(contents: Contents, rows: Sequence[Row]) -> bytes:
    figure = Figure(dpi=120, layout="constrained")
    # matplotlib's own wrapping reads a pair of dollar signs as a formula, whatever it is told.
    title = textwrap.fill(printable(caption(contents)), _TITLE_LETTERS, max_lines=3)
    figure.suptitle(title, x=0.01, ha="left", fontsize=11, parse_math=False)
    if contents.compares_builds:
        _draw_builds(figure, contents.first, rows)
    else:
        draw_overview(figure, contents, rows)
    return png_of(figure)


def _draw_builds(figure: Figure, manifest: Manifest, rows: Sequence[Row]) -> None:
    front = front_of(rows, manifest.identity.objectives)
    window, traded = close_up(rows, front), len(manifest.recipes) > 1
    figure.set_size_inches(10, 8 if traded else 5)
    grid = figure.add_gridspec(1 + traded, 2 if window else 1, height_ratios=[5, 3][: 1 + traded])
    panels = [figure.add_subplot(grid[0, column]) for column in range(grid.ncols)]
    if traded:
        _draw_accuracy(figure.add_subplot(grid[1, :]), manifest, front)
    for axes in panels:
        _draw_trials(axes, manifest, rows, front)
    if window:
        _zoom(panels[0], panels[1], window)
    number_points(
        panels[-1], {r["trial"]: (r["sram_bytes"] / 1024, r["latency_ms"]) for r in front}
    )
    handles, labels = panels[0].get_legend_handles_labels()
    if handles:
        figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)


def _draw_trials(axes: Axes, manifest: Manifest, rows: Sequence[Row], front: Sequence[Row]) -> None:
    exact = [row for row in rows if row["state"] in EXACT]
    timings = sorted({row["timing"] for row in exact}) or [manifest.identity.timing]
    style = "o" if "flash" in manifest.identity.objectives else "o-"
    for timing in timings:
        own = [row for row in exact if row["timing"] == timing]
        suffix, colour = f", {timing}" if len(timings) > 1 else "", _FRONT_COLOURS[timing]
        if members := [row for row in reversed(front) if row["timing"] == timing]:
            axes.step(*_xy(members), style, where="post", ms=5, c=colour, label=f"front{suffix}")
        if others := [row for row in own if row["state"] == "ok" and not row["pareto"]]:
            axes.scatter(*_xy(others), 16, colour, alpha=0.25, label=f"other trials{suffix}")
        if over := [row for row in own if row["state"] == "over_limit"]:
            axes.scatter(*_xy(over), 20, RED, marker="x", label=f"over a limit{suffix}")
    if ranked := [r for r in exact if r["state"] == "ok" and r["timing"] == front[0]["timing"]]:
        best = knee(ranked)
        label = (
            f"knee: trial {best['trial']}, {best['latency_ms']:.4g} ms, {best['sram_bytes']:,} B"
        )
        axes.plot(*_xy([best]), "o", ms=13, mfc="none", mec="black", mew=1.4, label=label)
    if baseline := find_baseline(manifest, rows):
        point = (baseline.sram_bytes / 1024, baseline.latency_ms)
        axes.plot(*point, "D", ms=9, mfc="none", mec="#9a6700", mew=1.6, label=baseline.label)
    _mark_limits(axes, manifest)
    axes.set(xlabel="SRAM, KiB", ylabel=f"latency, ms ({' and '.join(timings)})")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _draw_accuracy(axes: Axes, manifest: Manifest, front: Sequence[Row]) -> None:
    colour = _FRONT_COLOURS[manifest.identity.timing]
    for recipe in manifest.recipes:
        if flash := sorted(r["flash_bytes"] / 1024 for r in front if r["recipe"] == recipe.label):
            axes.plot(flash, [recipe.accuracy] * len(flash), "o", ms=5, c=colour)
            axes.vlines(flash[0], *recipe.interval, color=GREY, lw=1, zorder=1)
            top = (flash[0], recipe.interval[1])
            axes.annotate(recipe.label, top, (4, -8), textcoords="offset points", size=8, c=GREY)
    axes.margins(x=0.1)
    if least := manifest.limits.accuracy:
        axes.axhline(least, color=RED, ls="--", lw=1)
    axes.set(xlabel="flash, KiB", ylabel="accuracy, %, and its 95% interval")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _xy(rows: Sequence[Row]) -> tuple[list[float], list[float]]:
    return [row["sram_bytes"] / 1024 for row in rows], [row["latency_ms"] for row in rows]


def _mark_limits(axes: Axes, manifest: Manifest) -> None:
    sram, latency = manifest.limits.sram, manifest.limits.latency
    if sram and sram / 1024 < axes.get_xlim()[1] * _NEARBY:
        axes.axvline(sram / 1024, color=RED, ls="--", lw=1, label="SRAM limit")
    if latency and latency * 1000 < axes.get_ylim()[1] * _NEARBY:
        axes.axhline(latency * 1000, color=RED, ls=":", lw=1.2, label="latency limit")


def _zoom(whole: Axes, near: Axes, window: Window) -> None:
    (left, right), (bottom, top) = window
    whole.add_patch(Rectangle((left, bottom), right - left, top - bottom, color=GREY, alpha=0.12))
    near.set(xlim=window.sram_kib, ylim=window.latency_ms, ylabel="", facecolor="#f6f8fa")
    whole.set_title("All trials", fontsize=10, color=GREY)
    near.set_title("Near the knee, with trial numbers", fontsize=10, color=GREY)

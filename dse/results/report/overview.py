"""`pareto.png` for a study of several candidates: each objective against the first."""

from collections.abc import Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from dse.objectives import OBJECTIVES, Objective
from dse.results.report.marks import GREY, PALETTE, RED, number_points
from dse.results.runs.leaderboard import EXACT, Row, further_columns
from dse.results.runs.records import Contents
from dse_base.text import printable

_MARKERS = "osD^vP<>Xph*"
_MOST_IN_LEGEND = 24


def axes_of(contents: Contents) -> list[Objective]:
    """Returns the objectives. A lone one is set against latency or SRAM, to make a plot."""
    in_order = sorted(contents.objectives, key=lambda name: name == "accuracy")
    if contents.training:
        in_order.insert(1, "accuracy")
    names = dict.fromkeys([*in_order, "latency", "sram"])
    return [OBJECTIVES[name] for name in names][: max(len(contents.objectives), 2)]


def colouring_of(rows: Sequence[Row]) -> str:
    """Returns the first column in which the trials differ, unless each has a model of its own."""
    keys = ("board", "clock_hz") if further_columns(rows) else ("model", "board", "clock_hz")
    return next((key for key in keys if len({row[key] for row in rows}) > 1), keys[0])


def draw_overview(figure: Figure, contents: Contents, rows: Sequence[Row]) -> None:
    across, *others = axes_of(contents)
    exact = [row for row in rows if row["state"] in EXACT]
    by_colour = colouring_of(exact)
    by_shape = "board" if by_colour == "model" else "clock_hz"
    colours = dict(zip(sorted({row[by_colour] for row in exact}), cycle(PALETTE)))
    shapes = dict(zip(sorted({row[by_shape] for row in exact}), cycle(_MARKERS)))
    lines = -(-len(others) // 2)
    figure.set_size_inches(10, 1.2 + 4 * lines)
    for place, upright in enumerate(others):
        axes = figure.add_subplot(lines, min(len(others), 2), place + 1)
        for row in sorted(exact, key=lambda row: row["pareto"]):
            colour, on_front = colours[row[by_colour]], row["pareto"]
            axes.plot(
                *(row[across.column], row[upright.column], shapes[row[by_shape]]),
                mec=RED if row["state"] == "over_limit" else colour,
                mfc=colour if on_front else "none",
                alpha=1 if on_front else 0.45,
            )
        timings = " and ".join(sorted({row["timing"] for row in exact}))
        timings += ", some rough" * any(row["rough"] for row in exact)
        _dress(axes, contents, timings, x=across, y=upright)
        front = [row for row in exact if row["pareto"]]
        number_points(axes, {r["trial"]: (r[across.column], r[upright.column]) for r in front})
    keys = [(name, "o", colour, colour) for name, colour in colours.items()]
    if by_shape != by_colour:
        keys += [(name, shape, GREY, GREY) for name, shape in shapes.items()]
    keys = [*keys[:_MOST_IN_LEGEND], ("not on the front", "o", GREY, "none")]
    handles = [Line2D([], [], ls="", marker=m, mec=edge, mfc=face) for _, m, edge, face in keys]
    labels = [f"{n / 1e6:g} MHz" if isinstance(n, int) else printable(n) for n, *_ in keys]
    legend = figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _dress(axes: Axes, contents: Contents, timings: str, **shown: Objective) -> None:
    for name, objective in shown.items():
        axis, quantity = getattr(axes, f"{name}axis"), objective.quantity
        note = f" ({timings})" * (objective.name == "latency" and bool(timings))
        axis.set_label_text(", ".join(filter(None, [objective.label, quantity.unit])) + note)
        low, high = axis.get_data_interval()
        if objective.scale == "log" and 0 < 4 * low < high:
            axes.set(**{f"{name}scale": "log"})
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
            axis.set_minor_formatter(NullFormatter())
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        limit = (getattr(contents.limits, objective.name) or 0) * quantity.per_limit
        if limit and low / 1.5 < limit < high * 1.5:
            (axes.axvline if name == "x" else axes.axhline)(limit, color=RED, ls="--", lw=1)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)

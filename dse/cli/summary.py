"""A run in words and tables, for `dse run` and `dse leaderboard`."""

from collections import Counter
from collections.abc import Sequence

from dse.results.run import Run
from dse.results.runs.captions import caption, caveats, describe_absent
from dse.results.runs.choosing import describe_misses, knee
from dse.results.runs.leaderboard import Row, confirmations, front_of
from dse.results.runs.records import Manifest
from dse.tables import leaderboard_table, quoted, table, timing_text
from dse_base.text import printable


def describe_run(run: Run, rows: Sequence[Row], *, everything: bool = False) -> str:
    contents, is_choice = run.contents, run.contents.is_choice
    front = front_of(rows, contents.objectives)
    counts = Counter(row["state"] for row in rows)
    tally = ", ".join(f"{count} {state}" for state, count in counts.most_common())
    parts = [f"{printable(caption(contents))}\nTrials: {tally or 'none yet'}."]
    if everything and rows:
        parts.append(leaderboard_table(rows, states=True, candidates=is_choice))
    else:
        for timing in ("modelled", "measured"):
            if members := [row for row in front if row["timing"] == timing]:
                parts.append(leaderboard_table(members, candidates=is_choice))
    if not is_choice and len(contents.first.recipes) > 1:
        parts.append(_recipes(contents.first, rows))
    if contents.absent:
        parts.append(_absent(run, everything))
    if pairs := confirmations(rows):
        parts.append(_modelled_against_measured(pairs))
    if counts["over_limit"] and not front:
        parts.append(describe_misses(rows, contents.limits))
    if not everything and (faults := [r for r in rows if r["state"] in ("failed", "mismatch")]):
        parts.append(_faults(run, faults))
    parts.append("\n".join(map(printable, caveats(contents.candidates, front))))
    return "\n\n".join(filter(None, parts))


def _absent(run: Run, everything: bool) -> str:
    absent = run.contents.absent
    if everything:
        return table(("not built", "why"), ((each.label, each.reason) for each in absent))
    lines = map(printable, describe_absent(absent).splitlines())
    return "\n".join(
        [*lines, f"`dse leaderboard {quoted(run.path)} --all` gives each one's reason."]
    )


def _recipes(manifest: Manifest, rows: Sequence[Row]) -> str:
    """What each point of accuracy buys."""
    lines, original = [], manifest.recipes[0]
    for recipe in manifest.recipes:
        own = [row for row in rows if row["recipe"] == recipe.label and row["state"] == "ok"]
        lines.append(
            (
                recipe.label,
                f"{recipe.accuracy:.1f}%",
                "{:.1f} to {:.1f}".format(*recipe.interval),
                f"{recipe.accuracy - original.accuracy:+.1f}",
                min((row["flash_bytes"] for row in own), default=None),
                min((row["latency_ms"] for row in own), default=None),
            )
        )
    head = ("recipe", "accuracy", "95% interval", "points", "least flash B", "least ms")
    return table(head, lines)


def _modelled_against_measured(pairs: Sequence[tuple[Row, Row]]) -> str:
    return table(
        ("trial", "modelled ms", "confirmed by", "measured ms", "ratio", "spread, cycles", "on"),
        (
            (
                str(modelled["trial"]),
                modelled["latency_ms"],
                str(measured["trial"]),
                measured["latency_ms"],
                measured["cycles"] / modelled["cycles"],
                measured["cycles_spread"],
                measured["station"],
            )
            for modelled, measured in pairs
        ),
    )


def _faults(run: Run, faults: Sequence[Row]) -> str:
    lines = [
        f"Trial {row['trial']}, {row['state']}: {printable(row['error'])} "
        f"({run.folder.log(row['trial'])})"
        for row in faults[:3]
    ]
    if len(faults) > 3:
        lines.append(f"`dse leaderboard --all` lists {len(faults) - 3} more.")
    return "\n".join(lines)


def compare_runs(runs: Sequence[tuple[Run, Sequence[Row]]]) -> str:
    """Each front's ends and knee side by side. The fronts themselves are never merged."""
    lines = []
    regions = {row["arena_region"] for _, rows in runs for row in rows}
    for run, rows in runs:
        identity = run.contents.first.identity
        front = front_of(rows, identity.objectives)
        for timing in ("modelled", "measured"):
            if members := [row for row in front if row["timing"] == timing]:
                smallest = min(members, key=lambda row: row["sram_bytes"])
                notable = (members[0], knee(members, identity.objectives), smallest)
                points = [_point(row, with_region=len(regions) > 1) for row in notable]
                lines.append(
                    [
                        run.path,
                        timing_text(members[0]),
                        identity.input.delivery,
                        len(members),
                        *points,
                    ]
                )
    return table(("run", "timing", "input", "front", "fastest", "knee", "smallest"), lines)


def _point(row: Row, *, with_region: bool) -> str:
    region = f" of {row['arena_region']}" if with_region else ""
    return f"{row['latency_ms']:,.2f} ms in {row['sram_bytes']:,} B{region}"

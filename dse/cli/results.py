"""`dse leaderboard`, `pick`, `export` and `report`, which read a run and need no toolchain."""

from pathlib import Path
from typing import Annotated

import typer

from dse.cli.options import (
    Force,
    Image,
    Json,
    Out,
    RequireMeasured,
    RunPath,
    with_limit_options,
)
from dse.cli.warned import plain_warnings
from dse.tables import leaderboard_table, quoted

Minimize = Annotated[
    str | None,
    typer.Option(
        *("--minimize", "--minimise"),
        metavar="OBJECTIVE",
        help="What decides, such as energy. Accuracy is maximised.",
    ),
]


def leaderboard(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN...", help="One run, or several.")],
    everything: Annotated[bool, typer.Option("--all", help="Every trial, in order.")] = False,
    as_json: Json = False,
) -> None:
    """Show a run's front, or compare several runs.

    It reads a run in progress too.
    """
    from dse.cli.summary import compare_runs, describe_run
    from dse.results.run import load_run
    from dse.results.runs.leaderboard import front_of, json_of

    runs = [(run, run.rows()) for run in map(load_run, paths)]
    if as_json:
        listed = [
            {"run": str(run.path)} | row if len(runs) > 1 else row
            for run, rows in runs
            for row in (rows if everything else front_of(rows, run.contents.objectives))
        ]
        typer.echo(json_of(listed))
    elif len(runs) == 1:
        typer.echo(describe_run(*runs[0], everything=everything))
    else:
        for run, rows in runs:
            typer.echo(f"{run.path}: {describe_run(run, rows, everything=everything)}\n")
        typer.echo(compare_runs(runs))


@with_limit_options
def pick(
    path: RunPath,
    minimize: Minimize = None,
    require_measured: RequireMeasured = False,
    as_json: Json = False,
    **limits: str | None,
) -> None:
    """Choose the best trial within the limits, by the objective that --minimize names.

    Without that it is the fastest, or the cheapest where energy or price is an objective. With
    only --max-latency it is the smallest, and with no limit the knee of the front.
    """
    from dse.results.run import load_run
    from dse.results.runs.captions import caveats
    from dse.results.runs.leaderboard import json_of

    run = load_run(path)
    with plain_warnings():
        row = run.pick(minimize=minimize, require_measured=require_measured, **limits)
    typer.echo(
        json_of(row) if as_json else leaderboard_table([row], candidates=run.contents.is_choice)
    )
    if not as_json:
        command = f"dse export {quoted(path)} --trial {row['trial']} -o DIR"
        lines = [
            "",
            *caveats([run.contents.of(row["candidate"])], ()),
            f"Export it with: {command}",
        ]
        typer.echo("\n".join(lines), err=True)


@with_limit_options
def export(
    path: RunPath,
    out: Out,
    trial: Annotated[int | None, typer.Option(metavar="N", help="This trial.")] = None,
    minimize: Minimize = None,
    require_measured: RequireMeasured = False,
    name: Annotated[str, typer.Option(help="The prefix of files, functions and macros.")] = "model",
    image: Image = False,
    force: Force = False,
    **limits: str | None,
) -> None:
    """Write the C library of a trial: the very files that were run.

    Without --trial, it is the one that `dse pick` chooses for the same limits.
    """
    from dse.results.run import load_run
    from dse.results.runs.captions import caveats

    run = load_run(path)
    with plain_warnings():
        row = run.export(
            out,
            trial=trial,
            minimize=minimize,
            require_measured=require_measured,
            name=name,
            image=image,
            force=force,
            **limits,
        )
    shown = leaderboard_table([row], candidates=run.contents.is_choice)
    typer.echo(f"{shown}\n\nWrote {out}. Start with {out / f'{name}.h'}.")
    over = [f"Warning: it is past the experiment's limits: {row['error']}."] if row["error"] else []
    manifest = run.contents.of(row["candidate"])
    lossy = run.model_of(row["recipe"], manifest).notes[len(manifest.notes) :]
    for line in [*caveats([manifest], ()), *lossy, *over]:
        typer.echo(line, err=True)


def report(path: RunPath) -> None:
    """Rebuild a run's report.html, pareto.png and leaderboard.csv."""
    from dse.results.run import load_run

    typer.echo(load_run(path).report())

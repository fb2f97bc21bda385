"""`dse run` and `dse schema`."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from dse.cli.interrupts import terminate_as_interrupt
from dse.cli.options import AcceptLoss, InputShape, Updates
from dse.errors import InputError, describe_os_error
from dse.tables import quoted


def run(
    experiment: Annotated[
        str,
        typer.Argument(
            metavar="EXPERIMENT", help="A YAML file, or a bundled one such as vww.yaml."
        ),
    ],
    update: Updates = None,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="RUN", help="[default: runs/NAME]")
    ] = None,
    start_from: Annotated[
        Path | None,
        typer.Option("--from", metavar="RUN", help="Start from that run's front and layer times."),
    ] = None,
    input_shape: InputShape = None,
    accept_loss: AcceptLoss = False,
) -> None:
    """Search for the best builds, models, chips and clocks. The same command again resumes."""
    # The sampler's matrices are small, and BLAS's spinning threads would slow the builds.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from dse.study.experiment import load_experiment
    from dse.tflite.input_shapes import parse_shapes
    from dse.updates import parse_updates

    options = {"input_shape": input_shape and parse_shapes(input_shape), "accept_loss": accept_loss}
    given = {key: value for key, value in options.items() if value}
    loaded = load_experiment(experiment, parse_updates(update or ()) | given)

    import hil
    from dse.cli.progress import watch
    from dse.cli.summary import describe_run
    from dse.study.candidates import prepare
    from dse.study.runner import default_folder, search

    folder = out or default_folder(experiment, loaded)
    resumable = f"Finished trials are kept in {folder}, and the same command resumes."
    try:
        with terminate_as_interrupt(), watch() as progress:
            finished = search(prepare(loaded), folder, progress, start_from)
    except KeyboardInterrupt:
        typer.echo("\n".join([*_farm_events(folder), f"Interrupted. {resumable}"]), err=True)
        raise typer.Exit(130) from None
    except (hil.FarmExhausted, OSError) as error:
        if not (folder / "run.json").exists():
            raise
        cause = describe_os_error(error) if isinstance(error, OSError) else str(error)
        raise InputError("\n".join([cause, *_farm_events(folder), resumable])) from None

    rows = finished.run.rows()
    typer.echo(f"The search ended: {finished.reason}.\n", err=True)
    typer.echo(describe_run(finished.run, rows))
    if events := _farm_events(folder):
        typer.echo("\n".join(["", *events]))
    typer.echo(f"\nReport: {finished.run.folder.report}")
    if not any(row["state"] == "ok" for row in rows):
        raise typer.Exit(1)
    ways = "--minimize, a limit" if finished.run.contents.is_choice else "--max-sram, --max-latency"
    typer.echo(
        f"Next, export the knee of the front, or choose with {ways} or --trial:\n"
        f"    dse export {quoted(folder)} -o {quoted(folder.resolve().name + '-lib')}"
    )


def schema() -> None:
    """Print the JSON Schema of experiment files, for editors."""
    from dse.study.experiment import json_schema

    typer.echo(json.dumps(json_schema(), indent=2))


def _farm_events(folder: Path) -> list[str]:
    import hil

    return hil.summarise_events(folder)

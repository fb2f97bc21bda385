"""Prints the tables of docs/search.md."""

from pathlib import Path
from typing import Annotated

import optuna
import typer

from dse.tables import table
from experiments.search_benchmark import quality, speed
from experiments.search_benchmark.replay import layer_times, setup_for

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
Work = Annotated[Path, typer.Option(help="Keeps recorded layer times between calls.")]
Out = Annotated[Path | None, typer.Option(help="Keep the RUN folder here.")]
WORK = Path("runs/search-benchmark")


@app.command("quality")
def compare_samplers(
    models: list[str], seeds: int = 3, blind_trials: int = 400, work: Work = WORK
) -> None:
    """The share of the reference hypervolume that each sampler reaches: the seeds' median."""
    for model in models:
        setup = setup_for(model)
        rows = quality.compare(setup, layer_times(setup, work), seeds, blind_trials)
        typer.echo(table(quality.head(blind_trials), rows) + "\n")


@app.command()
def throughput(model: str, trials: int = 40, out: Out = None) -> None:
    """A cold trial, and then a real search with nothing in the object cache."""
    typer.echo(table(speed.THROUGHPUT_HEAD, speed.throughput(model, trials, out)))


@app.command()
def scale(model: str, trials: int = 5000, sampler: str = "guided") -> None:
    """The driver's time, memory and disk at a tenth of a long run and at its end."""
    typer.echo(table(speed.SCALE_HEAD, speed.scale(model, trials, sampler)))


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    app()

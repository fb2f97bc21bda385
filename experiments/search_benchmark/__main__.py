"""Measures the figures of docs/search-benchmarks.md."""

from pathlib import Path
from typing import Annotated

import optuna
import typer

from experiments import figures
from experiments.figures.markdown import table
from experiments.search_benchmark import choice, estimates, quality, speed
from experiments.search_benchmark.replay import layer_times, setup_of, study_of

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
Work = Annotated[Path, typer.Option(help="Keeps recorded layer times between calls.")]
Out = Annotated[Path | None, typer.Option(help="Keep the RUN folder here.")]
Record = Annotated[bool, typer.Option(help="Keep the figures in docs/figures.json and the docs.")]
WORK = Path("runs/search-benchmark")


def _show(section: str, rows: figures.Section, record: bool) -> None:
    typer.echo(table(rows.values()) + "\n")
    if record:
        figures.record(section, rows)


@app.command("quality")
def compare_samplers(
    models: list[str],
    seeds: int = 3,
    blind_trials: int = 400,
    work: Work = WORK,
    record: Record = False,
) -> None:
    """The share of the reference hypervolume that each sampler reaches: the seeds' median."""
    for model in models:
        setup = setup_of(study_of(model))
        rows = quality.compare(setup, layer_times(setup, work), seeds, blind_trials)
        _show("search quality", dict(rows), record)


@app.command("choice")
def compare_with_everything(experiment: Path, out: Out = None, record: Record = False) -> None:
    """A real study of several candidates, against building every one of them."""
    _show("search choice", choice.compare(experiment, out), record)


@app.command("estimates")
def compare_with_compile(models: list[str], record: Record = False) -> None:
    """The CPU time of dse.estimate and of dse.compile."""
    for model in models:
        _show("estimates", estimates.compare(model), record)


@app.command()
def throughput(model: str, trials: int = 40, out: Out = None, record: Record = False) -> None:
    """A cold trial, and then a real search with nothing in the object cache."""
    _show("search throughput", speed.throughput(model, trials, out), record)


@app.command()
def scale(model: str, trials: int = 5000, sampler: str = "guided", record: Record = False) -> None:
    """The driver's time, memory and disk at a tenth of a long run and at its end."""
    _show("search scale", speed.scale(model, trials, sampler), record)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    app()

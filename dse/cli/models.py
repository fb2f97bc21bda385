"""`dse models`: the zoo, and one-operator models."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="List and download the zoo's models, or make a one-operator model.")


@app.command("list")
def list_models() -> None:
    """Show the zoo. Name a model as zoo:NAME wherever a path is taken."""
    from dse.models import zoo
    from dse.models.zoo import store

    rows = [("name", "task", "input", "file", "weights", "from")]
    for model in map(zoo.entry, zoo.names()):
        missing = "stand-in" if model.name == zoo.STAND_IN else "not fetched"
        rows.append(
            (
                model.name,
                model.task,
                model.input_shape,
                f"{model.size_bytes / 1024:>5,.0f} kB",
                "fetched" if store.is_fetched(model) else missing,
                f"{model.source.repository} ({model.source.licence})",
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    typer.echo("\nDownload one with: dse models fetch NAME", err=True)


@app.command()
def fetch(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME...", show_default=False)
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Fetch the whole zoo.")] = False,
    mirror: Annotated[
        str | None,
        typer.Option(metavar="URL", help="A server laid out like raw.githubusercontent.com."),
    ] = None,
) -> None:
    """Download models into the cache, check their SHA-256, and print their paths."""
    from dse.errors import InputError
    from dse.models import zoo
    from dse.models.zoo import catalogue, store

    if not (names or everything):
        raise InputError(f"Name a model, or give --all. The zoo has {', '.join(zoo.names())}.")
    server = mirror or catalogue.GITHUB
    for model in [zoo.entry(name) for name in (zoo.names() if everything else names or ())]:
        if not store.is_fetched(model):
            typer.echo(f"Downloading {model.url(server)} ({model.source.licence})", err=True)
            store.fetch(model, server)
        typer.echo(store.path(model))


@app.command()
def make(
    spec: Annotated[Path, typer.Argument(metavar="SPEC.yaml", show_default=False)],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where to write.")],
) -> None:
    """Make a one-operator .tflite, with test data as .npz and as a C header."""
    from dse.models.make.case import write_case
    from dse.models.make.spec import read_spec

    for path in write_case(read_spec(spec), out, [spec]):
        typer.echo(path)

"""Measures the figures of docs/benchmarks.md and of the speed gates."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import boards
import hil
from dse.errors import InputError, NoResultError
from dse.models import zoo
from experiments import figures
from experiments.benchmark import builds, picture, seeded
from experiments.benchmark.measure import Subject
from experiments.benchmark.ruler import CHIPS, Ruler
from experiments.figures import peers
from experiments.figures.markdown import table
from experiments.figures.tables import table_of


class Part(StrEnum):
    """Each is a section of the figures."""

    GATES = "gates"
    CHIPS = "chips"
    FASTEST = "fastest"
    SMALLEST = "smallest"
    FRONTS = "fronts"


_TABLES = {Part.CHIPS: ["chips"], Part.FASTEST: ["speed", "families"], Part.SMALLEST: ["memory"]}
_ON_THE_ROOMY_BOARD = {
    Part.FASTEST: builds.fastest,
    Part.SMALLEST: builds.smallest,
    Part.FRONTS: builds.front,
}


def benchmark(
    models: Annotated[
        list[str] | None, typer.Argument(help="Files or zoo:NAME. By default the whole zoo.")
    ] = None,
    only: Annotated[list[Part] | None, typer.Option(help="This part. Repeat it for more.")] = None,
    board: Annotated[
        list[str] | None, typer.Option(help="This board, for the gates and the chips.")
    ] = None,
    ruler: Annotated[Path | None, typer.Option(help="Count with the ruler in this folder.")] = None,
    watch_data: Annotated[
        bool, typer.Option(help="Have the ruler watch loads too, which is ten times slower.")
    ] = False,
    fronts: Annotated[Path | None, typer.Option(help="Draw the fronts here.")] = None,
    record: Annotated[
        bool, typer.Option(help="Keep the figures in docs/figures.json, and rewrite the docs.")
    ] = False,
) -> None:
    """Cycles, SRAM and flash of `dse compile` beside other engines. Every build is checked."""
    parts = only or [Part.CHIPS, Part.FASTEST, Part.SMALLEST]
    if not only:
        parts += [Part.FRONTS] * bool(fronts or record) + [Part.GATES] * record
    if record and not ruler and set(parts) != {Part.GATES}:
        raise InputError("Only `--only gates` is recorded without --ruler: the peers ran on it.")
    names = models or [zoo.PREFIX + name for name in peers.PEERS]
    files = [zoo.resolve(name) for name in names] if set(parts) != {Part.GATES} else []
    for file in files:
        if record and file.stand_in:
            raise InputError(" ".join(file.notes))
        for note in file.notes:
            typer.echo(note, err=True)
    chips = board or [name for name in CHIPS if name in boards.names()]
    counter = Ruler(ruler) if ruler else None
    sections: dict[str, dict[str, figures.Row]] = {}
    for part, rows in _measure(parts, files, chips, counter, watch_data):
        sections.setdefault(part, {}).update(rows)
        if record:  # at once, so that an interrupted benchmark keeps what it has
            # A model's further builds, such as "NAME, not pruned", show only while they matter.
            further = [key for key in figures.load().get(part, ()) if key.split(",")[0] in rows]
            figures.record(part, rows, drop=further)
    typer.echo(f"Cycles are modelled by {'the ruler' if ruler else 'Renode'}, not measured.")
    if not ruler and Part.FASTEST in sections:
        typer.echo("Ours include an STM32L4R5's wait states, and the open peers' include none.")
    for part in filter(sections.get, Part):
        for name in _TABLES.get(part, ()):
            typer.echo("\n" + table_of(name, sections))
    if gates := sections.get(Part.GATES):
        typer.echo("\n" + table({"gate, in Renode": key, **row} for key, row in gates.items()))
    if sections.get(Part.FRONTS):
        if fronts:
            picture.draw(sections[Part.FRONTS], fronts)
        if record:
            picture.draw(figures.load()[Part.FRONTS], figures.ROOT / "docs/images/fronts.png")


def _measure(
    parts: list[Part],
    files: list[zoo.Found],
    chips: list[str],
    ruler: Ruler | None,
    watch_data: bool,
) -> Iterator[tuple[Part, figures.Section]]:
    def bench_on(board: str) -> hil.Bench:
        typer.echo(f"Measuring on {board}", err=True)
        return hil.Bench(hil.BuildTarget(boards.load(board), hil.Toolchain.find()))

    for board in chips if {Part.GATES, Part.CHIPS} & set(parts) else ():
        with bench_on(board) as bench:
            if Part.GATES in parts:
                yield Part.GATES, seeded.gates(bench, board)
            for file in files if Part.CHIPS in parts else ():
                subject = Subject(file.name, file.data, bench, ruler)
                yield Part.CHIPS, dict(builds.on_chip(subject, board))
    if roomy := [part for part in _ON_THE_ROOMY_BOARD if part in parts]:
        with bench_on("virtual-m4") as bench:
            for file in files:
                typer.echo(f"  {file.name}", err=True)
                subject = Subject(file.name, file.data, bench, ruler, watch_data)
                for part in roomy:
                    yield part, dict(_ON_THE_ROOMY_BOARD[part](subject))


if __name__ == "__main__":
    try:
        typer.run(benchmark)
    except (InputError, NoResultError) as error:
        typer.echo(f"error: {error}", err=True)
        raise SystemExit(1 if isinstance(error, NoResultError) else 2) from None

"""`dse boards`."""

from pathlib import Path
from typing import Annotated

import typer

from dse.tables import quoted

app = typer.Typer(help="List the boards, or describe one of your own.")


@app.command("list")
def list_boards() -> None:
    """Show the bundled boards."""
    import boards
    from dse.tables import table
    from dse_base.units import format_hertz

    rows = []
    for board in map(boards.load, boards.names()):
        regions = [f"{name} {_size(region.size)}" for name, region in board.facts.sram.items()]
        external = [f"{name} {_size(each.size)}" for name, each in board.facts.external.items()]
        rows.append(
            (
                board.name,
                board.core,
                format_hertz(board.clock_hz),
                _size(board.facts.flash.size),
                ", ".join(regions),
                ", ".join(external),
                "rough" if board.rough else "rules checked on silicon",
            )
        )
    heads = "board", "core", "clock", "flash", "SRAM regions", "external", "modelled cycles"
    print(table(heads, rows))


@app.command()
def new(
    name: Annotated[Path, typer.Argument(help="The folder to write; its name is the board's.")],
    like: Annotated[str, typer.Option(metavar="BOARD", help="The board to start from.")],
    renode: Annotated[bool, typer.Option(help="Include a Renode platform.")] = True,
) -> None:
    """Write a board folder of your own, to change its memories, serial port, pins and clock."""
    import boards
    from boards.scaffold import copy_board

    model = boards.load(like)
    for path in copy_board(model, name, with_platform=renode):
        print(path)
    if model.facts.supply:
        typer.echo(
            f"warning: check `supply: {model.facts.supply}` against your board's schematic before "
            "you flash it. An H7 that is set to a supply that it is not wired for locks the "
            "debugger out, until it is powered up with BOOT0 high. The Nucleo H745 and H755 have "
            "the H743's chip id, and need smps.",
            err=True,
        )
    typer.echo(
        f"Edit {name / 'board.yaml'}, then use it by its path: "
        f"dse run vww.yaml -u board={quoted(name)}",
        err=True,
    )


def _size(size_bytes: int) -> str:
    return f"{size_bytes >> 20}M" if size_bytes % (1 << 20) == 0 else f"{size_bytes >> 10}k"

"""`dse fit`."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dse.cli import documents
from dse.cli.options import (
    AcceptLoss,
    Battery,
    Calibration,
    ClockOption,
    CycleEnergy,
    IdleCurrent,
    InputShape,
    Json,
    Levels,
    MaxLatency,
    Mean,
    Model,
    Pixels,
    Resize,
    Std,
    Updates,
    Volts,
    power_options,
)
from dse.tables import quoted, table
from dse_base.text import printable
from dse_base.units import format_hertz, format_limit

if TYPE_CHECKING:
    from dse.fitting.listing import Listing, Row

_ROWS_SHOWN = 10


def fit(
    model: Model,
    max_latency: MaxLatency = None,
    reserve_flash: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Flash for your own firmware. [default: enough to boot]"),
    ] = None,
    reserve_sram: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="SRAM for your own firmware. [default: enough to boot]"),
    ] = None,
    family: Annotated[
        list[str] | None,
        typer.Option(metavar="G4,L4+,H72", help="Only parts whose names start so."),
    ] = None,
    external_flash: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Give each part that can map it this much QSPI flash."),
    ] = None,
    prices: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV file of parts and prices: the cheapest first."),
    ] = None,
    order: Annotated[
        str | None, typer.Option(metavar="size|price|energy", help="What to list first.")
    ] = None,
    clock: ClockOption = None,
    cycle_energy: CycleEnergy = None,
    volts: Volts = None,
    idle_current: IdleCurrent = None,
    battery: Battery = None,
    update: Updates = None,
    input_shape: InputShape = None,
    calibration: Calibration = None,
    resize: Resize = None,
    mean: Mean = None,
    std: Std = None,
    pixels: Pixels = None,
    levels: Levels = None,
    accept_loss: AcceptLoss = False,
    every: Annotated[
        bool, typer.Option("--all", help=f"List every part, and not the first {_ROWS_SHOWN}.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the STM32 parts that run a model, the smallest first.

    Each is planned for within its own memories, with no toolchain. -u sets a knob as it does
    for dse compile, such as -u input.delivery=rows.
    """
    from dse.data import ImageOptions
    from dse.fitting.listing import Listing, Question
    from dse.models.sources import Data, load_model
    from dse.tflite.input_shapes import parse_shapes
    from dse.updates import input_options, parse_updates

    updates, power = (
        parse_updates(update or ()),
        power_options(cycle_energy, volts, idle_current, battery),
    )
    source = load_model(
        model,
        Data.from_options(
            calibration, ImageOptions.from_options(resize, mean, std, pixels, levels)
        ),
        input_shapes=parse_shapes(input_shape),
        options=input_options(updates),
        accept_loss=accept_loss,
    )
    asked = max_latency, reserve_flash, reserve_sram, family or (), prices, clock, order
    question = Question(*asked, power, updates, external_flash)
    listing = Listing(source, question)
    for note in listing.notes:
        typer.echo(f"note: {printable(note)}", err=True)
    whole = every or as_json
    rows = list(islice(listing.rows(whole), None if whole else _ROWS_SHOWN + 1))
    repeated = {"-u": update, "--input-shape": input_shape, "--calibration": calibration}
    images = {"resize": resize, "mean": mean, "std": std, "pixels": pixels, "levels": levels}
    kept = [f"{flag} {quoted(each)}" for flag, given in repeated.items() for each in given or ()]
    kept += [f"--{name} {quoted(value)}" for name, value in images.items() if value]
    kept += ["-u weights_region=auto"] * bool(external_flash and "weights_region" not in updates)
    kept += ["--accept-loss"] * accept_loss + ["-o", quoted(f"{source.name}_c")]
    for row in rows:
        row["command"] = " ".join(["dse compile", quoted(model), *_chip_options(row, clock), *kept])
    if as_json:
        documents.print_json(rows)
    else:
        shown = rows if every else rows[:_ROWS_SHOWN]
        typer.echo(_report(shown, listing, bool(clock), more=len(rows) > len(shown)))


def _chip_options(row: "Row", clock: str | None) -> Iterator[str]:
    from dse.compiling.room import BOOT

    yield f"--board {row['part']}"
    if clock:
        yield f"--clock {format_hertz(row['clock_hz'])}"
    for memory in ("sram", "flash"):
        # With no limit, compile would spare the flash that this build takes.
        spared = memory == "flash" and 2 * row["flash_bytes"] > row["part_flash_bytes"]
        if (reserved := row[f"reserved_{memory}_bytes"]) != getattr(BOOT, memory) or spared:
            yield f"--max-{memory} {row[f'part_{memory}_bytes'] - reserved}"


def _report(rows: Sequence["Row"], listing: "Listing", clocked: bool, more: bool) -> str:
    cells = [_cells(row, listing.deadline) for row in rows]
    heads = [head for head in cells[0] if any(each[head] is not None for each in cells)]
    at = "the clocks shown" if clocked else "each part's top clock"
    legend = [f"Times are predicted, at {at}.", *_reserves(rows[0]).splitlines()]
    if any(row["rough"] for row in rows):
        legend.append("rough: the timing of its family or its external flash was never measured.")
    if any(row["tight"] for row in rows):
        legend.append("tight: silicon may miss the deadline. Measure it on a board.")
    for source, error in {row["energy_source"]: row["energy_error"] for row in rows}.items():
        legend += [f"Energy{f' ± {error:.0%}' if error else ''}: by {source}."] * bool(source)
    if more:
        first = {"size": "smallest", "price": "cheapest", "energy": "thriftiest"}[listing.order]
        legend.append(f"These are the {first}; --all lists more.")
    return "\n\n".join(
        [
            table(heads, ([each[head] for head in heads] for each in cells)),
            "\n".join(map(printable, legend)),
            "\n".join(printable(row["command"]) for row in rows),
        ]
    )


def _reserves(row: "Row") -> str:
    from dse.compiling.room import BOOT

    flash, sram = row["reserved_flash_bytes"], row["reserved_sram_bytes"]
    kept = f"{flash:,} bytes of flash and {sram:,} of SRAM"
    if (flash, sram) != (BOOT.flash, BOOT.sram):
        return f"Spare is what is left after the build and your reserve of {kept}."
    return (
        f"Spare is what is left after the build and a reserve of {kept}.\n"
        "That is only enough to boot. Raise it for your own firmware with --reserve-flash and "
        "--reserve-sram."
    )


def _cells(row: "Row", deadline: float | None) -> dict[str, object]:
    """A column that is None in every row is not shown."""
    return {
        "part": row["part"],
        "price": row["price"],
        "as": row["priced_as"],
        "core": row["core"].removeprefix("cortex-").upper().replace("PLUS", "+"),
        "MHz": f"{row['clock_hz'] / 1e6:g}",
        "flash": format_limit(row["part_flash_bytes"]).rjust(len("2,048 KiB")),
        "SRAM": format_limit(row["part_sram_bytes"]).rjust(len("2,048 KiB")),
        "spare flash B": row["spare_flash_bytes"],
        "external B": row["external_flash_bytes"] or None,
        "spare SRAM B": row["spare_sram_bytes"],
        "latency ms": row["latency_ms"],
        "spare ms": deadline and deadline * 1000 - row["latency_ms"],
        "energy µJ": row["energy_uj"],
        "mean µW": row["mean_power_uw"],
        "idling": None if row["idle_share"] is None else f"{row['idle_share']:.0%}",
        "battery days": row["battery_days"],
        "": ", ".join(mark for mark in ("rough", "tight") if row[mark]),
    }

"""`dse fit`."""

from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dse.cli import documents
from dse.cli.options import InputShape, Json, MaxLatency, Updates
from dse.errors import InputError, NoResultError
from dse.tables import quoted, table
from dse_base.text import printable
from dse_base.units import format_limit, parse_size

if TYPE_CHECKING:
    from dse.fitting.builds import Fit, Room
    from dse.fitting.prices import Price

_ROWS_SHOWN = 10


def fit(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="An int8 .tflite, or zoo:NAME.")],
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
    prices: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV file of parts and prices: the cheapest first."),
    ] = None,
    update: Updates = None,
    input_shape: InputShape = None,
    every: Annotated[
        bool, typer.Option("--all", help=f"List every part, and not the first {_ROWS_SHOWN}.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the STM32 parts that run a model, the smallest first.

    Each is planned for within its own memories, with no toolchain. -u sets a knob as it does
    for dse compile, such as -u input.delivery=rows.
    """
    import codegen
    from dse import parts
    from dse.compiling.room import BOOT
    from dse.fitting.advice import why_nothing_fits
    from dse.fitting.builds import Fit, Fitter, Room
    from dse.fitting.prices import Prices, read_prices
    from dse.limits import Limits
    from dse.models.sources import load_quantized
    from dse.tflite.input_shapes import parse_shapes
    from dse.updates import apply_updates, parse_updates

    asked = Limits.from_options(max_latency=max_latency)
    flash, sram = _reserve("flash", reserve_flash), _reserve("sram", reserve_sram)
    config = codegen.Config.from_dict(
        apply_updates(codegen.Config().to_dict(), parse_updates(update or ()))
    )
    deadline = asked.within_period(config.input.period).latency
    source = load_quantized(model, parse_shapes(input_shape))
    fitter, region = Fitter(source.data, config, source.graph), config.arena_region
    known = read_prices(prices) if prices else Prices({}, ())
    chosen = [part for part in parts.select(family or ()) if region in (None, *part.regions)]
    if not chosen:
        raise InputError(f"No part has an SRAM called {region}: leave arena_region out.")
    rooms = [Room.of(part, region, sram, flash) for part in known.ordered(chosen)]
    for note in (*source.notes, *known.notes):
        typer.echo(f"note: {printable(note)}", err=True)

    results = fitter.fit_all(rooms) if every or as_json else map(fitter.fit, rooms)
    in_time = (
        result
        for result in results
        if isinstance(result, Fit) and (not deadline or result.latency_ms <= deadline * 1000)
    )
    fits = list(islice(in_time, None if every or as_json else _ROWS_SHOWN + 1))
    if not fits:
        tried = results if isinstance(results, list) else list(map(fitter.fit, rooms))
        raise NoResultError(why_nothing_fits(tried, fitter, asked.latency, bool(family)))

    def command(fit: Fit) -> str:
        room = fit.room
        words = ["dse compile", quoted(model), "--board", room.part.name]
        words += [f"--max-sram {room.sram_bytes}"] * (sram != BOOT.sram)
        words += [f"--max-flash {room.flash_bytes}"] * (flash != BOOT.flash)
        words += [f"-u {quoted(each)}" for each in update or ()]
        words += [f"--input-shape {quoted(each)}" for each in input_shape or ()]
        return " ".join([*words, "-o", quoted(f"{source.name}_c")])

    if as_json:
        documents.print_json(
            [
                _document(each, deadline, known.by_part.get(each.room.part.name), command(each))
                for each in fits
            ]
        )
    else:
        shown = fits if every else fits[:_ROWS_SHOWN]
        typer.echo(_report(shown, deadline, known.by_part, command, len(fits) > len(shown)))


def _reserve(memory: str, text: str | None) -> int:
    from dse.compiling.room import BOOT

    if text is None:
        return int(getattr(BOOT, memory))
    if text.strip().lower() in ("0", "0k"):
        return 0
    try:
        return parse_size(text)
    except ValueError as error:
        raise InputError(f"--reserve-{memory}: {error}") from None


def _report(
    fits: Sequence["Fit"],
    deadline: float | None,
    prices: dict[str, "Price"],
    command: Callable[["Fit"], str],
    more: bool,
) -> str:
    rows = [_row(fit, deadline, prices) for fit in fits]
    legend = ["Times are predicted, at each part's top clock.", _reserves(fits[0].room)]
    if any(fit.room.part.rough for fit in fits):
        legend.append("rough: its family's timing was never compared with silicon.")
    if any(_is_tight(fit, deadline) for fit in fits):
        legend.append("tight: silicon may miss the deadline. Measure it on a board.")
    if more:
        legend.append(f"These are the {'cheapest' if prices else 'smallest'}; --all lists more.")
    return "\n\n".join(
        [
            table(list(rows[0]), (list(row.values()) for row in rows)),
            "\n".join(legend),
            "\n".join(printable(command(fit)) for fit in fits),
        ]
    )


def _reserves(room: "Room") -> str:
    from dse.compiling.room import BOOT

    flash, sram = room.reserved_flash_bytes, room.reserved_sram_bytes
    kept = f"{flash:,} bytes of flash and {sram:,} of SRAM"
    if (flash, sram) != (BOOT.flash, BOOT.sram):
        return f"Spare is what is left after the build and your reserve of {kept}."
    return (
        f"Spare is what is left after the build and a reserve of {kept}.\n"
        "That is only enough to boot. Raise it for your own firmware with --reserve-flash and "
        "--reserve-sram."
    )


def _row(fit: "Fit", deadline: float | None, prices: dict[str, "Price"]) -> dict[str, object]:
    room, part = fit.room, fit.room.part
    row: dict[str, object] = {"part": part.name}
    if prices:
        price = prices.get(part.name)
        row |= {"price": price and price.amount, "as": price and price.written}
    row |= {
        "core": part.core.removeprefix("cortex-").upper().replace("PLUS", "+"),
        "MHz": part.clock_hz // 10**6,
        "flash": format_limit(part.flash_bytes).rjust(len("2,048 KiB")),
        "SRAM": format_limit(room.whole_sram_bytes).rjust(len("2,048 KiB")),
        "spare flash B": room.flash_bytes - fit.build.flash_bytes,
        "spare SRAM B": room.sram_bytes - fit.build.sram_bytes,
        "latency ms": fit.latency_ms,
    }
    if deadline:
        row["spare ms"] = deadline * 1000 - fit.latency_ms
    marks = ["rough"] * part.rough + ["tight"] * _is_tight(fit, deadline)
    return row | {"": ", ".join(marks)}


def _is_tight(fit: "Fit", deadline: float | None) -> bool:
    from dse.limits import tightness, wanted_headroom

    wanted = wanted_headroom("predicted", fit.room.part.rough)
    return tightness(fit.latency_ms, deadline, wanted) is not None


def _document(
    fit: "Fit", deadline: float | None, price: "Price | None", command: str
) -> documents.Document:
    room, part, build = fit.room, fit.room.part, fit.build
    return {
        "part": part.name,
        "core": part.core,
        "clock_hz": part.clock_hz,
        "part_flash_bytes": part.flash_bytes,
        "part_sram_bytes": room.whole_sram_bytes,
        "flash_bytes": build.flash_bytes,
        "sram_bytes": build.sram_bytes,
        "reserved_flash_bytes": room.reserved_flash_bytes,
        "reserved_sram_bytes": room.reserved_sram_bytes,
        "spare_flash_bytes": room.flash_bytes - build.flash_bytes,
        "spare_sram_bytes": room.sram_bytes - build.sram_bytes,
        "cycles": build.cycles,
        "latency_ms": fit.latency_ms,
        "timing": "predicted",
        "rough": part.rough,
        "tight": _is_tight(fit, deadline),
        "assumes": part.describe_timing(),
        "price": price and price.amount,
        "priced_as": price and price.written,
        "command": command,
        "order_codes": part.order_codes,
    }

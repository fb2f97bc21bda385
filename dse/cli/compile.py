"""`dse compile`."""

from pathlib import Path
from typing import Annotated

import typer

from dse.cli import documents
from dse.cli.options import (
    AcceptLoss,
    Battery,
    Calibration,
    ClockOption,
    CycleEnergy,
    Force,
    IdleCurrent,
    Image,
    InputShape,
    Json,
    Levels,
    MaxFlash,
    MaxLatency,
    MaxSram,
    Mean,
    Model,
    Out,
    Pixels,
    Resize,
    Std,
    Updates,
    Volts,
    power_options,
)
from dse.cli.warned import plain_warnings
from dse_base.text import printable


def compile(
    model: Model,
    out: Out,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An export's config.yaml, to rebuild from.")
    ] = None,
    update: Updates = None,
    max_sram: MaxSram = None,
    max_flash: MaxFlash = None,
    max_latency: MaxLatency = None,
    max_growth: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT", help="Fail if SRAM, flash or time outgrew --config's by, say, 5%."
        ),
    ] = None,
    board: Annotated[
        str | None,
        typer.Option(metavar="BOARD", help="A board, or a part such as STM32G474RE, to plan for."),
    ] = None,
    clock: ClockOption = None,
    cycle_energy: CycleEnergy = None,
    volts: Volts = None,
    idle_current: IdleCurrent = None,
    battery: Battery = None,
    name: Annotated[
        str | None, typer.Option(help="The prefix of files, functions and macros. [default: model]")
    ] = None,
    input_shape: InputShape = None,
    calibration: Calibration = None,
    resize: Resize = None,
    mean: Mean = None,
    std: Std = None,
    pixels: Pixels = None,
    levels: Levels = None,
    accept_loss: AcceptLoss = False,
    image: Image = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a C library with no search, toolchain or board.

    It has the fastest predicted Config within the limits; with only --max-latency, the smallest.
    -u sets a knob, such as -u n_patches=2 or -u input.delivery=rows.
    """
    from dse.cli.build_summary import describe_compiled
    from dse.compiling import compiler
    from dse.data import ImageOptions
    from dse.models.sources import Data
    from dse.tflite.input_shapes import parse_shapes
    from dse.updates import parse_updates

    images = ImageOptions.from_options(resize, mean, std, pixels, levels)
    with plain_warnings():
        compiled = compiler.compile(
            model,
            out,
            config=config,
            updates=parse_updates(update or ()),
            max_sram=max_sram,
            max_flash=max_flash,
            max_latency=max_latency,
            max_growth=max_growth,
            board=board,
            clock=clock,
            power=power_options(cycle_energy, volts, idle_current, battery),
            name=name,
            calibration=Data.from_options(calibration, images),
            input_shapes=parse_shapes(input_shape),
            accept_loss=accept_loss,
            image=image,
            force=force,
        )
        if as_json:
            documents.print_json(documents.of_compiled(compiled))
        else:
            typer.echo(describe_compiled(compiled))
    for remark in compiled.remarks:
        typer.echo(printable(remark), err=True)

"""Options that several commands share."""

import functools
import inspect
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from dse.objectives import OBJECTIVES

RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `dse run` wrote.")]
Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="An int8 .tflite, zoo:NAME, or a model to convert.")
]
Out = Annotated[
    Path, typer.Option("-o", "--out", metavar="DIR", help="The folder to write the library into.")
]
Updates = Annotated[
    list[str] | None,
    typer.Option("-u", "--update", metavar="KEY=VALUE...", help="Set dotted keys to YAML values."),
]
MaxSram = Annotated[str | None, typer.Option(metavar="SIZE", help="Such as 48k or 28000.")]
MaxFlash = Annotated[str | None, typer.Option(metavar="SIZE", help="Such as 512k or 1M.")]
MaxLatency = Annotated[str | None, typer.Option(metavar="TIME", help="Such as 90ms.")]
RequireMeasured = Annotated[
    bool, typer.Option("--require-measured", help="Refuse latency that no real board measured.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace files that dse did not write, or that you changed.")
]
Image = Annotated[
    bool,
    typer.Option("--image", help="Also write NAME.bin and its loader. This needs the toolchain."),
]
AcceptLoss = Annotated[
    bool, typer.Option("--accept-loss", help="Go on even if conversion ruins the model's outputs.")
]
Calibration = Annotated[
    list[Path] | None,
    typer.Option(metavar="DATA", help="Samples to quantise an ONNX, PyTorch or float model with."),
]
InputShape = Annotated[
    list[str] | None,
    typer.Option(metavar="[NAME=]1,100,3", help="For an input with a free size besides the batch."),
]
ClockOption = Annotated[
    str | None,
    typer.Option(
        metavar="RATE", help="Such as 80MHz, or `slowest` that meets the deadline. [default: top]"
    ),
]
CycleEnergy = Annotated[
    list[str] | None,
    typer.Option(metavar="[CHIP=]150pJ", help="Your own figure for a cycle, or as 45uA/MHz."),
]
Volts = Annotated[str | None, typer.Option(metavar="3.3V", help="The supply's voltage.")]
IdleCurrent = Annotated[
    str | None, typer.Option(metavar="5uA", help="Between inferences. It needs input.period.")
]
Battery = Annotated[str | None, typer.Option(metavar="220mAh", help="To give its life.")]
Resize = Annotated[
    str | None, typer.Option(metavar="crop|stretch", help="Fit images of another size.")
]
Mean = Annotated[
    str | None, typer.Option(metavar="R,G,B", help="Images become (pixel - mean) / std.")
]
Std = Annotated[
    str | None, typer.Option(metavar="R,G,B", help="One number, or one for each channel.")
]
Pixels = Annotated[
    str | None, typer.Option(metavar="0-1|0-255", help="The range of a pixel before that.")
]
Levels = Annotated[
    str | None,
    typer.Option(metavar="0-1023", help="Black and white in images of more than 8 bits."),
]
FrontEnd = Annotated[
    str | None,
    typer.Option(
        metavar="FRONT_END", help="Read recordings as its features. Give it as for input.front_end."
    ),
]


def power_options(
    cycle_energy: Sequence[str] | None,
    volts: str | None,
    idle_current: str | None,
    battery: str | None,
) -> dict[str, Any]:
    """Returns the options as the `power` of an experiment."""
    figures = dict(each.rpartition("=")[::2] for each in cycle_energy or ())
    return {
        "cycle_energy": figures,
        "volts": volts,
        "idle_current": idle_current,
        "battery": battery,
    }


def with_limit_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command that takes `**limits` an option for each objective."""
    *own, _ = inspect.signature(command).parameters.values()
    limits = [
        inspect.Parameter(
            each.option,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                str | None,
                typer.Option(metavar=each.quantity.name.upper(), help=f"Such as {each.example}."),
            ],
        )
        for each in OBJECTIVES.values()
    ]
    changed: Any = functools.wraps(command)(lambda **options: command(**options))
    changed.__signature__ = inspect.Signature([*own, *limits])
    changed.__annotations__ = {each.name: each.annotation for each in (*own, *limits)}
    return changed  # type: ignore[no-any-return]


def spread_updates(arguments: Sequence[str]) -> list[str]:
    """Rewrites `-u a=1 b=2` as `-u a=1 -u b=2`, since Typer gives an option one value."""
    spread: list[str] = []
    updating = False
    for position, argument in enumerate(arguments):
        if argument == "--":
            return [*spread, *arguments[position:]]
        if spread[-1:] in (["-u"], ["--update"]) or argument.startswith(("-u", "--update")):
            updating = True
        elif updating and _is_update(argument):
            spread.append("-u")
        else:
            updating = False
        spread.append(argument)
    return spread


def _is_update(argument: str) -> bool:
    """A model may well be called lr=0.1.tflite."""
    is_file = os.path.exists(argument)  # noqa: PTH110 (never raises)
    return bool(re.match(r"[A-Za-z_][\w.]*=", argument)) and not is_file

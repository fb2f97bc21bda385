"""`dse evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dse.cli import documents
from dse.cli.options import (
    AcceptLoss,
    Calibration,
    InputShape,
    Json,
    Levels,
    Mean,
    Model,
    Pixels,
    Resize,
    Std,
    Updates,
)
from dse.tables import table
from dse_base.text import printable

if TYPE_CHECKING:
    from dse.evaluation import Evaluation

_MOST_CLASSES_SHOWN = 40


def evaluate(
    model: Model,
    data: Annotated[list[Path], typer.Option(metavar="DATA", help="Labelled samples.")],
    update: Updates = None,
    input_shape: InputShape = None,
    calibration: Calibration = None,
    resize: Resize = None,
    mean: Mean = None,
    std: Std = None,
    pixels: Pixels = None,
    levels: Levels = None,
    accept_loss: AcceptLoss = False,
    as_json: Json = False,
) -> None:
    """Give a model's accuracy, or a regression's errors, exactly as the device would get them."""
    from dse import evaluation
    from dse.data import ImageOptions
    from dse.models.sources import Data
    from dse.tflite.input_shapes import parse_shapes
    from dse.updates import parse_updates

    images = ImageOptions.from_options(resize, mean, std, pixels, levels)
    result = evaluation.evaluate(
        model,
        Data.from_options(data, images),
        calibration=Data.from_options(calibration, images) if calibration else None,
        updates=parse_updates(update or ()),
        input_shapes=parse_shapes(input_shape),
        accept_loss=accept_loss,
    )
    if as_json:
        documents.print_json(asdict(result))
    else:
        typer.echo(_describe(result))
    for note in filter(None, (*result.notes, result.doubt)):
        typer.echo(f"note: {printable(note)}", err=True)


def _describe(result: "Evaluation") -> str:
    if result.confusion is None or result.interval is None:
        errors = {
            "mean absolute error": result.mean_absolute_error,
            "root mean square error": result.root_mean_square_error,
            "largest error": result.largest_error,
            "R²": result.r_squared,
        }
        rows = ((name, value and f"{value:.4g}") for name, value in errors.items())
        return table((f"on {result.samples:,} samples", ""), rows)
    low, high = result.interval
    head = (
        f"Accuracy {result.accuracy:.1f}% on {result.samples:,} samples. "
        f"Its 95% interval is {low:.1f} to {high:.1f}."
    )
    if len(result.classes) > _MOST_CLASSES_SHOWN:
        return f"{head}\n--json gives the confusion matrix."
    names = list(map(printable, result.classes))
    lines = (
        (name, *counts, f"{counts[place] / sum(counts):.0%}" if any(counts) else None)
        for place, (name, counts) in enumerate(
            zip(result.classes, result.confusion.tolist(), strict=True)
        )
    )
    return f"{head}\n\n{table(('true class, taken for', *names, 'right'), lines)}"

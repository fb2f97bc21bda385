"""`dse compress`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dse.cli import documents
from dse.cli.options import FrontEnd, InputShape, Json, Levels, MaxFlash, Mean, Pixels, Resize, Std
from dse.errors import InputError, NoResultError
from dse.tables import quoted, shape_text, table
from dse_base.text import printable

if TYPE_CHECKING:
    from dse.compress import Compression, Share


def compress(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="An int8 .tflite, or zoo:NAME.")],
    data: Annotated[
        list[Path],
        typer.Option(
            "--data",
            metavar="DATA",
            help="Samples that the model was not trained on, with labels if you have them. "
            "Half are held out. Repeat it for more.",
        ),
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="OUT.tflite", help="The file to write.")
    ],
    max_flash: MaxFlash = None,
    max_accuracy_loss: Annotated[
        str | None, typer.Option(metavar="POINTS", help="In percentage points, such as 1.5.")
    ] = None,
    board: Annotated[
        str | None,
        typer.Option("--board", metavar="BOARD", help="The board or part to plan the build for."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Decides which samples are held out.")] = 0,
    input_shape: InputShape = None,
    front_end: FrontEnd = None,
    resize: Resize = None,
    mean: Mean = None,
    std: Std = None,
    pixels: Pixels = None,
    levels: Levels = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file of other origin.")] = False,
    as_json: Json = False,
) -> None:
    """Give some layers int4 weights, with no training, and say what that costs in accuracy.

    --max-flash gives up the least that fits; --max-accuracy-loss saves the most within it.
    """
    from dse import compress as compressing
    from dse.compiling.chip import Chip, load_hardware
    from dse.convert.pixel_range import check_quantized_pixels
    from dse.data import ImageOptions, load
    from dse.limits import Limits
    from dse.models import zoo
    from dse.models.sources import hearing, load_quantized
    from dse.tflite.input_shapes import parse_shapes
    from dse_base.files import write_atomically
    from dse_base.target import Target

    flash, points = Limits.from_options(max_flash=max_flash).flash, _points(max_accuracy_loss)
    if flash is None and points is None:
        raise InputError("Say what to aim for: --max-flash SIZE, or --max-accuracy-loss POINTS.")
    chip = load_hardware(board) if board else None
    source = load_quantized(model, parse_shapes(input_shape))
    _check_destination(out, zoo.file_of(model), data, source.data, force)
    untimed = chip and Chip.of(chip, None, None).untimed
    specs = [tensor.spec for tensor in source.graph.inputs]
    images = hearing(
        ImageOptions.from_options(resize, mean, std, pixels, levels),
        front_end or source.options.get("front_end"),
    )
    dataset = load(data, specs, images)
    pixel_range = check_quantized_pixels(specs[0], dataset, images)
    if pixel_range.objection:
        raise NoResultError(pixel_range.objection)
    result = compressing.compress(
        source.data,
        dataset,
        max_flash=flash,
        max_loss=points,
        target=chip.target() if chip else Target(),
        max_sram=chip.max_sram_bytes() if chip else None,
        seed=seed,
        say=lambda step: typer.echo(f"{step} ...", err=True),
    )
    write_atomically(out, result.after.tflite)
    no_time = [f"No time is given: {untimed}."] if untimed else []
    notes = (*source.notes, *pixel_range.notes, *result.notes, *no_time)
    if as_json:
        documents.print_json({"file": out, **_document(result, not untimed), "notes": notes})
        return
    parts = _layers(result), _figures(result, not untimed), _loss(result)
    typer.echo("\n\n".join(filter(None, parts)))
    for note in notes:
        typer.echo(f"note: {printable(note)}", err=True)
    options = f" --board {quoted(board)}" if board else ""
    options += f" -u input.front_end={quoted(front_end)}" if front_end else ""
    options += f" --max-flash {flash}" if flash else ""
    typer.echo(
        f"\nWrote {printable(str(out))}: {result.after.recipe.label}.\n"
        f"Next: {printable(f'dse compile {quoted(out)}{options} -o ' + quoted(f'{out.stem}_c'))}"
    )


def _points(text: str | None) -> float | None:
    if text is None:
        return None
    try:
        points = float(text.strip().removesuffix("%"))
    except ValueError:
        points = math.nan
    if not 0 <= points <= 100:
        raise InputError(
            f"--max-accuracy-loss cannot be {text!r}: give percentage points from 0 to 100, as 1.5."
        )
    return points


def _check_destination(
    out: Path, model: Path, data: list[Path], original: bytes, force: bool
) -> None:
    from dse.compress.candidates import DESCRIPTION
    from dse_base.files import is_among, protect_inputs, real_path

    if out.is_dir() or out.suffix.lower() != ".tflite":
        raise InputError(f"-o names the file to write, such as small.tflite; not {out}.")
    if is_among(out, [model]):
        raise InputError(f"{out} is the model itself. Give -o another name.")
    protect_inputs([out], data)
    there = real_path(out).read_bytes() if real_path(out).exists() else original
    if not force and there != original and DESCRIPTION.encode() not in there:
        raise InputError(
            f"{out} exists, and dse compress did not write it. Add --force to replace it."
        )


def _layers(result: "Compression") -> str:
    compressor, recipe = result.compressor, result.after.recipe
    if recipe.is_original:
        return ""
    return table(
        ("op", "operator", "filters", "int4 saves B", "error alone", "weights"),
        (
            (
                str(index),
                candidate.layer.operator,
                shape_text(candidate.layer.op.weights.shape),
                candidate.saved_bytes,
                f"{compressor.layers[index].damage ** 0.5:.1%}",
                "int4" if index in recipe.int4 else "int8",
            )
            for index, candidate in compressor.candidates.items()
        ),
    )


def _figures(result: "Compression", timed: bool) -> str:
    both = result.before, result.after
    rows: list[tuple[object, ...]] = [
        ("flash bytes, predicted", *(each.plan.flash_bytes for each in both)),
        *[("cycles, predicted", *(round(each.plan.cycles) for each in both))] * timed,
        ("file bytes", *(len(each.tflite) for each in both)),
    ]
    return table(("", "before", "after"), rows)


def _loss(result: "Compression") -> str:
    before, after = result.before.score, result.after.score
    lines = [f"On {after.samples:,} held-out samples, with 95% intervals:"]
    if before.accuracy and after.accuracy and after.loss:
        lines.append(f"  accuracy before  {_share(before.accuracy)}")
        if result.after.recipe.is_original:
            return "\n".join(lines).replace(" before", "")
        low, high = after.loss.interval
        lines.append(f"  accuracy after   {_share(after.accuracy)}")
        lines.append(f"  points lost      {after.loss.points:.1f} ({low:.1f} to {high:.1f})")
    if result.after.recipe.is_original:
        return ""
    if after.agreement:
        lines.append(f"  agreement        {_share(after.agreement)} with the original's class")
    lines.append(f"  output error     {after.noise**0.5:.1%} of the outputs' spread")
    return "\n".join(lines)


def _share(share: "Share") -> str:
    low, high = share.interval
    return f"{share.percent:.1f}% ({low:.1f} to {high:.1f})"


def _document(result: "Compression", timed: bool) -> documents.Document:
    def share(name: str, value: "Share | None") -> documents.Document:
        return {name: value and value.percent, f"{name}_interval": value and value.interval}

    compressor, score = result.compressor, result.after.score
    loss = score.loss if score.accuracy else None
    return {
        "int4": result.after.recipe.int4,
        **{
            name: {
                "flash_bytes": outcome.plan.flash_bytes,
                "cycles": round(outcome.plan.cycles) if timed else None,
                "file_bytes": len(outcome.tflite),
                **share("accuracy", outcome.score.accuracy),
            }
            for name, outcome in (("before", result.before), ("after", result.after))
        },
        "accuracy_loss": loss and loss.points,
        "accuracy_loss_interval": loss and loss.interval,
        **share("agreement", score.agreement),
        "output_error": 100 * score.noise**0.5,
        "calibration_samples": len(compressor.calibrating),
        "held_out_samples": score.samples,
        "too_few_samples": result.too_few_samples,
    }

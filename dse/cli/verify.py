"""`dse verify`."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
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
    MaxSram,
    Mean,
    Model,
    Resize,
    Std,
    Updates,
)
from dse.errors import InputError, NoResultError
from dse_base.text import printable

if TYPE_CHECKING:
    from dse.convert.accuracy import OutputError
    from dse.verify.subject import Subject


def verify(
    model: Model,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="An export, or its config.yaml, whose own C is then run. "
            "A config file with no C beside it gets new C.",
        ),
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DATA",
            help="A .npy, an .npz by input name, a raw .bin, an image, a .wav, a .csv, "
            "or a folder of those. Repeat it for more.",
        ),
    ] = None,
    board: Annotated[
        str | None,
        typer.Option(
            metavar="BOARD",
            help="A board's name or folder, or a part such as STM32G031x8. "
            "[default: that of --config, or else virtual-m4]",
        ),
    ] = None,
    farm: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Run on a board of this farm, not on Renode."),
    ] = None,
    update: Updates = None,
    max_sram: MaxSram = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Use only the first N samples.")
    ] = None,
    resize: Resize = None,
    mean: Mean = None,
    std: Std = None,
    pixels: Annotated[
        str | None,
        typer.Option(
            metavar="0-1|0-255|bytes", help="A pixel's range before that; bytes takes it as a code."
        ),
    ] = None,
    levels: Levels = None,
    input_shape: InputShape = None,
    calibration: Calibration = None,
    rtol: Annotated[
        float | None, typer.Option(min=0, help="A converted model's relative tolerance.")
    ] = None,
    atol: Annotated[
        float | None, typer.Option(min=0, help="A converted model's absolute tolerance.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("-o", "--out", metavar="OUT.tflite", help="Keep the converted model here."),
    ] = None,
    accept_loss: AcceptLoss = False,
    as_json: Json = False,
) -> None:
    """Run a model's C on a board, and compare every layer with TFLite's reference.

    With an export as --config, that is the folder's own C on its own chip. Exits with status 1 if
    anything differs.
    """
    import hil
    from dse.compiling.chip import load_hardware
    from dse.convert.saving import keep
    from dse.data import ImageOptions
    from dse.data.classes import labels_for
    from dse.limits import Limits
    from dse.stepping import describe_steps
    from dse.tflite.input_shapes import parse_shapes
    from dse.updates import input_options, parse_updates
    from dse.verify import Check, document, report
    from dse.verify.choice import choose_build
    from dse.verify.platform import board_for
    from dse.verify.subject import load_subject
    from dse.verify.verification import verify_build
    from dse_base.files import protect_inputs

    hardware = load_hardware(board) if board else None
    images = ImageOptions.from_options(resize, mean, std, pixels, levels)
    updates, asked = parse_updates(update or ()), Limits.from_options(max_sram=max_sram)
    shapes, options = parse_shapes(input_shape), input_options(updates)
    read = [Path(model), *(calibration or ()), *(inputs or ()), *filter(None, (config, farm))]
    protect_inputs([out] if out else [], read)

    with _json_at_the_end(dict(document.BLANK), as_json) as found:
        subject = load_subject(model, calibration or (), images, shapes, options)
        source = subject.model
        if subject.conversion is None and (rtol, atol, out) != (None, None, None):
            raise InputError(
                f"{model} is not converted, and must match exactly: "
                "leave out --rtol, --atol and -o."
            )
        _say(*source.notes, *source.remarks)
        choice = choose_build(source, config, updates, asked, hardware)
        plan, runner = choice.build.plan, board_for(choice.chip, on_farm=bool(farm))
        stations = hil.load_farm(farm) if farm else None
        subject = subject.with_samples(inputs or (), plan, images, limit)
        dataset = subject.dataset
        labels, why_none = labels_for(dataset, plan.outputs[0])
        _say(*choice.remarks, *describe_steps(plan), *dataset.notes, why_none)
        errors = subject.compare_with_source(rtol, atol)
        found["against_source"] = errors and [asdict(error) for error in errors]
        refusal = None if accept_loss else subject.refusal(errors)
        if out and not refusal:
            keep(source.data, out)

        check = Check(source.data, dataset.samples, names=dataset.names)
        check.expected(plan, 0)  # A model that the oracle refuses should cost no build.
        target = hil.BuildTarget(runner, hil.Toolchain.find(), choice.chip.clock_hz)
        found |= document.of_setting(choice, target)
        _say(report.announcement(choice.build, target, check, source.name))
        with hil.Bench(target, stations) as bench:
            result = verify_build(bench, check, choice.build, asked.sram, _progress_lines())
        found |= document.of_result(choice, result, dataset.names, labels)
        causes = [*filter(None, (found["difference"], *result.faults, refusal))]
        found |= {"passed": not causes, "cause": "\n".join(causes) or None}
        if not as_json:
            typer.echo("\n\n".join(report.sections(choice, target, result, dataset.names, labels)))
            _print_against_source(subject, errors or ())
    if refusal:
        typer.echo(refusal, err=True)
    if causes:
        raise typer.Exit(1)


@contextmanager
def _json_at_the_end(found: documents.Document, wanted: bool) -> Iterator[documents.Document]:
    """Whatever ends with status 0 or 1 prints all that was found until then."""
    try:
        yield found
    except NoResultError as error:
        if wanted:
            documents.print_json(found | {"cause": str(error)})
        raise
    if wanted:
        documents.print_json(found)


def _say(*remarks: str | None) -> None:
    for remark in filter(None, remarks):
        typer.echo(printable(remark), err=True)


def _progress_lines() -> Callable[[int, int], None]:
    """The pace is taken from the first batch's end, after the build and the flashing."""
    first: list[tuple[float, int]] = []

    def show(done: int, total: int) -> None:
        line = f"{done:,} of {total:,} samples"
        if first:
            pace = (time.monotonic() - first[0][0]) / (done - first[0][1])
            line += f", about {math.ceil(pace * (total - done) / 60):,} min left"
        else:
            first.append((time.monotonic(), done))
        typer.echo(line, err=True)

    return show


def _print_against_source(subject: "Subject", errors: Sequence["OutputError"]) -> None:
    conversion = subject.conversion
    if conversion is None:
        return
    from dse.convert.report import print_comparison

    count = len(subject.source_samples or conversion.samples)
    kind = "calibration samples" if conversion.calibration_count else "inputs of seeded noise"
    kind = "of your samples" if subject.source_samples else kind
    typer.echo(f"\nThe int8 model against {conversion.framework}, on {count} {kind}:")
    print_comparison(errors)

"""`dse convert`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from dse.cli import documents
from dse.cli.options import AcceptLoss, FrontEnd, Json, Levels, Mean, Pixels, Resize, Std
from dse.errors import InputError, NoResultError
from dse_base.text import printable


def convert(
    model: Annotated[Path, typer.Argument(help="An ONNX, PyTorch, Keras or float TFLite model.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="OUT.tflite", help="The int8 file to write.")
    ],
    calibration: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DATA",
            help="Typical inputs in the model's own layout: a .npy, an .npz by input name, raw "
            ".bin files, images, or a folder of those. A QDQ model needs none.",
        ),
    ] = None,
    input_shape: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]1,3,96,96", help="For an input with free dimensions besides the batch."
        ),
    ] = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help="End the model at these tensors."),
    ] = None,
    activations: Annotated[
        str, typer.Option(metavar="int8|int16", help="int16 is finer, and takes twice the SRAM.")
    ] = "int8",
    state: Annotated[
        list[str] | None,
        typer.Option(
            metavar="auto|INPUT=OUTPUT",
            help="Inputs that the last call's outputs fill. The data is then one sequence of the "
            "other inputs, in order.",
        ),
    ] = None,
    front_end: FrontEnd = None,
    resize: Resize = None,
    mean: Mean = None,
    std: Std = None,
    pixels: Pixels = None,
    levels: Levels = None,
    accept_loss: AcceptLoss = False,
    force: Annotated[bool, typer.Option("--force", help="Replace a file of other origin.")] = False,
    as_json: Json = False,
    more_outputs: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
) -> None:
    """Turn an ONNX, PyTorch, Keras or float TFLite model into an int8 .tflite.

    Loading a .pt2 file can run code in it: convert only files that you trust.
    Writes nothing, and exits with status 1, if conversion ruins an output.
    """
    import codegen
    from dse import convert as converter
    from dse.convert import report
    from dse.convert.saving import check_destination
    from dse.data import ImageOptions
    from dse.models.sources import hearing
    from dse.tflite.input_shapes import parse_shapes
    from dse_base.files import protect_inputs, write_atomically

    if more_outputs and not outputs:
        raise InputError(
            f"{more_outputs[0]} is one argument too many. For several data files, name their "
            "folder, or repeat --calibration."
        )
    check_destination(out, model, force)
    protect_inputs([out], [model, *(calibration or ())])
    conversion = converter.convert(
        model,
        calibration or None,
        input_shapes=parse_shapes(input_shape),
        outputs=[*(outputs or []), *(more_outputs or [])],
        images=hearing(ImageOptions.from_options(resize, mean, std, pixels, levels), front_end),
        activations=activations,
        state=_parse_state(state or []),
        accept_loss=True,  # The figures are printed first, and the refusal follows them.
    )
    errors, layers = conversion.compare(), conversion.layer_errors
    refusal = None if accept_loss else conversion.refusal()
    if not refusal:
        write_atomically(out, conversion.tflite)

    notes = list(conversion.notes)
    notes += [
        f"dse cannot compile {operator.operator} {operator.index}: {operator.problem}"
        for operator in codegen.describe(conversion.tflite)
        if operator.problem
    ]
    if as_json:
        document = documents.of_conversion(conversion, out, errors, notes)
        documents.print_json(document | {"file": None if refusal else out, "refusal": refusal})
    else:
        done = "Did not write" if refusal else "Wrote"
        size = f"{conversion.operator_count} operators, {len(conversion.tflite):,} bytes"
        print(f"{done} {out}: {size}")
        report.print_boundary(conversion)
        data = "of the calibration samples" if calibration else "inputs of seeded noise"
        print(f"\nAgainst {conversion.framework}, on {len(conversion.samples)} {data}:")
        report.print_comparison(errors)
        report.print_worst_layers(layers)
        for note in notes:
            print(f"note: {printable(note)}", file=sys.stderr)
    if refusal:
        raise NoResultError(refusal)
    if not as_json:
        kept = ["-u", f"input.state={conversion.state}"] if conversion.state else []
        kept += ["-u", f"input.front_end={front_end}"] if front_end else []
        print(f"\nNext: {shlex.join(['dse', 'compile', str(out), *kept, '-o', f'{out.stem}_c'])}")


def _parse_state(given: list[str]) -> str | dict[str | int, str | int] | None:
    if given in ([], ["auto"]):
        return given[0] if given else None
    pairs = [text.split("=") for text in given]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError("--state takes auto, or INPUT=OUTPUT once for each state.")
    return {_port(first): _port(second) for first, second in pairs}


def _port(name: str) -> str | int:
    return int(name) if name.isdecimal() else name

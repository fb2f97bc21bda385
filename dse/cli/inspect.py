"""`dse inspect`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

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
from dse.tables import shape_text, table
from dse_base.text import printable

if TYPE_CHECKING:
    import codegen

_NAME_WIDTH = 40


def inspect(
    model: Model,
    input_shape: InputShape = None,
    calibration: Calibration = None,
    resize: Resize = None,
    mean: Mean = None,
    std: Std = None,
    pixels: Pixels = None,
    levels: Levels = None,
    accept_loss: AcceptLoss = False,
    as_json: Json = False,
    update: Updates = None,
) -> None:
    """Show a model's layers, memory and knobs.

    It lists shapes, MACs, live bytes and the legal values of each knob. It takes any TFLite file,
    and marks what is unsupported. -u takes the keys of input, such as -u input.delivery=frames.
    """
    import codegen
    from codegen.config import Config
    from codegen.errors import ModelError
    from dse.data import ImageOptions
    from dse.models.sources import Data, load_model
    from dse.tflite.input_shapes import parse_shapes
    from dse.updates import input_options, parse_updates

    images = ImageOptions.from_options(resize, mean, std, pixels, levels)
    source = load_model(
        model,
        Data.from_options(calibration, images),
        converting=bool(calibration),
        input_shapes=parse_shapes(input_shape),
        options=input_options(parse_updates(update or ())),
        accept_loss=accept_loss,
    )
    try:
        operators = codegen.describe(source.data)
    except ModelError as error:
        raise ModelError(f"{model}: {error}") from None
    for remark in (*source.notes, *source.remarks):
        typer.echo(printable(remark), err=True)
    try:
        graph = source.graph
    except ModelError as error:
        if as_json:
            documents.print_json(documents.of_inspection(operators, None, None, str(error)))
        else:
            typer.echo(f"{_operators(operators, None, None)}\n\n{_refusal(operators, error)}")
        return
    asked = source.configured(Config(), parse_updates(update or ()))
    knobs = codegen.knobs(graph, asked)
    streams = "auto" if asked.input.delivery == "rows" else "none"
    plain = codegen.plan(graph, asked.replace(n_patches=1, inplace=False, streams=streams))
    if as_json:
        documents.print_json(documents.of_inspection(operators, plain, knobs, None))
        return
    typer.echo(f"{_operators(operators, plain, knobs)}\n\n{_boundary(plain.graph)}\n")
    typer.echo(
        f"{sum(operator.macs for operator in operators):,} MACs. Layer by layer it takes "
        f"{plain.sram_bytes:,} bytes of SRAM and {plain.flash_bytes:,} of flash.\n"
        "An operator with no live bytes is folded into its neighbours, or costs nothing.\n"
    )
    if about_steps := "\n".join(map(printable, _steps(graph, plain))):
        typer.echo(f"{about_steps}\n")
    typer.echo(_knobs(knobs))


def _steps(graph: "codegen.Graph", plain: "codegen.Plan") -> Iterator[str]:
    from codegen.errors import ConfigError
    from codegen.passes.state.pairing import pair
    from dse.stepping import describe_steps

    if plain.state_bytes:
        yield (
            f"It runs a step at a time, of {sum(layer.macs for layer in plain.layers):,} MACs, "
            f"and keeps {plain.state_bytes:,} bytes of state, which the SRAM includes."
        )
        yield from describe_steps(plain)
        return
    with suppress(ConfigError):
        pairs = ", ".join(
            f"{i} from output {o}" for i, o in pair(graph.inputs, graph.outputs, "auto")
        )
        yield f"With -u input.state=auto the library would keep these inputs: {pairs}."


def _operators(
    operators: Sequence["codegen.OperatorInfo"],
    plain: "codegen.Plan | None",
    knobs: "codegen.Knobs | None",
) -> str:
    from dse.search_spaces.choices import patch_stage

    live = {layer.index: layer.live_bytes for layer in plain.layers} if plain else {}
    splits = {patch_stage(plain.layers, s)[-1]: s for s in knobs.splits} if plain and knobs else {}
    head = ("live bytes", "split_index") if plain else ("",)
    return table(
        ("op", "operator", "input", "output", "MACs", *head, "name"),
        (
            (
                str(op.index),
                op.operator,
                shape_text(op.input_shapes[0]) if op.input_shapes else "",
                shape_text(op.output_shape),
                op.macs or "",
                *(
                    (live.get(op.index, ""), splits.get(op.index, ""))
                    if plain
                    else ("UNSUPPORTED" if op.problem else "",)
                ),
                op.name if len(op.name) <= _NAME_WIDTH else "..." + op.name[3 - _NAME_WIDTH :],
            )
            for op in operators
        ),
    )


def _refusal(operators: Sequence["codegen.OperatorInfo"], error: Exception) -> str:
    count = sum(bool(operator.problem) for operator in operators)
    lead = f"{count} of {len(operators)} operators are unsupported.\n" if count else ""
    return lead + "\n".join(map(printable, str(error).splitlines()))


def _boundary(graph: "codegen.Graph") -> str:
    states = [state.read for state in graph.states]
    sides = {"input": graph.inputs, "output": graph.outputs, "state": states}
    return table(
        ("", "shape", "type", "scale", "zero point", "name"),
        (
            (f"{kind} {i}", shape_text(t.shape), t.dtype, f"{t.scale:.6g}", t.zero_point, t.name)
            for kind, tensors in sides.items()
            for i, t in enumerate(tensors)
        ),
    )


def _knobs(knobs: "codegen.Knobs") -> str:
    from dse.search_spaces.choices import format_ranges

    splits_by_most: dict[int, list[int]] = {}
    for split, most in knobs.splits.items():
        splits_by_most.setdefault(most, []).append(split)
    layers_by_variants: dict[tuple[str, ...], list[int]] = {}
    for index, variants in knobs.kernels.items():
        layers_by_variants.setdefault(tuple(sorted(variants)), []).append(index)
    runs = ", ".join(f"[{run[0]}, {run[-1]}]" for run in knobs.streamable)
    values = {
        "split_index": [format_ranges([0, *knobs.splits])],
        "n_patches": [
            f"1-{most} at split_index {format_ranges(splits)}"
            for most, splits in splits_by_most.items()
        ]
        or ["1"],
        "inplace": [f"true, false, or a flag for operators {format_ranges(knobs.inplace)}"],
        "streams": ["auto, none" + (f", or runs of operators within {runs}" if runs else "")],
        "kernels": [
            "auto, portable, or a variant for each operator:",
            *(
                f"  {format_ranges(layers)}: {', '.join(variants)}"
                for variants, layers in layers_by_variants.items()
            ),
        ],
        "opt_level": ["Os, O2, O3"],
        "weights_region": ["flash, sram, auto, or the name of the board's external flash"],
    }
    return "\n".join(
        f"{'' if number else knob:<16}{line}"
        for knob, lines in values.items()
        for number, line in enumerate(lines)
    )

"""What makes a file easy to review: its facts first, its tables last, and no idle arithmetic."""

import re
from collections.abc import Iterator
from typing import Any

from codegen.graph import Layer, Tensor
from codegen.operators.window import Windowed

_LONG_TABLE = re.compile(
    r"^(?P<comment>/\*(?:(?!\*/).)*\*/\n)?(?P<head>\w+_WEIGHTS_SECTION static const \w+ \w+)\[\]"
    r" = \{\n(?P<values>[-\w\s,.+]*),\n\};\n",
    re.MULTILINE | re.DOTALL,
)
_IDLE = re.compile(
    r"(?P<comment>/\*.*?\*/)| [*/] 1(?![\w.])| (?:[-+]|<<|>>) 0(?=[\]),;])|(?<=\[)0 \+ ",
    re.DOTALL,
)


def without_idle_arithmetic(source: str) -> str:
    """Drops `* 1`, `/ 1` and `+ 0`, which a template leaves where a layer's sizes are trivial."""
    return _IDLE.sub(lambda found: found["comment"] or "", source)


def facts(layer: Layer[Any]) -> Iterator[str]:
    """Its window, activation and quantisation, a line each."""
    op, output = layer.op, layer.output
    if isinstance(op, Windowed):
        yield f"window     {_window(layer)}"
    if (clamp := getattr(op, "clamp", None)) and output.scale:
        low, high = (f"{(bound - output.zero_point) * output.scale:.4g}" for bound in clamp)
        yield f"activation clamps to {clamp[0]} .. {clamp[1]} as stored, which is {low} .. {high}"
    for name, tensor in (*((f"in{n}", t) for n, t in enumerate(layer.inputs)), ("out", output)):
        yield f"{name:10} {_quantization(tensor)}"


def _window(layer: Layer[Windowed]) -> str:
    down, across, source, output = layer.op.rows, layer.op.columns, layer.input, layer.output
    rows = (tensor.rows // layer.op.batches for tensor in (source, output))
    after = [
        max(slide.source(outputs - 1, slide.kernel - 1) + 1 - size, 0)
        for slide, (size, outputs) in ((down, rows), (across, (source.columns, output.columns)))
    ]
    text = f"{down.kernel}x{across.kernel}, stride {down.stride}x{across.stride}"
    if max(down.dilation, across.dilation) > 1:
        text += f", dilation {down.dilation}x{across.dilation}"
    if not (down.pad or across.pad or any(after)):
        return f"{text}, no padding"
    return (
        f"{text}, padding {down.pad} above, {after[0]} below, {across.pad} left, {after[1]} right"
    )


def _quantization(tensor: Tensor) -> str:
    text = str(tensor.dtype)
    if tensor.scale:
        text += f", scale {tensor.scale:.7g}, zero point {tensor.zero_point}"
    if tensor.shifted:
        text += ": the model's int8 values, stored plus 128"
    if tensor.kept_channels is not None:
        text += f"; {tensor.channels} of its {tensor.source_channels} channels are needed"
    return text


def with_tables_last(source: str) -> str:
    """Each long table leaves a declaration where it stood."""
    tables = []

    def declared(table: re.Match[str]) -> str:
        comment, head = table["comment"] or "", f"{table['head']}[{table['values'].count(',') + 1}]"
        tables.append(f"\n{head} = {{\n{table['values']},\n}};\n")
        return f"{comment}{head};\n"

    return _LONG_TABLE.sub(declared, source) + "".join(tables)

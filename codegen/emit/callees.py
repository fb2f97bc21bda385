"""The files of the layers that a composite kernel calls."""

from collections.abc import Iterator
from typing import Any

from codegen.emit.moving import with_weights_moved
from codegen.emit.rendering import render
from codegen.emit.reviewing import with_tables_last
from codegen.kernels import Kernel
from codegen.kernels.each_image import EachImage
from codegen.kernels.state.composite import Callee, Composite
from codegen.templating import dimensions, times


def callee_files(kernel: Kernel[Any], prefix: str) -> Iterator[tuple[str, str]]:
    for callee in kernel.callees if isinstance(kernel, Composite) else ():
        yield f"{prefix}_{callee.layer.symbol}.c", _source(callee, prefix)


def _source(callee: Callee, prefix: str) -> str:
    kernel = callee.kernel.image if isinstance(callee.kernel, EachImage) else callee.kernel
    layer = kernel.layer
    buffers = {f"in{slot}": t for slot, t in enumerate(layer.inputs)} | {"out": layer.output}
    shapes = f"{', '.join(map(dimensions, layer.inputs))} -> {dimensions(layer.output)}"
    rows, columns, _ = layer.output.geometry
    source = render(
        kernel.template,
        prefix,
        kernel=kernel,
        layer=layer,
        op=layer.op,
        images=callee.layer.output.size // layer.output.size,
        title=f"Operator {layer.index}, {layer.operator}, at each time step: {shapes}",
        variant=callee.variant,
        rowwise=layer.op.is_rowwise(layer),
        parameters=callee.parameters,
        addresses=[
            (name, f"(y){times(t.columns * t.channels)} + (x){times(t.channels)}")
            for name, t in buffers.items()
        ],
        strip_tables=(),
        bounds=[("first_row", 0), ("end_row", rows), ("first_column", 0), ("end_column", columns)],
    )
    return with_weights_moved(with_tables_last(source), kernel.region)

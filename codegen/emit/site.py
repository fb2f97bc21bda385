"""A layer as the schedule calls it: its arguments, and how it finds a pixel in each buffer."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from codegen.emit.moving import with_weights_moved
from codegen.emit.rendering import render
from codegen.emit.reviewing import with_tables_last
from codegen.graph import Layer, Tensor, operator_phrase
from codegen.kernels import Kernel
from codegen.kernels.each_image import EachImage
from codegen.schedule.plan import Plan, Step
from codegen.schedule.stage import Ring
from codegen.schedule.states import States
from codegen.templating import ctype, dimensions, times


@dataclass(frozen=True)
class Site:
    step: Step
    position: int
    states: States

    @property
    def kernel(self) -> Kernel[Any]:
        return self.step.kernel(self.position)

    @property
    def layer(self) -> Layer[Any]:
        return self.kernel.layer

    @property
    def rowwise(self) -> bool:
        return bool(self.layer.op.is_rowwise(self.layer))

    @property
    def patched(self) -> bool:
        return self.step.mode == "patches"

    @property
    def title(self) -> str:
        layer = self.layer
        inputs = ", ".join(map(dimensions, layer.inputs))
        place = operator_phrase(layer.index).capitalize()
        return f"{place}, {layer.operator}: {inputs} -> {dimensions(layer.output)}"

    @cached_property
    def signature(self) -> list[tuple[str, str]]:
        """Each parameter, and the argument that the schedule passes for it."""
        layer, step = self.layer, self.step
        updated = {tensor.index for _, tensor in self.states.updated}
        signature = [
            (f"{'const ' * (t.index not in updated)}{ctype(t)} *in{slot}", self.pointer(t))
            for slot, t in layer.activations
        ]
        signature.append((f"{ctype(layer.output)} *out", self.pointer(layer.output)))
        signature.append(("void *scratch", f"AT({step.scratch_offset})"))
        if self.kernel.work.running:
            signature.append(("void *state", f"AT({step.state_offset(self.position)})"))
        if step.mode != "whole":
            signature += [("int first_row", "call->first"), ("int end_row", "call->end")]
        return signature + [("int strip", "strip")] * self.patched

    def pointer(self, tensor: Tensor) -> str:
        offset = self.states.offsets.get(tensor.index)
        return f"AT({self.step.offset(tensor.index)})" if offset is None else f"KEPT({offset})"

    def ring(self, view: Tensor) -> Ring | None:
        """A tensor that is read in another shape is kept whole, even inside a stage."""
        stage = self.step.stage
        ring = stage.rings.get(view.index)
        return ring if ring and view.geometry == stage.graph.tensors[view.index].geometry else None

    def source(self, prefix: str) -> str:
        """The layer's own file. It holds no offset, so it stays the same when others change."""
        kernel = self.kernel.image if isinstance(self.kernel, EachImage) else self.kernel
        layer, strips = kernel.layer, kernel.work.strips
        buffers = [
            *((f"in{slot}", t) for slot, t in enumerate(layer.inputs)),
            ("out", layer.output),
        ]
        rows = {"first_row": 0, "end_row": layer.output.rows} if self.step.mode == "whole" else {}
        columns = ("strips[2 * strip]", "strips[2 * strip + 1]") if self.patched else strips[0]
        return _render_layer(
            kernel,
            prefix,
            images=self.layer.output.size // layer.output.size,
            title=self.title,
            variant=self.step.choice.variants[self.position - self.step.first],
            rowwise=layer.op.is_rowwise(layer),
            parameters=tuple(parameter for parameter, _ in self.signature),
            addresses=tuple(
                (name, self._address(name, tensor, prefix)) for name, tensor in buffers
            ),
            strip_tables=tuple(self._strip_tables(buffers)),
            bounds=(*rows.items(), ("first_column", columns[0]), ("end_column", columns[1])),
        )

    def _address(self, name: str, view: Tensor, prefix: str) -> str:
        ring, row, column, pitch = self.ring(view), "(y)", "(x)", view.columns * view.channels
        if self.states.graph.is_ring(view):
            row = f"{prefix}_ring_row({name}, y, {view.rows})"
        elif ring is not None:
            pitch = ring.row_bytes * view.channels // view.pixel_bytes
            if ring.rows < view.rows:
                row = f"(int)((unsigned)(y) % {ring.rows}u)"
            if any(ring.first_columns):
                column = f"((x) - {name}_first_columns[strip])"
            if ring.rows == 1 < view.rows:
                return f"((void)(y), {column}{times(view.channels)})"
        return f"{row}{times(pitch)} + {column}{times(view.channels)}"

    def _strip_tables(self, buffers: list[tuple[str, Tensor]]) -> Iterator[tuple[str, object]]:
        if self.patched:
            yield "strips", self.kernel.work.strips
        for name, view in buffers:
            if (ring := self.ring(view)) and any(ring.first_columns):
                yield f"{name}_first_columns", ring.first_columns


@lru_cache(maxsize=256)
def _render_layer(kernel: Kernel[Any], prefix: str, **values: Hashable) -> str:
    """Most of a trial's layers are those of an earlier one."""
    layer = kernel.layer
    source = render(kernel.template, prefix, kernel=kernel, layer=layer, op=layer.op, **values)
    return with_weights_moved(with_tables_last(source), kernel.region)


def sites_of(plan: Plan) -> list[Site]:
    return [Site(step, p, plan.states) for step in plan.stages for p in step.stage.positions]

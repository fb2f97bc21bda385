"""Replays a Plan on an arena of labels, to prove that no byte is overwritten while it is live.

Each byte is labelled with the tensor and the place in it that was last written there. Every read
must find the label that it expects. Nothing is taken from the planner but offsets and the order
of calls: lifetimes, leads and ring sizes are not trusted.
"""

from typing import Any

import numpy as np

from codegen.graph import Array, Axis, Layer, Span, Tensor
from codegen.schedule.calls import FEED, Call
from codegen.schedule.plan import Plan, Step

_GARBAGE = -1


class UnsafePlanError(AssertionError):
    """The planner has a fault: this Plan would compute wrong results."""


def check(plan: Plan) -> None:
    replay = _Replay(plan)
    for tensor in plan.inputs:
        if tensor.index in plan.input_offsets:
            replay.write(*replay.whole(tensor, plan.input_offsets[tensor.index]))
    for step in plan.stages:
        replay.run(step)
    for tensor in plan.outputs:
        replay.expect(tensor, *replay.whole(tensor, plan.output_offsets[tensor.index]))


class _Replay:
    def __init__(self, plan: Plan) -> None:
        self.graph = plan.graph
        self.arena = np.full(plan.arena_bytes, _GARBAGE, np.int64)
        self.fed_rows = 0

    def whole(self, tensor: Tensor, offset: int) -> tuple[Array, Array]:
        places = np.arange(tensor.nbytes)
        return offset + places, self.label(tensor) + places

    def label(self, tensor: Tensor) -> int:
        return (tensor.index + 2**20) << 40

    def write(self, addresses: Array, labels: Array | int) -> None:
        if addresses.size and not 0 <= addresses.min() <= addresses.max() < len(self.arena):
            raise UnsafePlanError("a write leaves the arena")
        self.arena[addresses] = labels

    def expect(self, tensor: Tensor, addresses: Array, labels: Array | int) -> None:
        if (self.arena[addresses] != labels).any():
            raise UnsafePlanError(f"{tensor.name} is read after it was overwritten, or unwritten")

    def region(
        self, step: Step, strip: int, view: Tensor, rows: Span, columns: Span
    ) -> tuple[Array, Array]:
        """The addresses and labels of a rectangle, a row of the result for each of its rows."""
        row_numbers = np.arange(*rows)[:, None]
        within = np.arange(columns[0] * view.pixel_bytes, columns[1] * view.pixel_bytes)
        addresses = places = row_numbers * view.row_bytes + within
        ring = step.stage.rings.get(view.index)
        if ring is not None and view.geometry == self.graph.tensors[view.index].geometry:
            skipped = ring.first_columns[strip] * view.pixel_bytes
            addresses = row_numbers % ring.rows * ring.row_bytes + within - skipped
        return step.offset(view.index) + addresses, self.label(view) + places

    def run(self, step: Step) -> None:
        for slide in step.slides:
            moved = self.arena[slide.source : slide.source + slide.nbytes].copy()
            self.write(slide.target + np.arange(slide.nbytes), moved)
        for calls in step.stage.bands:
            for strip in range(step.stage.n_patches):
                for call in calls:
                    if call.position == FEED:
                        self.feed(step, call.end)
                    else:
                        self.call(step, strip, call)
        if step.stage.fed is not None:
            self.feed(step, self.graph.inputs[0].rows)

    def feed(self, step: Step, end: int) -> None:
        image = self.graph.inputs[0]
        for row in range(self.fed_rows, end):
            self.write(*self.region(step, 0, image, (row, row + 1), (0, image.columns)))
        self.fed_rows = max(self.fed_rows, end)

    def call(self, step: Step, strip: int, call: Call) -> None:
        kernel = step.kernel(call.position)
        layer, columns = kernel.layer, kernel.work.strips[strip]
        if columns[0] == columns[1]:
            return
        scratch = step.scratch_offset + np.arange(kernel.scratch_bytes)
        self.write(scratch, _GARBAGE)
        if kernel.work.running:
            self.running_call(step, call, layer)
        elif kernel.order == "any" or not layer.op.is_rowwise(layer):
            self.compute(step, strip, call.position, (call.first, call.end))
        else:
            for row in range(call.first, call.end):
                self.compute(step, strip, call.position, (row, row + 1))
        self.expect(layer.output, scratch, _GARBAGE)

    def compute(self, step: Step, strip: int, position: int, rows: Span) -> None:
        kernel = step.kernel(position)
        layer, columns = kernel.layer, kernel.work.strips[strip]
        targets, labels = self.region(step, strip, layer.output, rows, columns)
        to_last = []
        for slot, view in layer.activations:
            spans = (
                layer.op.reads(layer, slot, a, s)
                for a, s in zip(Axis, (rows, columns), strict=True)
            )
            read = self.region(step, strip, view, *spans)
            self.expect(view, *read)
            in_step = kernel.order == "pixels" and layer.op.is_pixelwise(layer, slot)
            if not (in_step and _trails(targets, layer.output, read[0], view)):
                to_last.append((view, read))
        self.write(targets, labels)
        for view, read in to_last:
            self.expect(view, *read)

    def running_call(self, step: Step, call: Call, layer: Layer[Any]) -> None:
        source, output = layer.input, layer.output
        state = step.state_offset(call.position) + np.arange(layer.op.running_state_bytes(layer))
        if call.first:
            self.expect(output, state, -2 - call.position)
        self.write(state, -2 - call.position)
        if call.end == source.rows:
            self.write(*self.region(step, 0, output, (0, 1), (0, 1)))
            self.expect(output, state, -2 - call.position)
        self.expect(
            source, *self.region(step, 0, source, (call.first, call.end), (0, source.columns))
        )


def _trails(targets: Array, output: Tensor, sources: Array, view: Tensor) -> bool:
    """Whether each output pixel ends no later than the input pixel that it is made of."""
    ends = (
        targets.reshape(-1, output.pixel_bytes)[:, -1],
        sources.reshape(-1, view.pixel_bytes)[:, -1],
    )
    return bool((ends[0] <= ends[1]).all())

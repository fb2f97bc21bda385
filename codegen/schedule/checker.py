"""Replays a Plan on an arena of labels, to prove that no byte is overwritten while it is live.

Each byte is labelled with the tensor and the place in it that was last written there. Every read
must find the label that it expects. Nothing is taken from the planner but offsets and the order
of calls: lifetimes, leads and ring sizes are not trusted.
"""

from collections.abc import Iterable
from typing import Any

from codegen.graph import Axis, Layer, Span, Tensor
from codegen.schedule.calls import FEED, Call
from codegen.schedule.labels import Labels, Run
from codegen.schedule.plan import Plan, Step
from dse_base.errors import DseError


class UnsafePlanError(DseError, AssertionError):
    """The planner has a fault: this Plan would compute wrong results."""


def check(plan: Plan) -> None:
    replay = _Replay(plan)
    for tensor in plan.inputs:
        if tensor.index in plan.input_offsets:
            replay.write([Run(plan.input_offsets[tensor.index], tensor.nbytes, tensor.index)])
    for step in plan.stages:
        replay.run(step)
    for tensor in (*plan.outputs, *(state.written for state in plan.states.copied)):
        replay.expect(tensor, [Run(plan.output_offsets[tensor.index], tensor.nbytes, tensor.index)])


class _Replay:
    def __init__(self, plan: Plan) -> None:
        self.graph, self.arena_bytes = plan.graph, plan.arena_bytes
        self.arena = Labels()
        self.fed_rows = 0

    def write(self, runs: Iterable[Run]) -> None:
        for run in runs:
            if run.nbytes and not 0 <= run.address <= self.arena_bytes - run.nbytes:
                raise UnsafePlanError("a write leaves the arena")
            self.arena.write(run)

    def expect(self, tensor: Tensor, runs: Iterable[Run]) -> None:
        if not all(map(self.arena.holds, runs)):
            raise UnsafePlanError(f"{tensor.name} is read after it was overwritten, or unwritten")

    def region(self, step: Step, strip: int, view: Tensor, rows: Span, columns: Span) -> list[Run]:
        """Returns where a rectangle of a tensor lies in the arena."""
        if view.index in self.graph.kept:
            return []
        index, base, pitch = view.index, step.offset(view.index), view.row_bytes
        left, width = columns[0] * view.pixel_bytes, (columns[1] - columns[0]) * view.pixel_bytes
        places = range(rows[0] * pitch + left, rows[1] * pitch + left, pitch)
        ring = step.stage.rings.get(index)
        if ring is not None and view.geometry == self.graph.tensors[index].geometry:
            base += left - ring.first_columns[strip] * view.pixel_bytes
            return [
                Run(base + row % ring.rows * ring.row_bytes, width, index, place)
                for row, place in enumerate(places, start=rows[0])
            ]
        if width == pitch:
            return [Run(base + places.start, len(places) * width, index, places.start)]
        return [Run(base + place, width, index, place) for place in places]

    def run(self, step: Step) -> None:
        for slide in step.slides:
            moved, by = self.arena.runs(slide.source, slide.nbytes), slide.target - slide.source
            self.write(run._replace(address=run.address + by) for run in moved)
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
            self.write(self.region(step, 0, image, (row, row + 1), (0, image.columns)))
        self.fed_rows = max(self.fed_rows, end)

    def call(self, step: Step, strip: int, call: Call) -> None:
        kernel = step.kernel(call.position)
        layer, columns = kernel.layer, kernel.work.strips[strip]
        if columns[0] == columns[1]:
            return
        scratch = [Run(step.scratch_offset, kernel.scratch_bytes, "scratch")]
        self.write(scratch)
        if kernel.work.running:
            self.running_call(step, call, layer)
        elif kernel.order == "any" or not layer.op.is_rowwise(layer):
            self.compute(step, strip, call.position, (call.first, call.end))
        else:
            for row in range(call.first, call.end):
                self.compute(step, strip, call.position, (row, row + 1))
        self.expect(layer.output, scratch)

    def compute(self, step: Step, strip: int, position: int, rows: Span) -> None:
        kernel = step.kernel(position)
        layer, columns = kernel.layer, kernel.work.strips[strip]
        targets = self.region(step, strip, layer.output, rows, columns)
        to_last = []
        for slot, view in layer.activations:
            down = layer.op.reads(layer, slot, Axis.ROWS, rows)
            across = layer.op.reads(layer, slot, Axis.COLUMNS, columns)
            sources = self.region(step, strip, view, down, across)
            self.expect(view, sources)
            in_step = kernel.order == "pixels" and layer.op.is_pixelwise(layer, slot)
            if not (in_step and _trails(targets, layer.output, sources, view)):
                to_last.append((view, sources))
        self.write(targets)
        for view, sources in to_last:
            self.expect(view, sources)

    def running_call(self, step: Step, call: Call, layer: Layer[Any]) -> None:
        source, output = layer.input, layer.output
        nbytes = layer.op.running_state_bytes(layer)
        state = [Run(step.state_offset(call.position), nbytes, ("state", call.position))]
        if call.first:
            self.expect(output, state)
        self.write(state)
        if call.end == source.rows:
            self.write(self.region(step, 0, output, (0, 1), (0, 1)))
            self.expect(output, state)
        self.expect(
            source, self.region(step, 0, source, (call.first, call.end), (0, source.columns))
        )


def _trails(targets: list[Run], output: Tensor, sources: list[Run], view: Tensor) -> bool:
    """Whether each output pixel ends no later than the input pixel that it is made of.

    Both move at a steady pace along a run, so its first and its last pixel decide.
    """
    return len(targets) == len(sources) and all(
        to.address + output.pixel_bytes <= of.address + view.pixel_bytes and to.end <= of.end
        for to, of in zip(targets, sources, strict=True)
    )

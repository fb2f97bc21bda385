"""A Plan: a model with every choice made and every buffer placed."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from codegen.checksum import CheckedTensor
from codegen.config import Config
from codegen.cost import schedule as overheads
from codegen.cost.regions import FLASH, SRAM, is_outside
from codegen.graph import Graph, Tensor
from codegen.kernels import PORTABLE, Kernel, Mode
from codegen.schedule.interface import Interface
from codegen.schedule.placement import TEMPORARY, Demand, Placed, Slide, place
from codegen.schedule.planner import Choice, Path, peak_bytes
from codegen.schedule.regions import AUTO, regions_taken, weight_bytes
from codegen.schedule.request import JOINER
from codegen.schedule.sizes.files import File, kernel_files, schedule_file
from codegen.schedule.sizes.flash import Flash, flash_of
from codegen.schedule.sizes.forms import machine_of
from codegen.schedule.sizes.measured import table
from codegen.schedule.sizes.stack import stack_of
from codegen.schedule.space import Space
from codegen.schedule.stage import Stage
from codegen.schedule.states import States
from dse_base.target import Outside, Target

# The self-test leaves a word in each region, by which it knows where the linker put the rest.
_MARKER_BYTES = 8


@dataclass(frozen=True)
class Step:
    """A stage, with its kernels and its place in the arena."""

    choice: Choice
    slides: tuple[Slide, ...]
    offsets: Mapping[int, int]

    @property
    def stage(self) -> Stage:
        return self.choice.stage

    @property
    def first(self) -> int:
        return self.stage.first

    @property
    def last(self) -> int:
        return self.stage.last

    @property
    def mode(self) -> Mode:
        return self.stage.mode

    def kernel(self, position: int) -> Kernel[Any]:
        return self.choice.kernels[position - self.first]

    def offset(self, tensor: int) -> int:
        ring = self.stage.rings.get(tensor)
        return self.offsets[tensor] if ring is None else self.offsets[TEMPORARY] + ring.offset

    def state_offset(self, position: int) -> int:
        return self.offsets[TEMPORARY] + self.stage.states[position]

    @property
    def scratch_offset(self) -> int:
        return self.offsets.get(TEMPORARY, 0) + self.stage.block_bytes


@dataclass(frozen=True)
class LayerPlan:
    index: int
    operator: str
    name: str
    shape: tuple[int, ...]
    variant: str
    mode: Mode
    family: str
    macs: int
    """They are counted after pruning, and without what patches compute twice."""
    cycles: int
    """Predicted, with no correction."""
    live_bytes: int
    weights_region: str


@dataclass(frozen=True)
class Buffer:
    name: str
    kind: Literal["tensor", "ring", "patch", "scratch"]
    offset: int
    size: int
    first: int
    """This and `last` are the positions of the layers during which it is live."""
    last: int


@dataclass(frozen=True, eq=False)
class Plan:
    config: Config
    """It leaves nothing open, so planning it again gives this Plan."""
    arena_bytes: int
    space: Space = field(repr=False)
    path: Path = field(repr=False)

    @classmethod
    def placed(cls, space: Space, config: Config, path: Path) -> "Plan":
        arena_bytes = max(peak_bytes(path), space.live_bytes[0])
        return cls(_pinned(space, config, path), arena_bytes, space, path)

    @cached_property
    def _places(self) -> list[Placed]:
        """Worked out on demand: a search weighs many Plans for each one that it builds."""
        space = self.space
        inputs = {index: space.nbytes(index) for index in sorted(space.live[0])}
        return place(inputs, [_demand(space, choice) for choice in self.path], self.arena_bytes)

    @cached_property
    def stages(self) -> tuple[Step, ...]:
        places = zip(self.path, self._places[1:], strict=True)
        return tuple(Step(choice, placed.slides, placed.offsets) for choice, placed in places)

    @property
    def input_offsets(self) -> Mapping[int, int]:
        return self._places[0].offsets

    @property
    def graph(self) -> Graph:
        return self.space.graph

    @property
    def target(self) -> Target:
        return self.space.target

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.graph.inputs

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return self.graph.outputs

    @property
    def output_offsets(self) -> Mapping[int, int]:
        return self.stages[-1].offsets if self.stages else self.input_offsets

    @property
    def states(self) -> States:
        return self.space.states

    @property
    def state_bytes(self) -> int:
        return self.states.nbytes

    @cached_property
    def interface(self) -> Interface:
        row_bytes = 0 if self.space.fed is None else self.inputs[0].row_bytes
        return Interface(
            row_bytes, self.state_bytes, self.states.test_steps, bool(self.graph.decision)
        )

    @cached_property
    def stack_bytes(self) -> int:
        return stack_of(self.path, self.target, self.config.opt_level, table())

    @property
    def sram_bytes(self) -> int:
        weights = self.moved_bytes.get(SRAM, 0)
        return self.arena_bytes + self.state_bytes + self.stack_bytes + weights

    @cached_property
    def moved_bytes(self) -> Mapping[str, int]:
        """A bound on the weights in each region but the chip's flash."""
        moved = Counter[str]()
        if any(kernel.region != FLASH for choice in self.path for kernel in choice.kernels):
            for file in kernel_files(self.path, self.target):
                moved[file.region] += file.moved_bytes
        return {region: nbytes + _MARKER_BYTES for region, nbytes in (+moved).items()}

    @property
    def outside_flash(self) -> list[Outside]:
        """The external memories that hold some of its weights."""
        return [memory for memory in self.target.outside if memory.name in self.moved_bytes]

    @property
    def uses_outside(self) -> bool:
        return self.target.arena_is_outside or bool(self.outside_flash)

    @cached_property
    def files(self) -> tuple[File, ...]:
        """Its C files, as far as their sizes go."""
        slides = sum(len(step.slides) for step in self.stages) + len(self.states.copied)
        schedule = schedule_file(self.path, slides, self.states, self.target)
        return schedule, *kernel_files(self.path, self.target)

    @cached_property
    def flash(self) -> Flash:
        """What it takes of the chip's own flash, which holds the first values of SRAM too."""
        kernels = (kernel for choice in self.path for kernel in choice.kernels)
        weights = sum(weight_bytes(k.layer.op) for k in kernels if not is_outside(k.region))
        machine, level = machine_of(self.target), self.config.opt_level
        return flash_of(self.files, weights, machine, level, table())

    @property
    def flash_bytes(self) -> int:
        return sum(self.flash)

    @property
    def cycles(self) -> int:
        """Predicted for its Target, with wait states and caches."""
        slid = sum(slide.nbytes for step in self.stages for slide in step.slides)
        slid += sum(state.written.nbytes for state in self.states.copied)
        sliding = overheads.slide_cycles(slid, self.target)
        return sum(layer.cycles for layer in self.layers) + round(sliding)

    @cached_property
    def layers(self) -> tuple[LayerPlan, ...]:
        return tuple(
            LayerPlan(
                index=kernel.layer.index,
                operator=kernel.layer.operator,
                name=kernel.layer.output.name,
                shape=kernel.layer.output.shape,
                variant=variant,
                mode=kernel.work.mode,
                family=kernel.family,
                macs=kernel.op.macs(kernel.layer),
                cycles=round(cycles),
                live_bytes=choice.live_bytes,
                weights_region=kernel.region,
            )
            for choice in self.path
            for variant, kernel, cycles in zip(
                choice.variants, choice.kernels, choice.cycles, strict=True
            )
        )

    @cached_property
    def checked(self) -> tuple[CheckedTensor, ...]:
        """The layers' outputs, and then the states that layers update in place."""
        written = [(layer, layer.output) for layer in self.graph.layers]
        return tuple(
            CheckedTensor(tensor.index, layer.index, tensor.name, tensor)
            for layer, tensor in (*written, *self.states.updated)
            if tensor.index >= 0
        )

    @cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        """A tensor that slides appears once for each of its places."""
        buffers: list[Buffer] = []
        previous: dict[tuple[int, int], int] = {}
        for step in self.stages:
            current = {}
            for index, offset in step.offsets.items():
                if index == TEMPORARY:
                    continue
                tensor = self.graph.tensors[index]
                number = current[index, offset] = previous.get((index, offset), len(buffers))
                if number == len(buffers):
                    buffers.append(
                        Buffer(tensor.name, "tensor", offset, tensor.nbytes, step.first, 0)
                    )
                buffers[number] = replace(buffers[number], last=step.last)
            buffers += self._temporaries(step)
            previous = current
        return tuple(buffers)

    def _temporaries(self, step: Step) -> Iterator[Buffer]:
        graph, stage, life = self.graph, step.stage, (step.first, step.last)
        for index, ring in stage.rings.items():
            name, offset = graph.tensors[index].name, step.offset(index)
            if stage.streamed or index == stage.fed:
                yield Buffer(name, "ring", offset, ring.nbytes, *life)
            else:
                used = graph.producers[index], graph.readers[index][-1]
                yield Buffer(name, "patch", offset, ring.nbytes, *used)
        for position in stage.states:
            layer = graph.layers[position]
            size = layer.op.running_state_bytes(layer)
            yield Buffer("running totals", "scratch", step.state_offset(position), size, *life)
        if step.choice.scratch_bytes:
            yield Buffer(
                "scratch", "scratch", step.scratch_offset, step.choice.scratch_bytes, *life
            )


def _demand(space: Space, choice: Choice) -> Demand:
    new = {index: space.nbytes(index) for index in choice.stage.outputs}
    if temporary := choice.stage.block_bytes + choice.scratch_bytes:
        new[TEMPORARY] = temporary
    coupled_bytes = space.target.coupled_bytes * bool(space.target.arena_miss_cycles)
    return Demand(new, choice.overlap, space.live[choice.stage.last + 1], coupled_bytes)


def _pinned(space: Space, config: Config, path: Path) -> Config:
    layers, stages = space.graph.layers, [choice.stage for choice in path]
    n_patches = stages[0].n_patches if stages else 1
    splits = {last: split for split, (last, _) in space.splits.items()}
    inplace = True if config.inplace is None else config.inplace
    if isinstance(inplace, dict):
        inplace = {index: inplace.get(index, True) for index in space.knobs.inplace}
    variants = [variant for choice in path for variant in choice.variants]
    kernels = {}
    for index in space.parts:
        names = [variants[position] for position in space.choosing(index)] or [PORTABLE]
        kernels[index] = names[0] if len(set(names)) == 1 else JOINER.join(names)
    streams = tuple((layers[s.first].index, layers[s.last].index) for s in stages if s.streamed)
    regions = config.weights_region
    if regions == AUTO:
        regions = regions_taken(k for choice in path for k in choice.kernels) or None
    return config.replace(
        weights_region=regions,
        n_patches=n_patches,
        split_index=splits[stages[0].last] if n_patches > 1 else 0,
        inplace=inplace,
        kernels=kernels,
        streams=streams or "none",
    )

"""Everything that a Config can choose for one graph."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any

from codegen.config import Config
from codegen.cost.regions import FLASH, with_weights_in
from codegen.errors import ConfigError
from codegen.graph import Graph, Layer
from codegen.kernels import Kernel, Work, variants_of
from codegen.kernels.shared import Shared
from codegen.passes import prepare
from codegen.schedule.calls import RowReads
from codegen.schedule.stage import Stage, aligned
from codegen.schedule.states import States
from dse_base.target import Target

# The generated tables hold a layer's number in a byte. Only a sequence has rows beyond 16 bits.
MAX_STAGE_LAYERS, _MAX_STAGE_ROWS = 255, 65535
_NOT_COUNTED_BY_SPLIT = ("PAD", "PADV2", "QUANTIZE")


@dataclass(frozen=True)
class Knobs:
    """The legal values of a model's knobs. Layers go by their source operator's index."""

    splits: dict[int, int]
    """Each legal `split_index`, with the largest `n_patches` there."""
    inplace: tuple[int, ...]
    kernels: dict[int, tuple[str, ...]]
    """Each operator's variants, the predicted fastest first."""
    order: tuple[int, ...]
    streamable: tuple[tuple[int, ...], ...]
    """Any two layers of one of these runs, in order, are the ends of a legal stream.

    A stream of more than MAX_STAGE_LAYERS layers runs as several.
    """


class Space:
    """An optimised graph, and the stages and kernels tried on it so far."""

    def __init__(self, graph: Graph, by_rows: bool, target: Target) -> None:
        self.graph, self.target = graph, target
        self.states = States(graph)
        self._reads, self._stages = _stages_of(graph, by_rows)
        self._kernels: dict[tuple[int, Work, str, str], Kernel[Any]] = {}
        self.variants = [variants_of(layer, target) for layer in graph.layers]
        self.fed = self._fed_input() if by_rows else None

    def stage(self, first: int, last: int, n_patches: int = 1, streamed: bool = False) -> Stage:
        key = first, last, n_patches, streamed
        if key not in self._stages:
            self._stages[key] = Stage(self._reads, *key, fed=None if first else self.fed)
        return self._stages[key]

    def kernel(self, position: int, work: Work, variant: str, region: str = FLASH) -> Kernel[Any]:
        key = position, work, variant, region
        if key not in self._kernels:
            layer, target = self.graph.layers[position], with_weights_in(self.target, region)
            self._kernels[key] = self.variants[position][variant](layer, work, target)
        return self._kernels[key]

    @cached_property
    def sharers(self) -> Counter[Shared]:
        """How many layers could call each piece of shared code."""
        sharers = Counter[Shared]()
        for position, layer in enumerate(self.graph.layers):
            kernels = (self.kernel(position, Work.whole(layer), n) for n in self.variants[position])
            sharers.update({piece for kernel in kernels for piece in kernel.shared})
        return sharers

    @cached_property
    def parts(self) -> Mapping[int, list[int]]:
        """The positions of the layers that each source operator became, rising."""
        parts: dict[int, list[int]] = {}
        for position, layer in enumerate(self.graph.layers):
            parts.setdefault(layer.index, []).append(position)
        return parts

    def can_name(self, first: int, last: int) -> bool:
        """A Config's stream runs from one operator's first layer to another's last."""
        layers = self.graph.layers
        return (self.parts[layers[first].index][0], self.parts[layers[last].index][-1]) == (
            first,
            last,
        )

    def choosing(self, index: int) -> list[int]:
        """Returns those of an operator's layers that have more than one variant, in the order of
        parts.
        """
        positions = [p for p in self.parts[index] if len(self.variants[p]) > 1]
        return sorted(positions, key=lambda position: self.graph.layers[position].part)

    @cached_property
    def live(self) -> list[frozenset[int]]:
        """The whole tensors in the arena before each layer, and after the last."""
        graph = self.graph
        live = [frozenset(tensor.index for tensor in graph.inputs if tensor.index != self.fed)]
        for position, layer in enumerate(graph.layers):
            live.append(
                frozenset(
                    index
                    for index in live[-1] | {layer.output.index} - graph.kept.keys()
                    if index in graph.output_indices
                    or max(graph.readers[index][-1:], default=-1) > position
                )
            )
        return live

    @cached_property
    def live_bytes(self) -> list[int]:
        return [sum(self.nbytes(index) for index in live) for live in self.live]

    def nbytes(self, index: int) -> int:
        return aligned(self.graph.tensors[index].nbytes)

    @cached_property
    def runs(self) -> list[range]:
        """The longest runs in which any MAX_STAGE_LAYERS neighbours can be fused."""

        def fusable(layer: Layer[Any]) -> bool:
            short = all(
                t.rows <= _MAX_STAGE_ROWS or t.columns == 1 for t in (*layer.inputs, layer.output)
            )
            return short and layer.op.is_rowwise(layer)

        runs = []
        for fuses, group in groupby(enumerate(self.graph.layers), lambda item: fusable(item[1])):
            if fuses:
                positions = [position for position, _ in group]
                runs.append(range(positions[0], positions[-1] + 1))
        return runs

    @property
    def _opening_run(self) -> range:
        """The layers that can share a stage with the first."""
        return self.runs[0][:MAX_STAGE_LAYERS] if self.runs and 0 in self.runs[0] else range(0)

    @cached_property
    def splits(self) -> Mapping[int, tuple[int, int]]:
        """The last layer and the largest patch count of each legal split index."""
        splits: dict[int, tuple[int, int]] = {}
        count = 0
        for position in self._opening_run:
            layer = self.graph.layers[position]
            side = min(layer.output.rows, layer.output.columns)
            if side < 2:
                break
            if layer.operator not in _NOT_COUNTED_BY_SPLIT:
                count += 1
                if position >= self.first_stage_ends and self.can_name(0, position):
                    splits[count] = position, side
        return splits

    @property
    def first_stage_ends(self) -> int:
        """Rows from a callback are gone after the first stage, so it holds all their readers."""
        return 0 if self.fed is None else self._last_image_reader

    @property
    def _last_image_reader(self) -> int:
        """A layer that only turns unsigned pixels into the model's passes the image on."""
        graph = self.graph
        last = graph.readers[graph.inputs[0].index][-1]
        if graph.layers[last].index < 0:
            last = max(graph.readers[graph.layers[last].output.index], default=last)
        return self.parts[graph.layers[last].index][-1]

    @cached_property
    def knobs(self) -> Knobs:
        return Knobs(
            splits={split: side for split, (_, side) in self.splits.items()},
            inplace=tuple(dict.fromkeys(layer.index for layer in self._able_to_overwrite())),
            kernels={index: self._fastest_first(parts) for index, parts in self.parts.items()},
            order=tuple(self.parts),
            streamable=tuple(ends for run in self.runs if len(ends := self._ends(run)) > 1),
        )

    def _ends(self, run: range) -> tuple[int, ...]:
        """The operators whose layers all lie side by side in a run."""
        indices = dict.fromkeys(self.graph.layers[position].index for position in run)
        return tuple(
            index
            for index in indices
            if (parts := self.parts[index])[0] in run
            and parts[-1] in run
            and parts[-1] - parts[0] < len(parts)
        )

    def _able_to_overwrite(self) -> Iterator[Layer[Any]]:
        for position, layer in enumerate(self.graph.layers):
            pixelwise = any(layer.op.is_pixelwise(layer, slot) for slot, _ in layer.activations)
            if self.stage(position, position).spent_inputs and (
                pixelwise or layer.op.is_rowwise(layer)
            ):
                yield layer

    def _fastest_first(self, positions: list[int]) -> tuple[str, ...]:
        """A layer that lacks a variant counts with its fastest."""
        timings = []
        for position in positions:
            work = self.stage(position, position).works[position]
            costs = {
                name: self.kernel(position, work, name).cost for name in self.variants[position]
            }
            timings.append({name: cost.cycles for name, cost in costs.items()})
        totals = {
            name: sum(cycles.get(name, min(cycles.values())) for cycles in timings)
            for name in dict.fromkeys(name for cycles in timings for name in cycles)
        }
        return tuple(sorted(totals, key=totals.__getitem__))

    def _fed_input(self) -> int:
        graph, image = self.graph, self.graph.inputs[0]
        readers = graph.readers[image.index]
        if graph.states:
            reason = "it keeps state"
        elif len(graph.inputs) > 1:
            reason = "it has several inputs"
        elif image.rows < 2 or any(view.geometry != image.geometry for view in graph.views(image)):
            reason = "its input is not used as rows of pixels"
        elif image.index in graph.output_indices or not readers:
            reason = "its input is also an output, or is never read"
        elif self._last_image_reader not in self._opening_run:
            reason = "a layer needs its input whole"
        else:
            return image.index
        raise ConfigError(f"This model cannot take rows: {reason}. Use input.delivery: whole.")


def space_of(graph: Graph, config: Config, target: Target) -> Space:
    prepared = prepare(graph, config.input, prune=config.prune)
    return _space(prepared, config.input.delivery == "rows", target)


@lru_cache(maxsize=8)
def _stages_of(graph: Graph, by_rows: bool) -> tuple[RowReads, dict[tuple[int, ...], Stage]]:
    """A stage is the same for every Target, so their spaces fill one table."""
    return RowReads(graph), {}


@lru_cache(maxsize=16)
def _space(graph: Graph, by_rows: bool, target: Target) -> Space:
    return Space(graph, by_rows, target)

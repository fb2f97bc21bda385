"""Chooses stages and kernels: a shortest path from the first layer to the last.

Every way to run a stage is an edge with a price and a live set. Placement always reaches the
largest live set, so an arena limit simply removes the edges above it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import inf
from typing import Any, NamedTuple

from codegen.cost import stage_cycles
from codegen.cost.regions import SRAM, is_outside
from codegen.errors import ConfigError
from codegen.kernels import Kernel, Work
from codegen.schedule.request import Request
from codegen.schedule.space import Space
from codegen.schedule.stage import Overlap, Stage, aligned

Correction = Callable[[int, str, str], float]
"""A factor on the predicted cycles of (operator index, variant, mode)."""

# Rings add up, so longer streams all but never pay; the cap keeps planning linear in the layers.
_LONGEST_OPEN_STREAM = 24
# Patches recompute their borders and are slow to plan, so a path this good goes without.
_NEAR_FASTEST = 1.05


@dataclass(frozen=True, eq=False)
class Choice:
    """One way to run a stage."""

    stage: Stage
    variants: tuple[str, ...]
    kernels: tuple[Kernel[Any], ...]
    overlap: Overlap | None
    scratch_bytes: int
    live_bytes: int
    cycles: Sequence[float]
    """Predicted for each layer, with no correction."""
    price: float


Path = list[Choice]


class _Offer(NamedTuple):
    variant: str
    kernel: Kernel[Any]
    scratch_bytes: int


def peak_bytes(path: Path) -> int:
    return max((choice.live_bytes for choice in path), default=0)


def price_of(path: Path) -> float:
    return sum(choice.price for choice in path)


def _patches_may_help(path: Path | None, fastest: Path | None) -> bool:
    if path is None or fastest is None:
        return True
    return price_of(path) > _NEAR_FASTEST * price_of(fastest)


class Planner:
    def __init__(
        self,
        space: Space,
        request: Request,
        correction: Correction | None,
        flash_price: float = 0,
        sram_price: float = 0,
    ) -> None:
        """The prices are the cycles that a byte is worth: of flash, and of weights in SRAM."""
        self.space, self.request = space, request
        self._correction, self._flash_price, self._sram_price = correction, flash_price, sram_price
        self._choices: dict[Stage, list[Choice]] = {}
        self._least: dict[Stage, int] = {}
        self._offered: dict[tuple[int, Work], list[_Offer]] = {}

    def fastest(self, limit: float = inf) -> Path | None:
        """Fusing only ever costs time, so each kind is tried only when the simpler ones fail."""
        stages = list(self._required())
        unlimited = self._shortest(stages, inf)
        if unlimited is not None and peak_bytes(unlimited) <= limit:
            return unlimited
        stages += self._open_streams(limit, limit)
        path = self._shortest(stages, limit)
        if _patches_may_help(path, unlimited):
            stages += self._open_patches()
            path = self._shortest(stages, limit)
        if path is None:
            path = self._shortest([*stages, *self._patch_stages(self.request.fine_patches)], limit)
        return path

    def fastest_unpatched(self, limit: float) -> Path | None:
        """Returns the fastest path with no patches but those that the Config asks for."""
        return self._shortest([*self._required(), *self._open_streams(limit, limit)], limit)

    def nearly_as_fast(self, limit: float) -> Path | None:
        """Returns the fastest path with no open patches, and no open streams if the limit cuts too
        many layers for that.
        """
        stages = list(self._required())
        cut = sum(self._choices_of(stage)[0].live_bytes > limit for stage in stages)
        if cut > _LONGEST_OPEN_STREAM:
            return self._shortest(stages, limit)
        return self.fastest_unpatched(limit)

    def cycles(self, path: Path) -> float:
        """Returns the cycles with the correction."""
        kernels = (kernel for choice in path for kernel in choice.kernels)
        return price_of(path) - sum(map(self._memory_charge, kernels))

    def front(self, resolution: float) -> Iterator[Path]:
        """Yields paths from the fastest to the smallest, leaving out steps that save less than
        `resolution`.
        """
        stages, patches = [*self._required(), *self._all_open_streams()], self._open_patches()
        fastest = path = self._shortest(stages, inf)
        while path is not None:
            yield path
            peak = peak_bytes(path)
            limit = peak - max(resolution * peak, 1)
            path = self._shortest(stages, limit)
            if _patches_may_help(path, fastest) and (more := list(patches)):
                stages += more
                path = self._shortest(stages, limit)
            if path is None and (least := self._least_peak(stages, peak)) < peak:
                path = self._shortest(stages, least)

    def smallest(self) -> Path:
        stages = [*self._required(), *self._all_open_streams()]
        least = self._least_peak(stages, inf)
        stages += [*self._open_patches(), *self._patch_stages(self.request.fine_patches)]
        path = self._shortest(stages, self._least_peak(stages, least))
        if path is None:
            raise ConfigError(
                "With input.delivery: rows, all the layers that read the input must be in one "
                "stream. Set streams: auto."
            )
        return path

    def _required(self) -> Iterator[Stage]:
        """The stages that the Config asks for, and every other layer on its own."""
        streams = self.request.streams or {}
        yield from self._opening_stages()
        position = streams.get(0, 0) + 1
        while position < len(self.space.graph.layers):
            last = streams.get(position, position)
            yield self.space.stage(position, last, streamed=position in streams)
            position = last + 1

    def _opening_stages(self) -> Iterator[Stage]:
        """Only the first stage can be patches, or take its rows from the application."""
        space, streams = self.space, self.request.streams
        if self.request.must_patch:
            yield from self._patch_stages(self.request.patches)
        elif space.graph.layers:
            last = space.first_stage_ends if streams is None else streams.get(0, 0)
            if last >= space.first_stage_ends:
                yield space.stage(0, last, streamed=space.fed is not None or 0 in (streams or ()))

    def _patch_stages(self, patches: Iterable[tuple[int, int]]) -> Iterator[Stage]:
        streams = self.request.streams
        for count, last in patches:
            if streams is not None:
                yield self.space.stage(0, last, count, streamed=0 in streams)
                continue
            yield self.space.stage(0, last, count, streamed=True)
            if self.request.must_patch:
                yield self.space.stage(0, last, count)

    def _open_patches(self) -> Iterator[Stage]:
        return iter(()) if self.request.must_patch else self._patch_stages(self.request.patches)

    def _all_open_streams(self) -> Iterator[Stage]:
        live = self.space.live_bytes
        return self._open_streams(max(live[0], live[-1]), inf)

    def _open_streams(self, floor: float, limit: float) -> Iterator[Stage]:
        """Streams within `limit` that need less than one of their layers does, above `floor`."""
        if self.request.streams is not None:
            return
        space, live = self.space, self.space.live_bytes
        alone = [self._choices_of(space.stage(p, p))[0].live_bytes for p in range(len(live) - 1)]
        if space.fed is not None:
            alone[0] += space.nbytes(space.fed)
        for run in space.runs:
            for first in run[self.request.must_patch and not run.start :]:
                ends = range(first + 1, min(first + _LONGEST_OPEN_STREAM, run.stop))
                ceiling = min(limit, max(alone[first : ends.stop]))
                for last in ends:
                    worst = max(alone[first : last + 1])
                    if worst <= floor or max(live[first], live[last + 1]) >= min(worst, limit):
                        continue
                    too_short = not first and last < space.first_stage_ends
                    if too_short or not space.can_name(first, last):
                        continue
                    stage = space.stage(first, last, streamed=True)
                    if live[first] + stage.block_bytes > ceiling:
                        break
                    yield stage

    def _within(self, stages: Iterable[Stage], limit: float) -> list[Choice]:
        """Returns the choices by first layer.

        Kernels are not priced for a stage that cannot fit with any.
        """
        return [
            choice
            for stage in sorted(stages, key=lambda stage: stage.first)
            if stage.mode == "whole" or self._least_bytes(stage) <= limit
            for choice in self._choices_of(stage)
            if choice.live_bytes <= limit
        ]

    def _shortest(self, stages: Iterable[Stage], limit: float) -> Path | None:
        best: dict[int, tuple[float, Choice | None]] = {0: (0, None)}
        for choice in self._within(stages, limit):
            first, end = choice.stage.first, choice.stage.last + 1
            if first in best and best[first][0] + choice.price < best.get(end, (inf,))[0]:
                best[end] = best[first][0] + choice.price, choice
        path, position = [], len(self.space.graph.layers)
        if position not in best:
            return None
        while (last := best[position][1]) is not None:
            path.append(last)
            position = last.stage.first
        return path[::-1]

    def _least_peak(self, stages: Iterable[Stage], known: float) -> float:
        peaks: dict[int, float] = {0: 0}
        for choice in self._within(stages, known):
            peak, end = (
                max(peaks.get(choice.stage.first, inf), choice.live_bytes),
                choice.stage.last + 1,
            )
            peaks[end] = min(peaks.get(end, inf), peak)
        return peaks.get(len(self.space.graph.layers), inf)

    def _least_bytes(self, stage: Stage) -> int:
        if stage not in self._least:
            self._least[stage] = self._live_bytes(stage, self._best_overlap(stage.row_overlaps), 0)
        return self._least[stage]

    def _live_bytes(self, stage: Stage, overlap: Overlap | None, scratch_bytes: int) -> int:
        whole = self.space.live_bytes[stage.first] + sum(map(self.space.nbytes, stage.outputs))
        return whole - (overlap.saved_bytes if overlap else 0) + stage.block_bytes + scratch_bytes

    def _best_overlap(self, overlaps: Sequence[Overlap]) -> Overlap | None:
        """The in-place flag that counts is that of the input's last reader."""
        readers, allowed = self.space.graph.readers, self.request.inplace
        useful = [o for o in overlaps if o.saved_bytes > 0 and allowed[readers[o.input][-1]]]
        return max(useful, key=lambda overlap: overlap.saved_bytes, default=None)

    def _choices_of(self, stage: Stage) -> list[Choice]:
        """The cheapest first, and then only those that need less."""
        if stage not in self._choices:
            choices: list[Choice] = []
            for choice in sorted(self._all_choices(stage), key=lambda c: (c.price, c.live_bytes)):
                if not choices or choice.live_bytes < choices[-1].live_bytes:
                    choices.append(choice)
            self._choices[stage] = choices
        return self._choices[stage]

    def _all_choices(self, stage: Stage) -> Iterator[Choice]:
        offers = [self._offers(stage, position) for position in stage.positions]
        if stage.mode == "whole":
            yield from (self._choice(stage, [offer]) for offer in offers[0])
            return
        # The layers take turns with one scratch buffer: each takes its best that fits in it.
        least = max(min(offer.scratch_bytes for offer in each) for each in offers)
        remaining = [iter(each) for each in offers]
        picked = [next(others) for others in remaining]
        while True:
            yield self._choice(stage, picked)
            room = max(offer.scratch_bytes for offer in picked) - 1
            if room < least:
                return
            for place, others in enumerate(remaining):
                while picked[place].scratch_bytes > room:
                    picked[place] = next(others)

    def _offers(self, stage: Stage, position: int) -> list[_Offer]:
        """The cheapest first. Many stages ask the same Work of a layer."""
        work = stage.works[position]
        if (position, work) not in self._offered:
            options = product(self.request.variants[position], self.request.regions[position])
            kernels = ((name, self.space.kernel(position, work, name, at)) for name, at in options)
            ranked = sorted(kernels, key=lambda each: self._rank(*each))
            self._offered[position, work] = [
                _Offer(*each, each[1].scratch_bytes) for each in ranked
            ]
        return self._offered[position, work]

    def _rank(self, variant: str, kernel: Kernel[Any]) -> float:
        """Before its neighbours are known, it is taken to lose its place in the caches to them."""
        cost = kernel.cost
        reloads = (cost.code.reload_cycles + cost.data.reload_cycles) * (kernel.work.calls > 1)
        return self._price(variant, kernel, cost.cycles + reloads)

    def _price(self, variant: str, kernel: Kernel[Any], cycles: float) -> float:
        if self._correction is not None:
            cycles *= self._correction(kernel.layer.index, variant, kernel.work.mode)
        return cycles + self._memory_charge(kernel)

    def _memory_charge(self, kernel: Kernel[Any]) -> float:
        """Shared code is charged in equal parts to the layers that could call it."""
        cost, region = kernel.cost, kernel.region
        charge = self._sram_price * cost.constant_bytes * (region == SRAM)
        if not self._flash_price:
            return charge
        shares = (piece.flash_bytes / max(self.space.sharers[piece], 1) for piece in kernel.shared)
        inside = cost.flash_bytes - cost.constant_bytes * is_outside(region)
        return charge + self._flash_price * (inside + sum(shares))

    def _choice(self, stage: Stage, picked: Sequence[_Offer]) -> Choice:
        variants, kernels, scratches = zip(*picked, strict=True)
        overlaps = () if any(k.order == "any" for k in kernels) else stage.row_overlaps
        if stage.mode == "whole" and kernels[0].order == "pixels":
            overlaps = (*stage.pixel_overlaps, *overlaps)
        if (ahead := kernels[0].rows_at_once - 1) > 0:
            overlaps = tuple(stage.further_ahead(overlap, ahead) for overlap in overlaps)
        overlap = self._best_overlap(overlaps)
        scratch = aligned(max(scratches))
        costs, calls = [k.cost for k in kernels], [k.work.calls for k in kernels]
        cycles = stage_cycles(costs, calls, self.space.target)
        price = sum(map(self._price, variants, kernels, cycles))
        live = self._live_bytes(stage, overlap, scratch)
        return Choice(stage, variants, kernels, overlap, scratch, live, cycles, price)

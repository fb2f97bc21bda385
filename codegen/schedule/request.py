"""A Config checked against one model, and put in terms of layer positions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from codegen.config import Config
from codegen.errors import ConfigError
from codegen.kernels import PORTABLE, RETIRED_VARIANTS
from codegen.schedule.regions import allowed_regions
from codegen.schedule.space import MAX_STAGE_LAYERS, Space

# What the planner tries when `n_patches` or `split_index` is left to it.
_OPEN_PATCH_COUNTS = (2, 3, 4, 6, 8)
# These save a few percent more at several times the cycles, so they are a last resort.
_FINE_PATCH_COUNTS = (12, 20, 32, 64)
_MOST_OPEN_SPLITS = 20
JOINER = "+"
"""It stands between the variants of an operator whose layers take different ones."""
_SEE_INSPECT = "dse inspect lists the legal values."


@dataclass(frozen=True)
class Request:
    variants: Sequence[tuple[str, ...]]
    """The variants that each layer may take."""
    inplace: Sequence[bool]
    streams: Mapping[int, int] | None
    """The last layer of the stream that starts at each first one; None if they are open."""
    patches: tuple[tuple[int, int], ...]
    """The allowed patch stages, as a count and a last layer."""
    fine_patches: tuple[tuple[int, int], ...]
    must_patch: bool
    regions: Sequence[tuple[str, ...]]
    """Where each layer's weights may lie."""

    @classmethod
    def of(cls, space: Space, config: Config) -> "Request":
        streams = _streams(space, config)
        must_patch = (config.n_patches or 1) > 1 and config.split_index != 0
        patches = _patches(space, config, must_patch)
        agreeing = tuple(patch for patch in patches if _agree(streams or {}, patch[1]))
        if must_patch and not agreeing:
            raise ConfigError(
                "A stream that starts among the patched layers must be exactly those layers. "
                "Change streams or split_index."
            )
        open_splits = {last for _, last in agreeing} if config.n_patches is None else set()
        fine = {
            (min(count, side), last)
            for last, side in space.splits.values()
            for count in _FINE_PATCH_COUNTS
            if last in open_splits
        }
        variants, inplace = _variants(space, config), _inplace(space, config)
        finer = tuple(sorted(fine - {*agreeing}))
        regions = allowed_regions(space.graph.layers, config, space.target)
        return cls(variants, inplace, streams, agreeing, finer, must_patch, regions)


def _agree(streams: Mapping[int, int], patched_until: int) -> bool:
    return all(run == (0, patched_until) for run in streams.items() if run[0] <= patched_until)


def _require_layers(space: Space, key: str, indices: Iterable[int]) -> None:
    if unknown := sorted(set(indices) - space.parts.keys()):
        raise ConfigError(f"{key} names operator {unknown[0]}, which is no layer. {_SEE_INSPECT}")


def _variants(space: Space, config: Config) -> list[tuple[str, ...]]:
    if config.kernels == "portable":
        return [(PORTABLE,)] * len(space.variants)
    pinned = {} if config.kernels == "auto" else config.kernels
    _require_layers(space, "kernels", pinned)
    allowed = [tuple(variants) for variants in space.variants]
    for index, setting in pinned.items():
        for position, name in _pins(space, index, setting).items():
            allowed[position] = (name,)
    return allowed


def _pins(space: Space, index: int, setting: str) -> dict[int, str]:
    """One name pins each of an operator's layers that has it. Several go to one layer each."""
    names = [RETIRED_VARIANTS.get(name, name) for name in setting.split(JOINER)]
    choosing = space.choosing(index)
    if len(names) == 1:
        pins = {p: names[0] for p in space.parts[index] if names[0] in space.variants[p]}
    else:
        pins = dict(zip(choosing, names, strict=True)) if len(names) == len(choosing) else {}
    if pins and all(name in space.variants[position] for position, name in pins.items()):
        return pins
    operator = space.graph.layers[space.parts[index][0]].operator
    offered = dict.fromkeys(name for p in space.parts[index] for name in space.variants[p])
    raise ConfigError(
        f"kernels: operator {index} ({operator}) has no variant {setting!r}. "
        f"Choose from {', '.join(offered)}."
    )


def _inplace(space: Space, config: Config) -> list[bool]:
    if not isinstance(config.inplace, dict):
        return [config.inplace is not False] * len(space.graph.layers)
    _require_layers(space, "inplace", config.inplace)
    return [config.inplace.get(layer.index, True) for layer in space.graph.layers]


def _streams(space: Space, config: Config) -> dict[int, int] | None:
    if config.streams == "auto":
        return None
    runs = () if config.streams == "none" else config.streams
    _require_layers(space, "streams", (index for run in runs for index in run))
    streams = [(space.parts[first][0], space.parts[last][-1]) for first, last in runs]
    for (first, last), ends in zip(runs, streams, strict=True):
        if ends[0] > ends[1] or not any(ends[0] in run and ends[1] in run for run in space.runs):
            raise ConfigError(
                f"streams: operators {first} to {last} cannot be fused. {_SEE_INSPECT}"
            )
    streams.sort()
    if any(before[1] >= after[0] for before, after in pairwise(streams)):
        raise ConfigError("streams: two of them share a layer. Give runs that do not overlap.")
    return dict(piece for stream in streams for piece in _pieces(space, *stream))


def _pieces(space: Space, first: int, last: int) -> Iterator[tuple[int, int]]:
    """Cuts a stream that is too long for one stage, between operators where that is possible."""
    while last - first >= MAX_STAGE_LAYERS:
        ends = range(first, first + MAX_STAGE_LAYERS)[::-1]
        end = next((end for end in ends if space.can_name(first, end)), ends[0])
        yield first, end
        first = end + 1
    yield first, last


def _patches(space: Space, config: Config, must_patch: bool) -> list[tuple[int, int]]:
    split, count = config.split_index, config.n_patches
    if count == 1 or split == 0:
        return []
    if split is not None and split not in space.splits:
        legal = f"{min(space.splits)} to {max(space.splits)}" if space.splits else "0"
        raise ConfigError(f"split_index cannot be {split} for this model: give {legal}.")
    splits = (
        list(space.splits.values())[:_MOST_OPEN_SPLITS] if split is None else [space.splits[split]]
    )
    counts = _OPEN_PATCH_COUNTS if count is None else (count,)
    patches = [(n, last) for last, side in splits for n in counts if n <= side]
    if must_patch and not patches:
        where = "for this model" if split is None else f"at split_index {split}"
        largest = max((side for _, side in splits), default=1)
        raise ConfigError(f"n_patches cannot be {count} {where}: give at most {largest}.")
    return patches

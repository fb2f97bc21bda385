"""A tile's work and size, from three short samples of its kind.

The planner weighs hundreds of tiles for each one that it takes, and writing them all out would be
most of its time.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from codegen.asm import Routine
from codegen.cost import Calls, core_alone
from codegen.cost.memory import reload_cycles
from codegen.cost.operations import ALU, LOAD, LOOP, cycles_of
from codegen.kernels.dense.loop import Unrolling
from codegen.kernels.dense.tiled.shape import Tile
from codegen.kernels.dense.tiled.tile import written
from codegen.kernels.requantize.rounding import Rounding

MOST_UNROLLED_STEPS = 63
_FEW_STEPS, _MORE_STEPS = 2, 6
_MISALIGNED_BYTES = 24
_PASS, _LOOP_BYTES = LOOP + LOAD + ALU, 40


class _Samples(NamedTuple):
    short: Routine
    long: Routine
    """The same routine with more steps."""
    looped: Routine
    """The same routine with those in a loop."""

    @property
    def step_bytes(self) -> float:
        return (self.long.code_bytes - self.short.code_bytes) / _MORE_STEPS


@lru_cache(maxsize=4096)
def tile_routine(tile: Tile) -> Routine:
    """`void (const model_half *strip, void *out, const uint32_t *constants, int tiles)`."""
    routine = written(tile, _unrolling(tile))
    # Longer than its samples said, it might fit the cache only where the linker happens to put it.
    overrun = routine.code_bytes - tile_code_bytes(tile)
    if overrun > 0 and routine.code_bytes > tile.target.code_cache_bytes - _MISALIGNED_BYTES > 0:
        return written(tile, _unrolling(replace(tile, code_budget=tile.code_budget - overrun)))
    return routine


def tile_calls(tile: Tile, times: float, tiles: int) -> list[Calls]:
    samples, passes = _samples(tile), _unrolling(tile).passes
    counts = {"tiles": tiles, "groups": tile.groups, "passes": passes}
    more = times * ((tile.steps - _FEW_STEPS) / _MORE_STEPS - passes)
    return [
        Calls(samples.looped if passes else samples.short, times, counts),
        Calls(samples.long, more, counts),
        Calls(samples.short, -more, counts),
    ]


def tile_code_bytes(tile: Tile) -> int:
    samples, (unroll, passes) = _samples(tile), _unrolling(tile)
    steps = tile.steps - unroll * (passes - 1)
    return round(_bytes_around_steps(samples, bool(passes)) + steps * samples.step_bytes)


def _bytes_around_steps(samples: _Samples, looped: bool) -> float:
    sample = samples.looped if looped else samples.long
    return sample.code_bytes - (_FEW_STEPS + _MORE_STEPS) * samples.step_bytes


@lru_cache(maxsize=4096)
def _unrolling(tile: Tile) -> Unrolling:
    """The fewest passes that fit the tile's code budget."""
    samples = _samples(tile)

    def room(looped: bool) -> int:
        steps = (tile.code_budget - _bytes_around_steps(samples, looped)) / samples.step_bytes
        return min(max(int(steps), 3), MOST_UNROLLED_STEPS)

    if tile.steps <= room(looped=False):
        return Unrolling()
    # A first step before the loop hands the bias to the other pixels.
    first = int(tile.pixels > 1)
    looped, most = tile.steps - first, room(looped=True)
    # A pass moves along the strip by whole words.
    least = 4 // tile.strip_step
    # A very deep loop may fill the cache alone, though all is then fetched again for each group.
    alone = min(int((tile.code_budget - _LOOP_BYTES) / samples.step_bytes), MOST_UNROLLED_STEPS)
    spared = _PASS * (looped / most - looped / max(alone, most))
    if deep := cycles_of(spared, tile.target) > reload_cycles(tile.code_budget, tile.target):
        most = alone
    fitting = [n for n in range(least, most + 1, least) if deep or first + looped % n + n <= most]
    fitting = fitting or [least]
    unroll = min(fitting, key=lambda unroll: (looped // unroll, unroll + looped % unroll))
    return Unrolling(unroll, looped // unroll)


@lru_cache(maxsize=4096)
def _samples(tile: Tile) -> _Samples:
    channels = min(tile.channels, 2 * tile.filters + tile.overlapping)
    roundings = tuple(map(_typical, tile.roundings))
    kind = replace(
        tile, steps=0, pitch=128, out_pitch=64, code_budget=0, target=core_alone(tile.target)
    )
    return _samples_of(replace(kind, channels=channels, roundings=roundings))


@lru_cache(maxsize=1024)
def _samples_of(kind: Tile) -> _Samples:
    longer = replace(kind, steps=_FEW_STEPS + _MORE_STEPS)
    return _Samples(
        written(replace(kind, steps=_FEW_STEPS), Unrolling()),
        written(longer, Unrolling()),
        written(longer, Unrolling(_MORE_STEPS, 1)),
    )


def _typical(rounding: Rounding) -> Rounding:
    """The same instructions, with other numbers in them."""
    low, high = rounding.limits
    return replace(
        rounding,
        pre_shift=int(bool(rounding.pre_shift)),
        shift=None if rounding.shift is None else 1,
        constants=rounding.constants and (2**30, 2**16),
        clamp=(low + (rounding.clamp[0] > low), high - (rounding.clamp[1] < high)),
    )

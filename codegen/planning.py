"""From a Graph and a Config to a Plan."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from math import inf
from typing import NamedTuple

from codegen.config import Config
from codegen.cost.regions import SRAM
from codegen.errors import NoFitError
from codegen.graph import Graph, operator_phrase
from codegen.passes import prepare
from codegen.schedule.plan import Plan
from codegen.schedule.planner import Correction, Path, Planner
from codegen.schedule.reach import check_reach
from codegen.schedule.regions import AUTO
from codegen.schedule.request import Request
from codegen.schedule.sizes.stack import LEAST_STACK_BYTES
from codegen.schedule.space import Knobs, space_of
from codegen.schedule.spare_room import with_spare_flash, with_spare_sram
from dse_base.target import Target

# Points of a front lie at least this share of their SRAM apart.
FINEST_RESOLUTION = 0.005
# Cycles that a byte of flash is taken to be worth, raised until the code fits.
_FLASH_PRICES = (0.0, *(4.0**power for power in range(-1, 8)), 2.0**25)
_SRAM_PRICES = 0.05, 1, 16, 2.0**25
_PRICE_HALVINGS, _MOST_PRICES = 5, 4
_LEAST_SAVING = 0.005  # of the flash, from one price that is planned in full to the next
_LARGEST_CUT = 0.125
_OPEN, _DEFAULT_TARGET = Config(), Target()


def knobs(graph: Graph, config: Config = _OPEN, *, target: Target = _DEFAULT_TARGET) -> Knobs:
    """The legal values of each knob. Only the Config's `input` and `prune` matter."""
    return space_of(graph, config, target).knobs


def plan(
    graph: Graph,
    config: Config = _OPEN,
    max_sram: int | None = None,
    max_flash: int | None = None,
    correction: Correction | None = None,
    *,
    target: Target = _DEFAULT_TARGET,
    slack: float = 0.005,
    resolution: float = FINEST_RESOLUTION,
) -> Plan:
    """Fill the Config's open knobs with the fastest predicted choice within the limits.

    Of those that are slower by no more than the share `slack`, it takes the least SRAM, to
    within the share `resolution`.
    """

    def planned(each: Config) -> Plan:
        return _planned(graph, each, max_sram, max_flash, correction, target, slack, resolution)

    best = planned(config)
    fillers = (with_spare_flash, max_flash), (with_spare_sram, max_sram)
    for fill, limit in fillers if config.weights_region == AUTO else ():
        if (regions := fill(best, limit)) is not None:
            # With the schedule as it was, which leaves the same room; and then chosen afresh.
            for start in best.config, config:
                with suppress(NoFitError):
                    moved = planned(start.replace(weights_region=regions or None))
                    best = moved if moved.cycles < best.cycles else best
    _check_outside(best)
    return best


def _planned(
    graph: Graph,
    config: Config,
    max_sram: int | None,
    max_flash: int | None,
    correction: Correction | None,
    target: Target,
    slack: float,
    resolution: float,
) -> Plan:
    check_reach(prepare(graph, config.input, prune=config.prune), config, max_sram, max_flash)
    space = space_of(graph, config, target)
    request = Request.of(space, config)

    def priced(flash_price: float, sram_price: float) -> _Found:
        planner = Planner(space, request, correction, flash_price, sram_price)
        return _Found(planner, _within_sram(planner, config, max_sram))

    def at(flash_price: float) -> _Found:
        *lower, highest = _SRAM_PRICES if (SRAM,) in request.regions else (0,)
        for sram_price in lower:
            with suppress(NoFitError):
                return priced(flash_price, sram_price)
        return priced(flash_price, highest)

    found = at(0) if max_flash is None else _within_flash(at, max_flash)
    return _leanest(found, config, slack, max_flash, resolution) if slack else found.plan


class _Found(NamedTuple):
    planner: Planner
    plan: Plan


def _within_sram(planner: Planner, config: Config, max_sram: int | None) -> Plan:
    """The stack depends on the path, so the arena gives way until the two fit together."""
    space, whole = planner.space, inf if max_sram is None else max_sram
    room = whole - space.states.nbytes
    limit = room - LEAST_STACK_BYTES[config.opt_level]
    while space.live_bytes[0] <= limit and (path := planner.fastest(limit)) is not None:
        if (fastest := Plan.placed(space, config, path)).sram_bytes <= whole:
            return fastest
        limit = whole - (fastest.sram_bytes - fastest.arena_bytes)
    if (smallest := Plan.placed(space, config, planner.smallest())).sram_bytes <= whole:
        return smallest
    raise NoFitError(_too_little_sram(smallest, max_sram), least_sram_bytes=smallest.sram_bytes)


def _within_flash(at: Callable[[float], _Found], max_flash: int) -> _Found:
    """Plans at the lowest price of flash that makes it fit."""
    too_low, misses = 0.0, []
    for price in _FLASH_PRICES:
        if (found := at(price)).plan.flash_bytes <= max_flash:
            break
        too_low = price
        misses.append(found.plan)
    else:
        least = min(misses, key=lambda miss: miss.flash_bytes)
        raise NoFitError(
            f"Nothing fits in {max_flash:,} bytes of flash. The least is "
            f"{least.flash_bytes:,} bytes, of which {_largest_in_flash(least.path)}.",
            least_flash_bytes=least.flash_bytes,
        )
    for _ in range(_PRICE_HALVINGS if price else 0):
        between = (too_low + price) / 2
        if (trial := at(between)).plan.flash_bytes <= max_flash:
            found, price = trial, between
        else:
            too_low = between
    return found


def front(
    graph: Graph,
    config: Config = _OPEN,
    correction: Correction | None = None,
    *,
    target: Target = _DEFAULT_TARGET,
) -> list[Plan]:
    """The predicted trade-off between cycles and SRAM over the open knobs, the smallest first."""
    space = space_of(graph, config, target)
    planner = Planner(space, Request.of(space, config), correction)
    paths = list(planner.front(FINEST_RESOLUTION)) or [planner.smallest()]
    return [Plan.placed(space, config, path) for path in reversed(paths)]


def plans_in_less_flash(
    graph: Graph,
    config: Config,
    arenas: Sequence[int],
    max_flash: float = inf,
    correction: Correction | None = None,
    *,
    target: Target,
) -> Iterator[Plan]:
    """Yields, for each size of arena, Plans within `max_flash` at a few prices of flash.

    One planner serves every arena at its price, and opens no patches, so this takes about as long
    as a single `plan` within tight limits.
    """
    space = space_of(graph, config, target)
    request, ceiling, planned = Request.of(space, config), max_flash, 0
    for price in (price for price in _FLASH_PRICES if price >= 1):
        planner = Planner(space, request, correction, price)
        path = planner.fastest()
        if path is None or (roomy := Plan.placed(space, config, path)).flash_bytes > ceiling:
            continue
        yield roomy
        for path in filter(None, map(planner.fastest_unpatched, arenas)):
            if (plan := Plan.placed(space, config, path)).flash_bytes <= max_flash:
                yield plan
        ceiling, planned = (1 - _LEAST_SAVING) * roomy.flash_bytes, planned + 1
        if planned == _MOST_PRICES:
            return


def _leanest(
    found: _Found, config: Config, slack: float, max_flash: int | None, resolution: float
) -> Plan:
    """Time only rises as the arena shrinks, so the least arena is found by halving.

    It is neared from above, since each layer that a limit cuts has its streams priced.
    """
    planner, best = found
    most_cycles = (1 + slack) * planner.cycles(best.path)
    too_small, cut = float(planner.space.live_bytes[0]), resolution
    while True:
        limit = max((1 - cut) * best.arena_bytes, (too_small + best.arena_bytes) / 2)
        if not too_small < limit <= (1 - resolution) * best.arena_bytes:
            return best
        path = planner.nearly_as_fast(limit)
        as_fast = path and planner.cycles(path) <= most_cycles
        leaner = Plan.placed(planner.space, config, path) if path and as_fast else None
        smaller = leaner is not None and leaner.sram_bytes <= best.sram_bytes
        if leaner and smaller and (max_flash is None or leaner.flash_bytes <= max_flash):
            best, cut = leaner, min(4 * cut, _LARGEST_CUT)
        else:
            too_small = limit


def _check_outside(plan: Plan) -> None:
    for memory in plan.outside_flash:
        if (nbytes := plan.moved_bytes[memory.name]) > memory.size:
            raise NoFitError(
                f"The weights take {nbytes:,} bytes of {memory.name}, which has {memory.size:,}.",
                least_flash_bytes=plan.flash_bytes + nbytes - memory.size,
            )


def _too_little_sram(smallest: Plan, max_sram: int | None) -> str:
    message = (
        f"Nothing fits in {max_sram:,} bytes of SRAM. The least is {smallest.sram_bytes:,} bytes"
    )
    if weights := smallest.moved_bytes.get(SRAM):
        return (
            f"{message}, of which the weights take {weights:,}. "
            "With weights_region: auto, only those that fit are moved."
        )
    if not smallest.stages:
        return f"{message}, set by the input."
    step = max(smallest.stages, key=lambda step: step.choice.live_bytes)
    first, last = smallest.layers[step.first], smallest.layers[step.last]
    message += f", set by {operator_phrase(first.index)} ({first.operator}, {first.name})"
    message += f" fused with those up to {last.index}." if last is not first else "."
    if step.first == 0 and step.stage.fed is None and smallest.inputs[0].rows > 1:
        held = sum(tensor.nbytes for tensor in smallest.inputs)
        message += (
            f" The input takes {held:,} of them; with input.delivery: rows it is never whole."
        )
    return message


def _largest_in_flash(path: Path) -> str:
    kernels = [kernel for choice in path for kernel in choice.kernels]
    if not kernels:
        return "no layer takes any"
    kernel = max(kernels, key=lambda kernel: kernel.cost.flash_bytes)
    layer = kernel.layer
    return f"{operator_phrase(layer.index)} ({layer.operator}) takes {kernel.cost.flash_bytes:,}"

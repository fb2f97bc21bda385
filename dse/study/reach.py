"""What the planner can reach within the limits, which it knows before any trial."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import codegen
from codegen.config import Config
from codegen.errors import ConfigError, NoFitError
from dse.errors import InputError, NoResultError
from dse.search_spaces.draft import Bounds
from dse.search_spaces.space import Params, Space
from dse_base.units import format_size

_WORTH_A_TRIAL = 0.01  # the share of time that a build which may not fit has to promise
_FLASH_SLACK = 1.05

_Build = tuple[codegen.Plan, Config]  # with the template that it was planned from


def planned_builds(space: Space) -> list[Params]:
    """The fastest build that is sure to fit, then a faster one that only a trial can show to fit.

    Where nothing is sure to fit, the space's bounds are widened to what may.
    """
    refusals: list[Exception] = []
    sure = _fastest(space, space.bounds, refusals)
    hoped = _fastest(space, space.hopeful_bounds, [])
    if sure is None and hoped is None:
        raise _nothing_fits(space.bounds, refusals)
    if sure is None:
        space.bounds = space.hopeful_bounds
    elif hoped and hoped[0].cycles > sure[0].cycles * (1 - _WORTH_A_TRIAL):
        hoped = None
    return [space.adopt(*build) for build in (sure, hoped) if build]


def planned_within(
    space: Space, sram: int | None = None, flash: int | None = None
) -> Params | None:
    """Returns the fastest build within the bounds, and within these sizes where they are given."""
    bounds = space.bounds
    rooms = {region: min(room, sram or room) for region, room in bounds.sram_bytes.items()}
    # The sizes may be another chip's, whose code differs a little.
    most_flash = min(filter(None, (bounds.flash_bytes, flash and int(flash * _FLASH_SLACK))))
    build = _fastest(space, replace(bounds, sram_bytes=rooms, flash_bytes=most_flash), [])
    return space.adopt(*build) if build else None


def _fastest(space: Space, bounds: Bounds, refusals: list[Exception]) -> _Build | None:
    """Plans in the first region that has room. The board's usual one comes first."""
    choices = space.choices

    def builds(region: str | None) -> Iterator[_Build]:
        for part, weights in product(space.templates(), choices.builds["weights_region"]):
            places = {"arena_region": region, "weights_region": weights}
            template = part.model_copy(update=choices.usual_build | places)
            try:
                yield space.fill(template, bounds.max_sram(template), bounds.flash_bytes), template
            except (NoFitError, ConfigError) as refusal:
                refusals.append(refusal)

    for region in choices.builds["arena_region"]:
        if best := min(builds(region), key=lambda build: build[0].cycles, default=None):
            return best
    return None


def _nothing_fits(bounds: Bounds, refusals: list[Exception]) -> Exception:
    """Each part of the space has its own least. Only the least of all is of use."""
    misses = [refusal for refusal in refusals if isinstance(refusal, NoFitError)]
    if not misses:
        cause = refusals[-1] if refusals else "its values exclude each other"
        return InputError(f"space has no legal point: {cause}")
    short_of_flash = [miss for miss in misses if miss.least_flash_bytes]
    nearest = min(
        short_of_flash or misses,
        key=lambda miss: miss.least_flash_bytes or miss.least_sram_bytes or 0,
    )
    return NoResultError(
        f"Nothing in the space fits SRAM of {format_size(max(bounds.sram_bytes.values()))} and "
        f"flash of {format_size(bounds.flash_bytes or 0)} (the limits, or the board's), so nothing "
        f"was built. The nearest miss:\n  {nearest}"
    )

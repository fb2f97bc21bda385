"""Gives the memory that a Plan leaves over to the weights of the layers that gain most by it."""

from collections import Counter
from collections.abc import Callable
from math import inf

from codegen.cost.regions import FLASH, SRAM, is_outside
from codegen.schedule.plan import Plan
from codegen.schedule.regions import regions_on, regions_taken, weight_bytes

Regions = dict[int, str]

# SRAM is dear, so a layer must gain this share of its time, and all of them this of the model's.
_LAYERS_GAIN, _MODELS_GAIN = 0.15, 0.02
_ALIGNMENT_BYTES = 16


def with_spare_flash(plan: Plan, max_flash: int | None) -> Regions | None:
    """Weights that are read once all cost the same outside, so one price of flash evicts all."""
    gains = _gains(plan, is_outside, FLASH, (max_flash or inf) - plan.flash_bytes, 0)
    return _moved(plan, gains, FLASH) if gains else None


def with_spare_sram(plan: Plan, max_sram: int | None) -> Regions | None:
    """Returns the regions with some layers moved, or None if that is not worth it."""
    if SRAM not in regions_on(plan.target):
        return None
    gains = _gains(plan, FLASH.__eq__, SRAM, (max_sram or inf) - plan.sram_bytes, _LAYERS_GAIN)
    return _moved(plan, gains, SRAM) if sum(gains.values()) >= _MODELS_GAIN * plan.cycles else None


def _gains(
    plan: Plan, may_leave: Callable[[str], bool], to: str, spare: float, least_share: float
) -> dict[int, int]:
    """The cycles that each chosen operator saves. Those that save most for a byte come first."""
    cycles, gains, sizes = Counter[int](), Counter[int](), Counter[int]()
    for choice in plan.path:
        for position, variant, kernel in zip(
            choice.stage.positions, choice.variants, choice.kernels, strict=True
        ):
            if may_leave(kernel.region) and weight_bytes(kernel.layer.op):
                moved = plan.space.kernel(position, kernel.work, variant, to)
                index = kernel.layer.index
                cycles[index] += round(kernel.cost.cycles)
                gains[index] += round(kernel.cost.cycles - moved.cost.cycles)
                sizes[index] += moved.constant_bytes + _ALIGNMENT_BYTES
    chosen = {}
    for index in sorted(gains, key=lambda index: -gains[index] / sizes[index]):
        if gains[index] >= least_share * cycles[index] and sizes[index] <= spare:
            spare -= sizes[index]
            chosen[index] = gains[index]
    return chosen


def _moved(plan: Plan, gains: dict[int, int], to: str) -> Regions:
    taken = regions_taken(kernel for choice in plan.path for kernel in choice.kernels)
    regions = taken | dict.fromkeys(gains, to)
    return {index: regions[index] for index in sorted(regions) if regions[index] != FLASH}

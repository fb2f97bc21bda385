"""The settings of `weights_region` that a search tries. `auto` is settled before any trial."""

from contextlib import suppress

import codegen
from codegen.config import Config
from codegen.cost.regions import FLASH
from codegen.schedule.regions import AUTO, allowed_regions
from codegen.schedule.spare_room import with_spare_sram
from dse.search_spaces.draft import Bounds
from dse.study.candidates import Platform
from dse.study.experiment import Experiment

Setting = str | dict[int, str] | None

# Weights take much SRAM, so they get trials there only for this share of the time.
_WORTH_TRIALS = 0.1
_RESOLUTION = 0.05


def may_go_outside(experiment: Experiment, platform: Platform) -> bool:
    """A limit on flash asks for a smaller model, and not for another place to keep it."""
    is_open = experiment.space.weights_region is None and not experiment.limits.flash
    return is_open and bool(platform.target().outside_flash)


def placements(
    graph: codegen.Graph, experiment: Experiment, platform: Platform, bounds: Bounds
) -> tuple[Setting, ...]:
    target, sram = platform.target(), bounds.sram_bytes[platform.regions[0]]
    base = Config(input=experiment.input, prune=experiment.space.prune)

    def planned(config: Config) -> codegen.Plan | None:
        with suppress(codegen.NoFitError):
            return codegen.plan(
                graph, config, sram, bounds.flash_bytes, target=target, resolution=_RESOLUTION
            )
        return None

    def settled(setting: Setting) -> Setting:
        if setting == AUTO:
            plan = planned(base.replace(weights_region=AUTO))
            return plan.config.weights_region if plan else None
        if isinstance(setting, str):
            allowed_regions(graph.layers, base.replace(weights_region=setting), target)
        return None if setting == FLASH else setting

    if asked := experiment.space.weights_region:
        settings = list(map(settled, asked))
        return tuple(each for at, each in enumerate(settings) if each not in settings[:at])
    if (inside := planned(base)) is None:
        return (settled(AUTO) if may_go_outside(experiment, platform) else None,)
    regions = with_spare_sram(inside, sram)
    moved = regions and planned(inside.config.replace(weights_region=regions))
    if moved and moved.cycles < (1 - _WORTH_TRIALS) * inside.cycles:
        return None, regions
    return (None,)

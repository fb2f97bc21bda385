"""What a build's figures hang on: the limits that cost it time, and the filters that are dead."""

from contextlib import suppress
from dataclasses import dataclass

import codegen
from dse.compiling.planning import Planned
from dse.results.export.config_file import carry_over

_NOTABLE_SLOWDOWN = 0.2


@dataclass(frozen=True)
class LimitCost:
    limits: tuple[str, ...]  # "sram", "flash", or both where neither alone is to blame
    slowdown: float  # as a share of the time without them
    without: codegen.Plan


def limit_costs(planned: Planned) -> list[LimitCost]:
    """The limits that make the build more than a fifth slower."""
    given = {key: size for key in ("sram", "flash") if (size := getattr(planned.limits, key))}

    def cost(*lifted: str) -> list[LimitCost]:
        sram, flash = (None if key in lifted else given.get(key) for key in ("sram", "flash"))
        plan = codegen.plan(planned.graph, planned.knobs, sram, flash, target=planned.chip.target)
        slowdown = planned.fastest.cycles / max(plan.cycles, 1) - 1
        return [LimitCost(lifted, slowdown, plan)] if slowdown > _NOTABLE_SLOWDOWN else []

    together = cost(*given) if given and not planned.chip.untimed else []
    if not together or len(given) == 1:
        return together
    return cost("sram") + cost("flash") or together


def with_dead_filters(planned: Planned) -> codegen.Plan | None:
    """The same build if retraining brings every filter back; None if none is dead."""
    plan, target = planned.plan, planned.chip.target
    if all(layer.output.kept_channels is None for layer in plan.graph.layers):
        return None
    same, _ = carry_over(plan.config.replace(prune=False), planned.graph, target)
    with suppress(codegen.ConfigError):
        return codegen.plan(planned.graph, same, target=target)
    return codegen.plan(planned.graph, codegen.Config(input=same.input, prune=False), target=target)

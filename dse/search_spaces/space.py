"""The mapping between Optuna's flat parameters and Configs.

| parameter | values |
|---|---|
| `n_patches`, `split_index`, and each `build` knob | the knob's own |
| `inplace`, `kernels`, `streams` | which of the experiment's listed settings holds |
| `inplace.N`, `kernels.N` | the choice for operator N, where that setting leaves it open |
| `streams.N` | operator N runs `whole`, is the `first` of a stream, or the `next` in one |
"""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

import codegen
from codegen.config import Config, InputOptions
from codegen.errors import ConfigError, NoFitError
from dse.search_spaces.choices import Choices, Runs, check_choices, patch_stage
from dse.search_spaces.draft import Bounds, Draft
from dse_base.target import Target

Params = dict[str, Any]


class Space:
    def __init__(
        self,
        graph: codegen.Graph,
        choices: Choices,
        bounds: Bounds | None = None,
        targets: Mapping[str, Target] | None = None,
        input_options: InputOptions | None = None,
    ) -> None:
        """`targets` are by arena region, the usual one first."""
        self._targets = targets or {}
        self.graph, self.choices, self.bounds = graph, choices, bounds or Bounds()
        self.base = Config(input=input_options or InputOptions(), prune=choices.prune)
        self.knobs = codegen.knobs(graph, self.base, target=self.target(self.base))
        usual = self.fill(self.base)
        self.layers, self.usual_flash_bytes = usual.layers, usual.flash_bytes
        self.hopeful_bounds = self.bounds.hopeful(usual.stack_bytes)
        self._adopted: dict[tuple[Any, ...], codegen.Plan] = {}
        check_choices(choices, self.knobs)
        self._settings: dict[str, dict[str, Any]] = {
            "streams": _labelled(choices.streams or ("auto",)),
            "inplace": _labelled(choices.inplace or ({},)),
            "kernels": _labelled(choices.kernels or ({},)),
        }
        self._placements = _labelled(choices.builds["weights_region"])
        self.values = self._list_values()
        self.distributions: dict[str, BaseDistribution] = {
            name: IntDistribution(values[0], values[-1], log=True)
            if isinstance(values, range)
            else CategoricalDistribution(values)
            for name, values in self.values.items()
            if len(values) > 1
        }
        self._plan = lru_cache(maxsize=16)(self._plan_uncached)

    @property
    def size(self) -> int:
        """The number of parameter sets. Several of them can give the same Config."""
        return math.prod(len(values) for values in self.values.values())

    def grid_point(self, number: int) -> Params:
        """Parameter set `number` of `size`. The knobs that matter most change fastest."""
        params = {}
        for name in self.distributions:
            number, digit = divmod(number, len(self.values[name]))
            params[name] = self.values[name][digit]
        return params

    def plan(self, params: Mapping[str, Any]) -> codegen.Plan | None:
        """The Plan of a point, whether or not it fits; None for an illegal combination."""
        values = tuple(params[name] for name in self.distributions)
        return self._adopted.get(values) or self._plan(values)

    def adopt(self, plan: codegen.Plan, template: Config) -> Params:
        """Parameters that give this very Plan, even if it has choices that they cannot spell."""
        params = self.encode(plan.config, template)
        self._adopted[tuple(params[name] for name in self.distributions)] = plan
        return params

    def target(self, config: Config) -> Target:
        usual = next(iter(self._targets.values()), Target())
        return self._targets.get(config.arena_region or "", usual)

    def fill(
        self,
        config: Config,
        max_sram: int | None = None,
        max_flash: int | None = None,
        correction: codegen.Correction | None = None,
    ) -> codegen.Plan:
        """The planner's choice for a Config's open knobs."""
        target = self.target(config)
        return codegen.plan(self.graph, config, max_sram, max_flash, correction, target=target)

    def draft(self, params: Mapping[str, Any]) -> Draft | None:
        plan = self.plan(params)
        return None if plan is None else Draft.of(plan.config, plan)

    def figures(
        self, draft: Draft, cycles: float | None = None, flash_bytes: float | None = None
    ) -> dict[str, float]:
        """Returns the planned figures by leaderboard column, with those that are given in their
        place.
        """
        return {
            "latency_ms": self.latency_ms(draft.cycles if cycles is None else cycles),
            "sram_bytes": draft.sram_bytes,
            "flash_bytes": draft.flash_bytes if flash_bytes is None else flash_bytes,
        }

    def latency_ms(self, cycles: float) -> float:
        return cycles / self.bounds.clock_hz * 1000

    def decode(self, params: Mapping[str, Any]) -> Config:
        chosen = {name: params.get(name, values[0]) for name, values in self.values.items()}
        n_patches, split = chosen["n_patches"], chosen["split_index"]
        if self.choices.n_patches is None:
            n_patches = min(n_patches, self.knobs.splits.get(split, 1))
        if n_patches == 1:
            split = 0
        knobs = {knob: settings[chosen[knob]] for knob, settings in self._settings.items()}
        for knob, layers in (("inplace", self.knobs.inplace), ("kernels", self.knobs.kernels)):
            if isinstance(pinned := knobs[knob], dict):
                knobs[knob] = {
                    i: pinned[i] if i in pinned else chosen[f"{knob}.{i}"] for i in layers
                }
        if knobs["streams"] == "auto":
            knobs["streams"] = self._decode_streams(chosen, split) or "none"
        whole = {knob: chosen[knob] for knob in self.choices.builds}
        whole["weights_region"] = self._placements[chosen["weights_region"]]
        return self.base.model_copy(
            update={"n_patches": n_patches, "split_index": split} | whole | knobs
        )

    def encode(self, config: Config, template: Config | None = None) -> Params:
        """The point nearest to a pinned Config, which the planner may have made from `template`."""
        wanted: Params = {
            knob: getattr(config, knob)
            for knob in ("n_patches", "split_index", *self.choices.builds)
        }
        wanted["weights_region"] = _label(config.weights_region)
        for knob, settings in self._settings.items():
            value, origin = getattr(config, knob), getattr(template or config, knob)
            wanted[knob] = min(
                settings,
                key=lambda label: (settings[label] != origin, _distance(settings[label], value)),
            )
            if isinstance(value, dict):
                wanted |= {f"{knob}.{index}": choice for index, choice in value.items()}
            elif knob != "streams":
                wanted |= {f"{knob}.{index}": value for index in self.knobs.order}
        position = {index: place for place, index in enumerate(self.knobs.order)}
        for first, last in config.streams if isinstance(config.streams, tuple) else ():
            if first in position and last in position:
                for index in self.knobs.order[position[first] : position[last] + 1]:
                    wanted[f"streams.{index}"] = "first" if index == first else "next"
        return {
            name: wanted[name]
            if name in wanted and wanted[name] in self.values[name]
            else self.values[name][0]
            for name in self.distributions
        }

    def templates(self) -> Iterator[Config]:
        """Configs with open knobs that together cover the schedules and kernels of the space."""
        counts, splits = self.choices.n_patches, self.choices.split_index
        patches: list[tuple[int | None, int | None]] = [
            (count, split)
            for count in counts or (None,)
            for split in splits or (None,)
            if count != 1 and split != 0 and (count or 2) <= self.knobs.splits.get(split or 0, 999)
        ]
        if 1 in self.values["n_patches"] and (None, None) not in patches:
            patches.insert(0, (1, 0))
        for (count, split), *settings in itertools.product(
            patches, *(settings.values() for settings in self._settings.values())
        ):
            knobs = dict(zip(self._settings, settings, strict=True))
            yield self.base.model_copy(update={"n_patches": count, "split_index": split} | knobs)

    def _list_values(self) -> dict[str, Sequence[Any]]:
        knobs, choices = self.knobs, self.choices
        splits = choices.split_index or tuple(knobs.splits) or (0,)
        most = max(knobs.splits.get(split, 1) for split in splits)
        values: dict[str, Sequence[Any]] = {
            "n_patches": choices.n_patches or range(1, most + 1),
            **{knob: tuple(settings) for knob, settings in self._settings.items()},
            **choices.builds,
            "weights_region": tuple(self._placements),
            "split_index": splits if most > 1 and choices.n_patches != (1,) else (0,),
        }
        if "auto" in self._settings["streams"]:
            for first, *rest in knobs.streamable:
                values[f"streams.{first}"] = ("whole", "first")
                values |= {f"streams.{index}": ("whole", "first", "next") for index in rest}
        options: dict[str, Mapping[int, Sequence[Any]]] = {
            "inplace": dict.fromkeys(knobs.inplace, (False, True)),
            "kernels": knobs.kernels,
        }
        for knob, layers in options.items():
            mappings = [s for s in self._settings[knob].values() if isinstance(s, dict)]
            for index, layer_options in layers.items():
                if any(index not in pinned for pinned in mappings):
                    values[f"{knob}.{index}"] = tuple(layer_options)
        return values

    def _decode_streams(self, chosen: Params, split: int) -> Runs:
        stage = patch_stage(self.layers, split)
        streams: list[tuple[int, int]] = []
        for run in self.knobs.streamable:
            # Patches are streamed as one stage or not at all, and their first layer decides.
            if stage and set(stage) <= set(run) and chosen[f"streams.{stage[0]}"] != "whole":
                streams.append((stage[0], stage[-1]))
            streaming = False
            for index in run:
                role = "whole" if index in stage else chosen[f"streams.{index}"]
                if role == "next" and streaming:
                    streams[-1] = (streams[-1][0], index)
                elif role != "whole":
                    streams.append((index, index))
                streaming = role != "whole"
        return tuple(streams)

    def _plan_uncached(self, values: tuple[Any, ...]) -> codegen.Plan | None:
        config = self.decode(dict(zip(self.distributions, values, strict=True)))
        try:
            plan = self.fill(config)
        except ConfigError:
            return None
        if config.kernels == "auto" and self.bounds.excess(Draft.of(plan.config, plan)) > 0:
            try:  # slower kernels may fit where the fastest do not
                return self.fill(config, self.bounds.max_sram(config), self.bounds.flash_bytes)
            except NoFitError:
                pass
        return plan


def _labelled(settings: Sequence[Any]) -> dict[str, Any]:
    return {_label(setting): setting for setting in settings}


def _label(setting: Any) -> str:
    """Optuna's categories are plain values, so a mapping or a list of runs goes by its spelling."""
    return setting if isinstance(setting, str) else json.dumps(setting, sort_keys=True)


def _distance(setting: Any, value: Any) -> float:
    """How much of a pinned knob's `value` a listed setting would change."""
    if setting == value:
        return 0
    if isinstance(value, dict):
        pins = setting if isinstance(setting, dict) else dict.fromkeys(value, setting)
        if setting != "auto":
            return sum(value.get(index) != choice for index, choice in pins.items())
    return 0.5 if setting in ("auto", {}) else 1

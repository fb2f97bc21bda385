"""The values that an experiment allows each knob, checked against what the model allows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import codegen
from codegen.config import Config, InputOptions, OptLevel
from codegen.errors import ConfigError
from codegen.kernels import RETIRED_VARIANTS

Runs = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Choices:
    """None stands for every legal value. Layers that a mapping leaves out are searched."""

    n_patches: tuple[int, ...] | None = None
    split_index: tuple[int, ...] | None = None
    inplace: tuple[bool | dict[int, bool], ...] | None = None
    kernels: tuple[Literal["auto", "portable"] | dict[int, str], ...] | None = None
    streams: tuple[Literal["auto", "none"] | Runs, ...] | None = None
    opt_level: tuple[OptLevel, ...] = ("O2",)
    arena_region: tuple[str | None, ...] = (None,)
    input: InputOptions = InputOptions()  # noqa: RUF009 (frozen)
    prune: bool = True


def check_choices(choices: Choices, knobs: codegen.Knobs) -> None:
    """Refuse a listed value that no point could take: a search would skip it in silence."""
    for split in choices.split_index or ():
        if split and split not in knobs.splits:
            legal = format_ranges([0, *knobs.splits])
            raise ConfigError(f"space.split_index cannot be {split} on this model: give {legal}.")
    splits = [split for split in choices.split_index or knobs.splits if split]
    most = max((knobs.splits[split] for split in splits), default=1)
    for count in choices.n_patches or ():
        if count > most:
            where = "with that split_index" if choices.split_index else "on this model"
            raise ConfigError(f"space.n_patches cannot be {count} {where}: give {most} at most.")
    for flags in choices.inplace or ():
        for index, flag in flags.items() if isinstance(flags, dict) else ():
            if index not in knobs.inplace and (flag or index not in knobs.order):
                raise ConfigError(
                    f"space.inplace: operator {index} cannot overwrite its input. "
                    f"Those that can are {format_ranges(knobs.inplace)}."
                )
    for variants in choices.kernels or ():
        for index, variant in variants.items() if isinstance(variants, dict) else ():
            if index not in knobs.kernels:
                raise ConfigError(
                    f"space.kernels: operator {index} has no kernel of its own. "
                    f"Those that have are {format_ranges(knobs.kernels)}."
                )
            if variant not in knobs.kernels[index]:
                raise ConfigError(
                    f"space.kernels: operator {index} has no variant {variant}. "
                    f"Give one of {', '.join(knobs.kernels[index])}."
                )
    for runs in choices.streams or ():
        for first, last in runs if isinstance(runs, tuple) else ():
            if not any(
                first in run and last in run[run.index(first) :] for run in knobs.streamable
            ):
                legal = ", ".join(f"[{run[0]}, {run[-1]}]" for run in knobs.streamable)
                raise ConfigError(
                    f"space.streams: [{first}, {last}] is no run of layers that can be streamed. "
                    f"`dse inspect` lists the layers; the longest runs are {legal or 'none'}."
                )


def with_todays_variants(config: Config) -> Config:
    """`config` with each retired variant replaced by its successor."""
    if not isinstance(config.kernels, dict):
        return config
    return config.replace(
        kernels={i: RETIRED_VARIANTS.get(v, v) for i, v in config.kernels.items()}
    )


def patch_stage(layers: Sequence[codegen.LayerPlan], split_index: int) -> tuple[int, ...]:
    """The operators that run patch by patch. PAD and QUANTIZE are among them, but not counted."""
    counted = [n for n, x in enumerate(layers) if x.operator not in ("PAD", "PADV2", "QUANTIZE")]
    return tuple(x.index for x in layers[: counted[split_index - 1] + 1]) if split_index else ()


def format_ranges(numbers: Iterable[int]) -> str:
    """Such as `0-3, 5, 8-9`."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in runs) or "none"

"""The values that an experiment allows each knob, checked against what the model allows."""

from collections.abc import Iterable, Sequence
from functools import partial
from types import NoneType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator

import codegen
from codegen.config import BUILD_KNOBS, KNOBS, Config
from codegen.errors import ConfigError
from codegen.kernels import RETIRED_VARIANTS

Runs = tuple[tuple[int, int], ...]


def _field(name: str) -> tuple[Any, Any]:
    """A searched knob takes a list of the Config's values, and a fixed one takes one value."""
    knob, field = KNOBS[name], Config.model_fields[name]
    if knob.kind == "fixed":
        return field.annotation, Field(field.default, description=knob.about)
    kinds = tuple(kind for kind in get_args(field.annotation) if kind is not NoneType)
    kind: Any = Union[kinds] if field.default is None else field.annotation  # noqa: UP007
    listed = Annotated[tuple[kind, ...], BeforeValidator(partial(_as_choices, name))]
    description = f"{knob.about} Give {knob.expected}."
    if knob.every:
        return listed, Field((field.default,), description=description)
    return listed | None, Field(None, description=description)


def _as_choices(name: str, value: Any) -> tuple[Any, ...]:
    single = not isinstance(value, list | tuple) or (name == "streams" and _is_runs(value))
    choices: list[Any] = []
    for written in [value] if single else value:
        if (choice := _value(name, written)) not in choices:
            choices.append(choice)
    if not choices:
        raise ValueError("the list is empty: give a value, or leave the key out to search it.")
    return tuple(choices)


def _is_runs(value: Any) -> bool:
    """Tells `[[2, 4], [5, 8]]`, one value, from `[none, [[2, 4]]]`, a list of values."""
    return all(
        isinstance(run, list | tuple) and run and not isinstance(run[0], list | tuple)
        for run in value
    )


def _value(name: str, written: Any) -> Any:
    if written is None:
        raise ValueError("the list has an empty item: remove it.")
    tidied = KNOBS[name].tidy(written.strip()) if isinstance(written, str) else written
    try:
        value = getattr(with_todays_variants(Config.from_dict({name: tidied})), name)
    except ConfigError as error:
        raise ValueError(str(error).removeprefix(f"{name} ")) from None
    if isinstance(written, bool) and not isinstance(value, bool):
        raise ValueError(f"{str(written).lower()} is not a number: give a whole number.")
    return value


if TYPE_CHECKING:

    class _Fields(BaseModel):
        def __getattr__(self, knob: str) -> Any: ...
else:
    _Fields = create_model("_Fields", **{name: _field(name) for name in KNOBS if name != "input"})


class Choices(_Fields):
    """A knob left out is searched, a single value pins it, and a list gives its choices."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: item for key, item in value.items() if item is not None or key not in KNOBS}

    @property
    def builds(self) -> dict[str, tuple[Any, ...]]:
        """The values of each `build` knob."""
        return {name: getattr(self, name) or (getattr(Config(), name),) for name in BUILD_KNOBS}

    @property
    def usual_build(self) -> dict[str, Any]:
        """Each `build` knob's default if that is among the choices, and else its first choice."""
        usual = Config().build()
        return {
            k: usual[k] if usual[k] in values else values[0] for k, values in self.builds.items()
        }

    def widest(self, **known: tuple[Any, ...]) -> "Choices":
        """Returns the choices of every point that the fixed knobs allow."""
        fixed = {name: value for name, value in self if KNOBS[name].kind == "fixed"}
        every = {name: knob.every for name, knob in KNOBS.items() if knob.every}
        return Choices.model_validate(fixed | every | known)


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
    """Returns `config` with each retired variant replaced by its successor."""
    if not isinstance(config.kernels, dict):
        return config
    return config.replace(
        kernels={i: RETIRED_VARIANTS.get(v, v) for i, v in config.kernels.items()}
    )


def patch_stage(layers: Sequence[codegen.LayerPlan], split_index: int) -> tuple[int, ...]:
    """Returns the operators that run in patches. PAD and QUANTIZE are among them, uncounted."""
    counted = [n for n, x in enumerate(layers) if x.operator not in ("PAD", "PADV2", "QUANTIZE")]
    return tuple(x.index for x in layers[: counted[split_index - 1] + 1]) if split_index else ()


def format_ranges(numbers: Iterable[int]) -> str:
    """Returns text such as `0-3, 5, 8-9`."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in runs) or "none"

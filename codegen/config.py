"""The tuning choices, as plain data."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from codegen.errors import ConfigError
from codegen.knob import Knob
from dse_base.sound import AnyFrontEnd, Detect
from dse_base.validation import StoredSeconds, validate

OptLevel = Literal["Os", "O2", "O3"]

Port = int | str
"""An input or an output, by its position or its name."""
_Pairs = Annotated[
    tuple[tuple[Port, Port], ...],
    BeforeValidator(lambda given: tuple(given.items()) if isinstance(given, Mapping) else given),
]


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    kept = ((key, value) for key, value in values.items() if value is not None)
    return {key: _without_none(v) if isinstance(v, dict) else v for key, v in kept}


class InputOptions(BaseModel):
    """How the application hands over the model's input."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    delivery: Literal["whole", "rows", "frames"] = "whole"
    type: Literal["int8", "uint8"] = "int8"
    time_axis: int | None = None
    hop: Annotated[int, Field(ge=1)] | None = None
    """How far along the time axis a step moves."""
    state: Literal["auto"] | _Pairs | None = None
    """The inputs that are the state, each with the output that is its next value."""
    period: StoredSeconds | None = None
    """The time from one input to the next. It changes no code, but is a deadline."""
    front_end: AnyFrontEnd | None = None
    """With one, the library takes samples of sound, and computes the model's input from them."""
    detect: Detect | None = None

    @model_serializer(mode="wrap")
    def _only_what_is_set(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        values = _without_none(dump(self))
        if isinstance(self.state, tuple):
            values["state"] = [list(pair) for pair in self.state]
        return values


def _layers_in_place(setting: bool | dict[int, bool] | None) -> str:
    """Returns `true`, `false`, or how many layers overwrite their input, such as `12 of 40`."""
    flags = setting.values() if isinstance(setting, dict) else [bool(setting)]
    if not any(flags) or all(flags):
        return str(any(flags)).lower()
    return f"{sum(flags)} of {len(flags)}"


def _regions_in_use(setting: str | dict[int, str] | None) -> str:
    """Returns a name, or how many layers lie in each region, such as `12 in qspi`."""
    if not isinstance(setting, dict):
        return setting or ""
    return ", ".join(f"{count} in {name}" for name, count in Counter(setting.values()).items())


class Config(BaseModel):
    """One point of the design space, or a part of the space.

    `None`, `"auto"` and layers left out of a mapping are open: the planner chooses them.
    Per-layer keys are the source file's operator indices.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    n_patches: Annotated[
        Annotated[int, Field(ge=1)] | None,
        Knob(
            "schedule",
            "The first layers compute their output one rectangle at a time, with this many "
            "rectangles along each side. That saves SRAM, but the borders are computed twice.",
            "a whole number, 1 or more",
            summary=lambda count: count or 1,
        ),
    ] = None
    split_index: Annotated[
        Annotated[int, Field(ge=0)] | None,
        Knob(
            "schedule",
            "This many leading layers run patch by patch.",
            "a whole number, 0 or more",
            summary=lambda count: count or 0,
        ),
    ] = None
    inplace: Annotated[
        bool | dict[int, bool] | None,
        Knob(
            "schedule",
            "A layer's output may overwrite the part of its input that it has finished with.",
            "true, false, or a flag for each operator index, such as {3: true}",
            summary=_layers_in_place,
        ),
    ] = None
    kernels: Annotated[
        Literal["auto", "portable"] | dict[int, str],
        Knob(
            "schedule",
            "Each layer can be computed by several variants, which trade time for memory.",
            "auto, portable, or a variant for each operator index, such as {3: portable}",
            tidy=str.lower,
            summary=None,
        ),
    ] = "auto"
    streams: Annotated[
        Literal["auto", "none"] | tuple[tuple[int, int], ...],
        Knob(
            "schedule",
            "A run of layers goes row by row, so only a few rows of each tensor are in SRAM.",
            "auto, none, or runs of operator indices, such as [[2, 4], [5, 8]]",
            tidy=str.lower,
            summary=lambda runs: len(runs) if isinstance(runs, tuple) else 0,
        ),
    ] = "auto"
    opt_level: Annotated[
        OptLevel,
        Knob(
            "build",
            "The compiler's optimisation: Os for size, and O2 or O3 for speed.",
            "Os, O2 or O3",
            every=("O2", "Os", "O3"),
            tidy=lambda level: level.lstrip("-").capitalize(),
        ),
    ] = "O2"
    arena_region: Annotated[
        str | None,
        Knob(
            "build",
            "Which of the chip's SRAMs holds the arena, the model's working memory.",
            "the name of one of the board's SRAMs",
            summary=lambda region: region or "",
        ),
    ] = None
    weights_region: Annotated[
        str | dict[int, str] | None,
        Knob(
            "build",
            "Where the layers' weights lie: in the chip's flash, its SRAM, or external flash.",
            "flash, sram, an external flash's name, auto, or one for each operator index, "
            "such as {3: qspi}",
            tidy=str.lower,
            summary=_regions_in_use,
        ),
    ] = None
    input: Annotated[
        InputOptions,
        Knob(
            "fixed",
            "How the application hands over the model's input.",
            f"a mapping with some of the keys {', '.join(InputOptions.model_fields)}",
        ),
    ] = InputOptions()
    prune: Annotated[
        bool,
        Knob(
            "fixed",
            "Filters whose output never changes are left out. The answers stay the same.",
            "true or false",
        ),
    ] = True

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Validate values that a user wrote."""
        # `input` has keys of its own, and a message names the one at fault.
        wanted = {name: knob.expected for name, knob in KNOBS.items() if name != "input"}
        return validate(cls, dict(values), refusal=ConfigError, wanted=wanted)

    def to_dict(self) -> dict[str, Any]:
        """Returns plain values that `from_dict` reads back, also through JSON or YAML."""
        values = self.model_dump(exclude_none=True)
        if isinstance(self.streams, tuple):
            values["streams"] = [list(run) for run in self.streams]
        return values

    def replace(self, **changes: Any) -> Self:
        """Returns a validated copy with some keys changed."""
        return self.from_dict(self.to_dict() | changes)

    def cells(self) -> dict[str, int | str]:
        """Returns the leaderboard's cell for each knob that has a column."""
        searched = ((name, k.summary) for name, k in KNOBS.items() if k.kind != "fixed")
        return {name: summary(getattr(self, name)) for name, summary in searched if summary}

    def build(self) -> dict[str, Any]:
        """Returns the value of each `build` knob."""
        return {name: getattr(self, name) for name in BUILD_KNOBS}


KNOBS: Mapping[str, Knob] = {name: f.metadata[-1] for name, f in Config.model_fields.items()}
BUILD_KNOBS = tuple(name for name, knob in KNOBS.items() if knob.kind == "build")

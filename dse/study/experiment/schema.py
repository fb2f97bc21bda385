"""The keys of an experiment file."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    TypeAdapter,
    ValidationInfo,
    WrapSerializer,
    field_serializer,
    field_validator,
    model_validator,
)

from codegen.config import KNOBS, InputOptions
from dse import parts
from dse.energy import Power
from dse.limits import Limits
from dse.models.sources import Data
from dse.objectives import OBJECTIVES, USUAL
from dse.search_spaces.choices import Choices
from dse.search_spaces.fronts import Objectives
from dse.study.experiment.training import Training
from dse.tflite.input_shapes import parse_shapes
from dse_base.validation import Hertz, StoredSeconds, validate

FORMAT = 1
DEFAULT_TRIALS = 40

if TYPE_CHECKING:
    Objective = str
else:
    Objective = Literal[tuple(OBJECTIVES)]
SamplerName = Literal["guided", "tpe", "nsga2", "random", "grid"]


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is not a number: give a whole number.")
    return value


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


_NO_FLAG = BeforeValidator(_not_a_flag)


def _as_list(value: object) -> object:
    if value in ([], ()):
        raise ValueError("the list is empty: give at least one value.")
    return value if isinstance(value, list | tuple) else [value]


def _lone_or_all(values: tuple[Any, ...], dump: Callable[[Any], Any]) -> Any:
    return dump(values)[0] if len(values) == 1 else dump(values)


_Name = Annotated[str, Field(min_length=1)]
_NAMES = TypeAdapter(tuple[_Name, ...])
_ONE_OR_MORE = BeforeValidator(_as_list), WrapSerializer(_lone_or_all)


def _without_empty(values: dict[Any, Any], section: type[BaseModel]) -> dict[Any, Any]:
    """A key with nothing after it is a key left out. A mistyped one is still refused."""
    return {k: v for k, v in values.items() if v is not None or k not in section.model_fields}


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, value: Any) -> Any:
        return _without_empty(value, cls) if isinstance(value, dict) else value


class Search(_Section):
    """The budget and the method. The first budget spent ends the run."""

    trials: Annotated[int, Field(ge=1), _NO_FLAG] | None = Field(
        default=None, description=f"Builds to run: {DEFAULT_TRIALS}, unless only `time` is given."
    )
    time: StoredSeconds | None = Field(
        default=None, description="Time to search for, over all resumes."
    )
    seed: Annotated[int, Field(ge=0, lt=2**31), _NO_FLAG] = Field(
        default=0, description="Seeds the sampler and the test inputs."
    )
    sampler: Annotated[SamplerName, BeforeValidator(_folded)] = "guided"
    workers: Annotated[int, Field(ge=1, le=256), _NO_FLAG] | None = Field(
        default=None, description="Renode instances on this machine; by default, by its cores."
    )

    @property
    def trial_budget(self) -> int | None:
        return self.trials or (None if self.time else DEFAULT_TRIALS)


class Toolchain(_Section):
    """The compiler that the product is built with."""

    path: Path | None = Field(
        default=None, description="arm-none-eabi-gcc, its bin folder or its root."
    )
    cflags: tuple[str, ...] = Field(default=(), description="Further flags for the compiler.")

    @field_validator("cflags", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return shlex.split(value) if isinstance(value, str) else value


class Confirm(_Section):
    """After a search in Renode, measure the front and its neighbours on a farm."""

    farm: Path = Field(description="The farm file of the boards that measure.")
    neighbours: Annotated[int, Field(ge=0), _NO_FLAG] = Field(
        default=4, description="Trials just behind the front to measure too."
    )

    @model_validator(mode="before")
    @classmethod
    def _accept_a_path(cls, value: Any) -> Any:
        return {"farm": value} if isinstance(value, str | Path) else value


def _by_name(shapes: Any) -> Any:
    """A list of sizes, or text as after --input-shape, stands for the only input's."""
    if isinstance(shapes, str):
        return parse_shapes([shapes])
    return {"": shapes} if isinstance(shapes, list) else shapes


class Experiment(_Section):
    """What `dse run` searches. Only `model` is required."""

    format: Annotated[int, Field(ge=1), _NO_FLAG] = Field(
        default=FORMAT, description="The version of this file format."
    )
    model: tuple[_Name, ...] | Training = Field(
        description="zoo:NAME, a path relative to this file, a list of them, or two functions.",
        examples=["my_model.tflite", "zoo:mcunet-vww1"],
    )
    input_shape: Annotated[dict[str, tuple[PositiveInt, ...]], BeforeValidator(_by_name)] | None = (
        Field(
            default=None, description="For inputs with a free size: a shape, or one for each name."
        )
    )
    calibration: Data | None = Field(
        default=None, description="Samples to quantise a float model with."
    )
    accept_loss: bool = Field(
        default=False, description="Go on even if conversion ruins the model's outputs."
    )
    inputs: Data | None = Field(
        default=None, description="Samples that every trial is also checked on."
    )
    evaluation: Data | None = Field(
        default=None, description="Labelled samples, on which accuracy is computed."
    )
    input: InputOptions = InputOptions()
    board: Annotated[tuple[_Name, ...], *_ONE_OR_MORE] = Field(
        default=("nucleo-l4r5zi",),
        description="A board, a part such as STM32G031x8, a family such as G0, or a list of them.",
    )
    clock: Annotated[tuple[Hertz, ...], *_ONE_OR_MORE] | None = Field(
        default=None, description="The core's clock, or a list; by default, each chip's top."
    )
    prices: Path | None = Field(default=None, description="A CSV file of parts and prices.")
    power: Power = Power()
    toolchain: Toolchain = Toolchain()
    objectives: tuple[Annotated[Objective, BeforeValidator(_folded)], ...] = Field(
        default=USUAL, description="What the front trades off."
    )
    limits: Limits = Limits()
    search: Search = Search()
    space: Choices = Choices()
    farm: Path | None = Field(
        default=None, description="A farm file. Left out: Renode on this machine."
    )
    confirm: Confirm | None = None

    @field_validator("model", mode="wrap")
    @classmethod
    def _files_or_functions(cls, value: Any, _: object) -> tuple[str, ...] | Training:
        """Left to try both forms, pydantic would give the faults of both."""
        if isinstance(value, dict):
            return Training.model_validate(_without_empty(value, Training))
        return _NAMES.validate_python(_as_list(value))

    @field_serializer("model")
    def _dump_model(self, model: tuple[str, ...] | Training) -> Any:
        if isinstance(model, Training):
            return model.model_dump(mode="json", exclude_none=True)
        return _lone_or_all(model, list)

    @model_validator(mode="before")
    @classmethod
    def _train_for_accuracy(cls, values: Any) -> Any:
        if isinstance(values, dict) and isinstance(values.get("model"), dict):
            given = values.get("objectives") or USUAL
            if isinstance(given, list | tuple):
                return values | {"objectives": [*given, "accuracy"]}
        return values

    @field_validator("input", mode="before")
    @classmethod
    def _tidy_input(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        given = _without_empty(value, InputOptions)
        return {key: item if key == "front_end" else _folded(item) for key, item in given.items()}

    @field_validator("objectives")
    @classmethod
    def _in_one_order(
        cls, objectives: tuple[Objective, ...], info: ValidationInfo
    ) -> tuple[Objective, ...]:
        """Where only builds differ, it is time and SRAM that they trade off."""
        if isinstance(info.data.get("model"), Training):
            alone = {*objectives} == {"accuracy"}
            return Objectives([*objectives, *["latency"] * alone]).names
        lists = [info.data.get(key) or () for key in ("model", "board", "clock")]
        is_choice = any(len(each) > 1 for each in lists) or any(map(parts.is_family, lists[1]))
        if objectives and (is_choice or {"energy", "price"} & {*objectives}):
            return Objectives(objectives).names
        if "accuracy" in objectives:  # flash is what accuracy buys
            return Objectives([*USUAL, "flash", *objectives]).names
        if not set(USUAL) <= set(objectives):
            raise ValueError(
                "give [latency, sram], and flash or accuracy if you wish. "
                "To tune one alone, set the other under `limits`, and use `dse pick`."
            )
        return Objectives(objectives).names

    @property
    def training(self) -> Training | None:
        return self.model if isinstance(self.model, Training) else None

    @property
    def references(self) -> tuple[str, ...]:
        """The models as the user named them, or the files of the functions that make them."""
        return tuple(map(str, self.model.files)) if isinstance(self.model, Training) else self.model

    @property
    def name(self) -> str:
        return Path(self.references[0].removeprefix("zoo:")).stem

    def with_front_end(self, front_end: Any) -> Self:
        if front_end is None:
            return self
        given = self.input.model_dump(exclude_defaults=True) | {"front_end": front_end}
        return self.model_copy(update={"input": validate(InputOptions, given, "input")})

    @property
    def held_limits(self) -> Limits:
        return self.limits.within_period(self.input.period)

    def needs(self, name: str) -> bool:
        """Whether this figure is an objective or has a limit."""
        return name in self.objectives or getattr(self.limits, name) is not None

    @property
    def trades_accuracy(self) -> bool:
        """Nothing lossy is tried unless this is true."""
        return self.needs("accuracy")

    @model_validator(mode="after")
    def _objectives_have_data(self) -> Self:
        if self.trades_accuracy and not self.evaluation:
            raise ValueError(
                "accuracy needs labelled samples: add them, as `evaluation: test.npz`."
            )
        if self.needs("price") and not self.prices:
            raise ValueError("price needs a table of parts: add it, as `prices: prices.csv`.")
        return self

    @model_validator(mode="after")
    def _one_farm(self) -> Self:
        if self.farm and self.confirm:
            raise ValueError(
                "`confirm` searches in Renode and `farm` searches on boards: keep one of them."
            )
        return self


def json_schema() -> dict[str, Any]:
    """The JSON Schema of experiment files, short forms included, for editors."""
    schema = Experiment.model_json_schema()
    sections = schema["$defs"]
    text = {"type": "string"}

    def also(properties: dict[str, Any], key: str, *forms: dict[str, Any]) -> None:
        entry = properties[key]
        notes = {name: entry.pop(name) for name in ("description", "default") if name in entry}
        properties[key] = notes | {"anyOf": [*entry.get("anyOf", [entry]), *forms]}

    knobs = sections["Choices"]["properties"]
    for key in (name for name, knob in KNOBS.items() if knob.kind != "fixed"):
        also(knobs, key, knobs[key].get("anyOf", [knobs[key]])[0]["items"])
    for key in ("calibration", "inputs", "evaluation"):
        also(schema["properties"], key, text, {"type": "array", "items": text})
    for key in ("model", "board", "confirm"):
        also(schema["properties"], key, text)
    also(schema["properties"], "clock", text, {"type": "number"})
    also(sections["Power"]["properties"], "cycle_energy", text)
    also(sections["InputOptions"]["properties"], "front_end", text, {"type": "object"})
    also(sections["Detect"]["properties"], "pause", text)
    also(sections["Power"]["properties"], "volts", {"type": "number"})
    also(schema["properties"], "input_shape", text, {"type": "array", "items": {"type": "integer"}})
    also(sections["Toolchain"]["properties"], "cflags", text)
    also(sections["Data"]["properties"], "data", text)
    for key in ("mean", "std"):
        also(sections["Data"]["properties"], key, {"type": "number"})
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema

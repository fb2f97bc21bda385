"""What board files and farm files share: strict keys, units, a format version, clear refusals."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from boards.units import parse_hertz, parse_seconds, parse_size
from boards.yaml_file import YamlError, read_yaml

FORMAT = 1

Size = Annotated[int, BeforeValidator(parse_size)]
Hertz = Annotated[int, BeforeValidator(parse_hertz)]
Seconds = Annotated[float, BeforeValidator(parse_seconds)]


class Section(BaseModel):
    """A mapping in a user's file."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)
    verbatim: ClassVar[tuple[str, ...]] = ()  # keys, at any depth, whose values are always text

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, cls):
            return values
        keys = list(cls.model_fields)
        if not isinstance(values, Mapping):
            raise ValueError(f"expected a mapping with keys among {', '.join(keys)}.")
        for key in values:
            if key not in cls.model_fields:
                close = get_close_matches(str(key), keys, n=1)
                cure = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(keys)}."
                raise ValueError(f"{key} is not a key. {cure}")
        return values


SectionT = TypeVar("SectionT", bound=Section)


def read_file(path: Path, kind: type[SectionT], error_type: type[Exception]) -> SectionT:
    """Read and check a file. Every fault becomes one `error_type` that names the file and key."""
    try:
        values = read_yaml(path, kind.verbatim)
    except YamlError as error:
        raise error_type(str(error)) from None
    version = values.pop("format", FORMAT)
    if str(version) != str(FORMAT):
        raise error_type(
            f"{path} has format {version}, and this dse reads format {FORMAT}: upgrade mcu-dse."
        )
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
    key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"]).lstrip(".")
    if first["type"] == "missing":
        raise error_type(f"{path}: {key} is missing. Add it.")
    if first["type"] == "value_error":
        problem = first["msg"].removeprefix("Value error, ")
        raise error_type(f"{path}: {key}: {problem}" if key else f"{path}: {problem}")
    expected = first["msg"].replace("Input", "it").replace("a valid tuple", "a list, as [a, b]")
    raise error_type(f"{path}: {key} cannot be {first['input']!r:.80}: {expected}.")

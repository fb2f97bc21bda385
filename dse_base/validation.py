"""Checking what users write against a pydantic model, with one wording for what is wrong."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
)

from dse_base.errors import InputError
from dse_base.units import parse_hertz, parse_seconds, parse_size
from dse_base.yaml_file import YamlError, read_yaml

ModelT = TypeVar("ModelT", bound=BaseModel)
SectionT = TypeVar("SectionT", bound="Section")

_WANTED = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "path": "a path",
    "tuple": "a list, such as [a, b]",
    "list": "a list, such as [a, b]",
    "dict": "a mapping, such as {a: b}",
}
_BOUNDS = {
    "ge": "{} or more",
    "gt": "more than {}",
    "le": "{} or less",
    "lt": "less than {}",
    "min_length": "a length of {} or more",
    "max_length": "a length of {} or less",
    "pattern": "text that matches {}",
}


def _spelt(*examples: str) -> WithJsonSchema:
    return WithJsonSchema({"type": ["string", "integer"], "examples": list(examples)})


Size = Annotated[int, BeforeValidator(parse_size), _spelt("48k", "1M")]
Hertz = Annotated[int, BeforeValidator(parse_hertz), _spelt("80MHz")]
Seconds = Annotated[float, BeforeValidator(parse_seconds), _spelt("90ms", "20min", "8h")]
# Written with its unit, for a file that is read back.
StoredSeconds = Annotated[Seconds, PlainSerializer(lambda seconds: f"{seconds:.12g}s")]


class Section(BaseModel):
    """A mapping in a board or farm file."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)
    verbatim: ClassVar[tuple[str, ...]] = ()  # keys, at any depth, whose values are always text


def read_file(
    path: Path, kind: type[SectionT], refusal: type[InputError] = InputError, newest_format: int = 1
) -> SectionT:
    """Read and check a file. Every fault becomes one `refusal` that names the file and key."""
    try:
        values = read_yaml(path, kind.verbatim)
    except YamlError as error:
        raise refusal(str(error)) from None
    check_format(values, newest_format, path, refusal)
    values.pop("format", None)
    return validate(kind, values, path, refusal)


def check_format(
    values: Mapping[str, Any], newest: int, source: object, refusal: type[InputError] = InputError
) -> None:
    """Refuse a stored file from a newer dse before its unknown keys confuse the reader."""
    written = str(values.get("format", newest))
    if written.isdecimal() and int(written[:9]) > newest:
        raise refusal(
            f"{source} has format {written}, and this dse reads up to format {newest}: "
            "upgrade dse, whose package is mcu-dse."
        )


def validate(
    model: type[ModelT],
    values: object,
    source: object = None,
    refusal: type[InputError] = InputError,
    wanted: Mapping[str, str] | None = None,
) -> ModelT:
    """`values` as a `model`, or a `refusal` that begins with `source`.

    `wanted` says in words what a top-level key takes, where its type is a union of several forms.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        key, message = first_problem(error, model)
    top = key.partition(".")[0]
    if wanted and top in wanted and isinstance(values, Mapping):
        message = _cannot_be(top, values[top], wanted[top])
    raise refusal(message if source is None else f"{source}: {message}")


def first_problem(error: ValidationError, model: type[BaseModel]) -> tuple[str, str]:
    """The dotted key at fault, and a sentence that names it with the cure."""
    # A mistyped key explains a missing one, so it goes first.
    problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    kind, place, context = problem["type"], problem["loc"], problem.get("ctx", {})
    if kind in ("extra_forbidden", "invalid_key"):
        key = _dotted([*place[:-1], str(place[-1])])
        return key, f"{key} is not a key. {_suggest_key(model, place[:-1], str(place[-1]))}"
    key = _dotted(place)
    if kind == "missing" and isinstance(place[-1], str):
        field = _section_at(model, place[:-1]).model_fields.get(place[-1])
        spellings = " or ".join(f"`{key}: {text}`" for text in (field and field.examples) or ())
        return key, f"{key} is missing: add it{f', as {spellings}' if spellings else ''}."
    if kind == "value_error":
        return key, f"{key}: {context['error']}".removeprefix(": ")
    if kind == "missing":
        wanted = "more values"
    elif kind == "literal_error":
        wanted = str(context["expected"]).replace("'", "")
    elif bound := next((name for name in _BOUNDS if name in context), None):
        wanted = _BOUNDS[bound].format(context[bound])
    elif kind == "model_type":
        wanted = f"a mapping with the keys {', '.join(_section_at(model, place).model_fields)}"
    else:
        wanted = _WANTED.get(kind.split("_")[0], problem["msg"])
    return key, _cannot_be(key, problem["input"], wanted)


def _cannot_be(key: str, value: object, wanted: str) -> str:
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return f"{key} cannot be {text if len(text) <= 60 else text[:57] + '...'}: give {wanted}."


def _dotted(place: Sequence[str | int]) -> str:
    """Returns a key such as `boards[1].probe`. The place of a plain value in a list is left out."""
    parts = place[:-1] if place and isinstance(place[-1], int) else place
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in parts).removeprefix(".")


def _suggest_key(model: type[BaseModel], parents: Sequence[str | int], typed: str) -> str:
    siblings = list(_section_at(model, parents).model_fields)
    name = typed.lower().split(".")[-1]
    misplaced = [path for path in _key_paths(model) if path[-1] == name]
    if misplaced and typed.lower() not in siblings:
        *sections, last = misplaced[0]
        if not sections:
            return f"Did you mean {last}? It stands at the top level."
        return f"Write {last} under `{sections[-1]}:`, as {'.'.join(misplaced[0])}."
    if close := get_close_matches(typed.lower(), siblings, n=1, cutoff=0.7):
        return f"Did you mean {_dotted([*parents, close[0]])}?"
    return f"The keys are {', '.join(siblings)}."


def _section_at(model: type[BaseModel], place: Sequence[str | int]) -> type[BaseModel]:
    for part in place:
        if field := model.model_fields.get(str(part)):
            model = next(_sections_in(field.annotation), model)
    return model


def _sections_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)


def _key_paths(model: type[BaseModel]) -> Iterator[tuple[str, ...]]:
    yield from ((name,) for name in model.model_fields)
    for name, field in model.model_fields.items():
        for section in _sections_in(field.annotation):
            yield from ((name, *path) for path in _key_paths(section))

"""Turning `KEY=VALUE` options and pydantic's findings into what a user can act on."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from boards.yaml_file import parse_yaml
from dse.errors import InputError

# Their values are taken as typed, so that `-u "model=my #2: final.tflite"` needs no YAML quoting.
_TEXT_KEYS = ("model", "board", "farm", "toolchain.path", "confirm.farm")

_WANTED = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "path": "a path",
    "tuple": "a list, such as [a, b]",
    "too": "at least one value",
}


def parse_updates(options: Iterable[str]) -> dict[str, Any]:
    """`-u` options as a mapping from dotted keys to values."""
    updates: dict[str, Any] = {}
    for option in options:
        key, equals, text = (part.strip() for part in option.partition("="))
        if not equals or not all(key.split(".")):
            raise InputError(f"-u {option}: write KEY=VALUE, such as -u search.trials=20.")
        literal = key in _TEXT_KEYS and text[:1] not in "'\"" and text not in ("null", "~")
        updates.pop(key, None)  # the last one wins, also over a parent key given in between
        updates[key] = text if literal else parse_yaml(text, f"-u {key}")
    return updates


def apply_updates(values: Mapping[str, Any], updates: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `values` with dotted keys set."""
    result: dict[Any, Any] = copy.deepcopy(dict(values))
    for dotted, value in updates.items():
        *parents, last = (int(part) if part.isdecimal() else part for part in dotted.split("."))
        section = result
        for key in parents:
            if not isinstance(section.get(key), dict):
                section[key] = {}
            section = section[key]
        section[last] = copy.deepcopy(value)
    return result


def first_problem(error: ValidationError, model: type[BaseModel]) -> tuple[str, str]:
    """The dotted key at fault, and a sentence that names it with the cure."""
    # A mistyped key explains a missing one, so it goes first.
    problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    kind, value, context = problem["type"], problem["input"], problem.get("ctx", {})
    if kind in ("extra_forbidden", "invalid_key"):
        path = [str(part) for part in problem["loc"]]
        return ".".join(path), f"{'.'.join(path)} is not a key. {_suggest_key(model, path)}"
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if kind == "missing":
        return key, f"{key} is missing: add it" + (
            ", as `model: my_model.tflite` or `model: zoo:mcunet-vww1`." if key == "model" else "."
        )
    if kind == "value_error":
        return key, f"{key}: {context['error']}".removeprefix(": ")
    if kind == "literal_error":
        wanted = str(context["expected"]).replace("'", "")
    elif bound := next((name for name in ("ge", "le", "lt") if name in context), None):
        wanted = {"ge": "{} or more", "le": "{} or less", "lt": "less than {}"}[bound]
        wanted = wanted.format(context[bound])
    elif kind == "model_type":
        wanted = f"a mapping with the keys {', '.join(_keys_at(model, key.split('.')))}"
    else:
        wanted = _WANTED.get(kind.split("_")[0], problem["msg"])
    return key, f"{key} cannot be {_shown(value)}: give {wanted}."


def _shown(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def _suggest_key(model: type[BaseModel], path: Sequence[str]) -> str:
    *parents, typed = path
    siblings = _keys_at(model, parents)
    everywhere = list(_dotted_keys(model))
    misplaced = [key for key in everywhere if key.split(".")[-1] == typed.lower().split(".")[-1]]
    close = get_close_matches(typed.lower(), siblings, n=1, cutoff=0.7)
    if misplaced and "." in misplaced[0]:
        *sections, last = misplaced[0].split(".")
        return f"Write {last} under `{sections[-1]}:` (as an option, -u {misplaced[0]}=...)."
    if guess := misplaced or [".".join([*parents, key]) for key in close]:
        return f"Did you mean {guess[0]}?"
    return f"The keys are {', '.join(siblings)}."


def _keys_at(model: type[BaseModel], parents: Sequence[str]) -> list[str]:
    keys = [key.split(".") for key in _dotted_keys(model)]
    return [key[-1] for key in keys if key[:-1] == list(parents)]


def _dotted_keys(model: type[BaseModel]) -> Iterator[str]:
    yield from model.model_fields
    for name, field in model.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from (f"{name}.{key}" for key in _dotted_keys(kind))


def check_format(values: Mapping[str, Any], supported: int, source: object) -> None:
    """Refuse a stored file from a newer dse before its unknown keys confuse the reader."""
    written = str(values.get("format", supported))
    if written.isdecimal() and int(written[:9]) > supported:
        raise InputError(
            f"{source} has format {written}, and this dse reads up to format {supported}: "
            "upgrade dse."
        )

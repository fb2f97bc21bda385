"""`-u KEY=VALUE`: reading such options, and setting their dotted keys."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from dse.errors import InputError
from dse_base.yaml_file import parse_yaml

# Their values are taken as typed, so that `-u "model=my #2: final.tflite"` needs no YAML quoting.
_TEXT_KEYS = ("model", "board", "farm", "toolchain.path", "confirm.farm")


def parse_updates(options: Iterable[str]) -> dict[str, Any]:
    """`-u` options as a mapping from dotted keys to values."""
    updates: dict[str, Any] = {}
    for option in options:
        key, equals, text = (part.strip() for part in option.partition("="))
        if not equals or not all(key.split(".")):
            raise InputError(f"-u {option}: write KEY=VALUE, such as -u search.trials=20.")
        literal = key in _TEXT_KEYS and text[:1] not in "'\"" and text not in ("null", "~")
        literal = literal and not (text.startswith("[") and text.endswith("]"))
        updates.pop(key, None)  # the last one wins, also over a parent key given in between
        updates[key] = text if literal else parse_yaml(text, f"-u {key}")
    return updates


def input_options(updates: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the keys of `input`, some of which a conversion needs before there is a Config."""
    section = apply_updates({}, updates).get("input")
    return section if isinstance(section, dict) else {}


def apply_updates(values: Mapping[str, Any], updates: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `values` with dotted keys set."""
    result: dict[Any, Any] = copy.deepcopy(dict(values))
    for dotted, value in updates.items():
        *parents, last = (int(part) if part.isdecimal() else part for part in dotted.split("."))
        section = result
        for key in parents:
            if key == "front_end" and isinstance(name := section.get(key), str):
                section[key] = {"file" if name.lower().endswith(".tflite") else "preset": name}
            if not isinstance(section.get(key), dict):
                section[key] = {}
            section = section[key]
        section[last] = copy.deepcopy(value)
    return result

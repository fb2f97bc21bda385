"""Finding an experiment file, applying `-u`, and resolving its paths."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

import boards
from boards.board import FACTS_FILE
from dse import forms, parts
from dse.errors import InputError
from dse.study.experiment.schema import FORMAT, Experiment
from dse.tables import quoted
from dse.updates import apply_updates
from dse_base.validation import check_format, first_problem
from dse_base.yaml_file import dump_yaml, read_yaml

_PATH_KEYS = (
    *("model", "board", "farm", "confirm", "confirm.farm", "toolchain.path", "prices"),
    *("inputs", "inputs.data", "calibration", "calibration.data"),
    *("evaluation", "evaluation.data", "input.front_end", "input.front_end.file"),
)
_SHORT_FORMS = {"inputs": "data", "calibration": "data", "evaluation": "data", "confirm": "farm"}
# A wheel carries the checkout's experiment files inside this package.
_IN_WHEEL = Path(__file__).with_name("bundled")
_BUNDLED = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "experiments"


def bundled_experiments() -> dict[str, Path]:
    """The ready experiments, by file name."""
    return {path.name: path for path in sorted(_BUNDLED.glob("*.yaml"))}


def find_experiment(name: str | Path) -> Path:
    """A bare name that is no file here means the bundled experiment."""
    path = Path(name)
    if path.suffix.lower() in forms.SUFFIXES or str(name).startswith("zoo:"):
        raise InputError(
            f"{name} is a model, not an experiment file. "
            f"Try: dse run vww.yaml -u model={quoted(name)}"
        )
    if os.path.isfile(path) or os.fspath(name) != path.name:  # noqa: PTH113 (never raises)
        return path
    bundled = bundled_experiments()
    if found := bundled.get(path.name) or bundled.get(f"{path.name}.yaml"):
        return found
    raise InputError(
        f"{name} is no file here and no bundled experiment. Those are {', '.join(bundled)}."
    )


def load_experiment(
    source: str | Path | Mapping[str, Any], updates: Mapping[str, Any] | None = None
) -> Experiment:
    """Read a file, or take a mapping with the same keys. `updates` has dotted keys, as `-u` has."""
    updates = updates or {}
    if isinstance(source, Mapping):
        label, values, folder = "the experiment", dict(source), Path()
    else:
        path = find_experiment(source)
        label, values, folder = str(source), read_yaml(path), path.parent
    check_format(values, FORMAT, label)
    for key, field in _SHORT_FORMS.items():
        if isinstance(values.get(key), str | list | Path):
            values[key] = {field: values[key]}
    values = apply_updates(
        {key: _anchored(key, value, folder) for key, value in values.items()},
        {key: _anchored(key, value, Path()) for key, value in updates.items()},
    )
    try:
        return Experiment.model_validate(values)
    except ValidationError as error:
        key, message = first_problem(error, Experiment)
    updated = any(f"{a}.".startswith(f"{b}.") for u in updates for a, b in ((u, key), (key, u)))
    raise InputError(f"{'-u' if updated else label}: {message}")


def dump_experiment(experiment: Experiment) -> str:
    """YAML that `load_experiment` reads back."""
    return dump_yaml(experiment.model_dump(mode="json", exclude_none=True))


def _anchored(key: str, value: Any, folder: Path) -> Any:
    """`value` with each path in it made absolute."""
    if isinstance(value, dict):
        return {name: _anchored(f"{key}.{name}", item, folder) for name, item in value.items()}
    if key in ("model.build", "model.train") and ":" in str(value):
        file, _, function = str(value).rpartition(":")
        return f"{_anchored('model', file, folder)}:{function}"
    if key not in _PATH_KEYS:
        return value
    if isinstance(value, list | tuple):
        return [_anchored(key, item, folder) for item in value]
    if not isinstance(value, str | Path) or not (text := str(value).strip()):
        return value
    if key == "model" and text.lower().startswith("zoo:"):
        return "zoo:" + text[4:].strip()
    if key == "input.front_end" and not text.lower().endswith((".tflite", ".yaml", ".yml")):
        return text
    if key == "board" and text.lower() in boards.names():
        return text.lower()
    path = folder / os.path.expanduser(text)  # noqa: PTH111 (leaves an unknown ~user alone)
    is_chip = parts.looks_like_part(text) or parts.is_family(text)
    if key == "board" and is_chip and not _holds_board(path):
        return text
    if not os.path.exists(path):  # noqa: PTH110 (never raises)
        if "\\" in text:  # written on Windows
            path = folder / text.replace("\\", "/")
        elif key in ("board", "toolchain.path") and "/" not in text:
            return text  # a name: a mistyped board, or a compiler on PATH
    return os.path.abspath(path)  # noqa: PTH100 (keeps symbolic links, whose names users know)


def _holds_board(path: Path) -> bool:
    """A run or an export may well be named after its part."""
    return any(map(os.path.isfile, (path, path / FACTS_FILE)))

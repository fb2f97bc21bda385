"""The user's `build` and `train`. They travel as text, since a cluster shares no files."""

import hashlib
import linecache
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from dse.errors import InputError
from dse.study.experiment.training import Training, split_reference

_PLACES = ("HOME", "TMPDIR")  # Ray's processes are given private ones


@dataclass(frozen=True)
class Functions:
    references: tuple[str, str]
    texts: dict[Path, bytes]
    folder: Path
    variables: dict[str, str]

    @classmethod
    def read(cls, training: Training) -> Self:
        """Reads the files, and runs none of them."""
        for path in training.files:
            if not path.is_file():
                raise InputError(f"model: {path} does not exist. Name the file of your functions.")
        texts = {path: path.read_bytes() for path in training.files}
        variables = {name: os.environ.get(name, "/tmp") for name in _PLACES}
        return cls((training.build, training.train), texts, Path.cwd(), variables)

    @property
    def sha256(self) -> str:
        """It is the same wherever the files lie, and whatever ends their lines."""
        named = map(split_reference, self.references)
        lines = [(self.texts[path].splitlines(), name) for path, name in named]
        return hashlib.sha256(repr(lines).encode()).hexdigest()

    def load(self) -> list[Callable[..., Any]]:
        """Runs the files as if the user had started Python where they started dse."""
        os.environ.update({k: place for k, place in self.variables.items() if Path(place).is_dir()})
        with suppress(OSError):
            os.chdir(self.folder)
        modules = {path: _module(path, text) for path, text in self.texts.items()}
        return [_function(modules[p], name) for p, name in map(split_reference, self.references)]


def _module(path: Path, text: bytes) -> ModuleType:
    module = ModuleType(f"_{path.stem}" if path.stem in sys.modules else path.stem)
    module.__file__ = name = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))
    linecache.cache[name] = len(text), None, decode_source(text).splitlines(keepends=True), name
    exec(compile(text, name, "exec"), vars(module))
    return module


def _function(module: ModuleType, name: str) -> Callable[..., Any]:
    functions: dict[str, Callable[..., Any]] = {
        key: value for key, value in vars(module).items() if callable(value)
    }
    if name not in functions:
        close = "".join(f" Did you mean {each}?" for each in get_close_matches(name, functions, 1))
        raise InputError(f"{module.__file__} has no function named {name}.{close}")
    return functions[name]

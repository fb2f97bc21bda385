"""What an importer hands over, and how it refuses."""

import importlib
import math
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from dse.convert.network import Array, Network, Port, Shape
from dse.errors import InputError
from dse_base.errors import DseError

MAX_NODES = 20_000
MAX_ELEMENTS = 1 << 26


@dataclass(frozen=True)
class Source:
    name: str
    framework: str
    network: Network
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    # The model in its own framework, never our translation of it: samples -> their outputs.
    run: Callable[[Sequence[Sequence[Array]]], list[list[Array]]]
    # The tensors at which --outputs can end it.
    names: frozenset[str] = frozenset()
    notes: Sequence[str] = ()


class UnsupportedError(DseError):
    """One node cannot be converted. Importers collect these and report them together."""


def refuse_nodes(model: str, problems: Sequence[str], cut: Sequence[str]) -> InputError:
    """`cut` names the last tensors that can be computed."""
    count = "1 node" if len(problems) == 1 else f"{len(problems)} nodes"
    cure = "Replace them in the source model (docs/convert.md lists what converts)"
    if cut:
        cure += f", or end the model before them with dse convert --outputs {shlex.join(cut)}"
    listing = "".join(f"  {problem}\n" for problem in problems)
    return InputError(f"{model} has {count} that cannot be converted:\n{listing}{cure}.")


def refuse_name(model: str, kind: str, name: str, known: Iterable[str]) -> InputError:
    names = list(known)
    close = get_close_matches(name, names, n=3) or names[-5:]
    return InputError(f"{model} has no {kind} named {name!r}. It has {', '.join(close)}.")


def fixed_shapes(
    model: str, declared: Mapping[str, Sequence[int | str]], given: Mapping[str, Shape]
) -> dict[str, Shape]:
    """Returns a shape for each input.

    A free dimension is declared as text, and the only such input given as "".
    """
    named = {_input_name(model, declared, key): shape for key, shape in given.items()}
    return {
        name: _fixed_shape(model, name, dims, named.get(name)) for name, dims in declared.items()
    }


def _input_name(model: str, declared: Mapping[str, Sequence[int | str]], key: str) -> str:
    if key:
        # TensorFlow stores Keras's `audio` as `serving_default_audio:0`.
        for name in (key, f"serving_default_{key}:0", f"{key}:0"):
            if name in declared:
                return name
        raise refuse_name(model, "input", key, declared)
    free = [name for name, dims in declared.items() if any(isinstance(d, str) for d in dims[1:])]
    if len(free or declared) > 1:
        raise InputError(f"{model} has several inputs: write --input-shape NAME=1,3,96,96.")
    return next(iter(free or declared))


def _fixed_shape(model: str, name: str, dims: Sequence[int | str], given: Shape | None) -> Shape:
    has = f"Input {name} of {model} has the shape [{', '.join(map(str, dims))}]"
    if given is not None and len(given) == len(dims) - 1:
        given = (1, *given)
    if given is None:
        if any(isinstance(dim, str) for dim in dims[1:]):
            sizes = [dims[0] if isinstance(dims[0], int) else 1, *dims[1:]]
            example = ",".join("N" if size == "?" else str(size) for size in sizes)
            raise InputError(
                f"{has}. Give numbers for its free dimensions: "
                f"--input-shape {shlex.quote(f'{name}={example}')}"
            )
        given = tuple(1 if isinstance(dim, str) else dim for dim in dims)
    elif len(given) != len(dims) or any(
        isinstance(dim, int) and dim != size for dim, size in zip(dims, given, strict=True)
    ):
        raise InputError(f"{has}, so it cannot be {list(given)}. Only free dimensions can be set.")
    if math.prod(given) > MAX_ELEMENTS:
        raise InputError(f"{has}: more than the {MAX_ELEMENTS:,} values that a tensor may hold.")
    return given


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This model needs the {module} package ({error}). "
            f'In the checkout of mcu-dse, run: pip install ".[{extra}]"'
        ) from error


def first_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(". ")[:300] if lines else type(error).__name__

"""Finds the model that a user names: a file, or `zoo:NAME`."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from dse.errors import InputError
from dse.models.zoo import store
from dse.models.zoo.catalogue import CATALOGUE, Entry

PREFIX = "zoo:"
STAND_IN = "mcunet-vww1"
"""The model that works before anything is downloaded."""


@dataclass(frozen=True)
class Found:
    """A model's bytes and where they came from."""

    name: str
    data: bytes
    path: Path | None
    """It is None for a stand-in, which exists only in memory."""

    @property
    def stand_in(self) -> bool:
        return self.path is None

    @property
    def notes(self) -> tuple[str, ...]:
        """What the terminal and any export must say about this model."""
        if not self.stand_in:
            return ()
        return (
            f"The weights are seeded stand-ins: this is {self.name}'s architecture, "
            "but its answers mean nothing.",
            f"Get the trained weights with: dse models fetch {self.name}",
        )


def names() -> list[str]:
    return list(CATALOGUE)


def entry(name: str) -> Entry:
    """The zoo's entry for `NAME` or `zoo:NAME`."""
    name = name.removeprefix(PREFIX)
    if name not in CATALOGUE:
        close = get_close_matches(name, CATALOGUE, n=1, cutoff=0.8)
        cure = f"Did you mean {close[0]}?" if close else f"It has {', '.join(CATALOGUE)}."
        raise InputError(f"The zoo has no model {name!r}. {cure}")
    return CATALOGUE[name]


def file_of(reference: str) -> Path:
    """Returns where a model is read from, whether or not it is there."""
    return store.path(entry(reference)) if reference.startswith(PREFIX) else Path(reference)


def resolve(reference: str | Path, base: Path = Path()) -> Found:
    """Read `zoo:NAME`, or a path relative to `base`. Never touches the network."""
    if not str(reference).startswith(PREFIX):
        return _read_file(base / Path(reference).expanduser())
    model = entry(str(reference))
    if data := store.read(model):
        return Found(model.name, data, store.path(model))
    if model.name != STAND_IN:
        raise InputError(f"{reference} is not downloaded yet. Run: dse models fetch {model.name}")
    from dse.models.zoo.stand_in import mcunet_vww1

    return Found(model.name, mcunet_vww1(), None)


def _read_file(path: Path) -> Found:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        cure = (
            f"Did you mean {PREFIX}{path.name}?"
            if path.name in CATALOGUE
            else ("Give a model's path, or zoo:NAME from `dse models list`.")
        )
        raise InputError(f"The model {path} {problem}. {cure}")
    from codegen.importer.source import read_file

    return Found(path.stem, read_file(path), path)

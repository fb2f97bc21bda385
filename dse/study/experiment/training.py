"""The form of `model` that names the user's functions in place of a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from dse_base.validation import StoredSeconds


def split_reference(reference: str) -> tuple[Path, str]:
    file, _, name = reference.rpartition(":")
    return Path(file), name.strip()


def _function(reference: str) -> str:
    path, name = split_reference(reference)
    if not path.name or not name.isidentifier():
        raise ValueError("give a file and a function in it, as search.py:build.")
    return reference


_Function = Annotated[str, AfterValidator(_function)]


class Training(BaseModel):
    """Search architectures, with two functions of your own. `dse run` runs their code."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    build: _Function = Field(
        description="build(trial) returns an untrained model.", examples=["search.py:build"]
    )
    train: _Function = Field(
        description="train(model, trial) returns it trained.", examples=["search.py:train"]
    )
    cpus: int = Field(default=1, ge=1, description="Cores for each training.")
    gpus: float = Field(default=0, ge=0, description="GPUs for each training. 0.5 shares one.")
    timeout: StoredSeconds | None = Field(
        default=None, description="The longest that one may take."
    )
    pruner: Literal["median", "halving", "hyperband", "none"] = "median"
    reports: Literal["accuracy", "loss"] = Field(
        default="accuracy", description="What train gives to trial.report."
    )
    keep_back: float = Field(
        default=0.5, gt=0, lt=1, description="The share of `evaluation` that the search never sees."
    )
    cost: Literal["objectives", "macs"] = Field(
        default="objectives", description="What the sampler trades against accuracy."
    )

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(split_reference(each)[0] for each in (self.build, self.train)))

    def costs(self, objectives: Sequence[str]) -> Sequence[str]:
        return ("macs", "accuracy") if self.cost == "macs" else objectives

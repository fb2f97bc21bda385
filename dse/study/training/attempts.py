"""Each proposal of an architecture, as `architectures/` keeps it for a resume."""

import json
from pathlib import Path
from typing import Any, Literal

from optuna.distributions import BaseDistribution, json_to_distribution
from pydantic import BaseModel, ConfigDict

from dse.results.runs.folder import RunFolder, undamaged
from dse.results.runs.records import Parameter, Trained
from dse.study.training.saving import Saved
from dse.study.training.sizing import Outlook
from dse_base.files import write_atomically

FOLDER = "architectures"


class Attempt(BaseModel):
    model_config = ConfigDict(frozen=True)

    number: int
    outcome: Literal["open", "unfit", "trained", "pruned", "failed"] = "open"
    parameters: dict[str, Parameter] = {}
    spellings: dict[str, str] = {}
    """Each parameter's range, as Optuna writes it."""
    of_build: tuple[str, ...] = ()
    """The parameters that `build` asked for. The others are `train`'s."""
    front_end: Any = None
    macs: int = 0
    outlook: Outlook | None = None
    setting: str = ""
    """The limits and the chips that it was sized for."""
    curve: dict[int, float] = {}
    suffix: str = ""
    error: str = ""
    seconds: float = 0

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        return {name: json_to_distribution(text) for name, text in self.spellings.items()}

    @property
    def architecture(self) -> str:
        """It is equal for two attempts whose models are built alike."""
        return json.dumps({name: self.parameters[name] for name in self.of_build}, sort_keys=True)

    @property
    def trained(self) -> Trained:
        return Trained(number=self.number, parameters=self.parameters)

    @property
    def in_words(self) -> str:
        values = self.parameters.items()
        words = (f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in values)
        return ", ".join(words) or "no parameters"

    def holds_in(self, setting: str) -> bool:
        """What was ruled out for other limits or chips may be proposed again."""
        return self.outcome != "unfit" or self.setting == setting

    def but(self, **changes: Any) -> "Attempt":
        return self.model_copy(update=changes)


class Shelf:
    def __init__(self, folder: RunFolder, name: str) -> None:
        self.path, self._name = folder.path / FOLDER, name

    def name_of(self, attempt: Attempt) -> str:
        return f"{self._name}-{attempt.number}"

    def model_of(self, attempt: Attempt) -> Path:
        return self.path / f"{self.name_of(attempt)}{attempt.suffix}"

    def log_of(self, attempt: Attempt) -> str:
        path = self.path / f"{attempt.number}.log"
        return path.read_text("utf-8") if path.is_file() else ""

    def read(self) -> dict[int, Attempt]:
        attempts = []
        for path in self.path.glob("[0-9]*.json"):
            with undamaged(path):
                attempts.append(Attempt.model_validate_json(path.read_bytes()))
        return {each.number: each for each in sorted(attempts, key=lambda each: each.number)}

    def put(self, attempt: Attempt, log: str, model: Saved | None) -> None:
        """The record comes last, so that it never names a model which a kill has cut short."""
        if model:
            write_atomically(self.model_of(attempt), model.content, durable=True)
        if log:
            write_atomically(self.path / f"{attempt.number}.log", log.encode(errors="replace"))
        record = attempt.model_dump_json(indent=1)
        write_atomically(self.path / f"{attempt.number}.json", record, durable=True)

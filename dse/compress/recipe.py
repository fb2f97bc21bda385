"""Lossy choices, as plain data."""

from collections.abc import Sequence
from typing import Protocol

from pydantic import BaseModel, ConfigDict, NonNegativeInt, field_validator


class Step(Protocol):
    """One kind of loss, which turns a .tflite into another with the same inputs and outputs."""

    def apply(self, model: bytes, layers: Sequence[int], final: bool) -> bytes:
        """Unless the result is `final`, it may be a form that the host runs more quickly."""


class Recipe(BaseModel):
    """What is given up of a model. `Recipe()` gives up nothing.

    Each field names a Step, and lists the operators that it applies to. The steps run in the order
    of the fields, above the compiler, and their result is then compiled exactly.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    int4: tuple[NonNegativeInt, ...] = ()

    @field_validator("*")
    @classmethod
    def _in_order(cls, indices: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(indices)))

    @property
    def steps(self) -> dict[str, tuple[int, ...]]:
        return {name: layers for name, layers in self if layers}

    @property
    def is_original(self) -> bool:
        return not self.steps

    @property
    def label(self) -> str:
        counts = ((name, len(layers)) for name, layers in self.steps.items())
        return ", ".join(f"{name} in {n} layer{'s' * (n > 1)}" for name, n in counts) or "original"

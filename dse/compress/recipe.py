"""Lossy choices, as plain data."""

from pydantic import BaseModel, ConfigDict, NonNegativeInt, field_validator


class Recipe(BaseModel):
    """What is given up of a model. `Recipe()` gives up nothing.

    It acts above the compiler: `Compressor.apply` turns it into another .tflite with the same
    operators and activations, which is then compiled exactly.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    int4: tuple[NonNegativeInt, ...] = ()
    """The indices of the operators whose weights become int4."""

    @field_validator("int4")
    @classmethod
    def _in_order(cls, indices: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(indices)))

    @property
    def is_original(self) -> bool:
        return not self.int4

    @property
    def label(self) -> str:
        if self.is_original:
            return "original"
        return f"int4 in {len(self.int4)} layer{'s' * (len(self.int4) > 1)}"

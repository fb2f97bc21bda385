"""When a run of scores counts as a detection."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from dse_base.units import parse_seconds


def _pause(written: object) -> float:
    return 0.0 if str(written).strip() in ("0", "0s", "0ms", "0.0") else parse_seconds(written)


class Detect(BaseModel):
    """A class is detected when its mean score rises to the threshold, outside its own pause."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    threshold: float = Field(allow_inf_nan=False, description="As a real value, such as 0.97.")
    average: int = Field(default=1, ge=1, le=1000, description="The steps that the mean is over.")
    pause: Annotated[float, BeforeValidator(_pause), PlainSerializer("{:.12g}s".format)] = Field(
        default=1.0, description="How long after a detection the same class is ignored."
    )
    classes: (
        Annotated[
            tuple[Annotated[int, Field(ge=0)], ...],
            BeforeValidator(lambda given: [given] if isinstance(given, int) else given),
            PlainSerializer(list),
            Field(min_length=1),
        ]
        | None
    ) = Field(default=None, description="Those that are words. By default, all are.")

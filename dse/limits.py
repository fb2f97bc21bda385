"""The most SRAM, flash and time that an inference may take, and its least accuracy."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, WithJsonSchema

from dse.errors import InputError
from dse_base.units import format_limit, parse_seconds, parse_size
from dse_base.validation import Size, StoredSeconds

# How much slower silicon may be than a figure: the chip model's worst error against published
# measurements is 5%, and a trial is within 3% of that model, a prediction within 5%.
_ERRORS = {"measured": 0.0, "modelled": 0.08, "predicted": 0.10}
_ROUGH_ERROR = 0.5  # code that the model was not tuned on has taken 41% longer


def wanted_headroom(timing: str, rough: bool) -> float:
    """The share of its time that a build should leave free before a deadline."""
    return _ROUGH_ERROR if rough else _ERRORS[timing]


def tightness(latency_ms: float, limit: float | None, wanted: float) -> str | None:
    """Words for a build that meets its deadline, in seconds, by less than the wanted headroom."""
    if not limit or not 0 <= (headroom := round(limit * 1000 / latency_ms - 1, 9)) < wanted:
        return None
    return (
        f"has {headroom:.0%} of headroom ({latency_ms:,.2f} ms of {limit * 1000:g} ms), and "
        f"silicon can be {wanted:.0%} slower. Measure it on a board before you rely on that."
    )


def parse_accuracy(value: object) -> float:
    """Percent. A bare number below 1 is a share, since nobody asks for less than 1%."""
    match = re.fullmatch(r"(\d{1,3}(?:[.,]\d+)?|\.\d+) ?(%?)", " ".join(str(value).split()))
    number = float(match[1].replace(",", ".")) if match else 0
    if not match or not 0 < number <= 100 or (number == 1 and not match[2]):
        raise ValueError(f"{value!r} is not an accuracy: write it as a percentage, such as 85%.")
    return round(100 * number, 9) if number < 1 and not match[2] else number


Accuracy = Annotated[
    float,
    BeforeValidator(parse_accuracy),
    PlainSerializer(lambda percent: f"{percent:.12g}%"),
    WithJsonSchema({"type": ["string", "number"], "examples": ["85%"]}),
]


class Limits(BaseModel):
    """What an inference may take. The board's own limits always hold too."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    sram: Size | None = Field(default=None, description="Arena, static data and the deepest stack.")
    flash: Size | None = Field(default=None, description="The model's code and constants.")
    latency: StoredSeconds | None = Field(default=None, description="The time of one inference.")
    accuracy: Accuracy | None = Field(default=None, description="The least, on `evaluation`.")

    @classmethod
    def from_options(
        cls,
        max_sram: object = None,
        max_flash: object = None,
        max_latency: object = None,
        min_accuracy: object = None,
    ) -> Self:
        """From the values of `--max-sram`, `--max-flash`, `--max-latency` and `--min-accuracy`."""
        values: dict[str, Any] = {}
        for key, value, parse in (
            ("sram", max_sram, parse_size),
            ("flash", max_flash, parse_size),
            ("latency", max_latency, parse_seconds),
            ("accuracy", min_accuracy, parse_accuracy),
        ):
            try:
                values[key] = None if value is None else parse(value)
            except ValueError as error:
                end = "min" if key == "accuracy" else "max"
                raise InputError(f"--{end}-{key}: {error}") from None
        return cls.model_construct(**values)

    def __bool__(self) -> bool:
        return any(limit is not None for _, limit in self)

    def __str__(self) -> str:
        parts = [
            f"SRAM {format_limit(self.sram)}" if self.sram else "",
            f"flash {format_limit(self.flash)}" if self.flash else "",
            f"latency {self.latency * 1000:g} ms" if self.latency else "",
            f"accuracy at least {self.accuracy:g}%" if self.accuracy else "",
        ]
        return ", ".join(filter(None, parts)) or "none"

    def over(self, others: Self) -> Self:
        """These limits, and the others' of each kind that these leave open."""
        return others.model_copy(update={key: limit for key, limit in self if limit})

    def tightened(self, sram: int | None = None, flash: int | None = None) -> Self:
        """These limits, or the given ones where they are lower."""
        return self.model_copy(
            update={
                "sram": min(filter(None, (self.sram, sram)), default=None),
                "flash": min(filter(None, (self.flash, flash)), default=None),
            }
        )

    def within_period(self, period: float | None) -> Self:
        """These limits, with the time from one input to the next as a deadline too."""
        deadline = min(filter(None, (self.latency, period)), default=None)
        return self.model_copy(update={"latency": deadline})

    def excess(self, row: Mapping[str, Any]) -> dict[str, float]:
        """For each limit, the share by which a leaderboard row passes it; else zero or less."""
        figures = {
            "sram": row["sram_bytes"],
            "flash": row["flash_bytes"],
            "latency": row["latency_ms"] / 1000,
        }
        short = {"accuracy": (self.accuracy - row["accuracy"]) / 100} if self.accuracy else {}
        return short | {
            key: round(figure / limit - 1, 12)
            for key, figure in figures.items()
            if (limit := getattr(self, key))
        }

    def describe_excess(self, row: Mapping[str, Any]) -> str:
        """Such as `SRAM 3.1% over`; empty when every limit is met."""
        return ", ".join(
            f"accuracy {max(100 * share, 0.1):.1f} points short"
            if key == "accuracy"
            else f"{key.replace('sram', 'SRAM')} {max(share, 0.001):.1%} over"
            for key, share in self.excess(row).items()
            if share > 0
        )

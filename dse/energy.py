"""The energy of an inference, and a battery's life. Where nothing is known, nothing is said."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from dse.errors import InputError
from dse_base.units import parse_amperes, parse_coulombs, parse_joules, parse_volts
from dse_base.validation import validate

ERROR = 0.2
"""The published figures lie within this share of `EVIDENCE`, given their cycles."""


class Evidence(NamedTuple):
    supply: str
    picojoules: float = 0
    picocoulombs: float = 0
    """A linear regulator passes the core's current on, so its energy grows with the voltage."""

    def picojoules_at(self, volts: float) -> float:
        return self.picojoules + self.picocoulombs * volts


# For a cycle, fitted to MLPerf Tiny v1.0 to v1.4. Each chip's usual supply comes first.
EVIDENCE: Mapping[str, Sequence[Evidence]] = {
    "U385": [Evidence("smps", 56.7)],
    "U3C5": [Evidence("smps", 63.5)],
    "U575": [Evidence("smps", 154)],
    "L4R5": [Evidence("ldo", picocoulombs=215), Evidence("smps", 270)],
    "H7A3": [Evidence("smps", 486)],
}


class Draw(BaseModel):
    """What a chip takes for each cycle."""

    model_config = ConfigDict(frozen=True)

    picojoules: float
    source: str
    error: float | None
    """It is None for a user's own figure."""

    def microjoules(self, cycles: float) -> float:
        return round(cycles * self.picojoules / 1e6, 6)

    def describe(self, cycles: float) -> str:
        error = f" ± {self.error:.0%}" if self.error else ""
        return f"{format_energy(self.microjoules(cycles))} µJ{error}, by {self.source}"


@dataclass(frozen=True)
class Life:
    mean_power_uw: float
    idle_share: float
    """The share of that power which is drawn between inferences."""
    battery_days: float | None

    def __str__(self) -> str:
        days = (
            ""
            if self.battery_days is None
            else f"; the battery lasts {self.battery_days:,.1f} days"
        )
        return f"{self.mean_power_uw:,.1f} µW on average, {self.idle_share:.0%} of it idling{days}"


def _picojoules(written: str, volts: float) -> float:
    """Data sheets give microamperes for each megahertz, which are picocoulombs for each cycle."""
    if current := re.fullmatch(r"(.*?)\s*/\s*mhz\s*", written, re.IGNORECASE):
        return parse_amperes(current[1]) * 1e6 * volts
    try:
        return parse_joules(written) * 1e12
    except ValueError:
        raise ValueError(f"{written!r} is no cycle's energy: write 150pJ, or 45uA/MHz.") from None


def _written(parse: Callable[[str], object]) -> tuple[Any, ...]:
    """A figure is checked, and is then kept as it was written."""
    return BeforeValidator(str), AfterValidator(lambda text: parse(text) and text)


_CycleEnergy = Annotated[str, *_written(lambda text: _picojoules(text, 1))]


class Power(BaseModel):
    """What only the user knows of the product's supply."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    cycle_energy: Annotated[
        dict[str, _CycleEnergy],
        BeforeValidator(lambda given: given if isinstance(given, dict) else {"": given}),
    ] = Field(default={}, description="Such as 150pJ or 45uA/MHz, by board, part or family.")
    volts: Annotated[str, *_written(parse_volts)] = "3.3V"
    idle_current: Annotated[str, *_written(parse_amperes)] | None = Field(
        default=None, description="What the product draws between inferences, such as 5uA."
    )
    battery: Annotated[str, *_written(parse_coulombs)] | None = Field(
        default=None, description="Its capacity, such as 220mAh."
    )

    @classmethod
    def of(cls, given: "Mapping[str, Any] | Power | None") -> Self:
        values = dict(given or {})
        return validate(
            cls, {key: value for key, value in values.items() if value is not None}, "power"
        )

    def draw(self, name: str, line: str | None, supply: str | None = None) -> Draw | None:
        """`line` is the chip's, such as U575. The user's most specific figure comes first."""
        volts, names = parse_volts(self.volts), [_plain(name), line or ""]
        own = [key for key in self.cycle_energy if any(_covers(_plain(key), n) for n in names)]
        if own:
            written = self.cycle_energy[max(own, key=lambda key: len(_plain(key)))]
            source = f"your figure of {written}" + " a cycle" * ("/" not in written)
            return Draw(picojoules=_picojoules(written, volts), source=source, error=None)
        for evidence in EVIDENCE.get(line or "", ()):
            if supply in (None, evidence.supply):
                how = f"its LDO at {volts:g} V" if evidence.picocoulombs else "an SMPS"
                source = f"MLPerf Tiny's measurements of the STM32{line} with {how}"
                return Draw(picojoules=evidence.picojoules_at(volts), source=source, error=ERROR)
        return None

    def check(self, period: float | None) -> None:
        if self.battery and not self.idle_current:
            raise InputError(
                "A battery's life needs the current between inferences too, since idling can "
                "outweigh them. Give --idle-current, or power.idle_current in an experiment."
            )
        if self.idle_current and not period:
            raise InputError(
                "The mean power needs the time from one input to the next. Set input.period, "
                "as in -u input.period=1s."
            )

    def life(self, energy_uj: float | None, latency_ms: float, period: float | None) -> Life | None:
        if not (energy_uj and period and self.idle_current):
            return None
        volts, idle_time = parse_volts(self.volts), max(1 - latency_ms / 1000 / period, 0)
        idle_uw = parse_amperes(self.idle_current) * volts * idle_time * 1e6
        mean_uw = energy_uj / period + idle_uw
        joules = parse_coulombs(self.battery) * volts if self.battery else None
        return Life(mean_uw, idle_uw / mean_uw, joules and joules * 1e6 / mean_uw / 86_400)


def energy_figures(energy_uj: float | None, draw: Draw | None, life: Life | None) -> dict[str, Any]:
    return {
        "energy_uj": energy_uj,
        "energy_error": draw and draw.error,
        "energy_source": draw and draw.source,
        "mean_power_uw": life and life.mean_power_uw,
        "idle_share": life and life.idle_share,
        "battery_days": life and life.battery_days,
    }


def format_energy(microjoules: float) -> str:
    return f"{microjoules:,.0f}" if microjoules >= 100 else f"{microjoules:.3g}"


def _plain(name: str) -> str:
    return name.strip().upper().removeprefix("STM32")


def _covers(key: str, name: str) -> bool:
    """A part is named with x for its pin count, and an order code goes on after the name."""
    return all(a == b or "X" in (a, b) for a, b in zip(key, name, strict=False)) and (
        len(key) <= len(name) or len(name) > len("G0B1")
    )

"""What a search can optimise.

An objective is one row here. Its limit, its option, its column, its place in `pick` and its field
in the report all follow from that row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from dse.errors import InputError
from dse_base.units import (
    format_limit,
    parse_accuracy,
    parse_joules,
    parse_price,
    parse_seconds,
    parse_size,
)


@dataclass(frozen=True)
class Quantity:
    """How a user writes a limit, and how it is shown and stored."""

    name: str
    parse: Callable[[object], float]
    show: Callable[[float], str]
    store: Callable[[float], object]
    unit: str
    """The unit of the leaderboard's column."""
    per_limit: float = 1
    """How many of the column's units make one of the limit's."""
    column_type: str = "float64"
    spec: str = ",.2f"

    def format(self, figure: float) -> str:
        """Writes a figure of the leaderboard with its unit."""
        return f"{figure:{self.spec}} {self.unit}".replace(" %", "%").strip()


SIZE = Quantity("size", parse_size, lambda size: format_limit(int(size)), int, "B", 1, "Int64", ",")
TIME = Quantity("time", parse_seconds, lambda s: f"{s * 1e3:g} ms", "{:.12g}s".format, "ms", 1e3)
PERCENT = Quantity(
    "percent", parse_accuracy, "at least {:g}%".format, "{:.12g}%".format, "%", spec=".1f"
)
ENERGY = Quantity("energy", parse_joules, lambda j: f"{j * 1e6:g} µJ", "{:.12g}J".format, "µJ", 1e6)
MONEY = Quantity("price", parse_price, "{:g}".format, float, "")


@dataclass(frozen=True)
class Objective:
    name: str
    """It is the word in experiment files and options."""
    label: str
    column: str
    """It names the leaderboard's column, and Optuna's metric."""
    quantity: Quantity
    example: str
    about: str
    direction: Literal["minimize", "maximize"] = "minimize"
    scale: Literal["log", "linear"] = "log"
    """On this scale, equal steps matter equally."""
    of_build: bool = True
    """Whether a sampler has to find it. If not, it follows from the candidate or the others."""

    @property
    def option(self) -> str:
        """The keyword of its limit, such as `max_sram`."""
        return f"{'max' if self.direction == 'minimize' else 'min'}_{self.name}"

    @property
    def flag(self) -> str:
        return f"--{self.option.replace('_', '-')}"


OBJECTIVES = {
    objective.name: objective
    for objective in (
        Objective("latency", "latency", "latency_ms", TIME, "90ms", "The time of one inference."),
        Objective("sram", "SRAM", "sram_bytes", SIZE, "48k", "Arena, static data and stack."),
        Objective("flash", "flash", "flash_bytes", SIZE, "512k", "The model's code and constants."),
        Objective(
            *("accuracy", "accuracy", "accuracy", PERCENT, "85%", "On the `evaluation` data."),
            direction="maximize",
            scale="linear",
            of_build=False,
        ),
        Objective(
            *("energy", "energy", "energy_uj", ENERGY, "500uJ", "The energy of one inference."),
            of_build=False,
        ),
        Objective(
            *("price", "price", "price", MONEY, "2.50", "The part's, by the table of `prices`."),
            of_build=False,
        ),
    )
}
USUAL = ("latency", "sram")


def objective_named(name: str) -> Objective:
    """Takes an objective's own name, or that of its column."""
    for objective in OBJECTIVES.values():
        if name.strip().lower() in (objective.name, objective.column):
            return objective
    raise InputError(f"{name} is no objective. Give {', '.join(OBJECTIVES)}.")

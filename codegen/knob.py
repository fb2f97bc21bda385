"""What is declared of a knob, beside its type and its default."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Knob:
    """It annotates a field of the Config.

    The experiment's key and schema, Optuna's distribution, the trial's record, the leaderboard's
    column and the report's explanation all follow from it.
    """

    kind: Literal["schedule", "build", "fixed"]
    """The planner fills in a `schedule` knob, layer by layer. A `build` knob has one value for a
    whole trial, and a search tries those that it is given. A `fixed` knob is never searched."""
    about: str
    expected: str
    """Its values, in the words of a refusal."""
    every: tuple[Any, ...] = ()
    """All the values of a `build` knob, the usual one first, if they do not depend on the board."""
    tidy: Callable[[str], str] = _same
    """Turns a word that a user wrote into its usual spelling."""
    summary: Callable[[Any], int | str] | None = _same
    """Turns a value into a cell of the leaderboard, if the knob has a column."""

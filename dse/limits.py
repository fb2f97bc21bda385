"""The limit on each objective, and the headroom to leave before a deadline."""

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    WithJsonSchema,
    create_model,
)

from dse.errors import InputError
from dse.objectives import OBJECTIVES, SIZE, Objective

# How much slower silicon may be than a figure: the chip model's worst error against published
# measurements is 5%, and a trial is within 3% of that model, a prediction within 5%.
_ERRORS = {"measured": 0.0, "modelled": 0.08, "predicted": 0.10}
_ROUGH_ERROR = 0.5  # code that the model was not tuned on has taken 41% longer

_Function = TypeVar("_Function", bound=Callable[..., Any])


def wanted_headroom(timing: str, rough: bool) -> float:
    """Returns the share of its time that a build should leave free before a deadline."""
    return _ROUGH_ERROR if rough else _ERRORS[timing]


def tightness(latency_ms: float, limit: float | None, wanted: float) -> str | None:
    """Returns words for a build that meets `limit`, in seconds, with too little headroom."""
    if not limit or not 0 <= (headroom := round(limit * 1000 / latency_ms - 1, 9)) < wanted:
        return None
    return (
        f"has {headroom:.0%} of headroom ({latency_ms:,.2f} ms of {limit * 1000:g} ms), and "
        f"silicon can be {wanted:.0%} slower. Measure it on a board before you rely on that."
    )


def _field(objective: Objective) -> tuple[Any, Any]:
    quantity = objective.quantity
    kind: Any = Annotated[
        int | float,
        BeforeValidator(quantity.parse),
        PlainSerializer(quantity.store),
        WithJsonSchema({"type": ["string", "number"], "examples": [objective.example]}),
    ]
    return kind | None, Field(default=None, description=objective.about)


if TYPE_CHECKING:

    class _Fields(BaseModel):
        def __getattr__(self, objective: str) -> Any: ...
else:
    _Fields = create_model("_Fields", **{name: _field(o) for name, o in OBJECTIVES.items()})


class Limits(_Fields):
    """What an inference may take. The board's own limits always hold too."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def from_options(cls, **options: object) -> Self:
        """Reads the values of options such as `max_sram` and `min_accuracy`."""
        values: dict[str, Any] = {}
        for name, objective in OBJECTIVES.items():
            given = options.pop(objective.option, None)
            try:
                values[name] = None if given is None else objective.quantity.parse(given)
            except ValueError as error:
                raise InputError(f"{objective.flag}: {error}") from None
        if options:
            known = ", ".join(objective.option for objective in OBJECTIVES.values())
            raise InputError(f"{next(iter(options))} is no limit. The limits are {known}.")
        return cls.model_construct(**values)

    def _given(self) -> list[tuple[Objective, float]]:
        """Memories come first, since they are what most often decides."""
        given = [(OBJECTIVES[name], limit) for name, limit in self if limit]
        return sorted(given, key=lambda each: each[0].quantity is not SIZE)

    def __bool__(self) -> bool:
        return any(limit is not None for _, limit in self)

    def __str__(self) -> str:
        parts = (f"{o.label} {o.quantity.show(limit)}" for o, limit in self._given())
        return ", ".join(parts) or "none"

    def over(self, others: Self) -> Self:
        """Returns these limits, and the others' of each kind that these leave open."""
        return others.model_copy(update={key: limit for key, limit in self if limit})

    def tightened(self, sram: int | None = None, flash: int | None = None) -> Self:
        """Returns these limits, or the given ones where they are lower."""
        return self.model_copy(
            update={
                "sram": min(filter(None, (self.sram, sram)), default=None),
                "flash": min(filter(None, (self.flash, flash)), default=None),
            }
        )

    def within_period(self, period: float | None) -> Self:
        """Returns these limits, with the time from one input to the next as a deadline too."""
        deadline = min(filter(None, (self.latency, period)), default=None)
        return self.model_copy(update={"latency": deadline})

    def excess(self, row: Mapping[str, Any]) -> dict[str, float]:
        """Returns the share by which a row passes each limit, or else zero or less."""
        return {o.name: _excess(o, row[o.column], limit) for o, limit in self._given()}

    def describe_excess(self, row: Mapping[str, Any]) -> str:
        """Returns words such as `SRAM 3.1% over`, or none if every limit is met."""
        over = [(OBJECTIVES[name], share) for name, share in self.excess(row).items() if share > 0]
        return ", ".join(f"{o.label} {_in_words(o, row[o.column], share)}" for o, share in over)


def with_limit_keywords(function: _Function) -> _Function:
    """Makes the signature of a function that takes `**limits` show each objective's keyword."""
    *own, _ = (signature := inspect.signature(function)).parameters.values()
    kind = inspect.Parameter.KEYWORD_ONLY
    limits = [inspect.Parameter(each.option, kind, default=None) for each in OBJECTIVES.values()]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *limits])
    return function


def _excess(objective: Objective, figure: float | None, limit: float) -> float:
    if figure is None:
        return 1.0  # What is not known is not shown to be within the limit.
    if objective.direction == "maximize":
        return (limit - figure) / 100
    return round(figure / objective.quantity.per_limit / limit - 1, 12)


def _in_words(objective: Objective, figure: float | None, share: float) -> str:
    if figure is None:
        return "unknown"
    if objective.direction == "maximize":
        return f"{max(100 * share, 0.1):.1f} points short"
    return f"{max(share, 0.001):.1%} over"

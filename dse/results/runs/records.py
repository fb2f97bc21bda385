"""What a run stores about itself and about each trial."""

from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, model_validator

from codegen.config import Config, InputOptions
from dse.energy import Draw, Power
from dse.limits import Limits
from dse.models.sources import ModelSource
from dse.objectives import USUAL
from dse.results.export.layout import Layout
from dse.results.export.usage import Usage
from dse.search_spaces.choices import format_ranges
from dse_base.target import Target

FORMAT = 2
ORIGINAL = "original"  # the label of the recipe that gives up nothing

Timing = Literal["modelled", "measured"]
Parameter = bool | int | float | str | None
Cause = Literal["energy", "price", "farm", "clock", "region", "fit", "limit", "beaten", "budget"]


class TrackKey(NamedTuple):
    candidate: str
    recipe: str


def platform_key(board: str, clock_hz: int) -> str:
    return f"{board} {clock_hz}"


def candidate_key(model_sha256: str, board: str, clock_hz: int) -> str:
    return f"{model_sha256[:12]} {platform_key(board, clock_hz)}"


def candidate_label(model: str, board: str, clock_hz: int) -> str:
    return f"{model} on {board} at {clock_hz / 1e6:g} MHz"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Identity(_Stored):
    """What all trials of a candidate have in common. A resume may change none of it."""

    model_sha256: str
    board: str
    board_fingerprint: str
    timing: Timing
    clock_hz: int
    generator: str
    compiler: str
    cflags: tuple[str, ...]
    input: InputOptions
    prune: bool
    objectives: tuple[str, ...]
    targets: dict[str, Target] = {}  # by arena region; the first release stored none
    evaluation: str | None = None  # a digest of the labelled samples

    def target(self, config: Config) -> Target:
        """What the planner was told of the chip, for a trial with this Config."""
        return self.targets.get(config.arena_region or "", Target())

    @property
    def has_wait_states(self) -> bool:
        """The first release's modelled cycles were those of a Cortex-M4 with ideal memory."""
        return bool(self.targets) or self.timing == "measured"

    def setting(self, timing: Timing) -> str:
        """What layer times depend on, beside a trial's own flags and region."""
        return " ".join([self.board, timing, str(self.clock_hz), self.compiler, *self.cflags])


class Baseline(_Stored):
    """The plain layer-by-layer build as planned, for comparison even where it is never run."""

    config: Config
    layout: Layout


class Scored(_Stored):
    """A recipe, and how accurate its model is on samples that no recipe was made from."""

    label: str
    int4: tuple[int, ...]  # operator indices
    model_sha256: str
    accuracy: float  # percent
    interval: tuple[float, float]  # of 95%
    samples: int
    held_out: bool = True  # else they are all the samples, since no recipe needed any
    kept_back: "Scored | None" = (
        None  # on further samples, which a search of architectures never saw
    )

    def describe(self) -> str:
        low, high = self.interval
        kind = "held-out samples" if self.held_out else "samples"
        return f"{self.accuracy:.1f}% ({low:.1f} to {high:.1f}) on {self.samples:,} {kind}"


class Manifest(_Stored):
    """A candidate: one model on one chip at one clock."""

    identity: Identity
    model_name: str
    notes: tuple[str, ...]
    converted: bool
    rough: bool  # the board's modelled cycles are rough
    assumes: str | None = None  # the wait states, prefetch and caches, in words
    limits: Limits  # the experiment's
    sram_by_region: dict[str, int]  # the board's own limits
    board_flash_bytes: int
    srams: dict[str, tuple[int, int]] = {}  # the origin and size of each
    tools: dict[str, str]
    baseline: Baseline | None
    architecture: tuple[str, ...]
    recipes: tuple[Scored, ...] = ()  # the original first; none without labelled samples
    draw: Draw | None = None
    power: Power = Power()
    price: float | None = None

    @property
    def key(self) -> str:
        identity = self.identity
        return candidate_key(identity.model_sha256, identity.board, identity.clock_hz)

    @property
    def platform(self) -> str:
        return platform_key(self.identity.board, self.identity.clock_hz)

    @property
    def label(self) -> str:
        return candidate_label(self.model_name, self.identity.board, self.identity.clock_hz)

    def recipe(self, label: str) -> Scored | None:
        return next((recipe for recipe in self.recipes if recipe.label == label), None)

    def model_source(self, label: str, data: bytes) -> ModelSource:
        """A recipe's model, with what each of its exports has to say about it."""
        notes, recipe = self.notes, self.recipe(label)
        if recipe and label != ORIGINAL:
            notes += (
                f"This is not the original model: it has int4 weights in operators "
                f"{format_ranges(recipe.int4)}. Its accuracy is {recipe.describe()}, "
                f"and the original's {self.recipes[0].accuracy:.1f}%.",
            )
        return ModelSource(
            self.model_name, data, notes, converted=self.converted, compressed=label != ORIGINAL
        )

    def limits_for(self, region: str) -> Limits:
        return self.limits.tightened(self.sram_by_region.get(region), self.board_flash_bytes)


class Absent(_Stored):
    """A candidate that gets no trial."""

    model: str
    board: str
    clock_hz: int
    cause: Cause
    reason: str

    @property
    def label(self) -> str:
        return candidate_label(self.model, self.board, self.clock_hz)


class Contents(_Stored):
    """`run.json`. All candidates have the same objectives, limits, input and tools."""

    format: int = FORMAT
    candidates: tuple[Manifest, ...]
    absent: tuple[Absent, ...] = ()
    training: Manifest | None = None
    """In a search of architectures, the user's functions. They stand in for a model not made."""

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.candidates and not self.training:
            raise ValueError("it has no candidate")
        return self

    @classmethod
    def read(cls, values: dict[str, Any]) -> Self:
        """A file of format 1 is the manifest of its one candidate."""
        is_first_format = str(values.get("format", 1)) == "1"
        return cls.model_validate({"candidates": [values]} if is_first_format else values)

    @property
    def first(self) -> Manifest:
        return self.candidates[0] if self.candidates else self.origin

    @property
    def origin(self) -> Manifest:
        return self.training or self.candidates[0]

    @property
    def objectives(self) -> tuple[str, ...]:
        return self.first.identity.objectives

    @property
    def limits(self) -> Limits:
        return self.origin.limits

    @property
    def is_choice(self) -> bool:
        return bool(self.training) or len(self.candidates) + len(self.absent) > 1

    @property
    def compares_builds(self) -> bool:
        """Whether it is one candidate's trade of time for memory."""
        return not self.is_choice and set(USUAL) <= set(self.objectives)

    @cached_property
    def _by_key(self) -> dict[str, Manifest]:
        return {manifest.key: manifest for manifest in self.candidates}

    def of(self, candidate: str) -> Manifest:
        """A trial of format 1 names no candidate, and nor does a training that gave no model."""
        return self._by_key[candidate] if candidate else self.origin

    def track_of(self, record: "Record") -> TrackKey:
        return TrackKey(self.of(record.candidate).key, record.recipe)


class Trained(_Stored):
    """Which proposal of a search of architectures a trial comes from."""

    number: int
    parameters: dict[str, Parameter]


class Record(_Stored):
    """A finished trial, kept as its user attributes in `study.db`.

    It also holds the cell of each knob that there was when it ran.
    """

    model_config = ConfigDict(frozen=True, extra="allow")

    trial: int
    outcome: Literal["exact", "mismatch", "failed", "pruned"]
    origin: str  # baseline, tinyengine, planned, from, confirm, training, or the sampler's name
    candidate: str = ""
    recipe: str = ORIGINAL
    confirms: int | None = None  # the modelled trial that this one measures
    trained: Trained | None = None
    timing: Timing
    cycles: int | None = None
    cycles_spread: int | None = None
    instructions: int | None = None
    sram_bytes: int | None = None
    flash_bytes: int | None = None
    stack_bytes: int | None = None
    arena_bytes: int
    predicted_cycles: int
    arena_region: str
    uses_outside: bool = False
    station: str
    error: str
    config_key: str
    code_key: str
    build_seconds: float
    run_seconds: float
    elapsed_seconds: float  # of searching, over all resumes


class Detail(_Stored):
    """The bulk of a trial, kept in `trials/`."""

    config: Config
    layout: Layout
    layer_cycles: tuple[int, ...]  # in the order of `layout.layers`; empty if it did not run
    sources: dict[str, str]  # the SHA-256 of each generated file, by name
    # An exact trial has all that its export needs, unless it is from one of the first two releases.
    usage: Usage | None = None
    selftest: dict[str, str] = {}  # as `sources`

"""A track is the search of one candidate with one recipe. Only its builds differ along it."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import codegen
from dse.errors import InputError, NoResultError
from dse.results.runs.records import ORIGINAL, TrackKey
from dse.search_spaces.draft import Draft
from dse.search_spaces.space import Params
from dse.study.estimates import Estimate
from dse.study.proposer import Proposal, Proposer
from dse.study.reach import planned_builds, planned_within
from dse.study.setup import Setup, for_recipe

_OUT_OF_TURN = ("baseline", "tinyengine", "confirm")  # they find no front


@dataclass(frozen=True)
class Track:
    setup: Setup  # with the recipe's own model, space and check
    planned: list[Params]


def open_tracks(
    setup: Setup, labels: Sequence[str], models: Mapping[str, bytes], say: Callable[[str], None]
) -> dict[TrackKey, Track]:
    """Returns those of a candidate's recipes that can meet the limits.

    If none can, it raises the last refusal.
    """
    tracks, refusal = {}, None
    for label in labels:
        try:
            own = for_recipe(setup, label, models[label])
            tracks[TrackKey(setup.manifest.key, label)] = Track(own, planned_builds(own.space))
        except (NoResultError, codegen.ConfigError) as error:
            if label == ORIGINAL and isinstance(error, InputError):
                raise
            refusal = type(error)(f"With {label}: {error}") if label != ORIGINAL else error
            if len(models) > 1:
                cause = "its kernels differ" if isinstance(error, InputError) else "it cannot fit"
                say(f"The recipe `{label}` is not searched: {cause}.")
    if not tracks and refusal:
        raise refusal
    return tracks


def worth_searching(setup: Setup, say: Callable[[str], None]) -> list[str]:
    """Returns the recipes to search for a candidate that has no rivals."""
    experiment, recipes, space = setup.experiment, setup.manifest.recipes, setup.space
    if not experiment.trades_accuracy:
        return [ORIGINAL]
    least = experiment.limits.accuracy or 0
    labels = [recipe.label for recipe in recipes if recipe.accuracy >= least]
    if not labels:
        best = max(recipes, key=lambda recipe: recipe.accuracy)
        raise NoResultError(
            f"No recipe reaches an accuracy of {least:g}%, so nothing was built. The best is "
            f"`{best.label}`, with {best.describe()}."
        )
    has_room = space.usual_flash_bytes <= (space.bounds.flash_bytes or 0)
    if "flash" not in experiment.objectives and has_room and ORIGINAL in labels:
        say("Only the original is searched: int4 buys flash, which is not short and no objective.")
        return [ORIGINAL]
    return labels


class Proposers:
    """Asks for the builds that are expected on the front, and then asks the tracks in turn."""

    def __init__(
        self,
        proposers: Mapping[TrackKey, Proposer],
        offers: Iterable[tuple[TrackKey, Estimate | None]],
        past: Iterable[tuple[TrackKey, str]],
    ) -> None:
        """`past` has the track and the origin of each finished trial."""
        self._proposers = proposers
        self._offers = deque(offer for offer in offers if offer[0] in proposers)
        self._trials = Counter(key for key, origin in past if origin not in _OUT_OF_TURN)

    def __getitem__(self, key: TrackKey) -> Proposer:
        return self._proposers[key]

    def ask(self, leaders: Collection[str] = ()) -> tuple[TrackKey, Proposal] | None:
        """`leaders` are the candidates on the front, whose builds are the ones worth tuning."""
        if asked := self._next_offer() or self._next_in_turn(leaders):
            self._trials[asked[0]] += asked[1].origin not in _OUT_OF_TURN
        return asked

    def _next_offer(self) -> tuple[TrackKey, Proposal] | None:
        while self._offers:
            key, within = self._offers.popleft()
            proposer = self[key]
            sizes = (within.sram_bytes, within.flash_bytes) if within else ()
            params = planned_within(proposer.space, *sizes)
            if params is not None and (proposal := proposer.propose("planned", params)):
                return key, proposal
        return None

    def _next_in_turn(self, leaders: Collection[str]) -> tuple[TrackKey, Proposal] | None:
        def turn(key: TrackKey) -> tuple[int, int]:
            if self[key].has_new_builds_enqueued():
                return -1, 0
            return key.candidate not in leaders, self._trials[key]

        while going := [key for key in self._proposers if not self[key].end_reason]:
            key = min(going, key=turn) if len(going) > 1 else going[0]
            if proposal := self[key].ask():
                return key, proposal
        return None

    @property
    def end_reason(self) -> str | None:
        reasons = [proposer.end_reason for proposer in self._proposers.values()]
        if not all(reasons):
            return None
        kind = "candidate" if len({key.candidate for key in self._proposers}) > 1 else "recipe"
        return reasons[0] if len(reasons) == 1 else f"no {kind} has a new point that can fit"

    @property
    def nearest_unfit(self) -> list[Draft]:
        """The nearest misses of the smallest recipe."""
        return list(self._proposers.values())[-1].nearest_unfit

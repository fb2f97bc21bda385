"""A search has a track for each recipe. Accuracy is fixed along one, so samplers never see it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import codegen
from dse.errors import InputError, NoResultError
from dse.results.runs.records import ORIGINAL, Record
from dse.search_spaces.draft import Draft
from dse.search_spaces.space import Params
from dse.study.proposer import Proposal, Proposer
from dse.study.reach import planned_builds
from dse.study.setup import Setup, for_recipe

_OUT_OF_TURN = ("baseline", "tinyengine", "confirm")  # they find no front


@dataclass(frozen=True)
class Track:
    setup: Setup  # with the recipe's own model, space and check
    planned: list[Params]


def open_tracks(
    setup: Setup, models: Mapping[str, bytes], say: Callable[[str], None]
) -> dict[str, Track]:
    """Returns the recipes that can meet the limits, by label.

    If none can, it raises the last refusal.
    """
    tracks, refusal = {}, None
    for label in _worth_searching(setup, say):
        try:
            own = for_recipe(setup, label, models[label])
            tracks[label] = Track(own, planned_builds(own.space))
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


def _worth_searching(setup: Setup, say: Callable[[str], None]) -> list[str]:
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
    """Asks the tracks in turn, once each one's enqueued builds are under way."""

    def __init__(self, proposers: Mapping[str, Proposer], records: Sequence[Record]) -> None:
        self._proposers = proposers
        self._trials = Counter(r.recipe for r in records if r.origin not in _OUT_OF_TURN)

    def __getitem__(self, label: str) -> Proposer:
        return self._proposers[label]

    def ask(self) -> tuple[str, Proposal] | None:
        def turn(label: str) -> int:
            return -1 if self[label].has_new_builds_enqueued() else self._trials[label]

        while going := [label for label in self._proposers if not self[label].end_reason]:
            label = min(going, key=turn) if len(going) > 1 else going[0]
            if proposal := self[label].ask():
                self._trials[label] += proposal.origin not in _OUT_OF_TURN
                return label, proposal
        return None

    @property
    def end_reason(self) -> str | None:
        reasons = [proposer.end_reason for proposer in self._proposers.values()]
        if not all(reasons):
            return None
        return reasons[0] if len(reasons) == 1 else "no recipe has a new point that can fit"

    @property
    def nearest_unfit(self) -> list[Draft]:
        """The nearest misses of the smallest recipe."""
        return list(self._proposers.values())[-1].nearest_unfit

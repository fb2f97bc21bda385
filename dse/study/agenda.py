"""Settles what a run will search: its candidates, their tracks, and the first builds to try."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dse.errors import NoResultError
from dse.results.runs.folder import RunFolder
from dse.results.runs.records import ORIGINAL, Contents, TrackKey
from dse.study.candidates import Candidate, Study, nothing_left
from dse.study.estimates import Estimate
from dse.study.models import naming
from dse.study.recipes import Say
from dse.study.resuming import check_unchanged, stored_contents
from dse.study.scores import Scores, score_models
from dse.study.screening import Offer, Shortlist, screen
from dse.study.setup import Setup, for_recipe, set_up
from dse.study.tracks import Track, open_tracks, worth_searching


@dataclass(frozen=True)
class Agenda:
    study: Study
    contents: Contents
    tracks: dict[TrackKey, Track]
    offers: list[tuple[TrackKey, Estimate | None]]
    setups: dict[TrackKey, Setup]
    """Those of the tracks, and of any other recipe that may have trials to confirm."""
    models: dict[TrackKey, bytes]


def draw_up(study: Study, folder: RunFolder, say: Say) -> Agenda:
    stored = stored_contents(folder)
    setups = _resumed(study, folder, stored)  # before the slow part
    scores = score_models(study, folder, stored, say)
    shortlist = _shortlist(study, scores, say)
    tracks: dict[TrackKey, Track] = {}
    models: dict[TrackKey, bytes] = {}
    for candidate in list(dict.fromkeys([*setups, *shortlist.recipes])):
        versions = scores.get(candidate.model, [])
        by_label = {s.label: data for s, data in versions} or {
            ORIGINAL: candidate.model.source.data
        }
        with naming(candidate.model.source, len(study.models)):
            setup = setups.get(candidate) or set_up(study, candidate)
            recipes = tuple(scored for scored, _ in versions)
            setup = replace(setup, manifest=setup.manifest.model_copy(update={"recipes": recipes}))
            own = _tracks_of(setup, shortlist, by_label, say if not study.is_choice else None)
        if own or candidate in setups:
            setups[candidate] = setup
            models |= {TrackKey(candidate.key, label): data for label, data in by_label.items()}
            tracks |= own
    absent = [*study.absent, *(why for c, why in shortlist.absent.items() if c not in setups)]
    if not tracks:
        raise nothing_left([*study.absent, *shortlist.absent.values()])
    contents = Contents(candidates=tuple(s.manifest for s in setups.values()), absent=tuple(absent))
    by_key = {candidate.key: setup for candidate, setup in setups.items()}
    needed = {
        key: tracks[key].setup if key in tracks else for_recipe(by_key[key[0]], key[1], models[key])
        for key in (models if study.experiment.confirm else tracks)
    }
    offers = [(TrackKey(o.candidate.key, o.recipe), o.within) for o in _in_order(study, shortlist)]
    return Agenda(study, contents, tracks, offers, needed, models)


def _resumed(study: Study, folder: RunFolder, stored: Contents | None) -> dict[Candidate, Setup]:
    """Returns the candidates that already have trials, in their stored order."""
    listed, setups = {candidate.key: candidate for candidate in study.candidates}, {}
    for old in stored.candidates if stored else ():
        # Where it is no longer listed, the nearest one shows what has changed.
        candidate = listed.get(old.key) or max(
            study.candidates,
            key=lambda c: [a == b for a, b in zip(c.key.split(), old.key.split(), strict=False)],
        )
        setups[candidate] = set_up(study, candidate)
        check_unchanged(folder, old, setups[candidate].manifest)
    return setups


def _shortlist(study: Study, scores: Scores, say: Say) -> Shortlist:
    """A candidate with no rivals is searched whatever its estimate says."""
    if not study.is_choice:
        return Shortlist({study.candidates[0]: []})
    say(f"Estimating {len(study.candidates):,} candidates")
    shortlist = screen(study, scores)
    say(f"{len(shortlist.recipes):,} of them may be on the front, and get trials.")
    return shortlist


def _tracks_of(
    setup: Setup, shortlist: Shortlist, models: dict[str, bytes], say: Say | None
) -> dict[TrackKey, Track]:
    """`say` is given for a lone candidate, whose refusal is the run's."""
    candidate = setup.candidate
    if say:
        return open_tracks(setup, worth_searching(setup, say), models, say)
    try:
        return open_tracks(setup, shortlist.recipes.get(candidate, []), models, lambda _: None)
    except NoResultError as error:
        shortlist.absent[candidate] = candidate.absent("fit", " ".join(str(error).split()))
        return {}


def _in_order(study: Study, shortlist: Shortlist) -> Sequence[Offer]:
    """Renode starts anew for another chip, so one chip's builds stay together if all will run."""
    if study.farm or study.experiment.search.time:
        return shortlist.offers
    names = list(dict.fromkeys(offer.candidate.platform.board.name for offer in shortlist.offers))
    return sorted(shortlist.offers, key=lambda o: names.index(o.candidate.platform.board.name))

"""Decides which samples and which recipes a study's models are scored with, once for each."""

from collections.abc import Mapping

from dse.results.runs.folder import RunFolder
from dse.results.runs.records import Contents
from dse.study.candidates import Study
from dse.study.models import StudiedModel, naming
from dse.study.recipes import Say, Version
from dse.study.setup import bounds_on

Scores = Mapping[StudiedModel, list[Version]]
"""The original comes first. Without labelled samples, a model has no entry."""


def score_models(study: Study, folder: RunFolder, stored: Contents | None, say: Say) -> Scores:
    """All are judged on the same samples. Scores that the run already has are kept."""
    known = {m.identity.model_sha256: m.recipes for m in (stored.candidates if stored else ())}
    lossy = {model for model in study.models if _may_gain_from_recipes(study, model)}
    held_out = bool(lossy) or any(recipes and recipes[0].held_out for recipes in known.values())
    scores = {}
    for model in study.models:
        if model.scorer is None:
            continue
        source, kept = model.source, known.get(model.source.sha256, ())
        if len(kept) > 1 or (kept and model not in lossy and kept[0].held_out == held_out):
            scores[model] = [(kept[0], source.data), *((s, folder.read_model(s)) for s in kept[1:])]
            continue
        with naming(source, len(study.models)):
            scores[model] = (
                list(model.scorer.on_held_out_samples(model in lossy, say))
                if held_out
                else model.scorer.on_all_samples(say)
            )
    return scores


def _may_gain_from_recipes(study: Study, model: StudiedModel) -> bool:
    """Recipes buy only flash, and making them takes time."""
    experiment = study.experiment
    if not experiment.trades_accuracy:
        return False
    rooms = (bounds_on(c.platform, experiment).flash_bytes or 0 for c in study.candidates)
    is_short = len(model.source.data) > min(rooms)
    return not study.is_choice or "flash" in experiment.objectives or is_short

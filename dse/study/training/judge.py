"""Makes trials of a trained model: it is converted, scored, planned and sent to a board."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import codegen
from dse.results.run import Run
from dse.results.runs.records import ORIGINAL, Manifest, TrackKey
from dse.search_spaces.draft import Draft
from dse.study.candidates import Candidate, Study
from dse.study.journal import Work
from dse.study.models import StudiedModel, load_models, with_samples
from dse.study.proposer import code_key
from dse.study.reach import planned_builds
from dse.study.resuming import check_unchanged
from dse.study.setup import Setup, set_up
from dse.study.training.attempts import Attempt
from dse.study.training.saving import Saved
from dse.study.training.writer import TrainingWriter


class Judge:
    def __init__(self, study: Study, writer: TrainingWriter) -> None:
        self.setups: dict[TrackKey, Setup] = {}
        self.knows_data_fits = False
        self._study, self._writer = study, writer
        self._platforms = {platform.key: platform for platform in study.platforms}
        self._converting = threading.Lock()  # PyTorch's exporter keeps global state

    def check_data(self, attempt: Attempt, untrained: Saved) -> None:
        """Reads the samples for an untrained model, so that no training is spent on bad data."""
        with untrained.as_file(self._writer.shelf.name_of(attempt)) as path:
            self._loaded(attempt, path, accept_loss=True)
        self.knows_data_fits = True

    def builds_of(self, attempt: Attempt, platforms: list[str]) -> Iterator[Work]:
        """Yields the fastest build within the limits for each platform."""
        training, path = self._study.experiment.training, self._writer.shelf.model_of(attempt)
        study, model = self._loaded(attempt, path, self._study.experiment.accept_loss)
        assert training
        assert model.scorer
        scored = model.scorer.keeping_back(training.keep_back)
        for platform in filter(None, map(self._platforms.get, platforms)):
            setup = set_up(study, Candidate(model, platform))
            plan = setup.space.plan(planned_builds(setup.space)[0])
            assert plan
            sources = codegen.generate(plan, notes=model.source.notes)
            track = self._admit(setup, setup.manifest.model_copy(update={"recipes": (scored,)}))
            keys = Draft.of(plan.config, plan).key, code_key(plan.config, sources)
            yield Work(track, "planned", plan, sources, *keys, trained=attempt.trained)

    def reopen(self, run: Run, manifest: Manifest) -> None:
        """Sets a stored candidate up again, and refuses tools or a board that have changed."""
        if (platform := self._platforms.get(manifest.platform)) is None:
            return
        changes = {"input": manifest.identity.input, "evaluation": None}
        experiment = self._study.experiment.model_copy(update=changes)
        model = with_samples(run.model_of(ORIGINAL, manifest), experiment, None)
        setup = set_up(replace(self._study, experiment=experiment), Candidate(model, platform))
        identity = setup.manifest.identity.model_copy(
            update={"evaluation": manifest.identity.evaluation}
        )
        today = manifest.model_copy(update={"identity": identity})
        check_unchanged(run.folder, manifest, today, may_list_both=False)
        self._admit(setup, manifest)

    def _admit(self, setup: Setup, manifest: Manifest) -> TrackKey:
        self._writer.admit(manifest, setup.model.data)
        self.setups[track := TrackKey(manifest.key, ORIGINAL)] = setup
        return track

    def _loaded(
        self, attempt: Attempt, path: Path, accept_loss: bool
    ) -> tuple[Study, StudiedModel]:
        experiment = self._study.experiment.with_front_end(attempt.front_end)
        changes = {"model": (str(path),), "accept_loss": accept_loss}
        shapes = {"input_shape": None} if path.suffix == ".pt2" else {}  # which has its own
        with self._converting:
            experiment, (model,) = load_models(experiment.model_copy(update=changes | shapes))
        return replace(self._study, experiment=experiment), model

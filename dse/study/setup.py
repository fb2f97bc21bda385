"""All that the search of one candidate needs: its space, its check and its manifest."""

from dataclasses import dataclass, replace

import hil
from codegen.config import Config
from dse.models.sources import ModelSource
from dse.results.export.architecture import architecture_of
from dse.results.export.sections import srams_of
from dse.results.runs.records import ORIGINAL, Identity, Manifest
from dse.search_spaces.choices import Choices
from dse.search_spaces.draft import Bounds
from dse.search_spaces.space import Space
from dse.study.candidates import Candidate, Platform, Study
from dse.study.experiment import Experiment
from dse.study.placements import placements
from dse.study.starting_points import plan_baseline
from dse.study.versions import generator_version, tool_versions
from dse.verify import Check


@dataclass(frozen=True)
class Setup:
    experiment: Experiment
    candidate: Candidate
    model: ModelSource  # the candidate's own, or a recipe's
    target: hil.BuildTarget
    space: Space
    manifest: Manifest

    @property
    def check(self) -> Check:
        return self.candidate.model.check_of(self.model.data)

    def whole_space(self) -> Space:
        """Returns all that the model and the board allow."""
        identity = self.manifest.identity
        everything = self.space.choices.widest(arena_region=tuple(identity.targets))
        return Space(self.model.graph, everything, None, identity.targets, identity.input)


def set_up(study: Study, candidate: Candidate) -> Setup:
    experiment = study.experiment
    model, platform, scorer = candidate.model.source, candidate.platform, candidate.model.scorer
    space = _space(experiment, platform, model)
    options = Config(input=experiment.input, prune=experiment.space.prune)
    manifest = describe_platform(
        study,
        platform,
        name=model.name,
        sha256=model.sha256,
        generator=generator_version(model.graph, options, space.target(options)),
        evaluation=scorer.digest if scorer else None,
    ).model_copy(
        update={
            "notes": model.notes,
            "converted": model.converted,
            "baseline": plan_baseline(space),
            "architecture": architecture_of(model.data),
        }
    )
    target = hil.BuildTarget(platform.board, study.toolchain, platform.clock_hz)
    return Setup(experiment, candidate, model, target, space, manifest)


def describe_platform(
    study: Study,
    platform: Platform,
    *,
    name: str,
    sha256: str,
    generator: str,
    evaluation: str | None,
) -> Manifest:
    """Returns a manifest that knows no more of its model than is given here."""
    experiment, toolchain = study.experiment, study.toolchain
    board, clock_hz, rooms = platform.board, platform.clock_hz, platform.rooms
    return Manifest(
        identity=Identity(
            model_sha256=sha256,
            board=board.name,
            board_fingerprint=board.fingerprint,
            timing=platform.timing,
            clock_hz=clock_hz,
            generator=generator,
            compiler=toolchain.version,
            cflags=experiment.toolchain.cflags,
            input=experiment.input,
            prune=experiment.space.prune,
            objectives=experiment.objectives,
            targets={region: board.target(clock_hz, region) for region in board.regions},
            evaluation=evaluation,
        ),
        model_name=name,
        notes=(),
        converted=False,
        rough=board.rough,
        assumes=board.describe_timing(clock_hz),
        limits=experiment.held_limits,
        sram_by_region={region: room.sram or 0 for region, room in rooms.items()},
        board_flash_bytes=rooms[platform.regions[0]].flash or 0,
        srams=srams_of(board),
        tools=tool_versions(generator, toolchain.version),
        baseline=None,
        architecture=(),
        draw=platform.draw,
        power=experiment.power,
        price=platform.price,
    )


def for_recipe(setup: Setup, label: str, tflite: bytes) -> Setup:
    """The same search, of the model that a recipe made."""
    if label == ORIGINAL:
        return setup
    model = setup.manifest.model_source(label, tflite)
    space = _space(setup.experiment, setup.candidate.platform, model)
    return replace(setup, model=model, space=space)


def bounds_on(platform: Platform, experiment: Experiment) -> Bounds:
    limits, rooms, regions = experiment.held_limits, platform.rooms, platform.regions
    return Bounds(
        sram_bytes={region: limits.tightened(rooms[region].sram).sram or 0 for region in regions},
        flash_bytes=limits.tightened(flash=rooms[regions[0]].flash).flash,
        cycles=limits.latency and limits.latency * platform.clock_hz,
        clock_hz=platform.clock_hz,
    )


def _space(experiment: Experiment, platform: Platform, model: ModelSource) -> Space:
    choices: Choices = experiment.space.model_copy(update={"arena_region": platform.regions})
    targets = {region: platform.target(region) for region in platform.regions}
    bounds = bounds_on(platform, experiment)
    settings = placements(model.graph, experiment, platform, bounds)
    choices = choices.model_copy(update={"weights_region": settings})
    return Space(model.graph, choices, bounds, targets, experiment.input)

"""What a search knows before its first proposal: standard builds, its own past, another run."""

from collections.abc import Sequence

import codegen
from codegen.config import Config
from codegen.errors import ConfigError
from dse.errors import InputError
from dse.results.export import Layout
from dse.results.export.architecture import architecture_of, first_difference
from dse.results.run import Run
from dse.results.runs.folder import RunFolder
from dse.results.runs.leaderboard import Row, front_of, row_of
from dse.results.runs.records import ORIGINAL, Baseline, Manifest, Record
from dse.search_spaces.choices import with_todays_variants
from dse.search_spaces.draft import Draft
from dse.search_spaces.fronts import Objectives
from dse.search_spaces.guided import GuidedSampler
from dse.search_spaces.prediction import setting_of
from dse.search_spaces.space import Space
from dse.study.proposer import MEMORY, Proposer
from dse.study.values import build_values, constraint_values, scaled_layer_cycles

_ALIKE = ("board", "clock_hz", "model_sha256")
_STANDARD_BUILDS = {
    "baseline": Config(n_patches=1, split_index=0, inplace=False, streams="none"),
    "tinyengine": Config(n_patches=2, split_index=5, inplace=True, streams="none"),
}


def plan_baseline(space: Space) -> Baseline | None:
    plan = _plan_standard(space, _STANDARD_BUILDS["baseline"])
    return Baseline(config=plan.config, layout=Layout.of(plan)) if plan else None


def enqueue_standard_builds(proposer: Proposer) -> None:
    """The plain layer-by-layer build and TinyEngine's example, where the space allows them."""
    space = proposer.space
    for origin, standard in _STANDARD_BUILDS.items():
        if plan := _plan_standard(space, standard):
            params = space.encode(plan.config, standard)
            nearest = space.plan(params)
            if nearest and _schedule(nearest.config) == _schedule(plan.config):
                proposer.enqueue(origin, params)


def resume(
    proposer: Proposer, folder: RunFolder, manifest: Manifest, records: Sequence[Record]
) -> None:
    searched = [record for record in records if record.confirms is None]
    on_front = {row["trial"] for row in _own_front(searched, manifest)}
    for position, record in enumerate(searched):
        proposer.mark_built(record.config_key, record.code_key)
        recent = record.trial in on_front or position >= len(searched) - MEMORY
        guided = isinstance(proposer.sampler, GuidedSampler)
        detail = folder.surviving_detail(record.trial) if guided or recent else None
        if detail is None:
            continue
        if isinstance(proposer.sampler, GuidedSampler):
            cycles = record.cycles if record.outcome == "exact" else None
            proposer.sampler.learn(
                Draft.of(detail.config, detail.layout),
                scaled_layer_cycles(detail.layer_cycles, cycles) if cycles else (),
                record.flash_bytes or 0,
            )
        elif record.outcome == "exact":
            proposer.remember(
                detail.config,
                build_values(record, manifest),
                constraint_values(record, manifest)["limits"],
            )


def check_start(earlier: Run, models: Sequence[bytes]) -> None:
    differences = [
        first_difference(old.architecture, architecture_of(model))
        for model in models
        for old in earlier.contents.candidates
    ]
    if all(differences):
        raise InputError(
            f"--from {earlier.path}: that run tuned another architecture: {differences[0]}. "
            "Run without --from."
        )


def counterpart(earlier: Run, new: Manifest) -> Manifest | None:
    """Returns the earlier candidate of the same architecture that is most like the new one."""

    def likeness(old: Manifest) -> tuple[bool, ...]:
        return tuple(getattr(old.identity, key) == getattr(new.identity, key) for key in _ALIKE)

    candidates = earlier.contents.candidates
    same = (old for old in candidates if not first_difference(old.architecture, new.architecture))
    return max(same, key=likeness, default=None)


def start_from(proposer: Proposer, earlier: Run, manifest: Manifest) -> None:
    """Take over an earlier candidate's front and, for the guided sampler, its layer times."""
    space, sampler = proposer.space, proposer.sampler
    records = [
        record
        for record in earlier.folder.read_records()
        if record.outcome == "exact"
        and earlier.contents.track_of(record) == (manifest.key, ORIGINAL)
    ]
    front = _own_front(records, manifest)
    details = filter(None, (earlier.folder.surviving_detail(row["trial"]) for row in front))
    configs = [detail.config for detail in details]
    points = [space.encode(with_todays_variants(config)) for config in configs]
    if not isinstance(sampler, GuidedSampler):
        for params in points:
            proposer.enqueue("from", params)
        return
    comparable = manifest.identity.has_wait_states  # else they were priced another way
    for record in records if comparable else ():
        if (detail := earlier.folder.surviving_detail(record.trial)) is None:
            continue
        draft = Draft.of(detail.config, detail.layout)
        if cycles := scaled_layer_cycles(detail.layer_cycles, record.cycles):
            sampler.predictor.corrections.observe(
                setting_of(manifest.identity.setting(record.timing), detail.config),
                draft.kernels,
                draft.layer_cycles,
                cycles,
            )
    sampler.offer(filter(None, map(sampler.predictor.point, points)))


def _own_front(records: Sequence[Record], manifest: Manifest) -> list[Row]:
    objectives = Objectives(manifest.identity.objectives).of_builds()
    return front_of([row_of(record, manifest) for record in records], objectives.names)


def _plan_standard(space: Space, standard: Config) -> codegen.Plan | None:
    fixed = space.base.model_dump(include={"prune"}) | {"input": space.base.input}
    config = standard.model_copy(update=fixed | space.choices.usual_build)
    try:
        return space.fill(config)
    except ConfigError:
        return None


def _schedule(config: Config) -> tuple[object, ...]:
    return config.n_patches, config.split_index, config.streams

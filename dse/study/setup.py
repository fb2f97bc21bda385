"""Checks an experiment against the model, the board and the tools, before anything is written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import boards
import codegen
import hil
from codegen.config import Config, InputOptions
from dse.compiling.chip import Hardware, load_hardware
from dse.compiling.room import usual_room, whole_room
from dse.errors import InputError
from dse.limits import Limits
from dse.models.sources import ModelSource, load_model
from dse.results.export.architecture import architecture_of
from dse.results.runs.records import ORIGINAL, Identity, Manifest
from dse.search_spaces.choices import Choices
from dse.search_spaces.draft import Bounds
from dse.search_spaces.space import Space
from dse.stepping import load_samples
from dse.study.experiment import Experiment
from dse.study.recipes import Evaluation
from dse.study.starting_points import plan_baseline
from dse.study.versions import generator_version, tool_versions
from dse.verify import Check
from dse.verify.platform import board_of
from dse_base.target import Target


@dataclass(frozen=True)
class Setup:
    experiment: Experiment
    model: ModelSource
    target: hil.BuildTarget
    farm: "hil.Farm | None"
    confirming_farm: "hil.Farm | None"
    check: Check
    check_of: Callable[[bytes], Check]  # the same inputs, for a recipe's model
    space: Space
    space_of: Callable[[ModelSource], Space]  # the same choices and bounds, for a recipe's model
    whole_space: Space  # all that the model and the board allow
    manifest: Manifest
    evaluation: Evaluation | None


def prepare(experiment: Experiment) -> Setup:
    hardware = load_hardware(experiment.board)
    board = board_of(hardware, on_farm=bool(experiment.farm or experiment.confirm))
    if experiment.clock:
        board.check_clock(experiment.clock)
    clock_hz = experiment.clock or board.clock_hz
    farm = hil.load_farm(experiment.farm) if experiment.farm else None
    timing = hil.timing_of(board, farm)
    confirming_farm = hil.load_farm(experiment.confirm.farm) if experiment.confirm else None
    if experiment.confirm and hil.timing_of(board, confirming_farm) != "measured":
        raise InputError(
            f"confirm: {experiment.confirm.farm} has only Renode instances, which measure nothing. "
            "Name a farm of real boards, or give this one as `farm`."
        )
    regions = _regions(experiment, board, timing)
    limits = experiment.limits.within_period(experiment.input.period)
    rooms = {region: _room(hardware, region, limits) for region in board.regions}
    model = load_model(
        experiment.model,
        experiment.calibration,
        input_shapes=experiment.input_shape,
        state=experiment.input.state,
        accept_loss=experiment.accept_loss,
    )
    targets = {region: board.target(clock_hz, region) for region in board.regions}
    choices = experiment.space.model_copy(update={"arena_region": regions})
    bounds = Bounds(
        sram_bytes={region: limits.tightened(rooms[region].sram).sram or 0 for region in regions},
        flash_bytes=limits.tightened(flash=rooms[regions[0]].flash).flash,
        cycles=limits.latency and limits.latency * clock_hz,
        clock_hz=clock_hz,
    )
    space_of = partial(_space, choices, bounds, {r: targets[r] for r in regions}, experiment.input)
    space = space_of(model)
    check_of = partial(Check, seed=experiment.search.seed)
    if inputs := experiment.inputs:
        interface = codegen.plan(model.graph, Config(input=experiment.input))
        dataset = load_samples(inputs.data, interface, inputs.images)
        check_of = partial(check_of, samples=dataset.samples, names=dataset.names)
        model = replace(model, remarks=(*model.remarks, *dataset.notes))
    evaluation = Evaluation(model, experiment.evaluation) if experiment.evaluation else None
    toolchain = hil.Toolchain.find(experiment.toolchain.path, experiment.toolchain.cflags)
    options = Config(input=experiment.input, prune=experiment.space.prune)
    generator = generator_version(model.graph, options, space.target(options))
    manifest = Manifest(
        identity=Identity(
            model_sha256=model.sha256,
            board=board.name,
            board_fingerprint=board.fingerprint,
            timing=timing,
            clock_hz=clock_hz,
            generator=generator,
            compiler=toolchain.version,
            cflags=experiment.toolchain.cflags,
            input=experiment.input,
            prune=experiment.space.prune,
            objectives=experiment.objectives,
            targets=targets,
            evaluation=evaluation.digest if evaluation else None,
        ),
        model_name=model.name,
        notes=model.notes,
        converted=model.converted,
        rough=board.rough,
        assumes=board.describe_timing(clock_hz),
        limits=limits,
        sram_by_region={region: room.sram or 0 for region, room in rooms.items()},
        board_flash_bytes=rooms[regions[0]].flash or 0,
        tools=tool_versions(generator, toolchain.version),
        baseline=plan_baseline(space),
        architecture=architecture_of(model.data),
    )
    everything = choices.widest(arena_region=tuple(board.regions))
    return Setup(
        experiment=experiment,
        model=model,
        target=hil.BuildTarget(board, toolchain, clock_hz),
        farm=farm,
        confirming_farm=confirming_farm,
        check=check_of(model.data),
        check_of=check_of,
        space=space,
        space_of=space_of,
        whole_space=Space(model.graph, everything, None, targets, experiment.input),
        manifest=manifest,
        evaluation=evaluation,
    )


def for_recipe(setup: Setup, label: str, tflite: bytes) -> Setup:
    """The same search, of the model that a recipe made."""
    if label == ORIGINAL:
        return setup
    model, identity = setup.manifest.model_source(label, tflite), setup.manifest.identity
    return replace(
        setup,
        model=model,
        check=setup.check_of(tflite),
        space=setup.space_of(model),
        whole_space=Space(
            model.graph, setup.whole_space.choices, None, identity.targets, identity.input
        ),
    )


def _space(
    choices: Choices,
    bounds: Bounds,
    targets: Mapping[str, Target],
    options: InputOptions,
    model: ModelSource,
) -> Space:
    return Space(model.graph, choices, bounds, targets, options)


def _regions(experiment: Experiment, board: boards.Board, timing: hil.Timing) -> tuple[str, ...]:
    """Return the SRAMs to try the arena in. Only a real board can time external memory."""
    for region in experiment.space.arena_region or ():
        if region not in board.regions:
            raise InputError(
                f"space.arena_region cannot be {region}: "
                f"{board.name} has {', '.join(board.regions)}."
            )
    if timing == "measured":
        return experiment.space.arena_region or tuple(board.regions)
    timed = tuple(region for region in board.regions if not board.untimed(region))
    regions = experiment.space.arena_region or timed or (board.default_region,)
    for region in regions:
        board.check_timed(region)
    return regions


def _room(hardware: Hardware, region: str, limits: Limits) -> Limits:
    """A bare part keeps enough to boot, except in a memory for which the user sets the limit."""
    whole, usual = whole_room(hardware, region), usual_room(hardware, region)
    return Limits.model_construct(
        sram=(whole if limits.sram else usual).sram, flash=(whole if limits.flash else usual).flash
    )

"""One build on one board against the oracle, with all that there is to say about it."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import hil
from boards import Board
from dse import oracle
from dse.errors import NoResultError
from dse.verify.answers import Answer
from dse.verify.build import Build
from dse.verify.check import Check, Comparison, Difference, compare_steps
from dse.verify.probe import Damage, damage_in_layer, damage_in_output
from dse.verify.self_test import self_test_fault

Progress = Callable[[int, int], None]
"""Is told how many of the user's samples have run, and how many there are."""

# About half a minute of a serial port, or of an emulator.
_BATCH_BYTES, _BATCH_CYCLES, _BATCH_SAMPLES = 64_000, 1e9, (4, 250)
# C that was planned for another core may run this much slower before it counts as hung.
_OTHER_CORE_SLOWDOWN = 10


@dataclass(frozen=True)
class Verification:
    comparison: Comparison
    measurement: hil.Measurement
    answers: list[Answer]
    difference: Difference | None
    damage: Damage | str | None
    self_test_passed: bool | None
    """It is None if the build has no self-test."""
    faults: tuple[str, ...]
    """Whatever else fails it, in sentences."""


def verify_build(
    bench: "hil.Bench",
    check: Check,
    build: Build,
    max_sram: int | None = None,
    progress: Progress = lambda *_: None,
) -> Verification:
    """Raises NoResultError if the build does not compile, or does not run to its end."""
    plan, board = build.plan, bench.target.board
    job = _job(check, build, board)
    try:
        measurement = _run_in_batches(bench, job, len(check.seeded), progress)
    except NoResultError as error:
        raise NoResultError("\n".join([str(error), *build.faults])) from None
    comparison = check.compare(plan, measurement, build.checked)
    damage: Damage | str | None = None
    if difference := comparison.first_difference():
        steps = check.expected(plan, difference.stimulus)
        difference, damage = _examine(bench, job, build, steps, difference, measurement)
    failed = self_test_fault(bench.run, job, build) if build.self_test else None
    overflows = _overflows(measurement, board, job.arena_region, max_sram)
    return Verification(
        comparison=comparison,
        measurement=measurement,
        answers=_answers(comparison, measurement)[len(check.seeded) :],
        difference=difference,
        damage=damage,
        self_test_passed=not failed if build.self_test else None,
        faults=(*build.faults, *filter(None, [failed]), *overflows),
    )


def _job(check: Check, build: Build, board: Board) -> hil.Job:
    plan, region = build.plan, build.plan.config.arena_region
    own_core = board.chip().instruction_set == plan.target.instruction_set
    return replace(
        check.job_of(plan, {**build.library, **build.traced}),
        name=build.name,
        label="verify",
        keep_outputs=True,
        arena_region=region if region in board.regions else None,
        expected_cycles=plan.cycles * (1 if own_core else _OTHER_CORE_SLOWDOWN),
    )


def _overflows(
    measurement: hil.Measurement, board: Board, region: str | None, max_sram: int | None
) -> Iterator[str]:
    """An emulated part has spare memory, so the linker does not hold the library to the chip's."""
    for memory, taken, room, whose in (
        ("SRAM", measurement.sram_bytes, board.region(region).size, f"{board.name} has"),
        ("SRAM", measurement.sram_bytes, max_sram, "--max-sram allows"),
        ("flash", measurement.flash_bytes, board.facts.flash.size, f"{board.name} has"),
    ):
        if room and taken > room:
            yield f"The library takes {taken:,} bytes of {memory}, and {whose} {room:,}."


def _answers(comparison: Comparison, measurement: hil.Measurement) -> list[Answer]:
    """The board sends one checksum for all steps. Where it is right, they are the oracle's."""
    plan = comparison.plan
    return [
        Answer(
            plan,
            np.frombuffer(result.outputs[0], plan.outputs[0].dtype),
            steps if plan.state_bytes and not wrong[0] else None,
        )
        for result, steps, wrong in zip(
            measurement.results, comparison.first_outputs, comparison.wrong_outputs, strict=True
        )
    ]


def _examine(
    bench: "hil.Bench",
    job: hil.Job,
    build: Build,
    steps: Sequence[oracle.Evaluation],
    difference: Difference,
    measurement: hil.Measurement,
) -> tuple[Difference, Damage | str]:
    job, result = replace(job, timed=False), measurement.results[difference.stimulus]
    if len(steps) > 1:
        job, result, difference = _up_to_first_wrong_step(bench, job, build, steps, difference)
    expected = steps[(difference.step or 1) - 1]
    if difference.layer is None:
        slot = [output.index for output in build.plan.outputs].index(difference.tensor)
        return difference, damage_in_output(result.outputs[slot], expected.outputs[slot])
    return difference, damage_in_layer(
        bench.run, job, build, difference, expected[difference.tensor]
    )


def _up_to_first_wrong_step(
    bench: "hil.Bench",
    job: hil.Job,
    build: Build,
    steps: Sequence[oracle.Evaluation],
    difference: Difference,
) -> tuple[hil.Job, hil.StimulusResult, Difference]:
    """A state carries a fault back to earlier layers, so only that step shows where it began."""
    stimulus = job.stimuli[difference.stimulus]

    def shortened(count: int) -> hil.Job:
        first = stimulus.first(count) if isinstance(stimulus, hil.Explicit) else stimulus
        return replace(job, stimuli=(first,), steps=count)

    @cache
    def tried(count: int) -> tuple[hil.StimulusResult, Difference | None]:
        (result,) = _run(bench, shortened(count)).results
        runs = [(steps[:count], result)]
        comparison = compare_steps(build.plan, build.checked, [difference.input_name], runs)
        return result, comparison.first_difference()

    count = 1 + bisect_left(range(1, len(steps)), True, key=lambda n: bool(tried(n)[1]))
    result, found = tried(count)
    return shortened(count), result, replace(found or difference, stimulus=0, step=count)


def _run(bench: "hil.Bench", job: hil.Job) -> hil.Measurement:
    measurement = bench.run(job)
    if measurement.error:
        raise NoResultError(f"The build failed on {bench.target.board.name}: {measurement.error}")
    return measurement


def _run_in_batches(
    bench: "hil.Bench", job: hil.Job, seeded: int, progress: Progress
) -> hil.Measurement:
    """The image is the same for each, so the board is flashed once. Only the first is timed."""
    fewest, most = _BATCH_SAMPLES
    steps = job.steps_of(job.stimuli[-1])
    by_bytes = _BATCH_BYTES // sum(spec.nbytes for spec in job.inputs) // steps
    size = max(fewest, min(most, by_bytes, int(_BATCH_CYCLES / steps / (job.expected_cycles or 1))))
    first = _run(bench, replace(job, stimuli=job.stimuli[: seeded + size]))
    results = list(first.results)
    while len(results) < len(job.stimuli):
        progress(len(results) - seeded, len(job.stimuli) - seeded)
        batch = job.stimuli[len(results) :][:size]
        results += _run(bench, replace(job, stimuli=batch, timed=False)).results
    return replace(first, results=tuple(results))

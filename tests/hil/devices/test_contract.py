"""What holds for every board: Renode, and the path that real ones take."""

from dataclasses import replace

import numpy as np
import pytest

import hil
from dse_base.tensors import TensorSpec
from tests.hil.toy_model import INPUT, assert_exact, target, toy_job

IMAGE = hil.Explicit((bytes([0x7E, 0x7D, 0x5E, 0x5D]) * 6 + bytes(range(120)),))


@pytest.fixture(params=["modelled", "measured"])
def bench(request):
    if request.param == "modelled":
        yield request.getfixturevalue("renode")
        return
    farm = request.getfixturevalue("write_farm")(request.getfixturevalue("shelf")[0])
    with hil.Bench(target(), farm) as bench:
        yield bench


def test_seeded_inputs_give_what_their_numpy_twins_give(bench):
    job = toy_job()
    measurement = bench.run(job)
    assert_exact(job, measurement)
    assert len({result.output_checksums for result in measurement.results}) == 3
    assert measurement.timing == bench.timing
    assert (measurement.instructions is None) == (bench.timing == "measured")
    assert (measurement.cycles, measurement.cycles_spread) == (2779, 0)
    assert measurement.layer_cycles == (1468, 1312)
    assert measurement.sram_bytes == 384 + measurement.stack_bytes == 400
    assert measurement.latency_ms == pytest.approx(2779 / 120_000)


def test_unsigned_inputs_are_the_signed_ones_shifted(bench):
    job = toy_job(inputs=(replace(INPUT, dtype="uint8"),), stimuli=hil.seeded_stimuli(7, 1))
    assert_exact(job, bench.run(job))
    (signed,), (unsigned,) = (job.stimuli[0].arrays(i) for i in (toy_job().inputs, job.inputs))
    assert np.array_equal(signed.astype(int) + 128, unsigned)


@pytest.mark.parametrize("rows", [False, True])
def test_explicit_inputs_and_output_bytes_cross_the_port(bench, rows):
    job = toy_job(rows=rows, stimuli=(IMAGE, hil.Seeded(3)), keep_outputs=True)
    measurement = bench.run(job)
    assert_exact(job, measurement)
    assert measurement.cycles < 3000  # The time spent fetching rows is not the model's.


def test_the_deepest_stack_is_found(bench):
    job = toy_job("volatile char frame[600]; frame[0] = 1;")
    assert 600 <= bench.run(job).stack_bytes <= 632


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("__builtin_trap();", "hard fault (an undefined instruction) at 0x0800"),
        ("for (;;) {}", "hang: still running at its cycle limit"),
        ("output[96] ^= 1;", "wrote outside its arena"),
        ("output[-289] ^= 1;", "wrote outside its arena"),
        ("volatile char frame[2008]; frame[0] = 1; frame[1] = 2;", "overran the stack"),
        ("static int8_t runs; output[0] = runs++;", "different outputs"),
        ("nonsense", "does not build: model_layer_1.c"),
    ],
)
def test_a_bad_build_fails_with_its_cause_and_the_board_goes_on(bench, code, cause):
    measurement = bench.run(toy_job(code))
    assert measurement.fault == "build"
    assert cause in measurement.error
    assert ("model_layer_1" in measurement.error) == cause.startswith(("hard", "hang", "does"))
    assert measurement.guards_intact == ("arena" not in cause)
    assert_exact(toy_job(), bench.run(toy_job()))


def test_a_run_longer_than_a_heartbeat_is_counted_exactly(bench):
    def cycles(count):
        block = 'asm volatile(".rept 100\\n udiv r1, r1, r1\\n .endr" ::: "r1");'
        code = f"static volatile int count = {count}; for (int n = count; n--;) {block}"
        return bench.run(toy_job(code, stimuli=hil.seeded_stimuli(0, 1), expected_cycles=1e8))

    short, longer, longest = cycles(10), cycles(11), cycles(170_010)
    assert longest.cycles - short.cycles == 170_000 * (longer.cycles - short.cycles)
    assert sum(longest.layer_cycles) == pytest.approx(longest.cycles, abs=20)
    assert longest.stack_bytes == short.stack_bytes  # No interrupt frame is counted.


@pytest.mark.parametrize("rows", [False, True])
def test_int16_inputs_are_made_alike_and_reach_both_ends(renode, rows):
    wide = TensorSpec("sound", (1, 6, 4, 3), "int16")
    job = toy_job(
        rows=rows, inputs=(wide,), stimuli=(*hil.seeded_stimuli(), hil.Seeded(5).at_step(9))
    )
    assert_exact(job, renode.run(job))
    assert set(job.stimuli[2].arrays([wide])[0].flat) == {-32768, 32767}

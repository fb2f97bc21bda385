"""A fitted line gives TFLite's bytes for every sum that can occur."""

import numpy as np
import pytest

from codegen.kernels.requantize.fitting import cheapest_rounding
from codegen.kernels.requantize.rounding import Scalings
from codegen.quantization import rescale


def applied(proof, channel, sums, spare_bits):
    """SMMLA, a shift and a saturation."""
    multiplier, offset = proof.words[channel]
    accumulators = (sums + proof.bias_changes[channel]) << spare_bits
    assert abs(accumulators).max() < 2**31
    high = ((accumulators * multiplier >> 32) + offset).astype(np.int32)
    return np.clip(high >> proof.rounding.shift, *proof.rounding.clamp)


@pytest.mark.parametrize("spare_bits", [0, 1, 5, 8])
@pytest.mark.parametrize(
    ("zero_point", "clamp"), [(0, (0, 255)), (-128, (-128, 127)), (9, (9, 80))]
)
def test_every_sum_of_every_channel(spare_bits, zero_point, clamp):
    rng, fitted = np.random.default_rng(spare_bits), 0
    for _ in range(8):
        # A power of two puts steps exactly on ties. Some ranges hold no step, or only a few.
        multipliers = np.array([2**30, *rng.integers(2**30, 2**31, 5)])
        exponents = np.array([-8, -6, *rng.integers(-9, -6, 4)])
        low = np.array([-3000, -3000, 500, -3000, -3000, 290_000])
        high = np.array([140_000, 40_000, 270_000, -100, 900, 300_000])
        scalings = Scalings(multipliers, exponents, (low, high), zero_point, clamp, clamp[0] == 0)
        proof = cheapest_rounding(scalings, spare_bits)
        if proof.rounding.shift is None:
            continue
        fitted += 1
        for channel in range(6):
            sums = np.arange(low[channel], high[channel] + 1)
            expected = rescale(sums, multipliers[channel], exponents[channel]) + zero_point
            assert (applied(proof, channel, sums, spare_bits) == np.clip(expected, *clamp)).all()
    assert fitted >= 6


def test_signed_results_keep_their_own_shifts():
    sums = np.full(2, -9000), np.full(2, 9000)
    scalings = Scalings(np.full(2, 2**30 + 7), np.array([-5, -7]), sums, 3, (-128, 127), False)
    proof = cheapest_rounding(scalings, 8)
    assert proof.rounding.shift is None
    assert not proof.bias_changes.any()

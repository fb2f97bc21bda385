"""The microfrontend's tables. It computes them in float32, and so must we to get its bytes."""

from typing import NamedTuple

import numpy as np

from codegen.errors import ConfigError
from codegen.graph import Array
from codegen.operators.signal import GAIN_TABLE_SIZE
from dse_base.sound import Microfrontend
from dse_base.sound.logarithm import log1p

_F = np.float32
WEIGHT_BITS, NOISE_BITS = 12, 14
_SEGMENTS = np.arange(129) / 128
LOG_CORRECTIONS = np.round(65536 * (np.log2(1 + _SEGMENTS) - _SEGMENTS)).astype(np.int64)
"""How far log2 lies above the straight line between two powers of two."""


class Bank(NamedTuple):
    """Each segment of bins lies under the falling side of one band and the rising of the next."""

    first_bin: int
    widths: Array
    weights: Array
    others: Array


def window_weights(size: int) -> Array:
    angles = _F(2 * np.pi) / _F(size) * (np.arange(size, dtype=_F) + 0.5)
    return _fixed(0.5 - 0.5 * np.cos(angles, dtype=np.float64).astype(_F))


def bank_of(front_end: Microfrontend) -> Bank:
    bins = front_end.least_fft // 2
    low, high = _mel(np.array([front_end.low_hz, front_end.high_hz], _F))
    count = front_end.channels + 1
    edges = np.append(low, low + (high - low) / _F(count) * np.arange(1, count + 1, dtype=_F))
    spacing = _F(0.5 * front_end.sample_rate / bins)
    first = int(1.5 + _F(front_end.low_hz) / spacing)
    mels = _mel(np.arange(first, bins + 1, dtype=_F) * spacing)
    segments = np.searchsorted(edges[1:], mels)
    if segments[-1] < count:
        raise ConfigError("input.front_end: high_hz is too near half the sample rate. Lower it.")
    mels, segments = mels[segments < count], segments[segments < count]
    falling = (edges[segments + 1] - mels) / (edges[segments + 1] - edges[segments])
    widths = np.bincount(segments, minlength=count)
    return Bank(first, widths, _fixed(falling), _fixed(1 - falling))


def correction_bits(front_end: Microfrontend) -> int:
    """The bits that the FFT's scaling has taken from an amplitude."""
    return front_end.least_fft.bit_length() - 1 - WEIGHT_BITS // 2


def noise_options(front_end: Microfrontend) -> dict[str, int]:
    """Returns them as the Signal operator names them."""
    even, odd, remaining = (
        int(_F(share) * (1 << NOISE_BITS))
        for share in (
            front_end.even_smoothing,
            front_end.odd_smoothing,
            front_end.min_signal_remaining,
        )
    )
    return {
        "smoothing": even,
        "one_minus_smoothing": (1 << NOISE_BITS) - even,
        "alternate_smoothing": odd,
        "alternate_one_minus_smoothing": (1 << NOISE_BITS) - odd,
        "min_signal_remaining": remaining,
        "smoothing_bits": front_end.smoothing_bits,
        "spectral_subtraction_bits": NOISE_BITS,
        "clamping": 0,
    }


def gain_table(front_end: Microfrontend) -> Array:
    """Returns the gains at 0 and 1, and then a parabola for each octave of the noise."""
    unit = _F(1 << front_end.smoothing_bits - correction_bits(front_end))

    def gain(noise: int) -> int:
        base = float(_F(noise) / unit + _F(front_end.pcan_offset))
        real = _F(1 << front_end.gain_bits) * _F(base ** -float(_F(front_end.pcan_strength)))
        return min(int(real + _F(0.5)), 32767)

    table = [gain(0), gain(1)]
    for low in (1 << bit for bit in range(1, 32)):
        start, middle, end = map(gain, (low, low + low // 2, min(2 * low, 2**32 - 1)))
        slope = 4 * (middle - start) - (end - start)
        table += [start, slope, end - start - slope, 0]
    return np.array(table[:GAIN_TABLE_SIZE]).astype(np.int16)


def _mel(hertz: Array) -> Array:
    return np.asarray(1127 * log1p(hertz / 700))


def _fixed(shares: Array) -> Array:
    return np.asarray(np.floor(shares * (1 << WEIGHT_BITS) + 0.5), np.int64)

"""The fixed-point arithmetic of TFLite Micro's audio code, on whole arrays.

Frames lie along the first axis. Everything is computed in 64 bits, and then cut to C's types.
"""

from collections.abc import Mapping
from math import cos, floor, isqrt, pi, sin
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Complex = tuple[Array, Array]

_WORD = 2**32 - 1
_LOG2_STEPS = np.array([round(2**16 * (np.log2(1 + n / 128) - n / 128)) for n in range(129)])


def int16(values: Array) -> Array:
    return values.astype(np.int16).astype(np.int64)


def bit_length(values: Array) -> Array:
    return np.asarray(np.frexp(values)[1], np.int64)


def _twiddles(angles: list[float]) -> Complex:
    real, imaginary = (np.array([floor(0.5 + 32767 * f(a)) for a in angles]) for f in (cos, sin))
    return real, imaginary


def _divided(x: Complex, divisor: int) -> Complex:
    real, imaginary = ((int16(part) * (32767 // divisor) + 2**14) >> 15 for part in x)
    return real, imaginary


def _product(a: Complex, b: Complex) -> Complex:
    real, imaginary = a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]
    return int16((real + 2**14) >> 15), int16((imaginary + 2**14) >> 15)


def _fft(real: Array, imaginary: Array, whole: int) -> Complex:
    """Decimates in time along the last axis, by four wherever it can."""
    size = real.shape[-1]
    if size == 1:
        return real, imaginary
    radix = 4 if size % 4 == 0 else 2
    stacked = (np.moveaxis(x.reshape(*x.shape[:-1], -1, radix), -1, 0) for x in (real, imaginary))
    parts = _divided(_fft(next(stacked), next(stacked), whole), radix)
    terms = [parts[0][0] + 1j * parts[1][0]]
    for n in range(1, radix):
        steps = range(0, n * whole // radix, n * whole // size)
        turned = _product(
            (parts[0][n], parts[1][n]), _twiddles([-2 * pi * k / whole for k in steps])
        )
        terms.append(turned[0] + 1j * turned[1])
    units = (1, -1j, -1, 1j)[:: 4 // radix]
    sums = [sum(x * units[n * k % radix] for n, x in enumerate(terms)) for k in range(radix)]
    joined = np.concatenate(sums, axis=-1)
    return int16(joined.real.astype(np.int64)), int16(joined.imag.astype(np.int64))


def real_fft(frames: Array, length: int) -> Complex:
    """Returns length / 2 + 1 bins of each frame, as KISS FFT gives them in 16 bits."""
    padded, half = np.pad(frames, [(0, 0), (0, length - frames.shape[1])]), length // 2
    real, imaginary = _fft(padded[:, ::2], padded[:, 1::2], half)
    low = np.arange(1, half // 2 + 1)
    a = _divided((real[:, low], imaginary[:, low]), 2)
    b = _divided((real[:, half - low], -imaginary[:, half - low]), 2)
    even = a[0] + b[0], a[1] + b[1]
    odd = _product((a[0] - b[0], a[1] - b[1]), _twiddles([-pi * (k / half + 0.5) for k in low]))
    first = _divided((real[:, 0], imaginary[:, 0]), 2)
    bins = np.zeros((2, len(frames), half + 1), np.int64)
    bins[0, :, 0], bins[0, :, half] = first[0] + first[1], first[0] - first[1]
    bins[:, :, low] = np.array([even[0] + odd[0], even[1] + odd[1]]) >> 1
    bins[:, :, half - low] = np.array([even[0] - odd[0], odd[1] - even[1]]) >> 1
    return int16(bins[0]), int16(bins[1])


def rounded_roots(values: Array) -> Array:
    def root(number: int) -> int:
        below = isqrt(number)
        return min(below + (number - below**2 > below), _WORD if number > _WORD else 0xFFFF)

    return np.reshape([root(number) for number in values.ravel().tolist()], values.shape)


def subtract_noise(signals: Array, noise: Array, options: Mapping[str, int]) -> tuple[Array, Array]:
    """Returns the cleaned signals, and the estimate of the noise after each frame."""
    is_odd, bits = np.arange(signals.shape[1]) % 2, options["spectral_subtraction_bits"]
    fresh, kept = (
        np.where(is_odd, options[f"alternate_{name}"], options[name]).astype(np.uint64)
        for name in ("smoothing", "one_minus_smoothing")
    )
    signals, noise = signals.astype(np.uint64), noise.astype(np.uint64)
    raised, estimates = signals << options["smoothing_bits"] & _WORD, []
    for frame in raised:
        noise = (frame * fresh + noise * kept) >> bits & _WORD
        estimates.append(noise := np.minimum(noise, frame) if options["clamping"] else noise)
    rest = (raised - np.minimum(estimates, raised)) >> options["smoothing_bits"]
    least = signals * options["min_signal_remaining"] >> bits & _WORD
    return np.maximum(rest, least).astype(np.int64), np.array(estimates, np.int64)


def normalise(signals: Array, noise: Array, table: Array, shift: int) -> Array:
    """Per-channel amplitude normalisation, with a table of gains over the noise."""
    octave = bit_length(np.maximum(noise, 2))
    start, slope, bend = (table[4 * octave - 6 + n] for n in range(3))
    along = (noise << 11 >> octave) % 1024
    rise = (((bend * along >> 5) + slope * 32) * along + 2**14).astype(np.int32) >> 15
    gain = np.where(noise <= 2, table[np.minimum(noise, 2)], int16(rise + start)) & _WORD
    ratio = (signals.astype(np.uint64) * gain.astype(np.uint64) >> shift & _WORD).astype(np.int64)
    return np.where(ratio < 2**13, np.minimum(ratio, 2**13) ** 2 >> 20, (ratio >> 6) - 64)


def scaled_log(values: Array, scale: int) -> Array:
    whole = bit_length(np.maximum(values, 1)) - 1
    fraction = (values << 16 >> whole) % 2**16
    segment, rest = np.divmod(fraction, 512)
    before, after = _LOG2_STEPS[segment], _LOG2_STEPS[segment + 1]
    binary = (whole << 16) + fraction + before + ((after - before) * rest >> 16)
    natural = (binary * 45426 + 2**15) >> 16
    return np.where(values > 1, ((natural * scale + 2**15) & _WORD) >> 16, 0)

"""Mel features in float32, on whole arrays. Each operation rounds where the device's does."""

from functools import reduce
from math import cos, exp, log, pi, sqrt

import numpy as np

from dse.oracle.fixed_sound import Array, Complex
from dse_base.sound import Mel

_single = np.float32


def _unit(angles: Array) -> Complex:
    return np.cos(angles).astype(_single), np.sin(angles).astype(_single)


def _product(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def _sum(a: Complex, b: Complex) -> Complex:
    return a[0] + b[0], a[1] + b[1]


def _difference(a: Complex, b: Complex) -> Complex:
    return a[0] - b[0], a[1] - b[1]


def _small_dft(x: list[Complex]) -> list[Complex]:
    if len(x) == 2:
        return [_sum(*x), _difference(*x)]
    if len(x) == 4:
        (a, b), (c, d) = _small_dft(x[::2]), _small_dft(x[1::2])
        return [_sum(a, c), _sum(b, (d[1], -d[0])), _difference(a, c), _sum(b, (-d[1], d[0]))]
    size = len(x)
    roots = list(zip(*_unit(-2 * np.pi * np.arange(size) / size), strict=True))
    turned = ([_product(x[n], roots[n * k % size]) for n in range(1, size)] for k in range(1, size))
    return [reduce(_sum, terms, x[0]) for terms in (x[1:], *turned)]


def _fft(real: Array, imaginary: Array, whole: int) -> Complex:
    if (size := real.shape[-1]) == 1:
        return real, imaginary
    radix = next(radix for radix in (4, 2, 3, 5, 7) if size % radix == 0)
    stacked = (np.moveaxis(x.reshape(*x.shape[:-1], -1, radix), -1, 0) for x in (real, imaginary))
    parts = list(zip(*_fft(next(stacked), next(stacked), whole), strict=True))
    if size > radix:
        steps = np.arange(size // radix) * (whole // size)
        for n in range(1, radix):
            parts[n] = _product(parts[n], _unit(-2 * np.pi * (steps * n) / whole))
    real, imaginary = (np.concatenate(each, -1) for each in zip(*_small_dft(parts), strict=True))
    return real, imaginary


def _powers(frames: Array) -> Array:
    """Returns four times the power in each bin."""
    half = frames.shape[1] // 2
    real, imaginary = _fft(frames[:, ::2], frames[:, 1::2], half)
    low = np.arange(1, half // 2 + 1)
    a, b = (real[:, low], imaginary[:, low]), (real[:, half - low], -imaginary[:, half - low])
    even, odd = _sum(a, b), _product(_difference(a, b), _unit(-np.pi * (low / half + 0.5)))
    powers = np.empty((len(frames), half + 1), _single)
    for place, sign in ((0, 1), (half, -1)):
        powers[:, place] = np.square(2 * (real[:, 0] + sign * imaginary[:, 0]))
    for places, (x, y) in ((low, _sum(even, odd)), (half - low, _difference(even, odd))):
        powers[:, places] = x * x + y * y
    return powers


def _log(values: Array) -> Array:
    """It is the series of 2 atanh((m − 1) / (m + 1)), with m near 1."""
    fraction, exponent = np.frexp(values)
    is_low = fraction < _single(sqrt(0.5))
    near_one, exponent = np.where(is_low, 2 * fraction, fraction), exponent - is_low
    ratio = (near_one - 1) / (near_one + 1)
    series = _single(0.2857143)
    for coefficient in (0.4, 0.6666667, 2):
        series = _single(coefficient) + ratio * ratio * series
    return np.asarray(exponent.astype(_single) * _single(0.6931472) + ratio * series)


def _in_order(values: Array, weights: Array) -> Array:
    """Returns a matrix product whose terms are added first to last."""
    sums = np.zeros((len(values), len(weights)), _single)
    for place in np.flatnonzero(weights.any(axis=0)):
        sums += values[:, place, None] * weights[:, place]
    return sums


class FloatingPoint:
    def __init__(self, parameters: Mel) -> None:
        self._parameters, size = parameters, parameters.window
        level = {"hann": 0.5, "hamming": 0.54, "rectangular": 1}[parameters.window_shape]
        period = size if parameters.periodic else size - 1
        shares = [level - round(1 - level, 2) * cos(2 * pi * (n / period)) for n in range(size)]
        self._window = (np.array(shares) / 2**15).astype(_single)
        self._bank = self._filters()

    def bands(self, frames: Array) -> Array:
        """With pre-emphasis, each frame begins with at least one sample before its window."""
        own, samples = self._parameters, frames.astype(_single)
        if own.preemphasis:
            samples = samples[:, 1:] - samples[:, :-1] * _single(own.preemphasis)
        windowed = samples[:, -own.window :] * self._window
        powers = _powers(np.pad(windowed, [(0, 0), (0, own.fft_length - own.window)]))
        return _in_order(np.sqrt(powers) if own.power == 1 else powers, self._bank)

    def features(self, bands: Array) -> Array:
        own, values = self._parameters, bands
        if own.log != "none":
            values = _log(np.maximum(bands + _single(own.offset), _single(own.floor)))
            values = values * _single(10 / log(10) if own.log == "db" else 1)
        if own.mfcc:
            values = _in_order(
                values, np.array([self._cosines(k) for k in range(own.mfcc)], _single)
            )
        values = values * _single(own.multiply) + _single(own.add)
        return values.clip(_single(own.clip[0]), _single(own.clip[1])) if own.clip else values

    def _cosines(self, order: int) -> Array:
        own, count = self._parameters, self._parameters.channels
        scale = sqrt((1 if own.dct == "ortho" and not order else 2) / count)
        waves = np.round([cos(pi * order * (n + 0.5) / count) for n in range(count)], 12)
        return np.asarray(waves * (2 if own.dct == "plain" else scale))

    def _filters(self) -> Array:
        own = self._parameters
        low, high = self._mel(own.low_hz), self._mel(own.high_hz)
        mels = [low + (high - low) * n / (own.channels + 1) for n in range(own.channels + 2)]
        hertz = list(map(self._hertz, mels))
        bins = [n * own.sample_rate / own.fft_length for n in range(own.fft_length // 2 + 1)]
        places, corners = (
            ([*map(self._mel, bins)], mels) if own.triangles == "mel" else (bins, hertz)
        )
        rows = []
        for band in range(own.channels):
            heights = np.rint(np.interp(places, corners[band : band + 3], [0, 2**20, 0])) / 2**20
            area = 2 / (hertz[band + 2] - hertz[band]) if own.norm == "slaney" else 1
            rows.append(heights * area * own.gain / 2**own.power)
        return np.array(rows, _single)

    def _mel(self, hertz: float) -> float:
        if self._parameters.mel_scale == "htk":
            return 1127 * log(1 + hertz / 700)
        return 3 * hertz / 200 if hertz < 1000 else 15 + 27 * log(hertz / 1000, 6.4)

    def _hertz(self, mel: float) -> float:
        if self._parameters.mel_scale == "htk":
            return 700 * (exp(mel / 1127) - 1)
        return 200 * mel / 3 if mel < 15 else float(1000 * 6.4 ** ((mel - 15) / 27))

"""TFLite Micro's microfrontend, from its parameters. It shares no table with the generator."""

from math import cos, floor, pi

import numpy as np

from dse.oracle import fixed_sound
from dse.oracle.fixed_sound import Array
from dse_base.sound import Microfrontend
from dse_base.sound.logarithm import log1p

_single = np.float32
_ONE = 1 << 12


def _mel(hertz: np.float32) -> np.float32:
    return _single(log1p(hertz / _single(700))) * _single(1127)


class FixedPoint:
    def __init__(self, parameters: Microfrontend) -> None:
        self._parameters, size = parameters, parameters.window
        self._correction = parameters.least_fft.bit_length() - 7
        step = _single(2 * pi) / _single(size)
        shares = (0.5 - 0.5 * _single(cos(step * _single(n + 0.5))) for n in range(size))
        self._window = np.array([floor(share * _ONE + 0.5) for share in shares])
        self._bank = self._filters()
        self._gains = self._gain_table() if parameters.pcan else np.zeros(0)
        self.noise = np.zeros(parameters.channels, np.int64)

    def bands(self, frames: Array) -> Array:
        windowed = fixed_sound.int16(frames.astype(np.int64) * self._window >> 12)
        largest = fixed_sound.int16(np.abs(windowed)).max(axis=1, keepdims=True, initial=0)
        bits = 15 - fixed_sound.bit_length(largest)
        real, imaginary = fixed_sound.real_fft(windowed << bits, self._parameters.least_fft)
        return np.asarray(fixed_sound.rounded_roots((real**2 + imaginary**2) @ self._bank) >> bits)

    def levels(self, bands: Array) -> Array:
        """Each call goes on from the noise that the last one left."""
        own = self._parameters
        options = {
            "smoothing_bits": own.smoothing_bits,
            "spectral_subtraction_bits": 14,
            "clamping": 0,
        }
        options["min_signal_remaining"] = int(_single(own.min_signal_remaining) * 2**14)
        for prefix, share in (("", own.even_smoothing), ("alternate_", own.odd_smoothing)):
            fresh = options[f"{prefix}smoothing"] = int(_single(share) * 2**14)
            options[f"{prefix}one_minus_smoothing"] = 2**14 - fresh
        levels, noise = fixed_sound.subtract_noise(bands, self.noise, options)
        self.noise = noise[-1]
        if own.pcan:
            shift = own.gain_bits - self._correction - 12
            levels = fixed_sound.normalise(levels, noise, self._gains, shift)
        if own.log:
            corrected = (levels << 16 + self._correction >> 16) % 2**32
            levels = fixed_sound.scaled_log(corrected, 1 << own.scale_shift)
        return np.minimum(levels, 2**16 - 1)

    def _filters(self) -> Array:
        """Returns a column of weights for each band."""
        own, bins = self._parameters, self._parameters.least_fft // 2 + 1
        below, spacing = _mel(_single(own.low_hz)), _single(0.5 * own.sample_rate / (bins - 1))
        lowest, step = below, (_mel(_single(own.high_hz)) - below) / _single(own.channels + 1)
        weights = np.zeros((bins, own.channels + 2), np.int64)
        place = int(1.5 + _single(own.low_hz) / spacing)
        for band in range(own.channels + 1):
            centre = lowest + step * _single(band + 1)
            while place < bins and (mel := _mel(_single(place) * spacing)) <= centre:
                share = (centre - mel) / (centre - below)
                weights[place, band : band + 2] = [
                    floor(s * _ONE + 0.5) for s in (share, 1 - share)
                ]
                place += 1
            below = centre
        return weights[:, 1:-1]

    def _gain_table(self) -> Array:
        own, starts = self._parameters, 2 ** np.arange(1, 32)
        unit = _single(2 ** (own.smoothing_bits - self._correction))

        def gains(noise: Array) -> Array:
            base = noise.astype(_single) / unit + _single(own.pcan_offset)
            falling = (base.astype(np.float64) ** -float(_single(own.pcan_strength))).astype(
                _single
            )
            return np.asarray(
                np.minimum(falling * _single(2**own.gain_bits) + _single(0.5), 32767), int
            )

        first, middle, last = map(
            gains, (starts, starts * 3 // 2, np.minimum(2 * starts, 2**32 - 1))
        )
        slope = 4 * middle - 3 * first - last
        curves = np.column_stack([first, slope, last - first - slope, 0 * first])
        return fixed_sound.int16(np.append(gains(np.arange(2)), curves))

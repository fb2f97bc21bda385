"""Mel bands, their logarithms and MFCCs, in float32.

Each product is rounded on its own, so every core and compiler gives the same bytes.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from codegen.cost import Effort, Traffic
from codegen.cost.operations import ALU, CALL, FLOAT, LOAD, LOOP, STORE
from codegen.dtype import QUANTIZED, DType
from codegen.graph import Array
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signal.history import advancing
from codegen.kernels.signal.microfrontend import FrontEndKernel
from codegen.kernels.signal.transform import Transform
from codegen.kernels.signature import takes
from codegen.operators.sound import MelBands, MelFeatures
from dse_base.sound import Mel

_FULL_SCALE = 32768
_WINDOWS = {"hann": (0.5, 0.5), "hamming": (0.54, 0.46), "rectangular": (1, 0)}
# Slaney's scale is linear up to this frequency, at which it is 15.
_KNEE_HZ, _LOG_STEP = 1000, np.log(6.4) / 27
_BUTTERFLY_FLOATS = {2: 4, 3: 20, 4: 16, 5: 64, 7: 132}


class Bank(NamedTuple):
    firsts: Array
    counts: Array
    weights: Array


def _mels(front_end: Mel, hertz: Array) -> Array:
    if front_end.mel_scale == "htk":
        return np.asarray(np.log1p(hertz / 700))
    above = 15 + np.log(np.maximum(hertz, _KNEE_HZ) / _KNEE_HZ) / _LOG_STEP
    return np.asarray(np.where(hertz < _KNEE_HZ, hertz * 15 / _KNEE_HZ, above))


def _hertz(front_end: Mel, mels: Array) -> Array:
    if front_end.mel_scale == "htk":
        return np.asarray(700 * np.expm1(mels))
    above = _KNEE_HZ * np.exp((mels - 15) * _LOG_STEP)
    return np.asarray(np.where(mels < 15, mels * _KNEE_HZ / 15, above))


def bank_of(front_end: Mel) -> Bank:
    """The weights also undo the factor of two that the FFT leaves in each bin."""
    ends = _mels(front_end, np.array([front_end.low_hz, front_end.high_hz], np.float64))
    edges = np.linspace(ends[0], ends[1], front_end.channels + 2)[:, None]
    in_hertz, length = _hertz(front_end, edges), front_end.fft_length
    bins = np.arange(length // 2 + 1) * front_end.sample_rate / length
    bins, edges = (
        (_mels(front_end, bins), edges) if front_end.triangles == "mel" else (bins, in_hertz)
    )
    rising, falling = (
        (bins - edges[:-2]) / np.diff(edges[:-1], axis=0),
        (edges[2:] - bins) / np.diff(edges[1:], axis=0),
    )
    heights = np.minimum(rising, falling)
    # On a grid, rounding in an edge cannot decide whether a bin belongs to a band.
    heights = np.round(heights.clip(0) * 2**20) / 2**20
    if front_end.norm == "slaney":
        heights *= 2 / (in_hertz[2:] - in_hertz[:-2])
    scaled = (heights * front_end.gain / 2**front_end.power).astype(np.float32)
    inside = heights > 0
    return Bank(inside.argmax(axis=1), inside.sum(axis=1), np.append(scaled[inside], np.float32(0)))


class Bands(FrontEndKernel[MelBands]):
    template = "signal/mel_bands.c.j2"
    types = takes(DType.INT16, gives=DType.FLOAT32)

    @property
    def frames(self) -> int:
        return self.layer.input.size // self.op.front_end.hop

    @cached_property
    def transform(self) -> Transform:
        return Transform(self.op.front_end.fft_length)

    @cached_property
    def bank(self) -> Bank:
        return bank_of(self.op.front_end)

    @property
    def bins(self) -> int:
        """How many the bands reach."""
        return int((self.bank.firsts + self.bank.counts).max())

    @property
    def window(self) -> Array:
        front_end = self.op.front_end
        level, swing = _WINDOWS[front_end.window_shape]
        turns = np.arange(front_end.window) / (front_end.window - (not front_end.periodic))
        weights = (level - swing * np.cos(2 * np.pi * turns)) / _FULL_SCALE
        return np.pad(weights, (0, weights.size % 2)).astype(np.float32)

    @staticmethod
    def unit_roots(radix: int) -> list[list[float]]:
        return list(Transform.floats(-2 * np.pi * np.arange(radix) / radix).tolist())

    @property
    def scratch_bytes(self) -> int:
        return 8 * (self.transform.points + 1)

    @property
    def effort(self) -> Effort:
        front_end, plan, weights = self.op.front_end, self.transform, self.bank.weights.size
        real = FLOAT * (0.6 if self.target.has_fpu else 1)
        sample = (4 if front_end.preemphasis else 2) * real + 2.3 * LOAD + STORE + 0.5 * LOOP + ALU
        frame = advancing(self.layer.inputs[1].size, front_end.hop) + front_end.window * sample
        for radix, span, _ in plan.passes:
            twiddles = (radix - 1) * (6 * real + 2 * LOAD) * (span > 1)
            moves = 2 * radix * (0.7 * LOAD + STORE) + LOOP + 2 * ALU
            frame += plan.points // radix * (_BUTTERFLY_FLOATS[radix] * real + twiddles + moves)
        frame += plan.points // 2 * (20 * real + 5 * LOAD + 2 * STORE + LOOP + 2 * ALU)
        frame += weights * (2 * real + 1.6 * LOAD + LOOP)
        if front_end.power == 1:
            root = 8 * FLOAT if self.target.has_fpu else 25 * (7 * ALU + LOOP)
            frame += self.bins * (root + LOAD + STORE + LOOP)
        tables = 4 * (front_end.window + weights + 2 * plan.twiddles) + 2 * plan.points
        code = 700 + 300 * len(plan.passes)
        constants = [Traffic(tables, self.frames, self.frames)]
        return Effort(self.frames * frame, tables + code, constants=constants)


class Features(FrontEndKernel[MelFeatures]):
    template = "signal/mel_features.c.j2"
    types = takes(DType.FLOAT32, gives=QUANTIZED)

    @property
    def log_factor(self) -> float:
        return float(10 / np.log(10)) if self.op.front_end.log == "db" else 1.0

    @property
    def cosines(self) -> Array:
        front_end = self.op.front_end
        bands, orders = front_end.channels, np.arange(front_end.mfcc or 0)[:, None]
        scale = {
            "plain": 2,
            "tensorflow": np.sqrt(2 / bands),
            "ortho": np.sqrt(np.where(orders, 2, 1) / bands),
        }[front_end.dct]
        cosines = np.cos(np.pi * orders * (2 * np.arange(bands) + 1) / (2 * bands))
        return np.asarray(np.round(cosines, 12) * scale, np.float32)

    @property
    def scratch_bytes(self) -> int:
        return 4 * self.op.front_end.channels

    @property
    def effort(self) -> Effort:
        front_end, source, cosines = self.op.front_end, self.layer.input, self.cosines
        frames, logs = source.size // front_end.channels, front_end.log != "none"
        work = source.size * (logs * (20 * FLOAT + 12 * ALU) + LOAD + STORE + LOOP)
        work += frames * cosines.size * (FLOAT + 2 * LOAD + LOOP)
        work += self.layer.output.size * (16 * FLOAT + 6 * ALU + LOAD + STORE + LOOP)
        constants = [Traffic(cosines.nbytes, frames, 1)]
        return Effort(work + CALL, cosines.nbytes + 400, constants=constants)


register(MelBands, PORTABLE, Bands)
register(MelFeatures, PORTABLE, Features)

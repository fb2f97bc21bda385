"""Rounds weights to int4 so that a layer's outputs, and not its weights, change the least.

Taps are rounded one after the other, and those still open make up for each error as far as their
inputs are correlated with it (GPTQ: Frantar and others, 2022). The bias takes up the mean error.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from codegen.graph import Array
from dse.compress.candidates import Candidate, Rounded
from dse.compress.moments import Moments

_LOWEST, _HIGHEST = -8, 7
# Steps to try, as shares of the one that clips no weight.
_STEP_SHARES = np.linspace(1.05, 0.5, 12)
_SHARED_STEP_SHARES = np.geomspace(1.05, 0.15, 16)
# Of the mean variance. It keeps a tap that calibration never stirred from taking up errors freely.
_DAMPING = 0.01
_SWEEPS = 2
_PANEL_TAPS = 32


def round_to_int4(candidate: Candidate, moments: Moments) -> Rounded:
    weights = candidate.weights
    blocks = [
        _Block.of(weights, taps, covariance)
        for taps, covariance in zip(moments.blocks, moments.covariances(), strict=True)
    ]
    steps = _best_steps(candidate, blocks)
    codes = np.zeros(weights.shape)
    for block in blocks:
        found = block.improved(block.rounded(steps), steps)
        np.put_along_axis(codes, block.taps[:, None], found, axis=-1)
    mean_error = ((weights - codes * steps[..., None]) * moments.mean[:, None]).sum(axis=-1)
    # No step is finer than its int8 one, so even a nearly dead filter's huge bias does not grow.
    bias = np.clip(np.rint((candidate.bias + mean_error) / steps), -(2**31) + 1, 2**31 - 1)
    return Rounded(candidate, codes.astype(np.int8), steps, bias.astype(np.int32))


def _best_steps(candidate: Candidate, blocks: list["_Block"]) -> Array:
    """Each filter's, by the error that is left after rounding with it."""
    weights, finest, shares = candidate.weights, candidate.steps, _STEP_SHARES
    widest = np.maximum(weights.max(axis=-1) / _HIGHEST, weights.min(axis=-1) / _LOWEST)
    if candidate.shares_one_step:
        widest, finest = np.full_like(widest, widest.max()), np.full_like(finest, finest.max())
        shares = _SHARED_STEP_SHARES
    # The file holds float32.
    tried = np.stack([np.maximum(widest * share, finest) for share in shares])
    tried = tried.astype(np.float32).astype(np.float64)
    errors = np.stack([sum(b.error(b.rounded(steps), steps) for b in blocks) for steps in tried])
    if candidate.shares_one_step:
        return np.asarray(tried[errors.sum(axis=(1, 2)).argmin()])
    return np.asarray(np.take_along_axis(tried, errors.argmin(axis=0)[None], axis=0)[0])


@dataclass(frozen=True, eq=False)
class _Block:
    """Some taps of every filter, those whose input varies most coming first."""

    taps: Array
    weights: Array
    covariance: Array
    shares: Array
    """How much of a tap's error each later tap takes up."""

    @classmethod
    def of(cls, weights: Array, taps: Array, covariance: Array) -> Self:
        # A tap that no filter uses has to stay zero, or the compiler could not prune its channel.
        used = np.asarray(weights[..., taps].any(axis=1))
        covariance = covariance * used[:, :, None] * used[:, None]
        variance = np.diagonal(covariance, axis1=1, axis2=2)
        order = np.argsort(-variance, axis=-1, kind="stable")
        groups = np.arange(len(order))[:, None, None]
        damping = _DAMPING * variance.mean(axis=-1).reshape(-1, 1, 1) + 1e-6
        covariance = covariance[groups, order[:, :, None], order[:, None]]
        covariance += damping * np.eye(len(taps))
        factor = np.linalg.cholesky(np.linalg.inv(covariance), upper=True)
        shares = factor / np.diagonal(factor, axis1=1, axis2=2)[..., None]
        ordered = np.take_along_axis(weights, taps[order][:, None], axis=-1)
        return cls(taps[order], ordered, covariance, shares)

    def rounded(self, steps: Array) -> Array:
        wanted = self.weights / steps[..., None]
        codes, errors = np.empty_like(wanted), np.empty_like(wanted)
        # Errors pass from panel to panel in one matrix product.
        for start in range(0, wanted.shape[-1], _PANEL_TAPS):
            end = min(start + _PANEL_TAPS, wanted.shape[-1])
            panel = wanted[..., start:end] - errors[..., :start] @ self.shares[:, :start, start:end]
            for place, tap in enumerate(range(start, end)):
                codes[..., tap] = _nearest(panel[..., place])
                errors[..., tap] = panel[..., place] - codes[..., tap]
                panel[..., place:] -= errors[..., tap, None] * self.shares[:, None, tap, tap:end]
        return codes

    def improved(self, codes: Array, steps: Array) -> Array:
        """Each tap in turn takes its best value, given those that the others now have."""
        wanted = self.weights / steps[..., None]
        errors = wanted - codes
        for tap in list(range(wanted.shape[-1])) * _SWEEPS:
            row = self.covariance[:, tap]
            pull = (errors @ row[..., None])[..., 0] / row[:, tap, None]
            codes[..., tap] = _nearest(codes[..., tap] + pull)
            errors[..., tap] = wanted[..., tap] - codes[..., tap]
        return codes

    def error(self, codes: Array, steps: Array) -> Array:
        """The variance that rounding adds to each filter's sum."""
        errors = self.weights - codes * steps[..., None]
        return np.asarray((errors @ self.covariance * errors).sum(axis=-1))


def _nearest(values: Array) -> Array:
    return np.asarray(np.rint(values).clip(_LOWEST, _HIGHEST))

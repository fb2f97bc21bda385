"""How far the cost model is off on this board, learnt from each trial's per-layer times.

A Gaussian process over log(measured / predicted). Two kernels are alike in as far as they share a
family, a variant, a layer, a mode and a setting, so one timed layer also says something about every
other layer with that variant, and about the same layer under other flags or on another board. How
much each kind of likeness matters is fitted too: where the cost model is right, doubt fades fast.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dse.search_spaces.draft import Kernel

Array = NDArray[np.float64]

_FIELDS = ("setting", *Kernel._fields)
# The fields that two kernels must share for an effect to act on both, and its prior deviation.
_EFFECTS = {
    (): 0.3,
    ("setting",): 0.15,
    ("family",): 0.15,
    ("family", "variant"): 0.15,
    ("family", "variant", "mode"): 0.08,
    ("setting", "family", "variant"): 0.05,
    ("layer",): 0.1,
    ("layer", "variant"): 0.1,
    ("layer", "variant", "mode"): 0.05,
    ("setting", "layer", "variant", "mode"): 0.03,
}
_NOISE = 0.01  # the same kernel in another stream or patch count
_PRIOR_WEIGHT = 2.0  # how many observed effects the prior deviations count for
_FIRST_FIT_STEPS = 4  # each later fit takes one step more, from where the last one ended


class Corrections:
    """A setting names a board, its timing kind, its clock, the compiler flags and the region."""

    def __init__(self) -> None:
        self._sums: dict[tuple[str, Kernel], tuple[float, int]] = {}
        self._codes: dict[object, int] = {}
        self._prior = np.square(list(_EFFECTS.values()))
        self._variances = self._next_variances = self._prior
        self._rows = np.zeros((0, len(_FIELDS)), dtype=np.int64)
        self._inverse: Array = np.zeros((0, 0))
        self._weights: Array = np.zeros(0)
        self._estimates: dict[tuple[str, Kernel], tuple[float, float]] = {}
        self._trials = self._fitted_trials = 0

    def observe(
        self, setting: str, kernels: Sequence[Kernel], predicted: Array, measured: Sequence[float]
    ) -> None:
        for kernel, expected, found in zip(kernels, predicted, measured, strict=True):
            if expected > 0 and found > 0:
                total, count = self._sums.get((setting, kernel), (0.0, 0))
                self._sums[setting, kernel] = total + np.log(found / expected), count + 1
        self._trials += 1

    def factors(self, setting: str, kernels: Sequence[Kernel], optimism: float = 0) -> Array:
        """Factors on the predicted cycles, lowered by `optimism` standard deviations."""
        # Fitting is cubic, and late trials teach little: refit as the evidence grows by 5%.
        if self._trials > self._fitted_trials * 1.05:
            self._fit()
        if new := [kernel for kernel in kernels if (setting, kernel) not in self._estimates]:
            self._estimate(setting, new)
        estimates = np.array([self._estimates[setting, kernel] for kernel in kernels]).reshape(
            -1, 2
        )
        return np.asarray(np.exp(estimates[:, 0] - optimism * estimates[:, 1]))

    def _fit(self) -> None:
        self._fitted_trials = self._trials
        self._estimates.clear()
        if not self._sums:
            return
        self._rows = self._encode(list(self._sums))
        ratios = np.array([total / count for total, count in self._sums.values()])
        alike = _likeness(self._rows, self._rows)
        for _ in range(1 if len(self._weights) else _FIRST_FIT_STEPS):
            self._variances = variances = self._next_variances
            covariance = self._covariance(alike) + _NOISE**2 * np.eye(len(ratios))
            self._inverse = np.asarray(np.linalg.inv(covariance), dtype=np.float64)
            self._weights = weights = self._inverse @ ratios
            # MacKay's update: squared effects over their degrees of freedom.
            outer = np.outer(weights, weights)
            squares = variances**2 * [outer[mask].sum() for mask in alike]
            freedom = variances * [self._inverse[mask].sum() for mask in alike]
            self._next_variances = (squares + _PRIOR_WEIGHT * self._prior) / (
                freedom + _PRIOR_WEIGHT
            )

    def _estimate(self, setting: str, kernels: Sequence[Kernel]) -> None:
        keys = [(setting, kernel) for kernel in kernels]
        cross = self._covariance(_likeness(self._encode(keys), self._rows))
        variance = self._variances.sum() - ((cross @ self._inverse) * cross).sum(axis=1)
        deviations = np.sqrt(np.clip(variance, 0, None))
        means = cross @ self._weights
        self._estimates |= dict(zip(keys, zip(means, deviations, strict=True), strict=True))

    def _covariance(self, alike: Sequence[NDArray[np.bool_]]) -> Array:
        return np.asarray(sum(v * mask for v, mask in zip(self._variances, alike, strict=True)))

    def _encode(self, keys: Sequence[tuple[str, Kernel]]) -> NDArray[np.int64]:
        codes = self._codes
        return np.array(
            [
                [codes.setdefault(v, len(codes)) for v in (setting, *kernel)]
                for setting, kernel in keys
            ]
        )


def _likeness(left: NDArray[np.int64], right: NDArray[np.int64]) -> list[NDArray[np.bool_]]:
    """Tells, for each effect, which pairs of rows it acts on alike."""
    equal = {field: left[:, [i]] == right[:, i] for i, field in enumerate(_FIELDS)}
    everything = np.ones((len(left), len(right)), dtype=np.bool_)
    return [np.logical_and.reduce([everything, *(equal[f] for f in fields)]) for fields in _EFFECTS]

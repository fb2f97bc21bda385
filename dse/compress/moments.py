"""The mean and the covariance of what each filter sees."""

from collections.abc import Sequence

import numpy as np

from codegen.graph import Array
from codegen.operators.window import windows
from dse.compress.candidates import Candidate

# Neighbouring windows say much the same, so a sample gives this many at the most.
_WINDOWS = 144
# Taps are taken to be independent from one block to the next, which keeps time and memory linear.
_BLOCK_TAPS = 1024


class Moments:
    """The moments of one layer's input in its own steps, less the zero point.

    The first axis is the group.
    """

    def __init__(self, candidate: Candidate, seed: int) -> None:
        self._layer, self._random = candidate.layer, np.random.default_rng([seed, candidate.index])
        groups, _, taps = candidate.weights.shape
        self.blocks = np.array_split(np.arange(taps), -(-taps // _BLOCK_TAPS))
        self._count = 0
        self._sums = np.zeros((groups, taps))
        self._products = [np.zeros((groups, len(block), len(block))) for block in self.blocks]

    def add(self, tensors: Sequence[Array]) -> None:
        seen = np.concatenate([self._windows(tensor) for tensor in tensors], axis=1)
        self._count += seen.shape[1]
        self._sums += seen.sum(axis=1)
        for block, products in zip(self.blocks, self._products, strict=True):
            part = seen[..., block[0] : block[-1] + 1].astype(np.float64)
            products += part.mT @ part

    @property
    def mean(self) -> Array:
        return self._sums / self._count

    def covariances(self) -> list[Array]:
        """Returns one for each block.

        With few windows for its taps, correlations are trusted less.
        """
        covariances = []
        for block, products in zip(self.blocks, self._products, strict=True):
            mean, taps = self.mean[:, block], len(block)
            trust = self._count / (self._count + taps / 4)
            covariance = products / self._count - mean[:, :, None] * mean[:, None]
            covariances.append(covariance * (trust + (1 - trust) * np.eye(taps)))
        return covariances

    def _windows(self, tensor: Array) -> Array:
        """Returns them as [group, window, tap]."""
        layer, op = self._layer, self._layer.op
        images = tensor.reshape(op.batches, -1, *layer.input.geometry[1:]).astype(np.int16)
        sizes = layer.output.rows // op.batches, layer.output.columns
        share = _WINDOWS / (sizes[0] * sizes[1])
        share = max(share**0.5 if min(sizes) > 1 else share, 1 / max(sizes))
        places = [
            self._random.permutation(size)[: int(np.ceil(size * share)), None] * slide.stride
            + np.arange(slide.kernel) * slide.dilation
            - slide.pad
            for size, slide in zip(sizes, (op.rows, op.columns), strict=True)
        ]
        seen = windows(images - op.input_zero_point, places, 0)
        seen = seen.reshape(*seen.shape[:-1], op.groups, -1).transpose(5, 0, 1, 3, 2, 4, 6)
        return seen.reshape(op.groups, -1, op.weights[0].size)

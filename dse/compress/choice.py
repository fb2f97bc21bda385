"""Which rung of the ladder meets a limit. No held-out sample has a say."""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import closing
from functools import cache

import numpy as np

import codegen
from codegen.graph import Array
from dse.compress.compressor import Compressor
from dse.compress.recipe import Recipe
from dse.compress.statistics import Z_95, Loss, Share
from dse.errors import NoResultError

Planner = Callable[[Recipe, int | None], codegen.Plan]
"""The fastest plan within so much flash. Raises NoFitError."""

# The last bytes of code cost many times the cycles, and another int4 layer costs hardly any.
TOLERATED_SLOWDOWN = 1.25
_CHOOSING_MACS = 5e10
_SHARPNESSES = np.geomspace(0.002, 4, 64)


def within_flash(compressor: Compressor, max_flash: int, plan: Planner) -> Recipe:
    """The least harmful recipe that fits at about the original's speed; failing that, at any."""
    brisk_cycles = TOLERATED_SLOWDOWN * plan(Recipe(), None).cycles

    @cache
    def cycles(recipe: Recipe) -> float:
        try:
            return plan(recipe, max_flash).cycles
        except codegen.NoFitError:
            return np.inf

    if cycles(Recipe()) <= brisk_cycles:
        return Recipe()
    recipes = [rung.recipe for rung in compressor.ladder]
    if cycles(recipes[-1]) == np.inf:
        _refuse(recipes[-1], max_flash, plan)
    # With every layer at int4 the code has the most room, and is as fast as it can get.
    for allowed in (brisk_cycles, TOLERATED_SLOWDOWN * cycles(recipes[-1])):
        place = bisect_left(recipes, True, key=lambda recipe: cycles(recipe) <= allowed)
        if place < len(recipes):
            return recipes[place]
    return recipes[-1]


def within_loss(compressor: Compressor, max_points: float) -> Recipe:
    """The smallest recipe that is expected to lose no more, and does not on the choosing samples.

    Counted on some hundred samples, a loss is uncertain by a point, and the best of many counts
    is a lucky one. The expectation is far steadier, so it leads and the count only checks.
    """
    recipes = [rung.recipe for rung in compressor.ladder]
    part = compressor.split.choosing.first(compressor.affordable(_CHOOSING_MACS))
    with closing(compressor.estimator):
        outputs, (logits, *_) = compressor.estimate(Recipe(), part)
        before, labels = compressor.classes(outputs), part.labels
        chances = None if labels is None else _chances(logits, labels, before)

        @cache
        def losses(recipe: Recipe) -> tuple[float, float]:
            """Returns the loss as expected, and as counted."""
            if recipe.is_original:
                return 0, 0
            after = compressor.classes(compressor.estimate(recipe, part)[0])
            if labels is None:
                counted = Loss.at_most(Share.of(before == after))
            else:
                counted = Loss.between(before == labels, after == labels)
            if chances is None:
                return counted.points + counted.reach / Z_95, counted.points
            rows = np.arange(len(part))
            return 100 * (chances[rows, before] - chances[rows, after]).mean(), counted.points

        place = bisect_left(recipes, True, key=lambda recipe: losses(recipe)[0] > max_points) - 1
        stride = 1
        while max(losses(recipes[place])) > max_points:
            place, stride = max(place - stride, 0), 2 * stride
    return recipes[place]


def _chances(logits: Array, labels: Array, predicted: Array) -> Array | None:
    """Returns the chance that each class is a sample's label: the original's softmax, as sharp as
    the labels bear out.

    None where the model has no logit for each class.
    """
    if logits.shape[1] <= max(labels.max(), predicted.max(), 1):
        return None
    below_peak = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)

    def log_softmax(sharpness: float) -> Array:
        scaled = below_peak * sharpness
        return np.asarray(scaled - np.log(np.exp(scaled).sum(axis=1, keepdims=True)))

    rows = np.arange(len(labels))
    best = max(_SHARPNESSES, key=lambda sharpness: log_softmax(sharpness)[rows, labels].sum())
    return np.asarray(np.exp(log_softmax(best)))


def _refuse(smallest: Recipe, max_flash: int, plan: Planner) -> None:
    try:
        plan(smallest, max_flash)
    except codegen.NoFitError as error:
        done = "No layer can get int4 weights."
        if not smallest.is_original:
            done = "That is with int4 weights in every layer that takes them."
        raise NoResultError(f"{error} {done} Allow more flash, or train a smaller model.") from None

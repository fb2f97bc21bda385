"""`dse compress`: from a limit to a smaller model, and what it costs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import codegen
from dse.compress.choice import TOLERATED_SLOWDOWN, within_flash, within_loss
from dse.compress.compressor import Compressor, Score
from dse.compress.recipe import Recipe
from dse.compress.statistics import Loss
from dse.data import Dataset
from dse.errors import InputError, NoResultError
from dse_base.target import Target

# A loss that is known no better than to so many points either way says little.
_USEFUL_REACH = 2.0


@dataclass(frozen=True)
class Outcome:
    recipe: Recipe
    tflite: bytes
    plan: codegen.Plan
    """The fastest; for the result, within the flash that was asked for."""
    score: Score


@dataclass(frozen=True)
class Compression:
    before: Outcome
    after: Outcome
    compressor: Compressor
    too_few_samples: bool
    notes: tuple[str, ...]


def compress(
    model: bytes,
    dataset: Dataset,
    *,
    max_flash: int | None,
    max_loss: float | None,
    target: Target,
    max_sram: int | None = None,
    seed: int = 0,
    say: Callable[[str], None] = lambda _: None,
) -> Compression:
    """With `max_flash` the least is given up, and `max_loss`, in points, is only checked."""
    compressor = Compressor(model, dataset, seed, say)
    if max_loss is not None and not compressor.names_classes:
        raise InputError(
            f"The output {compressor.graph.outputs[0].name} is not one row of class scores, so the "
            "model has no accuracy to limit. Give --max-flash alone."
        )
    if compressor.doubt and max_loss is not None:
        raise InputError(f"{compressor.doubt} Or give the data without labels.")

    @cache
    def plan(recipe: Recipe, flash: int | None) -> codegen.Plan:
        if flash and not recipe.is_original:
            say(f"Planning {recipe.label} within {flash:,} bytes")
        graph = compressor.graph if recipe.is_original else codegen.load(compressor.apply(recipe))
        return codegen.plan(graph, max_sram=max_sram, max_flash=flash, target=target)

    if max_flash is None:
        assert max_loss is not None
        recipe = within_loss(compressor, max_loss)
    else:
        recipe = within_flash(compressor, max_flash, plan)
    before, after = (
        Outcome(each, compressor.apply(each), plan(each, flash), compressor.score(each))
        for each, flash in ((Recipe(), None), (recipe, max_flash))
    )
    loss = None if recipe.is_original else after.score.loss
    if loss and max_loss is not None:
        _check_loss(after, loss, max_loss, max_flash)
    too_few = _too_few(loss, after.score.samples, max_loss) if loss else None
    notes = (
        *compressor.split.notes,
        compressor.doubt,
        _why_unchanged(compressor, max_flash) if recipe.is_original else None,
        too_few,
        _slowdown(before.plan, after.plan, max_flash),
    )
    return Compression(before, after, compressor, bool(too_few), tuple(filter(None, notes)))


def _check_loss(result: Outcome, loss: Loss, max_loss: float, max_flash: int | None) -> None:
    """To choose again would spoil the held-out samples, so a clear miss is the answer."""
    if (loss.interval[0] if max_flash is None else loss.points) <= max_loss:
        return
    chosen = f"The recipe chosen, {result.recipe.label},"
    cure = "Give more samples to choose on, or a lower limit."
    if max_flash is not None:
        chosen = f"The least that fits in {max_flash:,} bytes, {result.recipe.label},"
        cure = "Allow more flash, or more loss."
    what = "accuracy" if result.score.accuracy else "agreement"
    raise NoResultError(
        f"{chosen} loses {loss.points:.1f} points of {what} on the held-out samples "
        f"({loss.interval[0]:.1f} to {loss.interval[1]:.1f}), and {max_loss:g} are allowed. {cure}"
    )


def _too_few(loss: Loss, samples: int, max_loss: float | None) -> str | None:
    low, high = loss.interval
    if max_loss is not None and high > max_loss:
        over = f" The loss counted, {loss.points:.1f}, is over it." * (loss.points > max_loss)
        return (
            f"{samples:,} held-out samples are too few to tell whether the loss is within the "
            f"limit of {max_loss:g}: it may be up to {high:.1f} points.{over} Four times the "
            "samples halve the interval."
        )
    if max_loss is None and loss.reach > _USEFUL_REACH:
        return (
            f"{samples:,} held-out samples are too few to tell the loss: it lies between "
            f"{low:.1f} and {high:.1f} points. Four times the samples halve the interval."
        )
    return None


def _why_unchanged(compressor: Compressor, max_flash: int | None) -> str:
    if max_flash is not None:
        return "The model is unchanged: it fits as it is."
    if not compressor.candidates:
        return "The model is unchanged: it has no layer that int4 weights would make smaller."
    cure = "Allow more loss, or give more samples."
    if compressor.split.choosing.labels is None:
        cure = "With no labels every changed answer counts as lost: give labels, or allow more."
    return f"The model is unchanged: no recipe was found to stay within the limit. {cure}"


def _slowdown(before: codegen.Plan, after: codegen.Plan, max_flash: int | None) -> str | None:
    if after.cycles <= TOLERATED_SLOWDOWN * before.cycles:
        return None
    cure = "More flash would leave room for faster code."
    if max_flash is None:
        cure = "With --max-flash, only as many layers are changed as it takes."
    return f"It is predicted to take {after.cycles / before.cycles:.1f} times as long. {cure}"

"""Scores a model on labelled samples: the original and, if accuracy may be traded, its recipes."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from codegen.config import InputOptions
from codegen.importer.boundary import real_values
from dse import data, evaluation
from dse.compress import Compressor, Recipe
from dse.data.classes import names_a_class
from dse.errors import InputError
from dse.models.labelled import holds_codes
from dse.models.sources import Data, ModelSource
from dse.results.runs.records import ORIGINAL, Scored

_RECIPES = 5  # with the original. Each one divides the trials further

Say = Callable[[str], None]
Version = tuple[Scored, bytes]
"""A recipe's score, and the model that it made."""


class Scorer:
    """It works on this machine, with the device's exact arithmetic."""

    def __init__(
        self, model: ModelSource, given: Data, options: InputOptions, first: "Scorer | None" = None
    ) -> None:
        """`first` is the scorer of the study's first model, which this one must compare with."""
        self._model, self._options, self._first = model, options, first
        self._requantised = bool(
            first
            and first._codes_differ(model)
            and not options.front_end
            and holds_codes(given, model)
        )
        self._dataset = (
            first._samples_for(model)
            if first and self._requantised
            else evaluation.samples_of(model, given, options)
        )
        if (labels := self._dataset.labels) is None:
            raise InputError(
                "evaluation: the data has no labels, and accuracy needs them. Give an .npz with "
                "`labels`, a table with a label column, or a folder for each class."
            )
        if not names_a_class(model.graph.outputs[0]):
            raise InputError(
                "evaluation: the model's first output is not one row of class scores, so it has "
                "no accuracy. Leave `evaluation` and `accuracy` out."
            )
        if first and first._classes and self._classes not in (None, first._classes):
            raise InputError(
                f"evaluation: it has {self._classes} classes, and {first._model.name} has "
                f"{first._classes}, so their accuracies do not compare. List models of one task."
            )
        digest = hashlib.sha256(labels.astype("<i8").tobytes())
        for sample in self._dataset.samples:
            digest.update(b"".join(values.tobytes() for values in sample))
        self.digest = digest.hexdigest()[:16]

    @property
    def _classes(self) -> int | None:
        output = self._model.graph.outputs[0]
        return max(output.size, 2) if output.scale else None

    def _codes_differ(self, other: ModelSource) -> bool:
        """Whether the other model takes the same values as this one, in other codes."""
        own, others = self._model.graph.inputs, other.graph.inputs
        codes = [[(t.dtype, t.scale, t.zero_point) for t in each] for each in (own, others)]
        return [t.size for t in own] == [t.size for t in others] and codes[0] != codes[1]

    def _samples_for(self, other: ModelSource) -> data.Dataset:
        pairs = list(zip(self._model.graph.inputs, other.graph.inputs, strict=True))
        samples = [
            [
                data.quantize(real_values(own, codes), theirs.spec).reshape(-1, *theirs.shape[1:])
                for (own, theirs), codes in zip(pairs, sample, strict=True)
            ]
            for sample in self._dataset.samples
        ]
        return replace(self._dataset, samples=samples)

    def on_all_samples(self, say: Say) -> list[Version]:
        """Scores the original alone, as `dse evaluate` does."""
        self._introduce(say)
        return [(self._scored(self._dataset), self._model.data)]

    def keeping_back(self, share: float) -> Scored:
        """Scores the original on two parts of the samples, which are alike for every model."""
        whole = self._dataset
        assert whole.labels is not None
        order = np.random.default_rng(0).permutation(len(whole.labels))
        order = order[np.argsort(whole.labels[order], kind="stable")]  # so each class is shared out
        is_kept = np.diff(np.floor(np.arange(len(order) + 1) * share)) > 0
        if is_kept.all() or not is_kept.any():
            raise InputError("evaluation: there are too few samples to keep some back. Give more.")
        seen, kept = (self._scored(whole.part(order[each])) for each in (~is_kept, is_kept))
        return seen.model_copy(update={"kept_back": kept})

    def _scored(self, dataset: data.Dataset) -> Scored:
        result = evaluation.judge(self._model, dataset, self._options)
        if result.doubt or result.accuracy is None or result.interval is None:
            cause = result.doubt or "the labels are no classes. Leave `evaluation` out."
            raise InputError(f"evaluation: {cause}")
        return Scored(
            label=ORIGINAL,
            int4=(),
            model_sha256=self._model.sha256,
            accuracy=round(result.accuracy, 4),
            interval=result.interval,
            samples=result.samples,
            held_out=False,
        )

    def on_held_out_samples(self, lossy: bool, say: Say) -> Iterator[Version]:
        """Scores the original and then, if `lossy`, recipes that are made from other samples."""
        self._introduce(say)
        # Not the search's seed: that may change between resumes, and the held-out samples may not.
        compressor = Compressor(self._model.data, self._dataset, say=say)
        if compressor.doubt:
            raise InputError(f"evaluation: {compressor.doubt}")
        for note in compressor.split.notes[len(self._dataset.notes) :]:
            say(note)
        recipes = compressor.recipes(_RECIPES) if lossy else [Recipe()]
        if lossy and len(recipes) == 1:
            say(f"No layer of {self._model.name} gains from int4 weights, so it has no recipes.")
        labels: list[str] = []
        for recipe in recipes:
            twins = labels.count(recipe.label)
            labels.append(recipe.label)
            model, accuracy = compressor.apply(recipe), compressor.score(recipe).accuracy
            assert accuracy is not None
            scored = Scored(
                label=recipe.label + (f" ({twins + 1})" if twins else ""),
                int4=recipe.int4,
                model_sha256=hashlib.sha256(model).hexdigest(),
                accuracy=round(accuracy.percent, 4),
                interval=accuracy.interval,
                samples=accuracy.total,
            )
            yield scored, model

    def _introduce(self, say: Say) -> None:
        for note in self._dataset.notes:
            say(note)
        if self._first and self._requantised:
            say(
                f"The samples are codes, and are taken to be those of {self._first._model.name}. "
                f"{self._model.name} has another scale, and gets the same real values."
            )

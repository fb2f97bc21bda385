"""The models of one search: the original and, if accuracy may be traded, compressed ones."""

import hashlib
from collections.abc import Callable, Iterator, Sequence

from dse import data
from dse.compress import Compressor, Recipe
from dse.errors import InputError
from dse.models.sources import Data, ModelSource
from dse.results.runs.folder import RunFolder
from dse.results.runs.records import Scored

_RECIPES = 5  # with the original. Each one divides the trials further

Say = Callable[[str], None]


class Evaluation:
    """The labelled samples of an experiment. It scores each recipe once, on this machine."""

    def __init__(self, model: ModelSource, given: Data) -> None:
        specs = [tensor.spec for tensor in model.graph.inputs]
        self._model, self._dataset = model, data.load(list(given.data), specs, given.images)
        labels = self._dataset.labels
        if labels is None:
            raise InputError(
                "evaluation: the data has no labels, and accuracy needs them. Give an .npz with "
                "`labels`, a table with a label column, or a folder for each class."
            )
        digest = hashlib.sha256(labels.astype("<i8").tobytes())
        for sample in self._dataset.samples:
            digest.update(b"".join(values.tobytes() for values in sample))
        self.digest = digest.hexdigest()[:16]

    def scored(
        self, folder: RunFolder, known: Sequence[Scored], lossy: bool, say: Say
    ) -> list[tuple[Scored, bytes]]:
        """Each recipe with its model, the original first. Those `known` to the run are kept."""
        if len(known) > 1 or (known and not lossy):
            return [(known[0], self._model.data), *((s, folder.read_model(s)) for s in known[1:])]
        return list(self._score_afresh(lossy, say))

    def _score_afresh(self, lossy: bool, say: Say) -> Iterator[tuple[Scored, bytes]]:
        # Not the search's seed: that may change between resumes, and the held-out samples may not.
        compressor = Compressor(self._model.data, self._dataset, say=say)
        if compressor.split.held_out.labels is None:
            raise InputError(
                "evaluation: the model's first output is not one row of class scores, so it has "
                "no accuracy. Leave `evaluation` and `accuracy` out."
            )
        if compressor.doubt:
            raise InputError(f"evaluation: {compressor.doubt}")
        for note in compressor.split.notes:
            say(note)
        recipes = compressor.recipes(_RECIPES) if lossy else [Recipe()]
        if lossy and len(recipes) == 1:
            say("No layer of this model gains from int4 weights, so only the original is searched.")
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

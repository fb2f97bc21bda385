"""One model and one set of data: which recipes there are, their files, and their scores."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import codegen
from codegen.graph import Array
from dse.compress.candidates import Candidate
from dse.compress.int4 import Int4Weights
from dse.compress.ladder import Rung, ladder_of
from dse.compress.recipe import Recipe, Step
from dse.compress.running import Estimator, exact_outputs
from dse.compress.samples import Part, Split, doubt_labels
from dse.compress.statistics import Loss, Share
from dse.data import Dataset
from dse.data.classes import names_a_class, predicted_class
from dse.errors import InputError

# A large model gets fewer samples, so that each step stays near a quarter of a minute.
_CALIBRATING_MACS, _WEIGHING_MACS = 2e10, 1.5e11
_LEAST_SAMPLES, _MOST_WEIGHING = 32, 256


@dataclass(frozen=True)
class Score:
    """A recipe on the held-out samples, exactly as its compiled model computes them."""

    samples: int
    accuracy: Share | None
    """It is None without labels."""
    agreement: Share | None
    """How often it names the original's class. None if the first output names no class."""
    loss: Loss | None
    """The loss of accuracy. Without labels it is the share that disagrees, which bounds that."""
    noise: float
    """The power of its outputs' error over that of their signal, for the worst output."""


class Compressor:
    """The same model, data and seed give the same recipes and files. Each step is done once."""

    def __init__(
        self,
        model: bytes,
        dataset: Dataset,
        seed: int = 0,
        say: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`model` is an int8 .tflite, and `say` is told when a long step starts."""
        self.model, self.graph, self._seed, self._say = model, codegen.load(model), seed, say
        if self.graph.states:
            raise InputError(
                "The model keeps state from one step to the next, so its samples cannot be judged "
                "one by one, and it cannot be compressed. Quantise it to int4 in training."
            )
        self.split = Split.of(dataset, self.graph.outputs[0], seed)
        self._macs = max(sum(layer.op.macs(layer) for layer in self.graph.layers), 1)
        self.estimator = Estimator(model)
        self._outputs: dict[Recipe, list[Array]] = {}

    @cached_property
    def _int4(self) -> Int4Weights:
        return Int4Weights(self.model, self.graph, self.calibrating, self._seed, self._say)

    @property
    def _steps(self) -> dict[str, Step]:
        return {"int4": self._int4}

    @property
    def candidates(self) -> dict[int, Candidate]:
        return self._int4.candidates

    @cached_property
    def calibrating(self) -> Part:
        return self.split.calibrating.first(self.affordable(_CALIBRATING_MACS))

    @cached_property
    def layers(self) -> dict[int, Rung]:
        """Each candidate alone at int4."""
        count = self.affordable(_WEIGHING_MACS / max(len(self.candidates), 1))
        part = self.split.choosing.first(min(count, _MOST_WEIGHING))
        layers: dict[int, Rung] = {}
        with closing(self.estimator):
            _, original = self.estimate(Recipe(), part)
            for index in self._int4.rounded:
                if not layers:
                    self._say(f"Trying each of them alone on {len(part):,} other samples")
                recipe = Recipe(int4=(index,))
                damage = sum(map(_noise, original, self.estimate(recipe, part)[1]))
                layers[index] = Rung(recipe, self.candidates[index].saved_bytes, damage)
        return layers

    @cached_property
    def ladder(self) -> list[Rung]:
        """The recipes from the original to the smallest.

        Each rung is the least harmful for what it saves.
        """
        return ladder_of(list(self.layers.values()))

    def recipes(self, count: int) -> list[Recipe]:
        """Gives at most so many of the ladder's recipes, evenly spread in bytes, with both ends."""
        saved = np.array([rung.saved_bytes for rung in self.ladder])
        nearest = {int(abs(saved - aim).argmin()) for aim in np.linspace(0, saved[-1], count)}
        return [self.ladder[place].recipe for place in sorted(nearest)]

    def apply(self, recipe: Recipe) -> bytes:
        """The .tflite that the recipe makes of the model."""
        return self._file(recipe, final=True)

    def score(self, recipe: Recipe) -> Score:
        original, outputs = self._held_out_outputs(Recipe()), self._held_out_outputs(recipe)
        samples, noise = len(self.split.held_out), max(map(_noise, original, outputs))
        if not self.names_classes:
            return Score(samples, None, None, None, noise)
        before, after = self.classes(original[0]), self.classes(outputs[0])
        agreement, labels = Share.of(before == after), self.split.held_out.labels
        if labels is None:
            return Score(samples, None, agreement, Loss.at_most(agreement), noise)
        loss = Loss.between(before == labels, after == labels)
        return Score(samples, Share.of(after == labels), agreement, loss, noise)

    def estimate(self, recipe: Recipe, part: Part) -> tuple[Array, list[Array]]:
        """Calls `Estimator.run`, whose process the caller ends."""
        return self.estimator.run(self._file(recipe, final=False), part.samples)

    @cached_property
    def doubt(self) -> str | None:
        """Why the labels seem not to be the model's, if so."""
        if (labels := self.split.held_out.labels) is None:
            return None
        return doubt_labels(labels, self.classes(self._held_out_outputs(Recipe())[0]))

    @property
    def names_classes(self) -> bool:
        return names_a_class(self.graph.outputs[0])

    def classes(self, outputs: Array) -> Array:
        return np.array([predicted_class(values, self.graph.outputs[0]) for values in outputs])

    def _file(self, recipe: Recipe, final: bool) -> bytes:
        model = self.model
        for name, layers in recipe.steps.items():
            model = self._steps[name].apply(model, layers, final)
        return model

    def _held_out_outputs(self, recipe: Recipe) -> list[Array]:
        if recipe not in self._outputs:
            model, samples = self.apply(recipe), self.split.held_out.samples
            which = "the original" if recipe.is_original else recipe.label
            self._say(f"Scoring {which} on {len(samples):,} held-out samples")
            self._outputs[recipe] = exact_outputs(model, samples, self._macs)
        return self._outputs[recipe]

    def affordable(self, macs: float) -> int:
        """How many samples take that much work."""
        return max(int(macs / self._macs), _LEAST_SAMPLES)


def _noise(original: Array, changed: Array) -> float:
    """Signal is what differs from sample to sample. At least a step of it is assumed."""
    error = np.square(changed.astype(np.float32) - original).mean()
    return float(error / max(original.var(axis=0, dtype=np.float32).mean(), 1))

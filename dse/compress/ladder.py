"""The recipes that save the most for their damage."""

from collections.abc import Iterable
from dataclasses import dataclass

from dse.compress.recipe import Recipe

# Of all that can be saved, the share between two rungs; and within which sums count as equal.
_RUNG, _RESOLUTION = 1 / 60, 1 / 1000


@dataclass(frozen=True)
class Rung:
    recipe: Recipe
    saved_bytes: int
    """The bytes of weights in flash."""
    damage: float
    """The power of the error in the logits over that of their signal, summed over its layers."""

    def __add__(self, other: "Rung") -> "Rung":
        recipe = Recipe(int4=self.recipe.int4 + other.recipe.int4)
        return Rung(recipe, self.saved_bytes + other.saved_bytes, self.damage + other.damage)


def ladder_of(layers: list[Rung]) -> list[Rung]:
    """Goes from the original to every layer. Errors of different layers are all but independent, so
    their powers add, and this is a knapsack's front."""
    total = sum(layer.saved_bytes for layer in layers)
    front = [Rung(Recipe(), 0, 0.0)]
    for layer in layers:
        front = _thinned([*front, *(rung + layer for rung in front)], total * _RESOLUTION)
    return _thinned(front, total * _RUNG)


def _thinned(rungs: Iterable[Rung], spacing_bytes: float) -> list[Rung]:
    """Returns the rungs that nothing beats, at least so far apart, with both ends."""
    largest_first = sorted(rungs, key=lambda rung: (-rung.saved_bytes, rung.damage))
    kept = largest_first[:1]
    for rung in largest_first[1:]:
        apart = kept[-1].saved_bytes - rung.saved_bytes >= spacing_bytes
        if rung.recipe.is_original or (apart and rung.damage < kept[-1].damage):
            kept.append(rung)
    return kept[::-1]

"""The step that gives some layers int4 weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from codegen import Graph
from dse import oracle
from dse.compress.candidates import Candidate, Rounded, find_candidates, with_int4
from dse.compress.moments import Moments
from dse.compress.rounding import round_to_int4
from dse.compress.samples import Part
from dse.errors import InputError
from dse.tflite.writer import serialize

_SAMPLES_AT_ONCE = 8


@dataclass
class Int4Weights:
    original: bytes
    graph: Graph
    calibrating: Part
    seed: int
    say: Callable[[str], None]

    @cached_property
    def candidates(self) -> dict[int, Candidate]:
        return {each.index: each for each in find_candidates(self.original, self.graph)}

    def apply(self, model: bytes, layers: Sequence[int], final: bool) -> bytes:
        if unfit := [index for index in layers if index not in self.candidates]:
            raise InputError(
                f"Operator {unfit[0]} cannot get int4 weights. "
                f"These can: {', '.join(map(str, self.candidates)) or 'none'}."
            )
        rounded = [self.rounded[index] for index in layers]
        return serialize(with_int4(model, rounded, packed=final).model)

    @cached_property
    def rounded(self) -> dict[int, Rounded]:
        """Each layer is rounded for the original's activations, so that any can be put together."""
        samples, candidates = self.calibrating.samples, self.candidates.values()
        if not candidates:
            return {}
        self.say(f"Rounding {len(candidates)} layers on {len(samples):,} samples")
        moments = {each: Moments(each, self.seed) for each in candidates}
        for start in range(0, len(samples), _SAMPLES_AT_ONCE):
            runs = [oracle.run(self.original, s) for s in samples[start : start + _SAMPLES_AT_ONCE]]
            for candidate, seen in moments.items():
                seen.add([tensors[candidate.source] for tensors in runs])
        return {each.index: round_to_int4(each, moments.pop(each)) for each in candidates}

"""What the source model gives, and how far a quantised network is from that."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.passes.state.pairing import shown_outputs
from dse import oracle
from dse.convert import accuracy, states, variables
from dse.convert.accuracy import OutputError, Yardstick
from dse.convert.network import REAL, Array
from dse.convert.parts import find_parts
from dse.convert.quantizing import Quantized
from dse.convert.samples import Samples, to_tflite
from dse.convert.source import Source

# Fewer samples do not show how far an output moves.
_FEWEST_SAMPLES = 4
_DIMMED = (0.5, 0.0)


@dataclass(frozen=True, repr=False)
class Reference:
    source: Source
    """Its network is simplified, and still in float."""
    samples: Samples
    pairs: states.Pairs

    @cached_property
    def expected(self) -> list[Array]:
        """Each output for the samples, which lie along the first axis."""
        return self._outputs(self.samples)

    @cached_property
    def yardsticks(self) -> list[Yardstick]:
        ports, typical = self.source.outputs, self.expected
        if (
            len({b"".join(map(np.ndarray.tobytes, each)) for each in self.samples})
            < _FEWEST_SAMPLES
        ):
            typical = self._with_dimmed_samples()
        # A state matters only through the other outputs.
        count, parts = len(variables.shown(ports, ports)), find_parts(self.source.network)
        shown = shown_outputs(count, tuple(states.handed_over(self.source).items()))
        return [Yardstick(ports[n], parts[n], typical[n], n in shown) for n in range(count)]

    def inputs_of(self, quantized: Quantized, sample: Sequence[Array]) -> list[Array]:
        pairs = zip(quantized.network.inputs, to_tflite(self.source, sample), strict=True)
        return [quantized.scales[t].quantize(a) if t.dtype == REAL else a for t, a in pairs]

    def compare(
        self,
        quantized: Quantized,
        given: Samples | None = None,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> list[OutputError]:
        file, tensors = quantized.file, quantized.network.outputs

        def run(inputs: list[Array]) -> list[Array]:
            evaluation = oracle.run(file.data, inputs)
            return [evaluation[file.indices[tensor]] for tensor in tensors]

        given = given or self.samples
        # Each model follows its own state, so that errors add up as they would in use.
        _, results = states.in_order(run, [self.inputs_of(quantized, s) for s in given], self.pairs)
        wanted = self.expected if given is self.samples else self._outputs(given)
        errors = []
        for slot, yardstick in enumerate(self.yardsticks):
            tensor, got = tensors[slot], np.stack([each[slot] for each in results])
            got = quantized.scales[tensor].dequantize(got) if tensor.dtype == REAL else got
            step, width = quantized.step(slot), quantized.network.dtype
            errors.append(accuracy.compare(yardstick, got, wanted[slot], step, width, rtol, atol))
        return errors

    def rounding_error(self, quantized: Quantized, slot: int) -> float:
        """The share of an output's spread that its own scale costs, were all else exact."""
        scale, wanted = quantized.scales.get(quantized.network.outputs[slot]), self.expected[slot]
        if scale is None:
            return 0.0
        rounded = scale.dequantize(scale.quantize(wanted))
        step, width = quantized.step(slot), scale.dtype
        return accuracy.compare(self.yardsticks[slot], rounded, wanted, step, width).spread_error

    def _outputs(self, given: Samples) -> list[Array]:
        """Returns the outputs as real values in TFLite's layout."""
        source = self.source
        if self.pairs:
            _, results = states.in_order(lambda each: source.run([each])[0], given, self.pairs)
        else:
            results = source.run(given)
        outputs = []
        for slot, port in enumerate(source.outputs):
            reals = [port.to_tflite(port.reals(each[slot]).reshape(port.shape)) for each in results]
            shape = source.network.outputs[slot].shape
            outputs.append(np.stack(reals).astype(np.float64).reshape(-1, *shape))
        return outputs

    def _with_dimmed_samples(self) -> list[Array]:
        """Weaker copies of a sample show how far the outputs move, but never beyond their size."""
        first = self.samples[0]
        dimmed = [
            [
                (each * share).astype(each.dtype) if each.dtype.kind == "f" else each
                for each in first
            ]
            for share in _DIMMED
        ]
        with np.errstate(all="ignore"):
            probed = self._outputs(dimmed)
        typical = []
        for tensor, known, more in zip(
            self.source.network.outputs, self.expected, probed, strict=True
        ):
            if tensor.dtype == REAL:
                moves = np.nan_to_num(more - known[0], nan=0, posinf=0, neginf=0)
                limit = np.linalg.norm(known[0]) * len(known) * len(more)
                more = known[0] + moves * min(1, limit / (np.linalg.norm(moves) or 1))
            typical.append(np.concatenate([known, more]))
        return typical

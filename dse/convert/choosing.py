"""Chooses which inputs and outputs stay float: none, unless that brings the model much closer."""

from collections.abc import Mapping, Sequence

from dse.convert import float_ports
from dse.convert.accuracy import OutputError, worst
from dse.convert.calibration import Channels
from dse.convert.network import Array, Tensor
from dse.convert.quantizing import Quantized, copy_of
from dse.convert.reference import Reference
from dse.convert.spread import RUINED

# All three are shares of an output's spread.
_CLOSE, _COARSE, _NOISE = 0.06, 0.02, 0.05
# A float port must leave at most this share of an output's error.
_WORTHWHILE = 0.6

Judged = tuple[Quantized, list[OutputError]]


def closest(
    reference: Reference,
    samples: Sequence[Sequence[Array]],
    seen: Mapping[Tensor, Channels],
    is_heard: bool,
) -> Judged:
    """`samples` are for calibration, in TFLite's layout, and `seen` is what they showed.

    The input of a model that `is_heard` never stays float, since its front end gives codes.
    """
    network = reference.source.network
    plain = Quantized.of(network, samples, seen)
    best = plain, reference.compare(plain)
    if worst(best[1]) <= _CLOSE or any(layer.output.quantization for layer in network.layers):
        return best
    if len(samples) < 2:
        return best
    inputs = {} if is_heard else float_ports.narrow_inputs(network, samples)
    outputs = [
        slot
        for slot, tensor in enumerate(network.outputs)
        if tensor not in network.states.values() and reference.rounding_error(plain, slot) > _COARSE
    ]
    choices = [({}, outputs), (inputs, []), (inputs, outputs)]
    for some_inputs, some_outputs in choices if inputs and outputs else choices[-1:]:
        inner = copy_of(network)
        ports = float_ports.move_out(inner, seen, some_inputs, some_outputs)
        if not ports.names:
            continue
        quantized = Quantized.of(inner, samples, ports=ports)
        if _is_better(errors := reference.compare(quantized), best[1]):
            best = quantized, errors
        if worst(best[1]) <= _CLOSE:
            break
    return best


def _is_better(new: Sequence[OutputError], old: Sequence[OutputError]) -> bool:
    shares = [(a.spread_error, b.spread_error) for a, b in zip(new, old, strict=True) if a.judged]
    gains = any(before > _CLOSE and after < _WORTHWHILE * before for after, before in shares)
    loses = any(after > before + _NOISE and before <= RUINED for after, before in shares)
    return (gains and not loses) or worst(new) <= RUINED < worst(old)

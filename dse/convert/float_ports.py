"""Float inputs and outputs, for values that one int8 scale cannot hold.

The file then subtracts and multiplies before an input's QUANTIZE, and multiplies and adds after
an output's DEQUANTIZE. Its integer layers see every feature centred, and at a like size.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dse.convert.calibration import Channels
from dse.convert.network import REAL, UNBOUNDED, Array, Layer, Network, Range, Tensor, floats
from dse.convert.offsets import HEADROOM, Scaled, carry, centring, shortest
from dse.convert.passes import fold_affines

# A feature that spans less than this share of its input's range has too few of the steps.
_NARROW = 1 / 4


@dataclass(frozen=True)
class FloatPorts:
    """Ports go by position. Until `wrap`, the network has the inner tensors in their places."""

    inputs: Mapping[int, Scaled] = field(default_factory=dict)
    outputs: Mapping[int, Scaled] = field(default_factory=dict)
    names: Mapping[Tensor, str] = field(default_factory=dict)
    """The name of the port that each inner tensor stands for."""

    def normalized(self, sample: Sequence[Array]) -> list[Array]:
        """A sample as the inner tensors hold it."""
        values = list(sample)
        for slot, held in self.inputs.items():
            values[slot] = ((values[slot] - held.offset) / held.scale).astype(np.float32)
        return values

    def ranges(self, seen: Mapping[Tensor, Channels]) -> dict[Tensor, Range]:
        """Returns the ranges of the inner tensors, with room for what calibration missed."""
        reaches = {t: (seen[t].low.min(), seen[t].high.max()) for t in self.names}
        return {t: (HEADROOM * float(lo), HEADROOM * float(hi)) for t, (lo, hi) in reaches.items()}

    def wrap(self, network: Network) -> None:
        body, network.layers = network.layers, []
        for slot, held in self.inputs.items():
            port = Tensor(self.names[held.inner], held.inner.shape, dtype="float32")
            centred = _arithmetic(network, "SUB", port, held.offset, "centred")
            normalized = _arithmetic(network, "MUL", centred, 1 / held.scale, "scaled")
            network.layers.append(Layer("QUANTIZE", [normalized], held.inner))
            network.inputs[slot] = port
        network.layers += body
        for slot, held in self.outputs.items():
            name, shape = self.names[held.inner], held.inner.shape
            reals = network.add("DEQUANTIZE", [held.inner], f"{name}/float", shape, dtype="float32")
            scaled = _arithmetic(network, "MUL", reals, held.scale, "scaled")
            port = _arithmetic(network, "ADD", scaled, held.offset, "shifted")
            port.name, network.layers[-1].clip = name, held.clip
            network.outputs[slot] = port


def narrow_inputs(network: Network, samples: Sequence[Sequence[Array]]) -> dict[int, Scaled]:
    """The inputs with features that would get few steps, and how to centre each feature."""
    found = {}
    for slot, tensor in enumerate(network.inputs):
        if tensor.dtype != REAL or tensor.quantization or tensor in network.states:
            continue
        low, high = _feature_ranges(np.stack([sample[slot] for sample in samples]))
        spans, whole = high - low, max(high.max(), 0) - min(low.min(), 0)
        if ((spans > 0) & (spans < _NARROW * whole)).any():
            found[slot] = centring(tensor.helper("normalized"), low, high)
    return found


def move_out(
    network: Network,
    seen: Mapping[Tensor, Channels],
    inputs: Mapping[int, Scaled],
    outputs: Collection[int],
) -> FloatPorts:
    """Takes the terms of these ports out of the network, as far as its layers allow."""
    given = {network.inputs[slot]: held for slot, held in inputs.items()}
    held = carry(network, seen, given, [network.outputs[slot] for slot in outputs])
    names = {each.inner: tensor.name for tensor, each in given.items()}
    network.inputs = [given[t].inner if t in given else t for t in network.inputs]
    tails = {}
    for slot in (slot for slot in outputs if network.outputs[slot] in held):
        port = network.outputs[slot]
        # Several ports may be terms of one inner tensor, and each needs its own.
        inner, each = port.helper("normalized"), held[port]
        network.layers.append(Layer("AFFINE", [each.inner, floats(1), floats(0)], inner))
        tails[slot] = Scaled(inner, each.scale, each.offset, clip=each.clip)
        network.outputs[slot], names[inner] = inner, port.name
    fold_affines(network)
    return FloatPorts(inputs, tails, names)


def _feature_ranges(values: Array) -> tuple[Array, Array]:
    """Features lie along the last axis, unless another one parts the values much better."""
    candidates: list[tuple[float, Array, Array]] = []
    long_axes = [axis for axis in range(1, values.ndim) if values.shape[axis] > 1]
    for axis in long_axes[::-1] or [values.ndim]:
        others = tuple(each for each in range(values.ndim) if each != axis)
        low, high = values.min(others, keepdims=True)[0], values.max(others, keepdims=True)[0]
        spans = (high - low)[high > low]
        bits = float(np.log2(spans).mean()) if spans.size else np.inf
        candidates.append((bits + bool(candidates), low, high))
    return min(candidates, key=lambda each: each[0])[1:]


def _arithmetic(network: Network, kind: str, tensor: Tensor, term: Array, purpose: str) -> Tensor:
    constant = floats(shortest(term))
    name = f"{tensor.name}/{purpose}"
    return network.add(kind, [tensor, constant], name, tensor.shape, UNBOUNDED, "float32")

"""From a simplified float network and samples to its scales and its integer file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dse.convert.calibration import Channels, choose_ranges, observe
from dse.convert.equalization import equalize
from dse.convert.float_ports import FloatPorts
from dse.convert.islands import refine_tanhs
from dse.convert.network import Array, Network, Tensor
from dse.convert.scales import Scales, assign_scales
from dse.convert.writing import ModelFile, write_float, write_quantized


@dataclass(frozen=True, repr=False)
class Quantized:
    network: Network
    scales: Scales
    real: ModelFile
    """The same network in float."""
    file: ModelFile
    ports: FloatPorts

    @classmethod
    def of(
        cls,
        network: Network,
        samples: Sequence[Sequence[Array]],
        seen: Mapping[Tensor, Channels] | None = None,
        ports: FloatPorts | None = None,
    ) -> Self:
        """Samples are in TFLite's layout; there are none if every scale is known."""
        network, ports = copy_of(network), ports or FloatPorts()
        samples = [ports.normalized(sample) for sample in samples]
        real, ranges = write_float(network), {}
        held = dict(observe(real, samples) if seen is None else seen)
        if samples:
            if not any(layer.output.quantization for layer in network.layers):
                equalize(network, held)
                if network.dtype == "int8":
                    refine_tanhs(network, held)
                real = write_float(network)
            ranges = choose_ranges(network, real, samples, held)
            for tensor, (low, high) in ports.ranges(held).items():
                ranges[tensor] = min(low, ranges[tensor][0]), max(high, ranges[tensor][1])
        scales = assign_scales(network, ranges)
        if ports.names:
            ports.wrap(network)
            real = write_float(network)
        means = {tensor: each.mean for tensor, each in held.items()}
        return cls(network, scales, real, write_quantized(network, scales, means), ports)

    def step(self, slot: int) -> Array | None:
        """How far apart each value of an output can be. Indices have no steps."""
        tensor = self.network.outputs[slot]
        if held := self.ports.outputs.get(slot):
            return np.asarray(np.abs(held.scale) * self.scales[held.inner].scale)
        return np.full(tensor.shape, self.scales[tensor].scale) if tensor in self.scales else None


def copy_of(network: Network) -> Network:
    """Its layers can be rewritten. The tensors are shared."""
    layers = [replace(layer, inputs=list(layer.inputs)) for layer in network.layers]
    return replace(network, inputs=[*network.inputs], outputs=[*network.outputs], layers=layers)

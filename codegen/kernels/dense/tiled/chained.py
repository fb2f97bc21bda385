"""A convolution with chained weights: half as many bytes again, and three multiplies for four."""

from dataclasses import dataclass

from codegen.kernels.dense.tiled.conv import TiledConv
from codegen.kernels.dense.tiled.packing import Form
from codegen.kernels.dense.tiled.shape import CHAIN_FILTERS
from codegen.kernels.kernel import DSP_CORES
from codegen.kernels.registry import register
from codegen.operators.convolution import Conv


@dataclass(frozen=True, eq=False)
class ChainedConv(TiledConv):
    pixels: int = 2
    max_filters: int = CHAIN_FILTERS

    instruction_sets = DSP_CORES

    def applies(self) -> bool:
        return self.layer.output.channels // self.op.groups >= CHAIN_FILTERS and super().applies()

    @property
    def lanes(self) -> int:
        return CHAIN_FILTERS

    @property
    def form(self) -> Form:
        return "chained"


@dataclass(frozen=True, eq=False)
class ChainedInFlash(ChainedConv):
    def applies(self) -> bool:
        """int4 weights were chosen to save flash."""
        return not self.op.int4 and super().applies()


register(Conv, "2x4-chained", ChainedInFlash)
register(Conv, "2x4-chained-held", ChainedInFlash, style="held")

"""A kernel that calls the kernels of other layers again and again, inside its own scratch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from codegen.cost import Cost, price
from codegen.cost.memory import Cached
from codegen.graph import Layer, OperatorT
from codegen.kernels.kernel import Kernel, Work
from codegen.kernels.registry import PORTABLE, variants_of
from codegen.kernels.shared import Shared


class Callee(NamedTuple):
    """It has a file of its own, like any layer that runs whole."""

    variant: str
    kernel: Kernel[Any]

    @property
    def layer(self) -> Layer[Any]:
        return self.kernel.layer

    @property
    def parameters(self) -> tuple[str, ...]:
        inputs = (f"const {t.dtype.c_name} *in{slot}" for slot, t in self.layer.activations)
        return (*inputs, f"{self.layer.output.dtype.c_name} *out", "void *scratch")


def padded(nbytes: int) -> int:
    """Every buffer starts on 8 bytes."""
    return nbytes + -nbytes % 8


@dataclass(frozen=True, eq=False)
class Composite(Kernel[OperatorT]):
    """Its `effort` is that of its own C."""

    portable: bool
    """Its callees are too. Otherwise each is the fastest."""

    @property
    def inner_layers(self) -> Sequence[Layer[Any]]:
        raise NotImplementedError

    @property
    def turns(self) -> int:
        """How often it calls each."""
        raise NotImplementedError

    @property
    def buffer_bytes(self) -> int:
        """The part of its scratch that is its own. The rest is its callees'."""
        raise NotImplementedError

    @property
    def family(self) -> str:
        return "recurrent"

    @cached_property
    def callees(self) -> tuple[Callee, ...]:
        return tuple(map(self._callee, self.inner_layers))

    def _callee(self, layer: Layer[Any]) -> Callee:
        offers = [
            Callee(name, variant(layer, Work.whole(layer), self.target))
            for name, variant in variants_of(layer, self.target).items()
            if name == PORTABLE or not self.portable
        ]
        return min(offers, key=lambda offer: offer.kernel.cost.cycles)

    @property
    def scratch_bytes(self) -> int:
        return self.buffer_bytes + max(callee.kernel.scratch_bytes for callee in self.callees)

    @property
    def shared(self) -> Sequence[Shared]:
        return [piece for callee in self.callees for piece in callee.kernel.shared]

    @property
    def flash_bytes(self) -> int:
        inner = (callee.kernel for callee in self.callees)
        return self.cost.flash_bytes + sum(k.flash_bytes - k.cost.flash_bytes for k in inner)

    @property
    def constant_bytes(self) -> int:
        return super().constant_bytes + sum(c.kernel.constant_bytes for c in self.callees)

    @cached_property
    def cost(self) -> Cost:
        own, inner = price(self.effort, self.target), [c.kernel.cost for c in self.callees]
        return replace(
            own,
            cycles=own.cycles + self.turns * sum(cost.cycles for cost in inner),
            flash_bytes=own.flash_bytes + sum(cost.flash_bytes for cost in inner),
            constant_bytes=own.constant_bytes + sum(cost.constant_bytes for cost in inner),
            code=Cached(sum(cost.code.nbytes for cost in (own, *inner)), own.code.reload_cycles),
            data=Cached(sum(cost.data.nbytes for cost in (own, *inner)), own.data.reload_cycles),
        )

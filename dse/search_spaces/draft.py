"""A planned point of the space, reduced to what a search needs to know about it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from codegen.config import Config

# A plan's stack and flash are bounds, so a build can fit where its plan just does not.
_LEAST_STACK_BYTES = 32
_FLASH_DOUBT = 1.015


class Kernel(NamedTuple):
    """One way to run one layer: the unit whose time a search learns."""

    layer: int
    family: str
    variant: str
    mode: str


class Planned(Protocol):
    """A Plan, or what a run keeps of one."""

    @property
    def layers(self) -> Sequence[Any]: ...
    @property
    def arena_bytes(self) -> int: ...
    @property
    def sram_bytes(self) -> int: ...
    @property
    def flash_bytes(self) -> int: ...


@dataclass(frozen=True, eq=False)
class Draft:
    config: Config  # fully pinned
    kernels: tuple[Kernel, ...]
    layer_cycles: NDArray[np.float64]  # as the cost model predicts them, uncorrected
    arena_bytes: int
    sram_bytes: int
    flash_bytes: int

    @classmethod
    def of(cls, config: Config, plan: Planned) -> Self:
        return cls(
            config,
            tuple(Kernel(x.index, x.family, x.variant, x.mode) for x in plan.layers),
            np.array([layer.cycles for layer in plan.layers], dtype=np.float64),
            plan.arena_bytes,
            plan.sram_bytes,
            plan.flash_bytes,
        )

    @property
    def cycles(self) -> float:
        return float(self.layer_cycles.sum())

    @cached_property
    def key(self) -> str:
        return config_key(self.config)


def config_key(config: Config) -> str:
    return hashlib.sha256(json.dumps(config.to_dict(), sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Bounds:
    """The user's limits and the board's, together."""

    sram_bytes: Mapping[str | None, int] = field(default_factory=dict)  # by arena region
    flash_bytes: int | None = None
    cycles: float | None = None
    clock_hz: int = 120_000_000  # that of the default Target

    def hopeful(self, stack_bound: int) -> Self:
        """These bounds, widened to all that a build might prove to meet."""
        spare = stack_bound - _LEAST_STACK_BYTES
        return replace(
            self,
            sram_bytes={region: size + spare for region, size in self.sram_bytes.items()},
            flash_bytes=self.flash_bytes and int(self.flash_bytes * _FLASH_DOUBT),
        )

    def max_sram(self, config: Config) -> int | None:
        return self.sram_bytes.get(config.arena_region)

    def excess(self, draft: Draft) -> float:
        """The share by which a point's plan is too large; else zero or less."""
        sram = self.max_sram(draft.config)
        return max(
            draft.sram_bytes / sram - 1 if sram else 0,
            draft.flash_bytes / self.flash_bytes - 1 if self.flash_bytes else 0,
        )

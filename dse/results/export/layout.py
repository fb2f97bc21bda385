"""A Plan's layers and buffers as plain data, which outlives the generator that made them."""

from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeVar

import codegen

_Row = TypeVar("_Row", "Layer", "Buffer", "Stage")


@dataclass(frozen=True)
class Layer:
    index: int  # the source file's operator index
    operator: str
    name: str
    shape: tuple[int, ...]
    family: str
    variant: str
    mode: str
    macs: int
    cycles: float  # predicted
    live_bytes: int
    weights_region: str = "flash"


@dataclass(frozen=True)
class Buffer:
    name: str
    kind: str
    offset: int
    size: int
    first: int  # positions in `Layout.layers`, inclusive
    last: int


@dataclass(frozen=True)
class Stage:
    first: int
    last: int
    mode: str


@dataclass(frozen=True)
class Layout:
    layers: tuple[Layer, ...]
    buffers: tuple[Buffer, ...]
    stages: tuple[Stage, ...]
    arena_bytes: int
    stack_bytes: int  # a bound
    flash_bytes: int  # predicted
    cycles: float  # predicted
    state_bytes: int = 0
    moved_bytes: dict[str, int] = field(default_factory=dict)  # weights outside the chip's flash

    @classmethod
    def of(cls, plan: codegen.Plan) -> Self:
        return cls(
            tuple(_copy(Layer, layer) for layer in plan.layers),
            tuple(_copy(Buffer, buffer) for buffer in plan.buffers),
            tuple(_copy(Stage, stage) for stage in plan.stages),
            plan.arena_bytes,
            plan.stack_bytes,
            plan.flash_bytes,
            plan.cycles,
            plan.state_bytes,
            dict(plan.moved_bytes),
        )

    @property
    def sram_bytes(self) -> int:
        weights = self.moved_bytes.get("sram", 0)
        return self.arena_bytes + self.state_bytes + self.stack_bytes + weights


def _copy(kind: type[_Row], source: Any) -> _Row:
    return kind(**{each.name: getattr(source, each.name) for each in fields(kind)})

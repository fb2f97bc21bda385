"""A Plan's layers and buffers as plain data, which outlives the generator that made them."""

from dataclasses import dataclass, fields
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
        )

    @property
    def sram_bytes(self) -> int:
        return self.arena_bytes + self.state_bytes + self.stack_bytes


def _copy(kind: type[_Row], source: Any) -> _Row:
    return kind(**{field.name: getattr(source, field.name) for field in fields(kind)})

"""An ONNX graph whose shapes and constants are worked out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dse.convert.network import Array, Shape, Step


@dataclass(frozen=True)
class Node:
    operator: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Dequantized:
    """A constant as the file had quantised it. `scale` and `zero_point` broadcast to it."""

    steps: Array
    scale: Array
    zero_point: Array


@dataclass
class StaticGraph:
    """The nodes that are left. A value missing from `shapes` has no shape before it is run."""

    inputs: list[str]
    outputs: list[str]
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, Array] = field(default_factory=dict)
    dequantized: dict[str, Dequantized] = field(default_factory=dict)
    shapes: dict[str, Shape] = field(default_factory=dict)
    dtypes: dict[str, np.dtype[Any]] = field(default_factory=dict)
    # By a node's first output: where it lies in an unrolled Loop, or why a Loop is left.
    steps: dict[str, Step] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)

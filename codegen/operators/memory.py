"""What the importer knows of a model's state while it goes through the operators."""

from dataclasses import dataclass, field

import numpy as np

from codegen.graph import State, Tensor
from codegen.operators.checks import UnsupportedError

Name = tuple[bytes, bytes]
"""A resource variable's container and shared name."""


@dataclass
class Memory:
    variable_tensors: set[int] = field(default_factory=set)
    """The tensors that the file marks as variables, and that no operator has taken for its state
    yet.
    """
    first: dict[Name, Tensor] = field(default_factory=dict)
    """What CALL_ONCE gives each resource variable."""
    handles: dict[int, Name] = field(default_factory=dict)
    read: dict[Name, Tensor] = field(default_factory=dict)
    """What a step finds in each, if it looks before it writes."""
    latest: dict[Name, Tensor] = field(default_factory=dict)
    owned: list[State] = field(default_factory=list)
    """The states of single operators."""

    def take(self, tensor: Tensor) -> Tensor:
        if tensor.index not in self.variable_tensors:
            raise UnsupportedError(
                f"its state {tensor.name} must be a variable tensor of its own; "
                "export the model again"
            )
        self.variable_tensors.remove(tensor.index)
        return tensor

    @property
    def states(self) -> tuple[State, ...]:
        variables = (
            State(read, self.latest[name], np.asarray(self.first[name].data))
            for name, read in self.read.items()
        )
        return (*variables, *self.owned)

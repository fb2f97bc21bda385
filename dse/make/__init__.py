"""Makes seeded int8 models: whole networks, and one-operator files for kernel authors."""

from dse.make.network import Network
from dse.make.sketch import Tensor

__all__ = ["Network", "Tensor"]

"""One module for each operator: what it computes, and how it is read from a .tflite file.

Importing a module registers its operators.
"""

from codegen.operators import binary, convolution, pad, pool, reshape, table
from codegen.operators.node import IMPORTERS, Node, UnsupportedError

__all__ = [
    "IMPORTERS",
    "Node",
    "UnsupportedError",
    "binary",
    "convolution",
    "pad",
    "pool",
    "reshape",
    "table",
]

"""One module for each operator: what it computes, and how it is read from a .tflite file.

Every module here is imported, which registers its operators.
"""

import pkgutil
from importlib import import_module

from codegen.operators.node import FOLDERS, IMPORTERS, Node, UnsupportedError

__all__ = ["FOLDERS", "IMPORTERS", "Node", "UnsupportedError"]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

"""The ways to compute each operator. Importing the modules here registers their variants."""

import pkgutil
from importlib import import_module

from codegen.kernels.kernel import PORTABLE, RETIRED_VARIANTS, Cost, Kernel, Mode, Work, variants_of

__all__ = ["PORTABLE", "RETIRED_VARIANTS", "Cost", "Kernel", "Mode", "Work", "variants_of"]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

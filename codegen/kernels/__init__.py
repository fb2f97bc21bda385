"""The ways to compute each operator. Importing a module registers its variants."""

from codegen.kernels import binary, depthwise, pool, portable, tiled
from codegen.kernels.kernel import PORTABLE, RETIRED_VARIANTS, Cost, Kernel, Mode, Work, variants_of

__all__ = [
    "PORTABLE",
    "RETIRED_VARIANTS",
    "Cost",
    "Kernel",
    "Mode",
    "Work",
    "binary",
    "depthwise",
    "pool",
    "portable",
    "tiled",
    "variants_of",
]

"""An autotuner for int8 neural networks on STM32 microcontrollers.

The names in `__all__` are the Python interface; docs/python.md describes them. Each is imported on
first use, so that the command starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dse.compiling.compiler import Compiled, compile
    from dse.compiling.estimation import estimate
    from dse.errors import InputError, ModelledLatencyWarning, NoResultError
    from dse.evaluation import evaluate
    from dse.fitting.listing import fit
    from dse.results.run import Run, load_run
    from dse.sound.features import features
    from dse.study.runner import run
else:

    def __getattr__(name: str) -> object:
        if name in ("convert", "data", "errors"):
            return import_module(f"dse.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'dse' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Compiled",
    "InputError",
    "ModelledLatencyWarning",
    "NoResultError",
    "Run",
    "compile",
    "estimate",
    "evaluate",
    "features",
    "fit",
    "load_run",
    "run",
]
_HOMES = {
    "Compiled": "dse.compiling.compiler",
    "InputError": "dse.errors",
    "ModelledLatencyWarning": "dse.errors",
    "NoResultError": "dse.errors",
    "Run": "dse.results.run",
    "compile": "dse.compiling.compiler",
    "estimate": "dse.compiling.estimation",
    "evaluate": "dse.evaluation",
    "features": "dse.sound.features",
    "fit": "dse.fitting.listing",
    "load_run": "dse.results.run",
    "run": "dse.study.runner",
}

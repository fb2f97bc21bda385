"""The parameters of front ends and of detection, which the generator and the oracle both read."""

from dse_base.sound.detect import Detect
from dse_base.sound.front_ends import (
    AnyFrontEnd,
    FrontEnd,
    Mel,
    Microfrontend,
    SignalFile,
    front_end_of,
    preset_names,
)

__all__ = [
    "AnyFrontEnd",
    "Detect",
    "FrontEnd",
    "Mel",
    "Microfrontend",
    "SignalFile",
    "front_end_of",
    "preset_names",
]

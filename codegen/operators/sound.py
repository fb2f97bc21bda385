"""The operators of a front end and of detection. No file has these: a pass makes them."""

from dataclasses import dataclass

from codegen.graph import Operator
from dse_base.sound import Mel, Microfrontend


@dataclass(frozen=True, eq=False)
class Frame(Operator):
    """Moves new samples into a history, and gives that history."""

    computes = False


@dataclass(frozen=True, eq=False)
class FixedBands(Operator):
    """For each hop of samples, the amplitude in each band of the newest window."""

    front_end: Microfrontend


@dataclass(frozen=True, eq=False)
class Levels(Operator):
    """Takes the running noise out of each band, evens out its gain, and takes its logarithm."""

    front_end: Microfrontend


@dataclass(frozen=True, eq=False)
class Codes(Operator):
    """Quantises counts that are each worth `unit`."""

    unit: float


@dataclass(frozen=True, eq=False)
class MelBands(Operator):
    """For each hop of samples, the power or the magnitude in each band of the newest window."""

    front_end: Mel


@dataclass(frozen=True, eq=False)
class MelFeatures(Operator):
    """Goes from bands to quantised features."""

    front_end: Mel


@dataclass(frozen=True, eq=False)
class Detection(Operator):
    """Gives the class whose recent scores have just risen to `least_sum`, or −1.

    Its state has a row for each of `classes`: the steps left of its pause, whether it was high,
    and its latest scores less their zero point.
    """

    classes: tuple[int, ...]
    least_sum: int
    pause_steps: int

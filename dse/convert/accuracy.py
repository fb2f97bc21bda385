"""How far the int8 model is from the model it came from."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dse.convert import spread
from dse.convert.network import Array, Network, Port, Quantization, Tensor
from dse.convert.parts import Part
from dse.errors import InputError

# Rounding in every layer adds up to a few of the output's steps in a typical value,
# and to about this many in the worst of thousands.
DEFAULT_ATOL_STEPS = 16
# int8 weights, not the int16 steps, then set the error: this is a 32nd of the full scale.
DEFAULT_INT16_ATOL_STEPS = 1024
DEFAULT_RTOL = 0.05


@dataclass(frozen=True)
class OutputError:
    """One output of the int8 model against the source model's, over all samples."""

    name: str
    count: int
    relative_l2: float
    cosine: float
    """The cosine of the sample that agrees least."""
    max_error: float
    top1_agreement: float | None
    """The share of samples, or of pixels, with the same largest class."""
    outside: int
    """How many values differ by more than atol + rtol × |source|."""
    rtol: float
    atol: float
    within_tolerance: bool
    """It is not ruined; or, if tolerances were given, no value lies outside them."""
    spread_error: float
    """The error as a share of the output's spread, in the part where that is greatest."""
    lost_parts: tuple[str, ...]
    """The parts or channels that are ruined, where the output has several."""
    judged: bool
    """A state is not: it matters only through the other outputs."""

    @property
    def is_ruined(self) -> bool:
        return self.judged and self.spread_error > spread.RUINED


@dataclass(frozen=True)
class Yardstick:
    """What an output's error is measured against."""

    port: Port
    parts: Sequence[Part]
    typical: Array
    """The source's values for typical samples, in TFLite's layout."""
    judged: bool = True


@dataclass(frozen=True)
class LayerError:
    """Relative L2 errors against the float network, before and after one layer."""

    index: int
    operator: str
    name: str
    before: float
    after: float


def worst(errors: Iterable[OutputError]) -> float:
    return max(each.spread_error for each in errors if each.judged)


def check_tolerances(rtol: float | None, atol: float | None) -> None:
    for name, value in (("rtol", rtol), ("atol", atol)):
        if value is not None and not 0 <= value < math.inf:
            raise InputError(f"{name} cannot be {value}: give a number, 0 or more.")


def compare(
    yardstick: Yardstick,
    got: Array,
    wanted: Array,
    step: Array | None,
    width: str = "int8",
    rtol: float | None = None,
    atol: float | None = None,
) -> OutputError:
    """Takes real values in TFLite's layout, with the samples first. Indices have no `step`."""
    got, port = got.astype(np.float64).reshape(wanted.shape), yardstick.port
    errors = np.abs(got - wanted)
    relative = DEFAULT_RTOL if rtol is None else rtol
    shares: dict[str, float] = {}
    if step is None:
        # Indices are not near or far: rtol is the share of them that may differ.
        share = spread.error_of_indices(got, wanted, yardstick.typical)
        allowed, outside = np.zeros(()), int(np.count_nonzero(errors))
        top1: float | None = 1 - outside / got.size
        is_inside = outside <= relative * got.size
    else:
        typical, parts = yardstick.typical, yardstick.parts
        shares = spread.errors_by_part(got, wanted, typical, parts, float(step.max()))
        share = float(np.nan_to_num(np.max([*shares.values()]), nan=math.inf, posinf=math.inf))
        steps = DEFAULT_INT16_ATOL_STEPS if width == "int16" else DEFAULT_ATOL_STEPS
        allowed = steps * step if atol is None else np.array(atol)
        outside = int(np.count_nonzero(~(errors <= allowed + relative * np.abs(wanted))))
        is_inside, top1 = outside == 0, None
        if wanted.ndim > 1 and wanted.shape[-1] > 1:
            top1 = float(np.mean(got.argmax(-1) == wanted.argmax(-1)))
    within = share <= spread.RUINED
    if rtol is not None or atol is not None:
        # Asking for a finer rtol does not accept what the defaults would refuse.
        within = is_inside and (within or atol is not None or relative > DEFAULT_RTOL)
    lost = [name for name, each in shares.items() if each > spread.RUINED and name != port.name]
    return OutputError(
        name=port.name,
        count=got.size,
        relative_l2=_ratio(float(np.sum(errors**2)), float(np.sum(wanted**2))),
        cosine=min(map(_cosine, got, wanted)),
        max_error=float(errors.max()),
        top1_agreement=top1,
        outside=outside,
        rtol=relative,
        atol=float(allowed.max()),
        within_tolerance=within or not yardstick.judged,
        spread_error=share,
        lost_parts=tuple(lost),
        judged=yardstick.judged,
    )


def layer_errors(
    network: Network,
    scales: Mapping[Tensor, Quantization],
    runs: Iterable[tuple[Mapping[Tensor, Array], Mapping[Tensor, Array]]],
    ranges: Mapping[Tensor, tuple[float, float]],
    positions: Mapping[Tensor, int],
) -> tuple[LayerError, ...]:
    """`runs` pairs the float and the int8 tensors of each sample. The worst layer comes first.

    Values outside `ranges` make no difference to the next layer, so they count as no error.
    """
    noise: dict[Tensor, float] = defaultdict(float)
    signal: dict[Tensor, float] = defaultdict(float)
    for reals, codes in runs:
        for tensor in reals.keys() & scales.keys():
            if ranges[tensor] == (0, 0):
                continue
            wanted = np.clip(reals[tensor], *ranges[tensor]).astype(np.float64)
            noise[tensor] += float(np.sum((scales[tensor].dequantize(codes[tensor]) - wanted) ** 2))
            signal[tensor] += float(np.sum(wanted**2))
    error = {tensor: _ratio(noise[tensor], signal[tensor]) for tensor in noise}
    found = []
    for layer in network.layers:
        before = max(error.get(tensor, 0.0) for tensor in layer.inputs)
        after = error.setdefault(layer.output, before)
        found.append(
            LayerError(positions[layer.output], layer.kind, layer.output.name, before, after)
        )
    return tuple(sorted(found, key=lambda each: each.before - each.after))


def _ratio(noise: float, signal: float) -> float:
    return math.sqrt(noise / signal) if signal else math.inf if noise else 0.0


def _cosine(first: Array, second: Array) -> float:
    norms = float(np.linalg.norm(first) * np.linalg.norm(second))
    return float(np.vdot(first, second)) / norms if norms else float(np.array_equal(first, second))

"""Operators that are computed outside LiteRT's run of the model, as it lacks or fails them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dse.oracle import rewrite
from dse.oracle.litert import interpreter_of
from dse.tflite.writer import Quantization, Writer

Array = NDArray[Any]
Tensors = dict[int, Array]
Function = Callable[..., Array]
"""A function from the values of an operator's inputs to those of its output."""

FUSED = {1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}
"""The bounds of each fused activation."""

# Both runtimes abort once the exponentials of a softmax add up to this. No probability then
# reaches half of the output's step of 1/256, so the whole row is -128.
_SOFTMAX_SUM_LIMIT = 512


@dataclass(frozen=True)
class Site:
    """An operator of the file, with the tensors that it reads and the one that it writes."""

    name: str
    options: Any
    inputs: list[Any]
    output: Any
    constant: list[bool]
    """Whether each input is a constant."""

    @property
    def dtype(self) -> str:
        """The type of its first input."""
        return rewrite.dtype_of(self.inputs[0])


_MAKERS: dict[str, list[Callable[[Site], Function | None]]] = {}


def stands_in(*names: str) -> Callable[[Callable[[Site], Function | None]], Any]:
    """Register what makes the function for such an operator, or None where LiteRT will do."""

    def register(maker: Callable[[Site], Function | None]) -> Any:
        for name in names:
            _MAKERS.setdefault(name, []).append(maker)
        return maker

    return register


def stand_in(file: Writer, operator: Any) -> Callable[[Tensors], Tensors] | None:
    name, tensors = file.operator_name(operator), file.graph.tensors
    if name not in _MAKERS:
        return None
    read, written = (
        [int(index) for index in operator.inputs if index >= 0],
        int(operator.outputs[0]),
    )
    site = Site(
        name,
        operator.builtinOptions,
        [tensors[i] for i in read],
        tensors[written],
        [rewrite.is_stored(file, i) for i in read],
    )
    function = next(filter(None, (maker(site) for maker in _MAKERS[name])), None)
    if function is None:
        return None

    def step(known: Tensors) -> Tensors:
        values = [known[i] if i in known else rewrite.values_of(file, i) for i in read]
        with np.errstate(all="ignore"):
            return {written: np.asarray(function(*values)).astype(rewrite.dtype_of(site.output))}

    return step


@stands_in("SOFTMAX")
def _wide_softmax(site: Site) -> Function | None:
    """Hands LiteRT only the rows that it survives."""
    (source,), beta = site.inputs, site.options.beta
    classes = rewrite.shape_of(source)[-1]
    if {site.dtype, rewrite.dtype_of(site.output)} != {"int8"} or classes < _SOFTMAX_SUM_LIMIT:
        return None
    scale, alone = source.quantization.scale[0], Writer()
    row = alone.tensor("logits", [1, classes], "int8", Quantization(scale))
    shares = alone.tensor("shares", [1, classes], "int8", Quantization(1 / 256, -128))
    alone.operator("SOFTMAX", [row], [shares], beta=beta)
    interpreter = interpreter_of(alone.finish([row], [shares]))

    def softmax(logits: Array) -> Array:
        below_peak = logits.astype(np.float64) - logits.max()
        # The kernel adds up exponentials that are rounded to 19 fractional bits.
        total = np.round(np.exp(below_peak * float(scale) * beta) * 2**19).sum() / 2**19
        if total >= _SOFTMAX_SUM_LIMIT:
            return np.full_like(logits, -128)
        interpreter.set_tensor(row, logits[None].copy())
        interpreter.invoke()
        return np.asarray(interpreter.get_tensor(shares)[0])

    return lambda logits: np.apply_along_axis(softmax, -1, logits)


def quantization_of(tensor: Any) -> tuple[float, int]:
    return float(tensor.quantization.scale[0]), int(tensor.quantization.zeroPoint[0])


def steps_of(tensor: Any, values: Array) -> Array:
    return values.astype(np.int64) - quantization_of(tensor)[1]


def stored(site: Site, steps: Array) -> Array:
    limits = np.iinfo(rewrite.dtype_of(site.output))
    return np.asarray(
        np.fmin(np.fmax(steps + quantization_of(site.output)[1], limits.min), limits.max)
    )

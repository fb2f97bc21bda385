"""TFLite Micro's Signal operators, as far as its audio preprocessor uses them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from codegen.dtype import DType
from codegen.graph import Array, Operator, State, Tensor
from codegen.operators.checks import UnsupportedError, wrong_type
from codegen.operators.node import Node
from codegen.operators.registry import imports
from dse_base.sound.front_ends import MOST_SAMPLES

_NOTE = "TFLite Micro's [Signal operators](sound.md#a-tflite-of-signal-operators), in fixed point"
GAIN_TABLE_SIZE = 125


@dataclass(frozen=True, eq=False)
class Signal(Operator):
    """One step of the way from samples to features."""

    step: str
    options: Mapping[str, int] = field(default_factory=dict)
    tables: Mapping[str, Array] = field(default_factory=dict)


def _typed(tensor: Tensor, dtype: DType, size: int | None = None) -> Tensor:
    if tensor.dtype is not dtype:
        raise wrong_type(tensor, frozenset({dtype}))
    if size is not None and tensor.size != size:
        raise UnsupportedError(f"{tensor.name} must have {size:,} values; export the model again")
    return tensor


def _signal(node: Node, slot: int, dtype: DType, size: int | None = None) -> Tensor:
    if (tensor := _typed(node.input(slot), dtype, size)).data is not None:
        raise UnsupportedError(f"{tensor.name} is a constant; compute the result beforehand")
    return tensor


def _table(node: Node, slot: int, size: int | None = None) -> Array:
    _typed(node.input(slot), DType.INT16, size)
    return node.constant(slot).ravel().astype(np.int64)


def _options(node: Node, **ranges: tuple[int, int]) -> dict[str, int]:
    given: Mapping[str, Any] = node.options_table if isinstance(node.options_table, dict) else {}
    for name, (least, most) in ranges.items():
        if not isinstance(value := given.get(name), int) or not least <= value <= most:
            raise UnsupportedError(f"its {name} must be {least} to {most}; export the model again")
    return {name: int(given[name]) for name in ranges}


@imports("SignalWindow", note=_NOTE)
def _import_window(node: Node) -> None:
    source = _signal(node, 0, DType.INT16)
    op = Signal(
        "window", _options(node, shift=(0, 31)), {"weights": _table(node, 1, source.channels)}
    )
    node.emit(op, (source,), _typed(node.output, DType.INT16, source.size))


@imports("SignalFftAutoScale", note=_NOTE, outputs=2)
def _import_auto_scale(node: Node) -> None:
    source, bits = _signal(node, 0, DType.INT16), _typed(node.outputs[1], DType.INT32, 1)
    node.emit(Signal("headroom"), (source,), bits)
    node.emit(Signal("scale"), (source, bits), _typed(node.output, DType.INT16, source.size))


@imports("SignalRfft", note=_NOTE)
def _import_rfft(node: Node) -> None:
    source, options = _signal(node, 0, DType.INT16), _options(node, fft_length=(16, MOST_SAMPLES))
    length = options["fft_length"]
    if length.bit_count() > 1 or source.channels > length:
        raise UnsupportedError("its length must be a power of two that holds a frame; pad it")
    size = source.size // source.channels * (length + 2)
    node.emit(Signal("fft", options), (source,), _typed(node.output, DType.INT16, size))


@imports("SignalEnergy", note=_NOTE)
def _import_energy(node: Node) -> None:
    source = _signal(node, 0, DType.INT16)
    bins = 0, source.size // 2
    op = Signal("energy", _options(node, start_index=bins, end_index=bins))
    node.emit(op, (source,), _typed(node.output, DType.UINT32, bins[1]))


@imports("SignalFilterBank", note=_NOTE)
def _import_filter_bank(node: Node) -> None:
    source, channels = _signal(node, 0, DType.UINT32), node.output.size
    weights = _table(node, 1)
    others, (bins, places, widths) = (
        _table(node, 2, weights.size),
        (_table(node, slot, channels + 1) for slot in (3, 4, 5)),
    )
    inside = (bins + widths <= source.size) & (places + widths <= weights.size)
    if min(map(min, (weights, others, bins, places, widths))) < 0 or not inside.all():
        raise UnsupportedError("its tables do not fit its input; export the model again")
    taken = np.concatenate([np.arange(at, at + n) for at, n in zip(places, widths, strict=True)])
    tables = {"weights": weights[taken], "others": others[taken], "bins": bins, "widths": widths}
    node.emit(Signal("bank", tables=tables), (source,), _typed(node.output, DType.UINT64))


@imports("SignalFilterBankSquareRoot", note=_NOTE)
def _import_square_root(node: Node) -> None:
    source, bits = _signal(node, 0, DType.UINT64), _typed(node.input(1), DType.INT32, 1)
    node.emit(Signal("root"), (source, bits), _typed(node.output, DType.UINT32, source.size))


@imports("SignalFilterBankSpectralSubtraction", note=_NOTE, outputs=2)
def _import_spectral_subtraction(node: Node) -> None:
    source = _signal(node, 0, DType.UINT32)
    cleaned, noise = (_typed(each, DType.UINT32, source.size) for each in node.outputs)
    shares = ["smoothing", "one_minus_smoothing", "min_signal_remaining"]
    shares += ["alternate_smoothing", "alternate_one_minus_smoothing"]
    options = _options(
        node,
        **dict.fromkeys(shares, (0, 2**31 - 1)),
        **dict.fromkeys(("smoothing_bits", "spectral_subtraction_bits"), (0, 31)),
        clamping=(0, 1),
    )
    estimate = replace(node.intermediate(noise, source.size), name="noise estimate")
    node.memory.owned.append(State(estimate, estimate, np.zeros(source.size), "in place"))
    node.emit(Signal("noise", options), (source, estimate), noise)
    node.emit(Signal("subtract", options), (source, noise), cleaned)


@imports("SignalPCAN", note=_NOTE)
def _import_pcan(node: Node) -> None:
    source = _signal(node, 0, DType.UINT32)
    inputs = source, _signal(node, 1, DType.UINT32, source.size)
    tables = {"gains": _table(node, 2, GAIN_TABLE_SIZE)}
    op = Signal("gain", _options(node, snr_shift=(0, 63)), tables)
    node.emit(op, inputs, _typed(node.output, DType.UINT32, source.size))


@imports("SignalFilterBankLog", note=_NOTE)
def _import_log(node: Node) -> None:
    source = _signal(node, 0, DType.UINT32)
    options = _options(node, input_correction_bits=(0, 31), output_scale=(0, 2**31 - 1))
    node.emit(Signal("log", options), (source,), _typed(node.output, DType.INT16, source.size))

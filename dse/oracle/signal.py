"""TFLite Micro's Signal operators, which LiteRT lacks."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from dse.oracle import fixed_sound, rewrite
from dse.oracle.stand_ins import Array, Tensors
from dse.tflite.writer import Writer

Options = Mapping[str, int]
_SUBTRACTION = "SignalFilterBankSpectralSubtraction"


def _window(options: Options, frames: Array, weights: Array) -> list[Array]:
    return [(frames * weights >> options["shift"]).clip(-(2**15), 2**15 - 1)]


def _auto_scale(options: Options, frame: Array) -> list[Array]:
    # The reference keeps the largest magnitude in an int16, so a −32768 makes it start again.
    since = np.flatnonzero(frame.ravel() == -(2**15)).max(initial=-1) + 1
    rest = frame.ravel()[since:]
    bits = 0
    if rest.size:
        largest = np.append(rest[0] if since else 0, np.abs(rest[bool(since) :])).max()
        bits = 15 - int(largest).bit_length() if largest > 0 else 0
    return [frame << bits, np.array(bits)]


def _rfft(options: Options, frames: Array) -> list[Array]:
    bins = fixed_sound.real_fft(frames.reshape(-1, frames.shape[-1]), options["fft_length"])
    return [np.stack(bins, axis=-1)]


def _energy(options: Options, bins: Array) -> list[Array]:
    energy = np.square(bins.ravel()[: bins.size // 2 * 2]).reshape(-1, 2).sum(axis=1)
    places = np.arange(len(energy))
    return [energy * (options["start_index"] <= places) * (places < options["end_index"])]


def _filter_bank(options: Options, energy: Array, *tables: Array) -> list[Array]:
    weights, others, bins, places, widths = (table.ravel() for table in tables)
    falling, rising = (
        np.array(
            [
                energy.ravel()[first : first + width] @ side[place : place + width]
                for first, place, width in zip(bins, places, widths, strict=True)
            ]
        )
        for side in (weights, others)
    )
    return [falling[1:] + rising[:-1]]


def _square_root(options: Options, sums: Array, bits: Array) -> list[Array]:
    return [fixed_sound.rounded_roots(sums.astype(np.uint64)) >> bits.item() % 32]


def _subtraction(options: Options, signal: Array, noise: Array) -> list[Array]:
    return list(fixed_sound.subtract_noise(signal.reshape(1, -1), noise.ravel(), options))


def _pcan(options: Options, signal: Array, noise: Array, gains: Array) -> list[Array]:
    return [fixed_sound.normalise(signal, noise, gains.ravel(), options["snr_shift"])]


def _log(options: Options, signal: Array) -> list[Array]:
    raised = (signal << options["input_correction_bits"]) % 2**32
    return [np.minimum(fixed_sound.scaled_log(raised, options["output_scale"]), 2**15 - 1)]


_FUNCTIONS: Mapping[str, Callable[..., list[Array]]] = {
    "SignalWindow": _window,
    "SignalFftAutoScale": _auto_scale,
    "SignalRfft": _rfft,
    "SignalEnergy": _energy,
    "SignalFilterBank": _filter_bank,
    "SignalFilterBankSquareRoot": _square_root,
    _SUBTRACTION: _subtraction,
    "SignalPCAN": _pcan,
    "SignalFilterBankLog": _log,
}


def _name_of(file: Writer, operator: Any) -> str:
    return (file.model.operatorCodes[operator.opcodeIndex].customCode or b"").decode(
        errors="replace"
    )


def states_of(file: Writer, operator: Any) -> Tensors:
    """The estimate of the noise is an output, and is also what the next step starts from."""
    if _name_of(file, operator) != _SUBTRACTION:
        return {}
    index = int(operator.outputs[1])
    return {index: np.zeros(rewrite.shape_of(file.graph.tensors[index]), np.uint32)}


def stand_in(file: Writer, operator: Any) -> Callable[[Tensors], Tensors] | None:
    if (function := _FUNCTIONS.get(_name_of(file, operator))) is None:
        return None
    packed = bytes(bytearray(() if operator.customOptions is None else operator.customOptions))
    options = flexbuffers.Loads(packed) if packed else {}
    read = [*map(int, operator.inputs), *states_of(file, operator)]
    written = {int(index): file.graph.tensors[index] for index in operator.outputs}

    def step(known: Tensors) -> Tensors:
        values = (known[i] if i in known else rewrite.values_of(file, i) for i in read)
        results = function(options, *(np.asarray(each).astype(np.int64) for each in values))
        return {
            index: result.astype(rewrite.dtype_of(tensor)).reshape(rewrite.shape_of(tensor))
            for (index, tensor), result in zip(written.items(), results, strict=True)
        }

    return step

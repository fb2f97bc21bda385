"""From a Source and samples to an int8 file, and what is known about that file."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from dse import data, oracle
from dse.convert import accuracy, choosing, samples, states, variables, verdict
from dse.convert.accuracy import LayerError, OutputError
from dse.convert.calibration import needed_ranges, observe, trace
from dse.convert.kinds import WEIGHT_AXIS
from dse.convert.network import REAL, Array, Port, Quantization
from dse.convert.notes import ask_for_calibration, describe, describe_ports
from dse.convert.passes import simplify
from dse.convert.pixel_range import PixelCheck, check_real_pixels
from dse.convert.quantizing import Quantized
from dse.convert.reference import Reference
from dse.convert.samples import Samples, to_tflite
from dse.convert.scales import known_scales, missing_scales
from dse.convert.source import Source
from dse.convert.writing import ModelFile, write_float
from dse.errors import InputError
from dse_base.tensors import TensorSpec

# Ranges have long settled by then.
MAX_CALIBRATION_SAMPLES = 500
# Small samples are quick to run, and their few outputs need more of them to show a spread.
_FEWEST_COMPARED, _MOST_COMPARED, _COMPARED_VALUES = 32, 128, 8192
# A state that drifts shows only late.
_COMPARED_STEPS = 2000
_TRACED_SAMPLES = 8


@dataclass(frozen=True, repr=False)
class Conversion:
    """An int8 model, with the source model that it came from."""

    notes: tuple[str, ...]
    calibration_count: int
    _reference: Reference
    _quantized: Quantized
    _errors: Sequence[OutputError]
    _pixels: PixelCheck
    _in_int16: "Callable[[], Conversion] | None" = None

    @property
    def tflite(self) -> bytes:
        return self._shipped.data

    @property
    def samples(self) -> Samples:
        """Some of the calibration samples, or seeded noise if there were none."""
        return self._reference.samples

    @property
    def framework(self) -> str:
        return self._source.framework

    @property
    def specs(self) -> Sequence[TensorSpec]:
        """The source model's inputs, for `dse.data.load`."""
        return variables.shown(self._source.inputs, self._source.inputs)

    @property
    def state(self) -> dict[int, int]:
        """The value of `input.state` with which a library keeps the model's state."""
        return states.handed_over(self._source)

    @property
    def closeness(self) -> str:
        """One line on how far it is from the source."""
        return verdict.closeness(self.framework, self._source.network.dtype, self._errors)

    def load(self, given: Any = None, images: data.ImageOptions | None = None) -> Samples:
        """Samples in the source model's layout, from whatever `calibration` may be."""
        if given is None:
            return self.samples
        return _load(self._source, self._reference.pairs, given, images, samples.load).samples

    def shown(
        self, dataset: data.Dataset, images: data.ImageOptions | None
    ) -> tuple["Conversion", tuple[str, ...]]:
        """Returns one whose `refusal` weighs the range of these pictures too, and any new notes."""
        if self._reference.pairs:
            return self, ()
        pixels = _check_pixels(self._source, {}, dataset, images)
        notes = tuple(note for note in pixels.notes if note not in self.notes)
        return replace(self, _pixels=pixels) if pixels.objection else self, notes

    def quantize(self, sample: Sequence[Array]) -> list[Array]:
        """A sample as the int8 model takes it."""
        inputs = self._reference.inputs_of(self._quantized, sample)
        return list(variables.shown(self._source.inputs, inputs))

    def compare(
        self,
        given: Samples | None = None,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> list[OutputError]:
        """Each output of the int8 model against the source framework's."""
        accuracy.check_tolerances(rtol, atol)
        if (not given or given is self.samples) and rtol is None and atol is None:
            return list(self._errors)
        return self._reference.compare(self._quantized, given, rtol, atol)

    def refusal(self, errors: Sequence[OutputError] | None = None) -> str | None:
        """Why the model must not be used, and the cures; or None. `errors` are from `compare`."""
        if self._pixels.objection:
            return verdict.wrong_pixels(self._pixels.objection)
        failed = [each for each in errors or self._errors if not each.within_tolerance]
        if not failed:
            return None
        if not any(each.is_ruined for each in failed):
            return verdict.beyond_tolerance(failed)
        is_close = all(each.within_tolerance for each in self._errors)
        return verdict.ruin(
            self._source.name,
            self._source.network.dtype,
            [each for each in failed if each.is_ruined],
            self.calibration_count,
            None if is_close else self._error_in_int16(),
            on_other_data=is_close,
        )

    @cached_property
    def layer_errors(self) -> tuple[LayerError, ...]:
        """All layers, by how much error each adds."""
        quantized, chosen = self._quantized, _spread(self.samples, _TRACED_SAMPLES)
        inputs = [self._reference.inputs_of(quantized, sample) for sample in chosen]
        codes = list(trace(quantized.file, inputs))
        reals = trace(quantized.real, [to_tflite(self._source, each) for each in chosen])
        runs = zip(reals, codes, strict=True)
        needed, positions = needed_ranges(quantized.network), self._shipped.operators
        return accuracy.layer_errors(quantized.network, quantized.scales, runs, needed, positions)

    @property
    def operator_count(self) -> int:
        return max(self._shipped.operators.values()) + 1

    def boundary(self) -> list[tuple[str, Port, tuple[int, ...], str]]:
        """Returns, for each input and output: which it is, the source's view, our shape and our
        type.
        """
        network, rows = self._quantized.network, []
        for role, ports, tensors in (
            ("input", self._source.inputs, network.inputs),
            ("output", self._source.outputs, network.outputs),
        ):
            for port, tensor in variables.shown(ports, list(zip(ports, tensors, strict=True))):
                scale = self._quantized.scales.get(tensor)
                grid = scale and f", scale {scale.scale:.6g}, zero point {scale.zero_point}"
                rows.append((role, port, tensor.shape, (scale or tensor).dtype + (grid or "")))
        return rows

    @property
    def _source(self) -> Source:
        return self._reference.source

    @cached_property
    def _shipped(self) -> ModelFile:
        source = replace(self._source, network=self._quantized.network)
        return variables.enclosed(self._quantized.file, source)

    def _error_in_int16(self) -> float | None:
        """A cure is named only once it has been seen to work."""
        try:
            finer = self._in_int16 and self._in_int16().compare()
        except InputError:
            return None
        return accuracy.worst(finer) if finer else None


def quantize(
    load_source: Callable[[], Source],
    calibration: Any,
    images: data.ImageOptions | None,
    activations: str = "int8",
    state: states.StateOption = None,
) -> Conversion:
    source = load_source()
    network = source.network
    _check_constants(source)
    set_width(source, activations)
    pairs = states.pair_states(source, state)
    weights = [layer.inputs[1] for layer in network.layers if layer.kind in WEIGHT_AXIS]
    simplify(network)
    missing = missing_scales(network)
    is_qdq = any(layer.output.quantization for layer in network.layers)
    if missing and calibration is None:
        raise InputError(ask_for_calibration(source.name, [t.name for t in missing], is_qdq))
    real, notes = write_float(network), tuple(source.notes)
    whole: Samples = []
    pixels = PixelCheck()
    if calibration is not None:
        dataset = _load(source, pairs, calibration, images, samples.load_calibration)
        whole, pixels = dataset.samples, _check_pixels(source, pairs, dataset, images)
        notes += (*dataset.notes, *pixels.notes)
    given = _spread(whole, MAX_CALIBRATION_SAMPLES)
    arranged = [to_tflite(source, sample) for sample in given if missing]
    seen = observe(real, arranged) if missing else {}

    reference = Reference(source, _compared(source, whole, bool(pairs)), pairs)
    _check_translation(source, real, reference.samples[-1 if pairs else 0])
    is_heard = bool(images and images.features_of)
    quantized, errors = choosing.closest(reference, arranged, seen, is_heard)

    notes += describe(source, len(arranged), len(missing) * is_qdq, weights * is_qdq)
    notes += describe_ports(source, quantized.ports)
    finer = partial(quantize, load_source, calibration, images, "int16", state)
    can_widen = activations == "int8" and not is_qdq
    in_int16 = finer if can_widen else None
    return Conversion(notes, len(given), reference, quantized, errors, pixels, in_int16)


def _compared(source: Source, whole: Samples, is_sequence: bool) -> Samples:
    if not whole:
        scales = known_scales(source.network)
        grids = [scales.get(tensor) for tensor in source.network.inputs]
        return samples.noise(source.inputs, grids, _TRACED_SAMPLES)
    if is_sequence:
        return whole[:_COMPARED_STEPS]
    count = _COMPARED_VALUES // sum(math.prod(port.shape) for port in source.inputs)
    return _spread(whole, min(max(count, _FEWEST_COMPARED), _MOST_COMPARED))


def _check_pixels(
    source: Source, pairs: states.Pairs, dataset: data.Dataset, images: data.ImageOptions | None
) -> PixelCheck:
    real = write_float(source.network)

    def run(sample: list[Array]) -> oracle.Evaluation:
        return oracle.run(real.data, to_tflite(source, sample))

    slot = next((slot for slot in range(len(source.inputs)) if slot not in pairs), 0)
    return check_real_pixels(run, source.inputs, slot, dataset, images)


def set_width(source: Source, activations: str) -> None:
    network = source.network
    if activations not in ("int8", "int16"):
        raise InputError(f"--activations cannot be {activations!r}: give int8 or int16.")
    stated = {layer.output: q for layer in network.layers if (q := layer.output.quantization)}
    if any(grid.dtype == "int16" for grid in stated.values()):
        activations = "int16"
        for tensor, grid in stated.items():
            if grid.dtype == "int8":
                tensor.quantization = Quantization.covering(*grid.range, activations)
    elif activations == "int16":
        if stated:
            raise InputError(
                f"{source.name} has 8-bit activations already. For int16, give its float model."
            )
        for tensor in network.inputs:
            tensor.quantization = tensor.quantization and Quantization(1 / 128, 0, activations)
    network.dtype = activations


def _load(
    source: Source,
    pairs: states.Pairs,
    given: Any,
    images: data.ImageOptions | None,
    load: Callable[..., data.Dataset],
) -> data.Dataset:
    """With a state, the data is one sequence of the other inputs."""
    ports = [port for index, port in enumerate(source.inputs) if index not in pairs]
    try:
        found = load(given, ports, images)
    except InputError as error:
        raise InputError(f"{error}{states.hint(source)}") from None
    if not pairs:
        return found
    return replace(found, samples=states.with_states(source, found.samples, pairs))


def _spread(given: Samples, count: int) -> Samples:
    """Evenly over the whole set, since data often comes sorted by class."""
    count = min(count, len(given))
    return [given[index * len(given) // count] for index in range(count)]


def _check_constants(source: Source) -> None:
    for layer in source.network.layers:
        constants = [tensor.data for tensor in layer.inputs if tensor.data is not None]
        if not layer.pads_with_lowest and not all(np.isfinite(each).all() for each in constants):
            raise InputError(
                f"The weights of {layer.output.name!r} in {source.name} hold NaN or infinity. "
                "Export a checkpoint from before training diverged."
            )


def _check_translation(source: Source, real: ModelFile, sample: Sequence[Array]) -> None:
    """Before any rounding, our network must compute what the source does."""
    network = source.network
    if any(layer.output.quantization for layer in network.layers):
        return  # A QDQ model rounds in every layer, so it has no float result to compare with.
    (got,) = trace(real, [to_tflite(source, sample)])
    for port, tensor, wanted in zip(
        source.outputs, network.outputs, source.run([sample])[0], strict=True
    ):
        if tensor.dtype != REAL:
            continue
        error = np.linalg.norm(port.from_tflite(got[tensor]) - wanted.reshape(port.shape))
        if error > 0.02 * np.linalg.norm(wanted) + 1e-6:
            raise InputError(
                f"Even in float, dse's translation of {source.name} does not give "
                f"{source.framework}'s output {port.name!r}. Please report this; "
                "--outputs can narrow it down to a layer."
            )

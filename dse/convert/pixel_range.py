"""Says which range of pixel values a model was given, and weighs the evidence against it.

A model that gets the wrong range converts faithfully and is useless, so no comparison with the
source shows the mistake. Running the same pictures in the other common ranges does.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from dse.data import Dataset, ImageOptions
from dse.data.arrays import Array
from dse.data.images import SUFFIXES
from dse.oracle import Evaluation
from dse_base.tensors import TensorSpec

_USUAL = {
    "--pixels 0-255": ImageOptions(pixels="0-255"),
    "--pixels 0-1": ImageOptions(pixels="0-1"),
    "--mean 0.5 --std 0.5": ImageOptions(mean=0.5, std=0.5),
    "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225": ImageOptions(
        mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)
    ),
}
_SCORED, _TRACED, _FIRST_LAYERS = 100, 8, 3
# Another range must be right on this share more of the pictures, and by so many standard errors.
_GAIN, _STANDARD_ERRORS = 0.1, 3
# From picture to picture, trained layers move by about half of their size. Pixels that are 255
# times too small drown in the biases, and move them by about a hundredth.
_STILL, _LAYERS_WAKE, _OUTPUT_WAKES = 0.08, 8, 3
_FEWEST_CODES = 16


@dataclass(frozen=True)
class PixelCheck:
    notes: tuple[str, ...] = ()
    objection: str | None = None
    """The evidence against the range, and the cure."""


def check_real_pixels(
    run: Callable[[list[Array]], Evaluation],
    specs: Sequence[TensorSpec],
    slot: int,
    dataset: Dataset,
    images: ImageOptions | None,
) -> PixelCheck:
    """Tries the other ranges on a float model, whose input `slot` takes the pictures."""
    if not _are_pictures(dataset) or dataset.samples[0][slot].dtype.kind != "f":
        return PixelCheck()
    trial = _Trial(run, specs[slot], slot, dataset, images or ImageOptions())
    used = _in_words(trial.given)
    evidence = trial.by_labels() or trial.by_movement()
    return PixelCheck((used,), evidence and f"{used} {evidence}")


def check_quantized_pixels(spec: TensorSpec, dataset: Dataset, images: ImageOptions) -> PixelCheck:
    """Holds the range against the input's scale, which shows what the model was calibrated on."""
    if not _are_pictures(dataset) or not spec.scale or images.pixels == "bytes":
        return PixelCheck()
    codes = np.iinfo(spec.dtype)
    low, high = ((code - spec.zero_point) * spec.scale for code in (codes.min, codes.max))
    whole = f"the input's whole range, {low:.3g} to {high:.3g}"
    if images.pixels is None and not images.normalises:
        # For int16, the reader of the pictures has said what it took from the scale.
        return PixelCheck((f"Pixels are assumed to span {whole}.",) * (codes.bits == 8))
    black, white = (np.clip(_prepared(np.array(end), images), low, high) for end in (0, 1))
    reach, used = float(np.max(white - black)), _in_words(images)
    asked = float(np.max(_prepared(np.array(1), images) - _prepared(np.array(0), images)))
    if reach >= _FEWEST_CODES * spec.scale and reach * _FEWEST_CODES >= asked:
        return PixelCheck((used,))
    cure = "Leave out --pixels, --mean and --std, or give what the model was trained with."
    return PixelCheck((used,), f"{used} That does not suit {whole}. {cure}")


@dataclass(frozen=True)
class _Trial:
    run: Callable[[list[Array]], Evaluation]
    spec: TensorSpec
    slot: int
    dataset: Dataset
    given: ImageOptions

    def by_labels(self) -> str | None:
        if self.dataset.labels is None:
            return None
        scores = self.run(self.dataset.samples[0]).outputs[0]
        is_row = scores.size == max(scores.shape, default=1)
        labels, _ = self.dataset.labels_for(max(scores.size, 2))
        if labels is None or not is_row:
            return None
        chosen = self._chosen(_SCORED)

        def hits(options: ImageOptions) -> Array:
            outputs = (self._run(n, options).outputs[0] for n in chosen)
            return np.asarray(np.array([_class_of(each) for each in outputs]) == labels[chosen])

        now = hits(self.given)
        if now.mean() > 1 - _GAIN:
            return None
        channels = self._brightness(0).shape[-1]
        others = {
            name: hits(options)
            for name, options in _USUAL.items()
            if channels == 3 or not isinstance(options.mean, tuple)
        }
        name = max(others, key=lambda each: others[each].sum())
        gain, changed = int(others[name].sum() - now.sum()), int((others[name] != now).sum())
        if gain < max(_GAIN * len(chosen), _STANDARD_ERRORS * math.sqrt(changed)):
            return None
        # Where nearly all labels are one class, a model that is stuck on it scores well.
        if len({*labels[chosen][others[name] & ~now].tolist()}) < 2:
            return None
        return (
            f"The model is then right on {now.mean():.0%} of {len(chosen)} labelled pictures, and "
            f"with another range on {others[name].mean():.0%}. {self._cure(name)}"
        )

    def by_movement(self) -> str | None:
        name = "--pixels 0-255"
        (now, output), (then, woken) = (self._movement(o) for o in (self.given, _USUAL[name]))
        # A layer that only moves or scales the pixels behaves alike in every range.
        telling = np.flatnonzero(~np.isclose(now, then, rtol=0.01))[:_FIRST_LAYERS]
        if not telling.size or woken < _OUTPUT_WAKES * output:
            return None
        still, lively = float(np.median(now[telling])), float(np.median(then[telling]))
        if not (still < _STILL and lively > _LAYERS_WAKE * still):
            return None
        return (
            f"The model then hardly tells the pictures apart: its first layers move by {still:.1%} "
            f"of their size, and with pixels from 0 to 255 by {lively:.0%}. {self._cure(name)}"
        )

    def _movement(self, options: ImageOptions) -> tuple[Array, float]:
        """Returns how far each tensor and the first output move, as a share of their size."""
        chosen = self._chosen(_TRACED)
        runs = [self._run(n, options) for n in chosen]
        if len(chosen) < _TRACED:
            runs += [self._run(n, options, gain=0.5) for n in chosen]
        layers = [_moves([run[index] for run in runs]) for index in sorted(runs[0].tensors)]
        return np.array(layers), _moves([run.outputs[0] for run in runs])

    def _chosen(self, count: int) -> list[int]:
        total = len(self.dataset.samples)
        return [int(n) for n in np.linspace(0, total - 1, min(count, total)).round()]

    def _run(self, number: int, options: ImageOptions, gain: float = 1.0) -> Evaluation:
        sample = list(self.dataset.samples[number])
        values = _prepared(gain * self._brightness(number), options)
        values = np.moveaxis(values, -1, self._channel_axis).reshape(sample[self.slot].shape)
        sample[self.slot] = values.astype(np.float32)
        return self.run(sample)

    def _brightness(self, number: int) -> Array:
        """Returns a picture from 0 to 1, with its channels last."""
        values = self.dataset.samples[number][self.slot].reshape(self._shape)
        black, white = (_prepared(np.array(end), self.given) for end in (0, 1))
        return np.asarray((np.moveaxis(values, self._channel_axis, -1) - black) / (white - black))

    @property
    def _shape(self) -> tuple[int, ...]:
        shape = tuple(self.spec.shape)
        return (*shape, 1) if len(shape) == 3 and shape[0] == 1 else shape

    @property
    def _channel_axis(self) -> int:
        is_last = self._shape[-1] in (1, 3, 4) and not self.spec.channels_first
        return -1 if is_last or self._shape != tuple(self.spec.shape) else -3

    def _cure(self, options: str) -> str:
        is_stated = self.given.pixels or self.given.normalises
        return f"Give {options}{' in place of your own range' if is_stated else ''}."


def _are_pictures(dataset: Dataset) -> bool:
    files = (name.rpartition("[")[0] if name.endswith("]") else name for name in dataset.names)
    return bool(dataset.names) and all(PurePath(file).suffix.lower() in SUFFIXES for file in files)


def _prepared(brightness: Array, options: ImageOptions) -> Array:
    mean = np.asarray(0 if options.mean is None else options.mean)
    std = np.asarray(1 if options.std is None else options.std)
    return np.asarray((brightness * _white(options) - mean) / std)


def _white(options: ImageOptions) -> int:
    return 1 if options.pixels in (None, "0-1") else 255


def _in_words(options: ImageOptions) -> str:
    verb = "run" if options.pixels else "are assumed to run"
    then = ", before the mean and std apply" if options.normalises else ""
    return f"Pixels {verb} from 0 to {_white(options)}{then}."


def _class_of(output: Array) -> int:
    if output.size > 1:
        return int(output.argmax())
    return int(output.item() > 0.5 if output.dtype.kind == "f" else output.item())


def _moves(tensors: Sequence[Array]) -> float:
    values = np.stack(tensors).astype(np.float64)
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.sqrt(values.var(0).sum() / np.mean(values**2, 0).sum())))

"""Turns recordings into the input of a model that takes samples of sound."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dse.data.arrays import Array, describe, fitted
from dse.data.reading import Reading, Sample, numbered
from dse.data.series import from_reals
from dse.errors import InputError
from dse_base.tensors import TensorSpec

SUFFIXES = {".wav", ".wave", ".flac"}
_PCM_16 = 32768
_BLOCK_FRAMES = 1 << 16
_UNKNOWN_LENGTH = 2**63 - 1
_LOUDEST = 2  # Floats may overshoot full scale, as after a filter or a lossy codec.


def read_sound(file: Path, spec: TensorSpec, reading: Reading, limit: int | None) -> list[Sample]:
    """A sample for each whole window of the input's length."""
    with opened(file) as recording:
        frames, channels = _window(file, spec, recording.channels)
        # One window more than the limit shows whether the samples need numbers in their names.
        values = np.concatenate([*blocks_of(file, recording, limit and (limit + 1) * frames)])
        known = limit is not None and recording.frames != _UNKNOWN_LENGTH
        total, rest = divmod(recording.frames if known else len(values), frames)
        rate = f"{recording.samplerate:,} Hz"
    wanted = max(total if limit is None else min(total, limit), 1)
    values = values[: wanted * frames]
    reading.agree("rate", rate, file, "Resample them to the rate that the model was trained on.")
    # One step of such an input would swallow the whole of −1 to 1.
    full_scale = _PCM_16 if spec.dtype.kind != "f" and not 0 < spec.scale < 0.5 else 1
    reading.remark(
        f"Sound is given to the model as it was recorded: samples at {rate}, "
        f"from -{full_scale:,} to {full_scale:,}."
    )
    reading.remark("Recordings that were mixed down to one channel: #", channels < values.shape[1])
    reading.remark("Short recordings that were filled up with silence: #", not total)
    reading.remark(
        "Recordings whose end is no whole window, and is left out: #", 0 not in (total, rest)
    )
    if channels == 1:
        values = values.mean(axis=1, keepdims=True)
    windows = np.pad(values, [(0, wanted * frames - len(values)), (0, 0)])
    windows = windows.reshape(wanted, frames, channels) * np.float32(full_scale)
    if _long_axes(spec)[0] != frames:
        windows = windows.swapaxes(1, 2)
    return numbered(file, [from_reals(windows, spec, file, reading)], max(total, 1))


def cut_features(
    file: Path, rows: Array, spec: TensorSpec, reading: Reading, limit: int | None
) -> list[Sample]:
    """Returns a sample for each run of as many frames as the input takes, counted from the end."""
    axes, width = _long_axes(spec), rows.shape[1]
    frames, rest = divmod(math.prod(axes), width)
    if rest or len(axes) > 2 or (len(axes) == 2 and width not in axes):
        raise InputError(
            f"The front end gives {width} features for each frame, which do not fit the model's "
            f"{describe(spec)}. Set the front end as in training."
        )
    if rows.dtype.kind != "f" and rows.dtype != spec.dtype:
        raise InputError(
            f"The front end gives {rows.dtype} codes, but the model's {describe(spec)}. "
            "Give the front end by its parameters."
        )
    reading.remark("Short recordings that were filled up with silence: #", len(rows) < frames)
    zero = 0 if rows.dtype.kind == "f" else spec.zero_point
    rows = np.pad(rows, [(max(frames - len(rows), 0), 0), (0, 0)], constant_values=zero)
    windows = rows[len(rows) % frames :].reshape(-1, frames, width)
    taken = (
        windows[:limit].swapaxes(1, 2) if axes[-1] != width and len(axes) == 2 else windows[:limit]
    )
    samples = fitted(taken, spec, str(file))
    return numbered(file, [samples], len(windows))


@contextmanager
def opened(file: Path) -> Iterator[Any]:
    import soundfile

    class Unseeking(soundfile.SoundFile):  # type: ignore[misc]
        """soundfile seeks after each read, which fails at the end of a FLAC of unknown length."""

        def seekable(self) -> bool:
            return False

    try:
        with file.open("rb") as stream, Unseeking(stream) as recording:
            yield recording
    except soundfile.SoundFileError as error:
        cause = getattr(error, "error_string", error)
        raise InputError(f"{file} is not a readable recording ({cause}). Replace it.") from None


def blocks_of(file: Path, recording: Any, most: int | None = None) -> Iterator[Array]:
    """Reads to the end or to `most` frames, since an encoder in a pipe cannot state the length."""
    left = everything = _UNKNOWN_LENGTH if most is None else most
    while left and len(
        block := recording.read(min(left, _BLOCK_FRAMES), "float32", always_2d=True)
    ):
        if not (peak := float(np.abs(block).max())) <= _LOUDEST:
            raise InputError(
                f"{file} holds floats up to {peak:,.6g}, but sound runs from -1 to 1. Divide them "
                "by their full scale, which is 32,768 for 16-bit counts. If the model takes them "
                "as they are, give them as a .npy."
            )
        left -= len(block)
        yield block
    if left == everything:
        raise InputError(f"{file} holds no sound. Replace it.")


def _window(file: Path, spec: TensorSpec, recorded_channels: int) -> tuple[int, int]:
    """The input's frames and channels."""
    axes = _long_axes(spec)
    if len(axes) == 1:
        return axes[0], 1
    if len(axes) == 2 and min(axes) == recorded_channels:
        return math.prod(axes) // recorded_channels, recorded_channels
    raise InputError(
        f"{file} is sound in {recorded_channels} channel{'s' * (recorded_channels > 1)}, but the "
        f"model's {describe(spec)}, which is not a run of such samples. "
        "Set input.front_end, or compute its features as training did and give them as a .npy."
    )


def _long_axes(spec: TensorSpec) -> list[int]:
    return [size for size in spec.shape if size > 1] or [1]

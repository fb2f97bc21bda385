"""Recordings as a front end takes them: one channel of 16-bit samples, at its rate."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from dse.data import sound
from dse.data.arrays import Array
from dse.data.dataset import Dataset
from dse.data.folders import files_of
from dse.data.reading import Reading, Sample
from dse.data.sequences import load_sequences
from dse.errors import InputError
from dse_base.tensors import TensorSpec


def recordings_in(paths: Sequence[Path], reading: Reading) -> dict[Path, str | None]:
    """Returns each recording with the class of its folder. Other files are passed over."""
    files = {file: label for path in paths for file, label in files_of(path, reading).items()}
    return {file: label for file, label in files.items() if file.suffix.lower() in sound.SUFFIXES}


def require_recordings(paths: Sequence[Path], reading: Reading) -> dict[Path, str | None]:
    for path in paths:
        if not recordings_in([path], Reading()):
            raise InputError(f"{path} holds no recording. Give WAV or FLAC files, or their folder.")
    return recordings_in(paths, reading)


def sample_blocks(file: Path, rate: int, step: int, reading: Reading) -> Iterator[Array]:
    """Yields whole steps of samples, a few seconds at a time. Silence fills up the last step."""
    rest = np.zeros(0, np.int16)
    for block in _at_rate(file, rate, reading):
        samples = np.append(rest, np.rint(block * 32768).clip(-32768, 32767).astype(np.int16))
        whole, rest = np.split(samples, [len(samples) // step * step])
        if len(whole):
            yield whole
    if len(rest):
        yield np.pad(rest, (0, step - len(rest)))


def _at_rate(file: Path, rate: int, reading: Reading) -> Iterator[Array]:
    import soxr

    with sound.opened(file) as recording:
        reading.remark("Recordings that were mixed down to one channel: #", recording.channels > 1)
        blocks = (block.mean(axis=1) for block in sound.blocks_of(file, recording))
        if recording.samplerate == rate:
            yield from blocks
            return
        reading.remark(
            f"Recordings that were resampled from {recording.samplerate:,} to {rate:,} Hz: #"
        )
        resampler = soxr.ResampleStream(recording.samplerate, rate, 1)
        yield from map(resampler.resample_chunk, blocks)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def load_steps(paths: Sequence[Path], step: TensorSpec, rate: int, limit: int | None) -> Dataset:
    """Each recording is a sequence of steps. Other files hold their samples as a model's data."""
    reading = Reading()
    if not (files := recordings_in(paths, reading)):
        return load_sequences(paths, [step], None, limit=limit)
    found = []
    for file, label in islice(files.items(), limit):
        blocks = sample_blocks(file, rate, step.shape[0], reading)
        samples = np.concatenate([*blocks] or [np.zeros(step.shape, np.int16)])
        found.append(Sample([samples.reshape(-1, *step.shape)], file.name, label))
    return Dataset.of(found, reading)

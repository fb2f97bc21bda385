"""Our features against those of the libraries that models are trained with."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile

import dse
from dse import oracle
from dse_base.sound import front_end_of
from dse_base.yaml_file import parse_yaml
from tests.codegen.sound import cases

PAGE = Path(__file__).parents[3] / "docs/sound.md"
RECORDINGS = ("okay_nabu_1", "okay_nabu_3", "other_phrase", "yes", "no", "noise", "silence")


def recordings(shared):
    return [soundfile.read(shared / f"audio/{name}.wav", dtype="int16")[0] for name in RECORDINGS]


def made_up(count):
    rng = np.random.default_rng(0)
    loud, levels = rng.integers(-32768, 32768, count), np.repeat(rng.integers(0, 16, count), 900)
    spikes = rng.choice([-32768, 0, 3], count, p=[0.002, 0.5, 0.498])
    return np.int16([loud, loud >> levels[:count], 0 * loud, spikes]).ravel()


class Microfrontend:
    """pymicro-features offers one setting in Python, and its library offers them all."""

    def __init__(self, own):
        import micro_features_cpp

        size, integer, real = ctypes.c_size_t, ctypes.c_int, ctypes.c_float
        milliseconds = [round(1000 * count / own.sample_rate) for count in (own.window, own.hop)]
        fields = [
            *((size, each) for each in milliseconds),
            *((integer, own.channels), (real, own.high_hz), (real, own.low_hz), (integer, 7)),
            *((integer, own.smoothing_bits), (real, own.even_smoothing), (real, own.odd_smoothing)),
            *((real, own.min_signal_remaining), (integer, own.pcan), (real, own.pcan_strength)),
            *((real, own.pcan_offset), (integer, own.gain_bits)),
            *((integer, own.log), (integer, own.scale_shift)),
        ]
        config = structure(*(kind for kind, _ in fields))(*(value for _, value in fields))
        self.library = ctypes.CDLL(micro_features_cpp.__file__)
        self.library.FrontendProcessSamples.restype = structure(
            ctypes.POINTER(ctypes.c_uint16), size
        )
        self.state = ctypes.create_string_buffer(4096)
        assert self.library.FrontendPopulateState(ctypes.byref(config), self.state, own.sample_rate)
        self.feed(np.zeros(own.window - own.hop, np.int16))

    def feed(self, samples):
        count, taken = ctypes.c_size_t(len(samples)), ctypes.byref(ctypes.c_size_t())
        output = self.library.FrontendProcessSamples(self.state, samples.ctypes, count, taken)
        return output.f0[: output.f1]


def structure(*kinds):
    fields = [(f"f{place}", kind) for place, kind in enumerate(kinds)]
    return type("Structure", (ctypes.Structure,), {"_fields_": fields})


def assert_as_the_microfrontend(front_end, samples):
    own = front_end_of(front_end)
    hops = samples[: len(samples) // own.hop * own.hop].reshape(-1, own.hop)
    theirs = np.float32(list(map(Microfrontend(own).feed, hops))) * np.float32(own.unit)
    np.testing.assert_array_equal(dse.features(front_end, hops.ravel()), theirs)


def test_the_preset_is_what_pymicro_features_gives(shared):
    from pymicro_features import MicroFrontend

    samples = np.concatenate([*recordings(shared), made_up(16_000)])
    samples, theirs = samples[: len(samples) // 160 * 160], MicroFrontend()
    hops = np.pad(samples, (320, 0)).reshape(-1, 160)
    rows = [theirs.process_samples(hop.tobytes()).features for hop in hops][2:]
    np.testing.assert_array_equal(dse.features("micro-wake-word", samples), np.float32(rows))


@pytest.mark.parametrize("seed", range(12))
def test_every_parameter_of_the_microfrontend(seed):
    assert_as_the_microfrontend(cases.microfrontend(seed), made_up(8000))


@pytest.mark.slow
def test_ten_minutes_of_steps_do_not_drift():
    assert_as_the_microfrontend("micro-wake-word", made_up(2_400_000))


def test_the_preprocessor_is_what_tflite_micro_gives(shared):
    from tflite_micro.python.tflite_micro import runtime

    model, kept = (shared / "audio/audio_preprocessor_int8.tflite").read_bytes(), None
    theirs = runtime.Interpreter.from_bytes(model)
    for frame in np.append(recordings(shared)[3][:9600], made_up(4800)).reshape(-1, 1, 480):
        theirs.set_input(frame, 0)
        theirs.invoke()
        ours = oracle.run(model, [frame], kept)
        kept = ours.kept
        np.testing.assert_array_equal(ours.outputs[0], theirs.get_output(0))


def assert_as_documented(library, shared):
    """Runs the manual's own example of this library, and its mapping."""
    blocks = r"### {}\n.*?```python\n(.*?)```.*?```yaml\n(.*?)```"
    code, mapping = re.search(blocks.format(library), PAGE.read_text("utf-8"), re.DOTALL).groups()
    front_end = front_end_of(parse_yaml(mapping, library)["front_end"])
    ours, theirs = [], []
    for samples in recordings(shared):
        # The library waits for a full frame, and centres a shorter window in it.
        centring = (front_end.fft_length - front_end.window) // 2 * (library != "tf.signal")
        before = front_end.window - front_end.hop + centring
        names = {"sound": np.pad(samples / np.float32(32768), (before, centring))}
        exec(code, names)
        theirs.append(np.asarray(names["features"]))
        ours.append(dse.features(front_end, samples)[: len(theirs[-1])])
    ours, theirs = np.concatenate(ours), np.concatenate(theirs)
    step = np.ptp(theirs) / 255
    assert np.mean(abs(np.round(ours / step) - np.round(theirs / step)) <= 1) >= 0.999
    assert np.median(abs(ours - theirs)) < step / 100


@pytest.mark.keras
def test_tf_signal(shared):
    assert_as_documented("tf.signal", shared)


@pytest.mark.torch
@pytest.mark.parametrize("library", ["librosa", "torchaudio"])
def test_librosa_and_torchaudio(library, shared):
    assert_as_documented(library, shared)

"""Seeded front ends, small models behind them, and a seeded file of Signal operators."""

import base64
import zlib

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from codegen.kernels.signal import fixed_tables
from dse.models.make import Network
from dse.tflite.writer import Writer
from dse_base.sound import front_end_of
from tests.codegen.graphs import pick


def microfrontend(seed):
    rng = np.random.default_rng(seed)
    rate = pick(rng, [8000, 16000, 16000, 22050])
    return {
        "kind": "microfrontend",
        "sample_rate": rate,
        "window": pick(rng, ["16ms", "25ms", "30ms", "40ms"]),
        "hop": pick(rng, ["10ms", "16ms"]),
        "channels": pick(rng, [10, 13, 32, 40]),
        "low_hz": pick(rng, [20, 125, 300]),
        "high_hz": rate * pick(rng, [0.3, 0.46875]),
        "smoothing_bits": pick(rng, [8, 10, 12]),
        "even_smoothing": pick(rng, [0.025, 0.1]),
        "odd_smoothing": pick(rng, [0.06, 0.3]),
        "min_signal_remaining": pick(rng, [0.05, 0.4, 1.0]),
        "pcan": bool(rng.random() < 0.7),
        "pcan_strength": pick(rng, [0.95, 0.6]),
        "pcan_offset": pick(rng, [80, 20]),
        "gain_bits": pick(rng, [21, 19]),
        "log": bool(rng.random() < 0.8),
        "scale_shift": pick(rng, [4, 6]),
    }


def mel(seed):
    rng = np.random.default_rng(seed)
    window, fft = pick(
        rng, [(400, 400), (400, 512), (1024, None), (255, 420), (480, 480), (64, 64)]
    )
    return {
        "kind": "mel",
        "window": window,
        "fft": fft,
        "hop": pick(rng, [window, window // 2, 33]),
        "channels": pick(rng, [13, 20, 40]),
        "preemphasis": pick(rng, [0, 0.97]),
        "window_shape": pick(rng, ["hann", "hamming", "rectangular"]),
        "periodic": bool(rng.random() < 0.5),
        "power": pick(rng, [1, 2]),
        "low_hz": pick(rng, [0, 20, 1000]),
        "mel_scale": pick(rng, ["htk", "slaney"]),
        "triangles": pick(rng, ["hertz", "mel"]),
        "norm": pick(rng, ["none", "slaney"]),
        "log": pick(rng, ["none", "ln", "ln", "db"]),
        "offset": pick(rng, [0, 1e-6]),
        "mfcc": pick(rng, [None, 10]),
        "dct": pick(rng, ["ortho", "tensorflow", "plain"]),
        "clip": pick(rng, [None, (-9, 7)]),
    }


def behind(front_end, seed=0, *, layout="frames", activations="int8"):
    """A window model of six frames, whose input has this layout."""
    width = front_end.get("mfcc") or front_end_of(front_end).channels
    shape = {"frames": (1, 6, width), "time last": (1, width, 6), "flat": (1, 6 * width)}[layout]
    net, codes = Network(seed, activations=activations), 256 ** (activations == "int16")
    x = net.input(shape, scale=0.1 / codes, zero_point=-30 * (codes == 1))
    x = net.transpose(x, (0, 2, 1)) if layout == "time last" else x
    x = net.conv(net.reshape(x, (1, 6, 1, width)), 8, (2, 1), 2, padding="valid", activation="relu")
    return net.build(net.fully_connected(net.reshape(x, (1, 24)), 3))


def product(seed):
    """Returns a model and its input options."""
    if seed % 5 == 4:
        front_end = {"kind": "tflite", "packed": packed(signal_file(seed)), "hop": 100}
        net = Network(seed)
        return net.build(net.fully_connected(net.input((1, 3 * 12)), 2)), {"front_end": front_end}
    front_end = (microfrontend, mel)[seed % 2](seed)
    detect = {"threshold": 0.01, "average": 1 + seed % 4, "pause": "100ms"} if seed % 3 else None
    return behind(front_end, seed), {"front_end": front_end, "detect": detect}


def packed(tflite):
    return base64.b64encode(zlib.compress(tflite)).decode()


def signal_file(seed):
    """It takes a frame, and gives 12 features as int8."""
    rng, writer = np.random.default_rng(seed), Writer()
    size = pick(rng, [200, 256, 400])
    own = front_end_of({"kind": "microfrontend", "window": size, "hop": 100, "channels": 12})
    length, bank, noise = own.least_fft, fixed_tables.bank_of(own), fixed_tables.noise_options(own)
    bins, places = length // 2 + 1, np.cumsum(bank.widths) - bank.widths

    def table(values):
        return writer.constant("table", np.asarray(values, np.int16))

    def custom(name, inputs, *outputs, **options):
        written = [writer.tensor(name, shape, dtype) for dtype, shape in outputs]
        code = schema.OperatorCodeT(32, f"Signal{name}".encode(), 1, schema.BuiltinOperator.CUSTOM)
        writer.model.operatorCodes.append(code)
        operator = schema.OperatorT(len(writer.model.operatorCodes) - 1, inputs, written)
        operator.customOptions = list(flexbuffers.Dumps(options))
        writer.graph.operators.append(operator)
        return written

    def cast(index, dtype, count):
        writer.operator("CAST", [index], [result := writer.tensor("cast", [count], dtype)])
        return result

    frame, bands = ("int16", [size]), ("uint32", [12])
    x = samples = writer.tensor("samples", [size], "int16")
    (x,) = custom(
        "Window", [x, table(fixed_tables.window_weights(size))], frame, shift=11 + seed % 2
    )
    x, bits = custom("FftAutoScale", [x], frame, ("int32", []))
    (x,) = custom("Rfft", [x], ("int16", [length + 2]), T=7, fft_length=length)
    (x,) = custom("Energy", [x], ("uint32", [bins]), start_index=0, end_index=bins)
    x = cast(cast(x, "int32", bins), "uint32", bins)
    tables = bank.weights, bank.others, bank.first_bin + places, places, bank.widths
    (x,) = custom("FilterBank", [x, *map(table, tables)], ("uint64", [12]), num_channels=12)
    (x,) = custom("FilterBankSquareRoot", [x, bits], bands)
    options = noise | {"num_channels": 12, "clamping": bool(seed % 2)}
    x, estimate = custom("FilterBankSpectralSubtraction", [x], bands, bands, **options)
    (x,) = custom("PCAN", [x, estimate, table(fixed_tables.gain_table(own))], bands, snr_shift=6)
    (x,) = custom("FilterBankLog", [x], ("int16", [12]), input_correction_bits=3, output_scale=16)
    return writer.finish([samples], [cast(x, "int8", 12)])

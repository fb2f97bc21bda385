"""A study of two small classifiers on four chips at two clocks."""

import numpy as np

from dse import oracle
from dse.models.make import Network
from tests.dse.simulated import simulate

CHIPS = ["nucleo-l4r5zi", "nucleo-u575zi", "nucleo-h7a3zi", "STM32G431KB"]
PRICES = "part,price\nSTM32L4R5ZIT6,9\nSTM32U575ZIT6,7\nSTM32H7A3ZIT6,11\nSTM32G431KBT6,3\n"


def classifier(width, classes=4, size=12):
    net = Network(3)
    x = net.conv(net.input((1, size, size, 3)), width, kernel=3, activation="relu")
    x = net.conv(x, 4, stride=3)
    return net.build(net.fully_connected(net.reshape(x, (1, 4 * x.shape[1] ** 2)), classes))


def write_choice(folder):
    """The labels are the large model's answers. The small one guesses."""
    folder.mkdir(parents=True, exist_ok=True)
    samples = np.random.default_rng(0).integers(-128, 128, (40, 12, 12, 3), np.int8)
    labels = [oracle.run(classifier(32), [each[None]]).outputs[0].argmax() for each in samples]
    np.savez(folder / "test.npz", x=samples, labels=labels)
    for name, width in (("small", 8), ("large", 32)):
        (folder / f"{name}.tflite").write_bytes(classifier(width))
    (folder / "prices.csv").write_text(PRICES)
    return {
        "model": [str(folder / "small.tflite"), str(folder / "large.tflite")],
        "evaluation": folder / "test.npz",
        "prices": folder / "prices.csv",
        "board": CHIPS,
        "clock": ["16MHz", "160MHz"],
        "objectives": ["latency", "energy", "accuracy"],
        "search.trials": 8,
    }


def study(folder, updates=None, **options):
    return simulate(folder, write_choice(folder) | (updates or {}), model="-", **options).run

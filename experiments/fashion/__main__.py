"""Writes a search of architectures for Fashion-MNIST, and with --benchmark runs it.

The pictures are Zalando Research's (Xiao, Rasul and Vollgraf, 2017), under the MIT licence.
"""

import gzip
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import typer
from numpy.typing import NDArray

import dse
from dse.tables import table

_DEBIAN = Path("/usr/share/datasets/fashion-mnist")
_CALIBRATION_SAMPLES, _TOLERATED_POINTS = 200, 0.5


def read_part(source: Path, part: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    def values(kind: str, header_bytes: int) -> NDArray[np.uint8]:
        content = gzip.decompress((source / f"{part}-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes)

    return values("images-idx3", 16).reshape(-1, 1, 28, 28), values("labels-idx1", 8)


def write_example(folder: Path, source: Path) -> Path:
    (pictures, labels), (tests, answers) = read_part(source, "train"), read_part(source, "t10k")
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "train.npz", pictures=pictures, labels=labels)
    np.save(folder / "calibration.npy", pictures[:_CALIBRATION_SAMPLES] / np.float32(255))
    np.savez(folder / "test.npz", x=tests / np.float32(255), labels=answers)
    for name in ("search.py", "fashion.yaml"):
        if not (folder / name).exists():
            shutil.copy(Path(__file__).with_name(name), folder)
    return folder / "fashion.yaml"


def compare(experiment: Path, time: str) -> str:
    """Each search's model is its fastest that seemed within half a point of the baseline."""

    def front(name: str, updates: dict[str, Any]) -> Any:
        return dse.run(experiment, updates, out=experiment.parent / "runs" / name).leaderboard()

    tutorial = f"{experiment.with_name('search.py')}:tutorial"
    baseline = front(
        "tutorial", {"model.build": tutorial, "limits.latency": "1s", "limits.sram": "256k"}
    )
    chosen = {"the tutorial's network": baseline.iloc[0]}
    for cost in ("objectives", "macs"):
        found = front(cost, {"model.cost": cost, "search.time": time})
        good = found[found.accuracy >= baseline.accuracy[0] - _TOLERATED_POINTS]
        chosen[f"searched by {cost}"] = good.iloc[0] if len(good) else found.iloc[-1]
    columns = ["latency_ms", "accuracy", "kept_back_accuracy"]
    lines = ((name, *map(float, row[columns])) for name, row in chosen.items())
    return table(("model", "modelled ms", "accuracy", "kept back"), lines)


def main(
    folder: Path, source: Path = _DEBIAN, benchmark: bool = False, time: str = "40min"
) -> None:
    if not (source / "train-images-idx3-ubyte.gz").is_file():
        raise typer.BadParameter(
            f"Fashion-MNIST is not in {source}. Run `sudo apt install dataset-fashion-mnist`, or "
            "give the folder of its four .gz files as --source."
        )
    experiment = write_example(folder, source)
    typer.echo(compare(experiment, time) if benchmark else f"Next: dse run {experiment}")


if __name__ == "__main__":
    typer.run(main)

"""The process in which Keras and TensorFlow read a file. Its answer is a refusal, or the ports."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

from dse.convert.from_keras.loading import load
from dse.convert.from_keras.tracing import trace
from dse.errors import InputError


def main(file: str, name: str, folder: str, shapes: str) -> None:
    # Keras tells its formats apart by the suffix.
    copy = Path(folder, "model.keras" if zipfile.is_zipfile(file) else "model.h5")
    shutil.copyfile(file, copy)
    answer: object
    try:
        sizes = {key: tuple(shape) for key, shape in json.loads(shapes).items()}
        data, *answer = trace(load(copy, name), name, sizes)
        Path(folder, "model.tflite").write_bytes(data)
    except InputError as refusal:
        answer = str(refusal)
    Path(folder, "answer.json").write_text(json.dumps(answer), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])

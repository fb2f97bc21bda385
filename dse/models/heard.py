"""The features of a recording, exactly as the device computes them."""

from pathlib import Path

import numpy as np

from codegen.graph import Array
from dse.data.reading import Reading
from dse.data.recordings import sample_blocks
from dse.oracle.hearing import Listener
from dse_base.sound import AnyFrontEnd


def features_of(front_end: AnyFrontEnd, file: Path, reading: Reading) -> Array:
    """Returns a row for each hop. The recording begins after silence, as after a reset."""
    listen, silence = Listener(front_end), np.zeros(front_end.hop, np.int16)
    blocks = sample_blocks(file, front_end.sample_rate, front_end.hop, reading)
    return np.concatenate(
        [listen(block).features for block in blocks] or [listen(silence).features]
    )

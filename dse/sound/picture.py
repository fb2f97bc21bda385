"""A picture of one recording's features and scores over time."""

import numpy as np
from matplotlib.figure import Figure

from codegen.graph import Array
from dse.results.export.lifecycle import png_of
from dse.sound.listening import Product, Recording
from dse_base.text import printable

_MOST_COLUMNS, _MOST_IN_LEGEND = 4000, 12


def draw_recording(product: Product, recording: Recording, features: Array) -> bytes:
    figure = Figure(figsize=(10, 5.5), dpi=120, layout="constrained")
    figure.suptitle(printable(recording.file.name), x=0.01, ha="left", parse_math=False)
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    front_end = product.hearing.front_end
    seconds = len(features) * front_end.hop / front_end.sample_rate
    columns = np.maximum.reduceat(
        features, range(0, len(features), -(-len(features) // _MOST_COLUMNS))
    )
    extent = 0, seconds, 0, features.shape[1]
    shown = above.imshow(columns.T, origin="lower", aspect="auto", extent=extent, cmap="magma")
    figure.colorbar(shown, ax=above, pad=0.01, label="value")
    above.set(ylabel="feature")

    means = product.means(recording)
    times = np.arange(1, len(means) + 1) * product.hearing.period
    for word, column in zip(product.classes, means.T, strict=True):
        below.plot(
            times, column, lw=1.4, label=f"class {word}" if product.output.size > 1 else "score"
        )
    threshold, events = product.detect.threshold, list(product.events(recording))
    below.axhline(threshold, color="#cf222e", ls="--", lw=1, label=f"threshold {threshold:g}")
    if events:
        at, _, scores = zip(*events, strict=True)
        below.plot(at, scores, "o", ms=10, mfc="none", mec="black", mew=1.5, label="detection")
    average = product.detect.average
    label = f"mean score of {average} steps" if average > 1 else "score"
    below.set(xlabel="seconds", ylabel=label, xlim=(0, times[-1]))
    below.grid(alpha=0.25)
    if len(product.classes) <= _MOST_IN_LEGEND:
        figure.legend(loc="outside lower center", ncols=7, frameon=False)
    return png_of(figure)

"""The colours and the labels that the pictures and the page share."""

import math
from collections.abc import Mapping

from matplotlib.axes import Axes

RED, GREY = "#cf222e", "#59636e"
PALETTE = ("#0969da", "#e16f24", "#1a7f37", "#8250df", "#bf3989", "#0a9396", "#9a6700", "#24292f")
_LABEL_DISTANCE = 0.04  # of the plot, between points that get their trial's number


def number_points(axes: Axes, points: Mapping[int, tuple[float, float]]) -> None:
    """The numbers are what `dse export --trial` takes."""
    axes.autoscale_view()
    taken: list[tuple[float, ...]] = []
    for trial, point in points.items():
        place = tuple((axes.transScale + axes.transLimits).transform(point))
        if all(math.dist(place, other) > _LABEL_DISTANCE for other in taken):
            taken.append(place)
            axes.annotate(str(trial), point, (6, 6), textcoords="offset points", size=8, c=GREY)

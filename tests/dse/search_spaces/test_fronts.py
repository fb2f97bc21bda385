import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dse.search_spaces.fronts import hypervolume, improvements, non_dominated

SIDE = 5


def cells_dominated(points, dimensions):
    cells = itertools.product(range(SIDE), repeat=dimensions)
    return sum(any((point <= cell).all() for point in points) for cell in cells)


@pytest.mark.parametrize("dimensions", [2, 3])
@given(data=st.data())
def test_against_counting_cells(dimensions, data):
    point = st.tuples(*[st.integers(0, SIDE + 1)] * dimensions)
    points = np.array(data.draw(st.lists(point, min_size=1, max_size=7)), dtype=float)
    reference = np.full(dimensions, float(SIDE))
    volume = cells_dominated(points, dimensions)
    assert hypervolume(points, reference) == volume
    gain = improvements(points[:1], points[1:], reference)[0]
    assert gain == volume - cells_dominated(points[1:], dimensions)
    assert list(non_dominated(points)) == [
        not any((b <= a).all() and ((b < a).any() or j < i) for j, b in enumerate(points))
        for i, a in enumerate(points)
    ]

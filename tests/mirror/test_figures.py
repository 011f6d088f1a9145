from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from sensorimotor.mirror import GraspData, MirrorSystem, figures
from sensorimotor.reports import palette


@pytest.fixture(scope="module", params=[2, 30])
def figure(request, small_recipe):
    """The hit maps of random movements with long action names, laid out."""
    rng, n_actions = np.random.default_rng(0), request.param
    motor, visual = rng.random((n_actions, 4, 3)), rng.random((n_actions, 2, 4, 6))
    actions = [f"{index} with a very long action name" for index in range(n_actions)]
    data = GraspData(list(motor), list(visual), actions, ("front", "side"))
    system = MirrorSystem(small_recipe, random_state=0).fit(data.motor, data.visual)
    figure = figures.winner_maps(system, data)
    FigureCanvasAgg(figure).draw()
    return figure


def test_winner_maps_legends_overlap_nothing(figure):
    boxes = [(axes.get_legend() or axes).get_window_extent() for axes in figure.axes]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_winner_maps_keep_their_size(figure):
    assert min(axes.get_window_extent().width for axes in figure.axes) > figure.bbox.width / 4


def test_category_colors_are_distinct():
    assert len({palette.get_category_color(index, 30) for index in range(30)}) == 30

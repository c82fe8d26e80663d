import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeschoice as bc
from tests.plot.reading import line


def test_risk_curves_are_drawn_in_order_of_the_state():
    rules = {"share": lambda x: x / 16, "minimax": lambda x: (x + 2) / 20}
    ax = bc.plot.risk(bc.risk.curve(rules, lambda p: stats.binom(16, p), [0.5, 0.1, 0.9]))
    p, risk = line(ax, "share")
    assert (p.tolist(), risk) == ([0.1, 0.5, 0.9], pytest.approx(p * (1 - p) / 16))
    assert line(ax, "minimax")[1] == pytest.approx(0.01)
    assert not ax.collections


def test_a_simulated_risk_has_a_band_of_two_errors():
    states = {"near": np.zeros(3), "far": np.full(3, 9.0)}
    curves = bc.risk.curve({"x": lambda x: x}, stats.norm, states, draws=10_000, random_seed=1)
    ax = bc.plot.risk(curves)
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert np.ptp(heights) == pytest.approx(4 * np.sqrt(6 / 10_000), rel=0.1)  # chi-squared on 3
    assert [text.get_text() for text in ax.get_xticklabels()] == ["near", "far"]


def test_a_risk_set_shows_the_hull_the_boundary_and_the_minimax_rule():
    table = pd.DataFrame({"a": [0, 3], "b": [1, 0], "worst": [4, 4], "inside": [1, 2]})
    ax = bc.plot.risk_set(bc.risk.minimax(table))
    assert set(map(tuple, ax.patches[0].get_xy())) == {(0, 3), (1, 0), (4, 4)}
    np.testing.assert_array_equal(line(ax, "admissible"), [[0, 1], [3, 0]])
    assert np.ravel(line(ax, "minimax")) == pytest.approx([0.75, 0.75])
    assert ax.lines[-1].get_slope() == pytest.approx(-3)


@pytest.mark.parametrize(
    "risks", [[[1], [2]], [[0, 1, 2], [2, 1, 0]], [[1, 1, 1], [2, 2, 2]], [[5, 6, 7], [1, 1, 1]]]
)
def test_a_risk_set_may_be_a_point_or_a_segment(risks):
    star = np.ravel(line(bc.plot.risk_set(pd.DataFrame(risks)), "minimax"))
    assert star.max() == pytest.approx(np.max(risks, axis=0).min())


def test_a_risk_set_needs_two_states():
    with pytest.raises(ValueError, match="3 rows"):
        bc.plot.risk_set(pd.DataFrame(np.eye(3)))

from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull

import bayeschoice as bc

TABLE = pd.DataFrame({"a": [0, 1], "b": [2, 0], "c": [0.2, 0.5], "d": [1.8, 0.5]}, ["low", "high"])
quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def whole_tables(states):
    return arrays(int, st.tuples(states, st.integers(1, 6)), elements=st.integers(-4, 6))


@quick
@given(whole_tables(st.integers(1, 5)))
def test_the_two_solutions_prove_each_other(risks):
    result = bc.risk.minimax(pd.DataFrame(risks))
    for weights in result.weights, result.least_favourable:
        assert (weights >= 0).all()
        assert weights.sum() == pytest.approx(1)
    assert (risks @ result.weights.to_numpy()).max() == pytest.approx(result.value, abs=1e-9)
    assert (result.least_favourable.to_numpy() @ risks).min() == pytest.approx(
        result.value, abs=1e-9
    )
    assert bc.risk.admissible(pd.DataFrame(risks))[result.weights > 1e-9].all()


@quick
@given(whole_tables(st.just(2)))
def test_admissibility_against_exact_geometry(risks):
    points = [tuple(map(int, point)) for point in risks.T]

    def dominated(x, y):
        rivals = list(points)
        for (x1, y1), (x2, y2) in combinations(points, 2):
            if min(x1, x2) < x < max(x1, x2):
                rivals.append((x, y1 + Fraction(x - x1, x2 - x1) * (y2 - y1)))
        return any(u <= x and v <= y and (u, v) != (x, y) for u, v in rivals)

    assert bc.risk.admissible(pd.DataFrame(risks)).tolist() == [not dominated(*p) for p in points]


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_units_and_a_hopeless_rule_do_not_matter(scale, shift):
    table = TABLE.assign(e=1e9) * scale + shift
    result = bc.risk.minimax(table)
    assert_allclose(result.weights, [0, 3 / 23, 20 / 23, 0, 0], atol=1e-6)
    assert (result.value - shift) / scale == pytest.approx(10 / 23, abs=1e-6)
    assert bc.risk.admissible(table).tolist() == [True, True, True, False, False]


def test_admissible_tests_are_those_of_neyman_and_pearson():
    from scipy.stats import binom

    likelihood = pd.DataFrame(binom.pmf(np.arange(9), 8, [[0.1], [0.7]]), ["null", "other"])
    loss = pd.DataFrame({"accept": [1, 0], "reject": [0, 1]}, ["other", "null"])
    verdict = bc.risk.admissible(bc.risk.tabulate(likelihood, loss))
    assert len(verdict) == 2**9
    assert set(verdict.index[verdict]) == {
        ("accept",) * k + ("reject",) * (9 - k) for k in range(10)
    }


def test_weights_go_by_label():
    assert bc.risk.bayes_rule(TABLE, {"high": 0.9, "low": 0.1}).rule == "b"
    assert bc.risk.bayes_rule(TABLE, pd.Series({"high": 0.1, "low": 0.9})).rule == "a"
    assert_allclose(bc.risk.randomised(TABLE.convert_dtypes(), {"b": 0.5, "a": 0.5}), [1, 0.5])


@pytest.mark.parametrize("function", [bc.risk.minimax, bc.risk.admissible])
@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(c=[0.2, np.nan]), "NaN in column 'c', row 'high'"),
        (TABLE.assign(c=pd.array([None, 1], "Int64")), "NaN in column 'c', row 'low'"),
        (TABLE.assign(c=[np.inf, 0]), "infinite value in column 'c'"),
        (TABLE.reset_index(), "'low' is text"),
        (TABLE.rename(columns={"b": "a"}), "2 columns are named 'a'"),
        (TABLE.iloc[:0], "not empty"),
        (TABLE.to_numpy(), "DataFrame"),
    ],
)
def test_bad_tables(function, table, message):
    with pytest.raises(ValueError, match=message):
        function(table)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ([0.5, 0.6], "sums to 1.1"),
        ([1.5, -0.5], "gives -0.5"),
        ([1, np.nan], "gives nan"),
        ([0.5, 0.25, 0.25], "3 entries"),
        ({"lo": 1}, "Did you mean 'low'"),
    ],
)
def test_bad_weights(prior, message):
    with pytest.raises(ValueError, match=message):
        bc.risk.bayes_rule(TABLE, prior)


@pytest.mark.parametrize("function", [bc.risk.minimax, bc.risk.admissible])
def test_too_large_a_programme_is_refused(function):
    with pytest.raises(ValueError, match="coarser grid"):
        function(pd.DataFrame(np.eye(540)))


def test_admissibility_of_many_rules_against_their_convex_hull():
    risks = 1 + np.random.default_rng(1).normal(size=(4, 300)) ** 2
    # With each rule also moved far up every axis, the hull's low corners are the admissible ones.
    raised = [risks.T + 1e4 * axis for axis in np.eye(4)]
    corners = ConvexHull(np.vstack([risks.T, *raised])).vertices
    assert np.flatnonzero(bc.risk.admissible(pd.DataFrame(risks))).tolist() == [
        corner for corner in sorted(corners) if corner < 300
    ]

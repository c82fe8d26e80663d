import numpy as np
import pymc as pm
import pytest
from scipy import optimize, stats

import bayeschoice as bc

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def binomial(x, n, a, b):
    with pm.Model() as model:
        pm.Binomial("x", n, pm.Beta("p", a, b), observed=x)
    return model


@pytest.mark.parametrize(
    ("x", "a", "expected"), [(3, 0.5, 2.5 / 9), (3, 1, 0.3), (0, 1, 0), (10, 1, 1), (9, 4, 0.75)]
)
def test_no_jacobian_and_finite_boundaries(x, a, expected):
    assert bc.map_estimate(binomial(x, 10, a, a))["p"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("x", "expected"), [(0, 0), (10, 1)])
def test_an_unbounded_density_gives_its_boundary_and_says_so(x, expected):
    with pytest.warns(UserWarning, match="unbounded"):
        assert bc.map_estimate(binomial(x, 10, 0.5, 0.5))["p"] == expected


def _ridge():
    pm.Normal("y", pm.Flat("x") + pm.Flat("z"), 1, observed=[1.0, 2.0])


@pytest.mark.parametrize(
    "build",
    [
        lambda: pm.Beta("x", 1, 1),
        lambda: pm.Beta("x", 0.5, 0.5),
        lambda: pm.NormalMixture("x", [0.5, 0.5], [-5, 5], 1),
        lambda: pm.Bernoulli("y", logit_p=pm.Flat("x"), observed=[1, 1, 1]),
        _ridge,
    ],
)
def test_no_number_without_a_unique_maximum(build):
    with pm.Model() as model:
        build()
        pm.Normal("other", 3, 2)
    with pytest.warns(UserWarning, match="not unique"):
        mode = bc.map_estimate(model)
    assert np.isnan(mode["x"])
    assert mode["other"] == pytest.approx(3, abs=1e-5)


@pytest.mark.parametrize("centre", [-40.0, 0.0, 0.1, 7.0])
@pytest.mark.parametrize("slopes", [(1, 1), (0.1, 0.1), (-3, -3), (1, -1), (1, 1, 1), (1, 50, 2)])
def test_every_element_along_a_ridge_is_without_a_mode(slopes, centre):
    with pm.Model() as model:
        x = pm.Flat("x", shape=len(slopes))
        pm.Normal("y", (x * slopes).sum(), 1, observed=centre + np.array([-1, 1]))
    with pytest.warns(UserWarning, match="not unique"):
        assert bc.map_estimate(model).isna().all()


def test_a_narrow_peak_is_no_ridge():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 0, 100, shape=2).sum(), 1, observed=4)
    assert bc.map_estimate(model).to_numpy() == pytest.approx(4e4 / (2e4 + 1), abs=1e-3)


@pytest.mark.parametrize(("scale", "x", "expected"), [(1, 3, 0), (1, -40, 0), (2, 3, 1 + 3**0.5)])
def test_a_kink_and_a_flat_inflection(scale, x, expected):
    with pm.Model() as model:
        pm.Cauchy("x", pm.Laplace("theta", 0, scale), 1, observed=x)
    assert bc.map_estimate(model)["theta"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("stretch", [1, 3])
def test_a_hierarchy_has_its_effects_integrated_out(unit, stretch):
    schools = bc.datasets.load("eight_schools")
    y, se = schools["effect"] * stretch, schools["se"]
    best = optimize.minimize(
        lambda v: -stats.norm.logpdf(y, v[0], np.hypot(v[1], se)).sum(), [5, 20], tol=1e-12
    ).x
    data = schools.assign(effect=y * unit, se=se * unit)
    priors = {"mu": pm.Flat.dist(), "tau": pm.HalfFlat.dist()}
    mode = bc.map_estimate(bc.hierarchical_normal(data, "effect", se="se", priors=priors))
    assert list(mode.index) == ["mu", "tau"]
    np.testing.assert_allclose(mode / unit, np.abs(best), atol=1e-3)


def test_discrete_variables_are_refused():
    with pm.Model() as model:
        pm.Poisson("n", 3)
    with pytest.raises(ValueError, match="discrete"):
        bc.map_estimate(model)

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import bayeschoice as bc
from models.regression import crime, linear_model
from tests.support import assert_mean, assert_quantile, assert_same_distribution


def simulated(rows=25):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.normal(3, 1, rows), "z": rng.normal(-1, 2, rows)})
    return frame.assign(y=1 + frame["x"] + 0.1 * frame["z"] + rng.normal(size=rows))


DATA = simulated()
X = np.column_stack([np.ones(len(DATA)), DATA[["x", "z"]]])


def test_course_g_prior():
    moments = bc.regression.exact_moments(linear_model.zellner())["mean"]
    assert_allclose(moments[["intercept", "beta[x]", "sigma2"]], [0.5, 1.4167, 3.0357], atol=5e-5)
    assert moments["sigma2"] * 7 == pytest.approx(21.25)
    found = bc.evidence(linear_model.zellner())
    assert (found.log, found.error) == (pytest.approx(-14.5672, abs=5e-5), 0)
    assert_mean(bc.sample(linear_model.zellner(), random_seed=1).posterior["sigma2"], 3.0357)


def test_course_known_variance():
    design, y = np.column_stack([np.ones(5), range(5)]), linear_model.DATA["y"].to_numpy()
    mean, covariance = np.array([0.0, 1]), np.array([[4.0, 1], [1, 2]])
    precision = design.T @ design + np.linalg.inv(covariance)
    centre = np.linalg.solve(precision, design.T @ y + np.linalg.solve(covariance, mean))
    model = linear_model.known_variance()
    draws = bc.sample(model, random_seed=1).posterior["intercept_beta"].values
    assert_mean(draws, centre)
    assert_mean((draws - centre) ** 2, np.diag(np.linalg.inv(precision)))
    marginal = stats.multivariate_normal(design @ mean, np.eye(5) + design @ covariance @ design.T)
    assert bc.evidence(model).log == pytest.approx(marginal.logpdf(y))


@pytest.mark.parametrize("name", ["uscrime", "caterpillar"])
def test_reference_full_model(name, references, reference_data):
    data = crime.logged_crime() if name == "uscrime" else reference_data(name)
    response = "y" if name == "uscrime" else "log(y)"
    expected = references[f"{name}_g_prior"]["values"]["full_model"]
    model = bc.linear_regression(data, f"{response} ~ .")
    moments = bc.regression.exact_moments(model)
    for term, mean in expected["beta_mean"].items():
        assert_allclose(moments.loc[f"beta[{term}]"], [mean, expected["beta_sd"][term]], atol=1e-6)
    wanted = [expected["alpha_mean"], expected["sigma2_mean"]]
    assert_allclose(moments["mean"][["alpha", "sigma2"]], wanted, atol=1e-6)
    table = bc.compare({"full": model, "null": bc.linear_regression(data, f"{response} ~ 1")})
    assert table["log_evidence"].tolist() == pytest.approx(
        [0, -expected["log_bf_vs_null"]], abs=1e-6
    )


def test_flat_priors_give_student_intervals_and_predictions():
    model = bc.linear_regression(DATA, "y ~ x + z", priors={"beta": pm.Flat.dist()})
    idata = bc.sample(model, random_seed=1)
    fit, [squares], *_ = np.linalg.lstsq(X, DATA["y"])
    covariance, t = squares / 22 * np.linalg.inv(X.T @ X), stats.t(22).ppf(0.9)
    assert_quantile(idata.posterior["beta"], 0.9, (fit + t * np.sqrt(np.diag(covariance)))[1:])
    new, row = pd.DataFrame({"x": [9], "z": [0]}, index=["far"]), np.array([1, 9, 0])
    drawn = bc.predict(model, idata, new, random_seed=1)["predictions"]["y"].sel(row="far")
    assert_quantile(drawn, 0.9, row @ fit + t * np.sqrt(squares / 22 + row @ covariance @ row))


def test_normal_priors_against_quadrature():
    priors = {
        "intercept": pm.Normal.dist(1, 3),
        "beta": {"x": pm.Normal.dist(0.5, 2), "z": 0.2},
        "sigma": pm.HalfNormal.dist(2),
    }
    found = bc.evidence(bc.linear_regression(DATA, "y ~ x + z", priors=priors), random_seed=1)

    def joint(sigma):
        covariance = X * [9, 4, 0] @ X.T + sigma**2 * np.eye(len(X))
        likelihood = stats.multivariate_normal(X @ [1, 0.5, 0.2], covariance).pdf(DATA["y"])
        return likelihood * stats.halfnorm(scale=2).pdf(sigma) * 1e15

    exact = np.log(integrate.quad(joint, 0.2, 5)[0] / 1e15)
    assert found.log == pytest.approx(exact, abs=4.5 * found.error)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", lambda: {"g": "hyper-g"}),
        ("y ~ x + z - 1", lambda: {"g": 3}),
        ("y ~ x + z", lambda: {"priors": {"intercept": pm.Normal.dist(0, 1)}}),
        ("y ~ x + z", lambda: {"priors": {"beta": pm.Laplace.dist(0, 0.3)}}),
        ("y ~ x + z", lambda: {"priors": {"beta": bc.regression.conjugate_normal([1, 0], 0.1)}}),
    ],
)
def test_reductions_agree_with_the_full_model(formula, options):
    model, full = (bc.linear_regression(DATA, formula, **options()) for _ in range(2))
    full.family.reduction = None
    pm.Potential("nothing", 0 * full["sigma"], full)
    ours, theirs = (bc.sample(each, random_seed=1).posterior for each in (model, full))
    for name in ours.data_vars:
        assert_same_distribution(ours[name], theirs[name])
    table = bc.compare({"reduced": model, "full": full}, random_seed=1)
    assert -table["log_evidence"].min() < 4.5 * np.hypot(*table["error"])


def test_covariate_units_do_not_matter():
    moved = DATA.assign(x=DATA["x"] * 1e-6, z=DATA["z"] + 1e9)
    before, after = (
        bc.regression.exact_moments(bc.linear_regression(d, "y ~ x + z")) for d in (DATA, moved)
    )
    after.loc["beta[x]"] *= 1e-6
    assert_allclose(after.drop("intercept"), before.drop("intercept"), rtol=1e-5)


def test_reduction_does_not_grow_with_the_rows():
    small, large = (bc.linear_regression(simulated(n), "y ~ x + z") for n in (25, 20_000))
    sizes = [[np.size(x) for x in m.family.reduction.data.values()] for m in (small, large)]
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + z + I(x - z)", {}, r"'I\(x - z\)' is determined by 'x', 'z'"),
        ("I(2 * x) ~ x", {"g": "hyper-g"}, "improper"),
        ("y ~ x", {"g": -1}, "g must be"),
        ("y ~ x", {"g": 5, "priors": {"beta": 0}}, "keep one"),
        ("x + z", {}, "one response"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(ValueError, match=message):
        bc.linear_regression(DATA, formula, **options)


@pytest.mark.parametrize("unit", [1, 1e6])
def test_the_joint_mode_has_the_coefficients(unit):
    data, g = DATA.assign(y=unit * DATA["y"]), 4
    mode = bc.map_estimate(bc.linear_regression(data, "y ~ x + z", g=g))
    slopes = np.linalg.lstsq(X, data["y"])[0][1:] * g / (1 + g)
    centred = X[:, 1:] - X[:, 1:].mean(axis=0)
    errors = data["y"] - data["y"].mean() - centred @ slopes
    squares = errors @ errors + np.sum((centred @ slopes) ** 2) / g
    intercept = data["y"].mean() - X[:, 1:].mean(axis=0) @ slopes
    expected = [intercept, *slopes, np.sqrt(squares / (len(data) + 3))]
    assert_allclose(mode[["intercept", "beta[x]", "beta[z]", "sigma"]], expected, rtol=1e-4)


def test_the_mode_of_a_wide_regression_is_that_of_sigma_alone():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 61))).add_prefix("x")
    assert bc.map_estimate(bc.linear_regression(wide, "x0 ~ .")).index.tolist() == ["sigma"]


def test_an_exact_fit_is_accepted_if_the_prior_keeps_sigma_from_zero():
    def model(sigma):
        priors = {"beta": pm.Normal.dist(0, 5), "sigma": sigma}
        return bc.linear_regression(DATA, "I(2 * x) ~ x", priors=priors)

    with pytest.raises(ValueError, match="improper"):
        model(pm.Uniform.dist(0, 1))
    assert_mean(bc.sample(model(pm.Uniform.dist(0.01, 1)), random_seed=1).posterior["beta"], 2)


def test_too_many_predictions_are_refused():
    model = bc.linear_regression(DATA, "y ~ x")
    with pytest.raises(ValueError, match=r"over the limit of 16 GB.*fewer rows"):
        bc.predict(model, bc.sample(model, random_seed=1), pd.DataFrame({"x": range(600_000)}))

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate
from scipy.special import softmax

import bayeschoice as bc
from bayeschoice.families.regression.shrinkage import HyperG
from models.regression.crime import logged_crime
from tests.support import assert_mean


def simulated(rows, columns):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=0.5 * frame["x0"] + 0.3 * frame["x1"] + rng.normal(size=rows))


@pytest.mark.parametrize("name", ["uscrime", "caterpillar"])
def test_references(name, references, reference_data):
    data = logged_crime() if name == "uscrime" else reference_data(name)
    formula = "y ~ ." if name == "uscrime" else "log(y) ~ ."
    expected = references[f"{name}_g_prior"]["values"]
    for key, options in {
        "inclusion_uniform": {},
        "inclusion_beta_binomial": {"model_prior": "beta-binomial"},
        "inclusion_hyper_g_a3_uniform": {"g": "hyper-g"},
    }.items():
        if key in expected:
            found = bc.select_variables(data, formula, **options).inclusion
            assert found.to_dict() == pytest.approx(expected[key], abs=1e-6)
    models, best = bc.select_variables(data, formula).models, expected["best_model_uniform"]
    assert models["terms"][0].split(" + ") == best["variables"]
    assert models["probability"][0] == pytest.approx(best["probability"], abs=1e-6)
    assert models["log_bayes_factor"][0] == pytest.approx(best["log_bf_vs_null"], abs=1e-6)
    assert models["probability"].sum() == pytest.approx(1)


def test_categorical_terms_against_separate_fits():
    data = simulated(40, 2).assign(g=list("abcd") * 10)
    found = pickle.loads(pickle.dumps(bc.select_variables(data, "y ~ x0 + g + x1")))
    subsets = [s for k in range(4) for s in itertools.combinations(["x0", "g", "x1"], k)]
    models = [bc.linear_regression(data, f"y ~ {' + '.join(s) or 1}") for s in subsets]
    weights = softmax([model.family.evidence(None)[0] for model in models])
    assert_allclose(
        found.inclusion, weights @ [[t in s for t in ("x0", "g", "x1")] for s in subsets]
    )
    rows = ["intercept", *(f"beta[{name}]" for name in found.coefficients.index[1:])]
    fits = np.array([bc.regression.exact_moments(m).reindex(rows).fillna(0) for m in models])
    mean = weights @ fits[..., 0]
    assert_allclose(found.coefficients["mean"], mean)
    assert_allclose(found.coefficients["sd"] ** 2, weights @ (fits**2).sum(axis=2) - mean**2)


@pytest.mark.parametrize("g", [None, "hyper-g"])
def test_draws_and_predictions_match_the_exact_averages(g):
    data = simulated(40, 17).assign(g=list("abcd") * 10) if g is None else simulated(12, 9)
    found = bc.select_variables(data, "y ~ .", g, random_seed=1)
    beta, exact = found.trace.posterior["beta"].values[..., :2], found.coefficients[1:3]
    assert_mean(beta, exact["mean"].values)
    assert_mean((beta - exact["mean"].values) ** 2, exact["sd"].values ** 2)
    drawn, exact = (
        found.predict(data[:3], 1).predictions["y"].values,
        found.predicted_mean(data[:3]),
    )
    assert_mean(drawn, exact["mean"].values)
    assert_mean((drawn - exact["mean"].values) ** 2, exact["sd"].values ** 2)


def test_sampler_agrees_with_enumeration():
    data = logged_crime().assign(g=(list("abc") * 16)[:47])
    exact = bc.select_variables(data, "y ~ .", model_prior="beta-binomial")
    found = bc.select_variables(data, "y ~ .", None, "beta-binomial", method="gibbs", random_seed=1)
    assert found.error.max() <= 0.005
    assert (abs(found.inclusion - exact.inclusion) < 5 * found.error).all()
    gaps = (found.coefficients - exact.coefficients).div(exact.coefficients["sd"], axis=0)
    assert abs(gaps).max().max() < 0.1
    assert found.models["terms"][0] == exact.models["terms"][0]
    assert found.models["probability"][0] == pytest.approx(exact.models["probability"][0], rel=0.1)


def test_sampler_shares_out_near_copies():
    data = simulated(20_000, 30)
    data["x2"] = data["x0"] + 1e-3 * data["x2"]
    found = bc.select_variables(data, "y ~ .", random_seed=1)
    assert found.method == "gibbs"
    exact = bc.select_variables(data, "y ~ x0 + x1 + x2")
    assert_allclose(found.inclusion[:3], exact.inclusion, atol=0.025)


@pytest.mark.parametrize(
    ("z", "k", "n"), [(0.3, 3, 20), (1, 0, 9), (0.01, 8, 9), (0.99, 600, 900), (0.5, 9, 9)]
)
def test_hyper_g_against_quadrature(z, k, n):
    def integrand(g):
        return np.exp((n - k - 3) / 2 * np.log1p(g) - n / 2 * np.log1p(g * z)) / 2

    exact = np.log(integrate.quad(integrand, 0, np.inf)[0])
    assert HyperG().log_bayes_factor(z, k, n) == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x0 + I(2 * x0)", {}, "collinear"),
        ("y ~ 1", {}, "no terms"),
        ("y ~ .", {"method": "enumeration"}, "at most 25"),
        ("y ~ x0", {"model_prior": 1}, "model_prior"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(ValueError, match=message):
        bc.select_variables(simulated(40, 26), formula, **options)


def test_too_many_columns_for_the_sampler_are_refused():
    with pytest.raises(ValueError, match="limit of 500"):
        bc.select_variables(simulated(510, 501), "y ~ .")

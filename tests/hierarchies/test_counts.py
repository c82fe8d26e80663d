import tracemalloc

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, logit

import bayeschoice as bc
from tests.hierarchies.oracles import (
    assert_near_reference,
    assert_on_grid,
    normalised,
    reduced_log_likelihood,
)
from tests.support import assert_mean, assert_passed

FACTORIES = {"binomial": bc.hierarchical_binomial, "poisson": bc.hierarchical_poisson}
both = pytest.mark.parametrize("kind", FACTORIES)
WARDS = pd.DataFrame(
    {
        "ward": list("dabacbef"),
        "y": [0, 3, 9, 4, 12, 1, 7, 7],
        "n": [12, 40, 51, 95, 12, 1, 30, 30],
        "beds": [8.0, 20, 14, 20, 5, 14, 9, 9],
    }
)


def marginal(kind, mean, concentration, n):
    if kind == "binomial":
        return stats.betabinom(n, concentration * mean, concentration * (1 - mean))
    return stats.nbinom(concentration * mean, concentration / (concentration + n))


def conditional(kind, theta, n):
    return stats.binom(n, theta) if kind == "binomial" else stats.poisson(n * theta)


def means_at(kind, mu, shift):
    return expit(logit(mu) + shift) if kind == "binomial" else mu * np.exp(shift)


def test_rat_tumours(references, reference_data):
    priors = {"mu": pm.Uniform.dist(0, 1), "concentration": bc.priors.power(1.5)}
    data = reference_data("rat_tumours")
    model = bc.hierarchical_binomial(data, "tumours", "rats", "group", priors=priors)
    posterior = bc.sample(model, random_seed=1)["posterior"]
    values, tolerance = (references["rat_tumours"][key] for key in ("values", "tolerance"))
    mu, c = posterior["mu"].values, posterior["concentration"].values
    found = {"log_alpha_over_beta": logit(mu), "log_alpha_plus_beta": np.log(c)}
    for name, draws in (found | {"alpha": c * mu, "beta": c * (1 - mu)}).items():
        assert_near_reference(draws, values["posterior"][name], tolerance)
    assert_near_reference(posterior["theta"].sel(group=71), values["theta71"], tolerance)
    fit = values["marginal_mle"]
    total = fit["alpha"] + fit["beta"]
    at_fit = reduced_log_likelihood(model, mu=fit["alpha"] / total, concentration=total)
    assert at_fit == pytest.approx(fit["loglik"], abs=1e-6)


@both
@pytest.mark.parametrize(
    ("y", "n"),
    [
        pytest.param([0, 3, 9, 4, 12, 1], [12, 40, 51, 95, 12, 1], id="mixed"),
        pytest.param([0] * 8, [20] * 8, id="no events"),
        pytest.param([20] * 8, [20] * 8, id="all events"),
        pytest.param([5] * 8, [20] * 8, id="no variation"),
        pytest.param([0, 1, 1, 0, 1, 1], [1] * 6, id="one observation"),
        pytest.param([0, 1, 5, 0], [10**6] * 4, id="rare"),
    ],
)
def test_default_priors_against_quadrature(kind, y, n):
    idata = bc.sample(FACTORIES[kind](pd.DataFrame({"y": y, "n": n}), "y", "n"), random_seed=1)
    assert_passed(idata)
    posterior, y, n, bounded = idata["posterior"], np.array(y), np.array(n), kind == "binomial"
    assert posterior.attrs["method"] == "importance"

    rate = (y.sum() + 0.5) / (n.sum() + bounded)
    unit = rate * (1 - rate * bounded)
    matching = unit / (np.average((y / n - rate) ** 2, weights=n) + unit / n.mean())
    steps = np.linspace(-12, 12, 801)[:, None], np.linspace(-12, 12, 161)
    mu, c = means_at(kind, rate, steps[0]), matching * np.exp(steps[1])
    pairs, repeats = np.unique([y, n], axis=1, return_counts=True)
    fit = sum(
        times * marginal(kind, mu, c, size).logpmf(events)
        for (events, size), times in zip(pairs.T, repeats, strict=True)
    )
    masses = normalised(fit - (steps[0] ** 2 + steps[1] ** 2) / 12.5)
    assert_on_grid(posterior["mu"], mu.ravel(), masses.sum(axis=1))
    assert_on_grid(posterior["concentration"], c, masses.sum(axis=0))
    assert_mean(posterior["theta"][..., 0], (masses * (y[0] + c * mu) / (n[0] + c)).sum())


@both
def test_shared_groups_and_covariates_against_integration(kind):
    priors = {"mu": 0.3, "concentration": 12, "beta": -0.05}
    model = FACTORIES[kind](WARDS, "y", "n", "ward", "beds", priors=priors)
    idata = bc.sample(model, random_seed=1, log_likelihood=True)
    grid, total = (np.arange(20_000) + 0.5) / 20_000 * (1 if kind == "binomial" else 4), 0
    for ward, rows in WARDS.groupby("ward"):
        mean = means_at(kind, 0.3, -0.05 * (rows["beds"].iloc[0] - WARDS["beds"].mean()))
        prior = stats.beta(12 * mean, 12 - 12 * mean)
        prior = prior if kind == "binomial" else stats.gamma(12 * mean, scale=1 / 12)
        fits = conditional(kind, grid[:, None], rows["n"].values).pmf(rows["y"].values)
        joint = prior.pdf(grid) * fits.prod(axis=1)
        total += np.log(joint.sum() * 2 * grid[0])
        assert_on_grid(idata["posterior"]["theta"].sel(group=ward), grid, joint / joint.sum())
    found = reduced_log_likelihood(model, mu=0.3, concentration=12, beta=[-0.05])
    assert found == pytest.approx(total, abs=1e-5)
    theta = idata["posterior"]["theta"].sel(group=WARDS["ward"].tolist())[0, 0].values
    terms = conditional(kind, theta, WARDS["n"]).logpmf(WARDS["y"])
    np.testing.assert_allclose(idata["log_likelihood"]["y"][0, 0], terms)


@both
def test_a_slope_against_quadrature_and_rows_left_out_with_their_rates(kind):
    data = WARDS.assign(ward=list("hgfedcba"))
    priors = {"mu": 0.3, "concentration": 12, "beta": pm.Flat.dist()}
    model = FACTORIES[kind](data, "y", "n", "ward", "beds", priors=priors)
    idata = bc.sample(model, random_seed=1, log_likelihood=True)

    def terms(beta):
        means = means_at(kind, 0.3, beta * (data["beds"].values - data["beds"].mean()))
        return marginal(kind, means, 12, data["n"].values).logpmf(data["y"].values)

    grid, beta = np.linspace(-0.6, 0.4, 1000), idata["posterior"]["beta"]
    assert_on_grid(beta, grid, normalised(terms(grid[:, None]).sum(axis=1)))
    np.testing.assert_allclose(idata["log_likelihood"]["y"][0, 0], terms(beta[0, 0].item()))


@both
@pytest.mark.parametrize("concentration", [1e5, 1e6, 1e13, 1e200])
def test_the_likelihood_is_exact_at_a_huge_concentration(kind, concentration):
    model = FACTORIES[kind](WARDS, "y", "n")
    found = reduced_log_likelihood(model, mu=0.3, concentration=concentration)
    law = marginal(kind, 0.3, concentration, WARDS["n"])
    law = law if concentration < 1e7 else conditional(kind, 0.3, WARDS["n"])
    assert found == pytest.approx(law.logpmf(WARDS["y"]).sum(), abs=1e-6)


def test_counts_beyond_32_bits_reach_the_graph_whole():
    data = pd.DataFrame({"y": [10**9, 3 * 10**9, 2 * 10**9], "n": 5 * 10**9})
    idata = bc.sample(bc.hierarchical_binomial(data, "y", "n"), random_seed=1)
    np.testing.assert_array_equal(idata["observed_data"]["y"], data["y"])
    np.testing.assert_array_equal(idata["constant_data"]["trials"], data["n"])
    np.testing.assert_allclose(idata["posterior"]["theta"][0, 0], [0.2, 0.6, 0.4], atol=1e-4)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_the_unit_of_exposure_does_not_matter(factor):
    def rates(data):
        return bc.sample(bc.hierarchical_poisson(data, "y", "n"), random_seed=1)["posterior"]

    old, new = rates(WARDS), rates(WARDS.assign(n=WARDS["n"] * factor))
    np.testing.assert_allclose(new["mu"] * factor, old["mu"], rtol=1e-5)
    np.testing.assert_allclose(new["concentration"] / factor, old["concentration"], rtol=1e-5)


def test_a_group_with_no_trials_is_drawn_from_the_population():
    data = pd.DataFrame({"y": [0, 4], "n": [0, 9]})
    model = bc.hierarchical_binomial(data, "y", "n", priors={"mu": 0.2, "concentration": 5})
    assert_mean(bc.sample(model, random_seed=1)["posterior"]["theta"], [0.2, 5 / 14])


def test_many_groups_need_little_more_memory_than_their_draws():
    rng = np.random.default_rng(1)
    trials = rng.integers(1, 60, 100_000)
    data = pd.DataFrame({"y": rng.binomial(trials, rng.beta(2, 18, len(trials))), "n": trials})
    model = bc.hierarchical_binomial(data, "y", "n")
    posterior = bc.sample(model, var_names=["mu", "concentration"], random_seed=1)["posterior"]
    assert "theta" not in posterior
    assert abs(posterior["concentration"].mean() - 20) < 4.5 * posterior["concentration"].std()
    tracemalloc.start()
    theta = bc.sample(model, draws=25, random_seed=1)["posterior"]["theta"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * theta.nbytes


@pytest.mark.parametrize(
    ("kind", "column", "value", "message"),
    [
        ("binomial", "y", 96, "'y', row 3: 96.0 is more than the trials in column 'n'"),
        ("binomial", "y", -1, "'y', row 3: -1.0 is negative"),
        ("binomial", "n", 95.5, "'n', row 3: 95.5 is not a whole number"),
        ("binomial", "beds", 21, "'ward', row 3: 'a' is a group within which .*'beds' varies"),
        ("poisson", "y", 0.5, "'y', row 3: 0.5 is not a whole number"),
        ("poisson", "y", -2, "'y', row 3: -2.0 is negative"),
        ("poisson", "n", 0, "'n', row 3: 0.0 is not positive"),
        ("poisson", "beds", 21, "'ward', row 3: 'a' is a group within which .*'beds' varies"),
        ("poisson", "beds", np.nan, "'beds', row 3: nan is a missing value"),
    ],
)
def test_a_bad_row_is_named(kind, column, value, message):
    data = WARDS.astype({column: float})
    data.loc[3, column] = value
    with pytest.raises(ValueError, match=message):
        FACTORIES[kind](data, "y", "n", "ward", "beds")

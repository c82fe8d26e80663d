import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayeschoice as bc
from tests.hierarchies.oracles import (
    assert_gaussian,
    assert_near_reference,
    assert_on_grid,
    gaussian_posterior,
    normalised,
    reduced_log_likelihood,
)
from tests.support import assert_mean, assert_passed, assert_quantile

SCHOOLS = bc.datasets.load("eight_schools")
SCHOOL_PRIORS = {
    "posteriordb_eight_schools": lambda: {"mu": pm.Normal.dist(0, 5), "tau": pm.HalfCauchy.dist(5)},
    "eight_schools_flat": lambda: {"mu": pm.Flat.dist(), "tau": pm.HalfFlat.dist()},
}


def schools(priors=None, data=SCHOOLS):
    return bc.hierarchical_normal(data, "effect", "school", "se", priors=priors)


def plain_pymc(model, random_seed):
    options = {"chains": 4, "cores": 1, "target_accept": 0.95, "progressbar": False}
    return pm.sample(4000, model=model, random_seed=random_seed, **options)


@pytest.mark.parametrize("sample", [bc.sample, pytest.param(plain_pymc, marks=pytest.mark.slow)])
@pytest.mark.parametrize("key", SCHOOL_PRIORS)
def test_eight_schools_references(key, sample, references):
    posterior = sample(schools(SCHOOL_PRIORS[key]()), random_seed=1)["posterior"]
    values, tolerance = references[key]["values"], references[key]["tolerance"]
    if "posterior" in values:
        values = values["posterior"]
        thetas = [values[f"theta[{j + 1}]"] for j in range(8)]
    else:
        pairs = zip(values["theta_mean"], values["theta_sd"], strict=True)
        thetas = [{"mean": mean, "sd": sd} for mean, sd in pairs]
    for name in ("mu", "tau"):
        assert_near_reference(posterior[name], values[name], tolerance)
    for j, theta in enumerate(thetas):
        assert_near_reference(posterior["theta"][..., j], theta, tolerance)


def default_priors(model):
    table = bc.priors.describe(model)["prior"]
    numbers = {k: [float(p.split("=")[1]) for p in v[:-1].split(",")] for k, v in table.items()}
    return stats.norm(*numbers["mu"]), stats.halfnorm(scale=numbers["tau"][0])


def grid_posterior(y, se, mu_prior, tau_prior, extra=(0.0, np.inf)):
    """Masses over mu and tau; ``extra`` is one more measurement of the first effect."""
    mu = np.linspace(*mu_prior.ppf([1e-5, 1 - 1e-5]), 1201)[:, None, None]
    tau = ((np.arange(1500) + 0.5) * tau_prior.ppf(1 - 1e-5) / 1500)[:, None]
    y, se = np.array(y, float), np.array(se, float)
    precision = se[0] ** -2 + extra[1] ** -2
    y[0], se[0] = (y[0] / se[0] ** 2 + extra[0] / extra[1] ** 2) / precision, precision**-0.5
    total = tau**2 + se**2
    log_density = -sum(
        np.log(total[:, j]) + (y[j] - mu[..., 0]) ** 2 / total[:, j] for j in range(len(y))
    )
    masses = normalised(log_density / 2 + (mu_prior.logpdf(mu) + tau_prior.logpdf(tau))[..., 0])
    first = (mu + tau**2 / total[:, :1] * (y[0] - mu))[..., 0]
    return (mu.ravel(), masses.sum(1)), (tau.ravel(), masses.sum(0)), (masses * first).sum()


def assert_matches_grid(idata, mu, tau, first_effect):
    assert_on_grid(idata["posterior"]["mu"], *mu)
    assert_on_grid(idata["posterior"]["tau"], *tau)
    assert_mean(idata["posterior"]["theta"][..., 0], first_effect)


@pytest.mark.parametrize(
    ("y", "se"),
    [
        pytest.param(np.linspace(-0.2, 0.2, 20), np.linspace(0.5, 2, 20), id="variance near zero"),
        pytest.param([3.0] * 6, [1.0] * 6, id="no variation"),
        pytest.param([1.0, 7.0], [1.0, 2.0], id="two groups"),
        pytest.param([4.0], [2.0], id="one group"),
    ],
)
def test_hard_cases_against_quadrature(y, se):
    model = bc.hierarchical_normal(pd.DataFrame({"y": y, "se": se}), "y", se="se")
    idata = bc.sample(model, random_seed=1)
    assert_passed(idata)
    assert idata["posterior"].attrs["method"] == "importance"
    assert_matches_grid(idata, *grid_posterior(y, se, *default_priors(model)))


def test_a_potential_on_mu_changes_the_posterior():
    model = schools({"mu": pm.Normal.dist(0, 5), "tau": pm.HalfNormal.dist(5)})
    with model:
        pm.Potential("survey", -((model["mu"] - 20) ** 2) / 50)
    product = stats.norm(10, 5 / np.sqrt(2))
    grid = grid_posterior(SCHOOLS["effect"], SCHOOLS["se"], product, stats.halfnorm(scale=5))
    assert_matches_grid(bc.sample(model, random_seed=1), *grid)


def test_a_potential_on_one_theta_changes_the_posterior():
    model = schools({"mu": pm.Normal.dist(0, 5), "tau": pm.HalfNormal.dist(5)})
    with model:
        pm.Potential("repeat", -((model["theta"][0] - 15) ** 2) / 50)
    priors = stats.norm(0, 5), stats.halfnorm(scale=5)
    grid = grid_posterior(SCHOOLS["effect"], SCHOOLS["se"], *priors, extra=(15, 5))
    assert_matches_grid(bc.sample(model, random_seed=1), *grid)


@pytest.mark.slow
def test_prior_draws_of_theta_do_not_depend_on_the_data():
    def prior(data):
        model = schools({"mu": pm.Normal.dist(0, 3), "tau": pm.HalfNormal.dist(4)}, data)
        return pm.sample_prior_predictive(4000, model, random_seed=1)["prior"]["theta"]

    theta = prior(SCHOOLS)
    np.testing.assert_array_equal(theta, prior(SCHOOLS.assign(effect=SCHOOLS["effect"] * 9 + 500)))
    assert_mean(theta**2, 25)


def plots():
    """Groups of 1 to 9 rows, with a covariate of the row, one of the group, and a factor."""
    rng = np.random.default_rng(3)
    site = np.repeat(np.arange(24), [1, 2, 9, 5] + [3] * 20)
    data = pd.DataFrame({"site": site, "light": rng.normal(50, 4, len(site)) + site})
    data["height"] = rng.uniform(0, 900, 24)[site]
    data["soil"] = rng.choice(["clay", "loam", "sand"], len(site))
    data["se"] = np.where(site < 4, rng.uniform(0.5, 2, len(site)), 1.0)
    noise = rng.normal(size=len(site)) + rng.normal(size=24)[site]
    return data.assign(y=0.3 * data["light"] + data["height"] / 200 + noise)


def plot_matrices(data):
    """Covariates about their means or reference level, and the indicators of the groups."""
    numeric = data[["light", "height"]] - data[["light", "height"]].mean()
    x = np.column_stack([numeric, data["soil"] == "loam", data["soil"] == "sand"])
    return x, np.eye(24)[data["site"]]


@pytest.mark.parametrize("se", [None, "se"])
def test_covariates_against_dense_algebra(se):
    data, (x, members) = plots(), plot_matrices(plots())
    priors = {"mu": pm.Normal.dist(15, 4), "beta": pm.Normal.dist(0, 2), "tau": 0.8}
    priors |= {} if se else {"sigma": 1.3}
    noise = data["se"] ** 2 if se else np.full(len(data), 1.3**2)
    model = bc.hierarchical_normal(data, "y", "site", se, "light + height + soil", priors=priors)
    posterior = bc.sample(model, random_seed=1)["posterior"]
    assert list(posterior["term"]) == ["light", "height", "soil[T.loam]", "soil[T.sand]"]

    loadings = np.column_stack([np.ones(len(data)), x, members])
    centre, variance = np.r_[15, np.zeros(28)], np.r_[16, [4] * 4, [0.64] * 24]
    mean, covariance, _ = gaussian_posterior(loadings, centre, variance, noise, data["y"])
    to_ours = np.eye(29)
    to_ours[5:, 0], to_ours[5:, 2] = 1, x[members.argmax(axis=0), 1]
    ours = np.dstack([posterior["mu"], posterior["beta"], posterior["theta"]])
    assert_gaussian(ours, to_ours @ mean, to_ours @ covariance @ to_ours.T)

    beta = np.array([0.2, 0.01, -1, 0.5])
    total = 0.64 * members @ members.T + np.diag(noise)
    exact = stats.multivariate_normal(14 + x @ beta, total).logpdf(data["y"])
    point = {"mu": 14, "tau": 0.8, "beta": beta} | ({} if se else {"sigma": 1.3})
    assert reduced_log_likelihood(model, **point) == pytest.approx(exact, abs=1e-8)


def test_the_graph_has_the_covariates_where_the_effects_expect_them():
    data, (x, _) = plots(), plot_matrices(plots())
    model = bc.hierarchical_normal(data, "y", "site", covariates="light + height + soil")
    idata = bc.sample(model, random_seed=1, log_likelihood=True)
    assert idata["posterior"].attrs["method"] == "importance"
    draw = idata["posterior"].isel(chain=0, draw=0)
    mean = draw["theta"].values[data["site"]] + (x * [1, 0, 1, 1]) @ draw["beta"].values
    expected = stats.norm(mean, draw["sigma"].item()).logpdf(data["y"])
    np.testing.assert_allclose(idata["log_likelihood"]["y"][0, 0], expected)


def test_the_units_of_a_covariate_do_not_matter():
    def slope(data):
        model = bc.hierarchical_normal(data, "y", "site", covariates="light")
        return bc.sample(model, random_seed=1)["posterior"]["beta"]

    moved = slope(plots().assign(light=plots()["light"] * 1e4 + 1e10))
    assert_quantile(moved * 1e4, 0.5, np.median(slope(plots())), 0.5 / np.sqrt(1000))


def test_unknown_noise_against_quadrature():
    data = pd.DataFrame({"g": list("aaabbc"), "y": [1.0, 2.5, 1.5, 4.0, 5.5, 0.5]})
    priors = {"mu": 2, "tau": pm.HalfNormal.dist(3), "sigma": pm.HalfNormal.dist(3)}
    posterior = bc.sample(bc.hierarchical_normal(data, "y", "g", priors=priors), random_seed=1)
    grid = (np.arange(300) + 0.5) / 25
    same = np.equal.outer(*[data["g"].to_numpy(object)] * 2)
    total = grid[:, None, None, None] ** 2 * same + grid[:, None, None] ** 2 * np.eye(6)
    gaps = data["y"].to_numpy() - 2
    misfit = np.linalg.slogdet(total)[1] + np.linalg.inv(total) @ gaps @ gaps
    masses = normalised(-(misfit + np.add.outer(grid**2, grid**2) / 9) / 2)
    assert_on_grid(posterior["posterior"]["tau"], grid, masses.sum(axis=1))
    assert_on_grid(posterior["posterior"]["sigma"], grid, masses.sum(axis=0))


def test_one_observation_in_every_group_samples_cleanly():
    data = pd.DataFrame({"g": range(25), "y": np.random.default_rng(1).normal(size=25)})
    idata = bc.sample(bc.hierarchical_normal(data, "y", "g"), random_seed=1)
    assert_passed(idata)
    assert_mean(idata["posterior"]["tau"] > idata["posterior"]["sigma"], 0.5)


def test_tau_fixed_at_zero_pools_the_groups():
    posterior = bc.sample(schools({"mu": pm.Flat.dist(), "tau": 0}), random_seed=1)["posterior"]
    assert (posterior["theta"] == posterior["mu"]).all()
    assert_mean(posterior["mu"], np.average(SCHOOLS["effect"], weights=SCHOOLS["se"] ** -2.0))


def test_a_spike_at_zero_on_tau_against_quadrature():
    model = schools({"mu": 8, "tau": bc.priors.spike_and_slab(pm.HalfNormal.dist(10))})
    posterior = bc.sample(model, random_seed=1)["posterior"]
    taus = np.r_[0, stats.halfnorm(scale=10).ppf((np.arange(2000) + 0.5) / 2000)][:, None]
    fits = stats.norm(8, np.hypot(taus, SCHOOLS["se"].values)).pdf(SCHOOLS["effect"]).prod(axis=1)
    assert_mean(posterior["tau"] == 0, fits[0] / (fits[0] + fits[1:].mean()))
    rebuilt = posterior["mu"] + posterior["tau"] * posterior["theta_score"]
    np.testing.assert_allclose(rebuilt, posterior["theta"])
    assert np.isfinite(posterior["theta_score"]).all()


def test_one_row_per_group_is_left_out_with_its_effect():
    idata = bc.sample(schools(data=SCHOOLS[::-1]), random_seed=1, log_likelihood=True)
    draw = idata["posterior"].isel(chain=0, draw=0)
    marginal = stats.norm(draw["mu"].item(), np.hypot(draw["tau"].item(), SCHOOLS["se"][::-1]))
    found = idata["log_likelihood"]["effect"][0, 0]
    np.testing.assert_allclose(found, marginal.logpdf(SCHOOLS["effect"][::-1]))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("effect", "many", "is text, not a number. Correct it"),
        ("effect", np.inf, "is infinite. Correct it"),
        ("effect", None, "is a missing value. Fill it in"),
        ("se", 0, "is not positive. Correct it"),
        ("se", -1, "is not positive. Correct it"),
        ("school", None, "is a missing value. Fill it in"),
    ],
)
def test_a_bad_value_is_named_with_its_row_and_a_remedy(column, value, message):
    data = SCHOOLS.astype(object)
    data.loc[5, column] = value
    with pytest.raises(ValueError, match=f"Column '{column}', row 5: .*{message}"):
        schools(data=data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "efect", "se": "se"}, "no column 'efect'.*Did you mean 'effect'"),
        ({}, "Name a group column"),
        ({"y": "one", "group": "school"}, "'one' is 1 in every row"),
        ({"se": "se", "priors": {"sigma": 1}}, "valid names are mu, tau, tau2"),
        ({"se": "se", "priors": {"tau": pm.Normal.dist()}}, "wrong support"),
        ({"se": "se", "covariates": "gap"}, "'gap', row 2: nan is a missing value"),
        ({"se": "se", "covariates": "effect"}, "response 'effect' is among the covariates"),
        ({"se": "se", "covariates": "one"}, "'one' is constant"),
        ({"se": "se", "covariates": "0 + se"}, "mu is the intercept"),
    ],
)
def test_a_bad_call_is_explained(options, message):
    data = SCHOOLS.assign(one=1.0, gap=SCHOOLS["se"].mask(SCHOOLS.index == 2))
    with pytest.raises(ValueError, match=message):
        bc.hierarchical_normal(data, **{"y": "effect"} | options)

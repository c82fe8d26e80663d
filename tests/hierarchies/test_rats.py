import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import bayeschoice as bc
from models.hierarchies.simulate_rats import PHASES, simulate
from tests.hierarchies.oracles import (
    assert_gaussian,
    assert_on_grid,
    gaussian_posterior,
    normalised,
    reduced_log_likelihood,
)
from tests.support import assert_mean, assert_passed, assert_same_distribution

POINT = {
    "mu_theta": 4.5, "mu_delta": -2.5, "mu_placebo": 0.2, "mu_drug": 1.5, "tau_theta": 1.1,
    "tau_delta": 0.7, "tau_placebo": 0.4, "tau_drug": 0.9, "sigma": [0.5, 0.8, 0.6],
}  # fmt: skip
LEVELS = {"mu_delta": [-3.5, -2.0], "tau_delta": [0.3, 0.6], "weights": [0.3, 0.7]}


def unbalanced():
    """Ten rats with 0 to 3 measurements in a phase, and twenty with 2, in alternating arms."""
    ragged, regular = simulate(10, (0, 3), seed=1), simulate(20, (2, 2), seed=2)
    data = pd.concat([ragged, regular.assign(rat=regular["rat"] + 10)], ignore_index=True)
    return data.assign(rat=data["rat"] * 7 % 31).sample(frac=1, random_state=1)


def indices(data):
    rat = np.unique(data["rat"], return_inverse=True)[1]
    treated = data.groupby("rat")["treated"].first().to_numpy()
    return rat, data["phase"].map(PHASES.index).to_numpy(), treated


def dense(data, point):
    """The effects' mean and covariance, theta then delta then xi, and the log likelihood."""
    rat, phase, treated = indices(data)
    members, ones = np.eye(len(treated))[rat], np.ones(len(treated))
    loadings = np.hstack([members * (phase >= k)[:, None] for k in range(3)])
    mean, sd = (
        np.r_[
            point[f"{kind}_theta"] * ones,
            point[f"{kind}_delta"] * ones,
            np.where(treated, point[f"{kind}_drug"], point[f"{kind}_placebo"]),
        ]
        for kind in ("mu", "tau")
    )
    noise = np.square(point["sigma"])[phase]
    return gaussian_posterior(loadings, mean, sd**2, noise, data["y"].to_numpy())


def effects(idata):
    return np.dstack([idata["posterior"][name] for name in ("theta", "delta", "xi")])


def test_the_bundled_rats_follow_their_recipe_and_are_called_simulated():
    pd.testing.assert_frame_equal(bc.datasets.load("rats"), simulate())
    about = bc.datasets.listing().loc["rats"]
    assert about["description"].startswith("Simulated") and about["credit"].startswith("Simulated")


@pytest.mark.parametrize("zero", [(), ("tau_placebo",), ("tau_theta", "tau_delta")])
def test_effects_and_likelihood_against_dense_algebra(zero):
    data, point = unbalanced(), POINT | dict.fromkeys(zero, 0.0)
    assert data.groupby("rat")["phase"].nunique().min() < 3
    model = bc.rat_hierarchy(data, "y", priors=point)
    mean, covariance, log_likelihood = dense(data, point)
    assert reduced_log_likelihood(model, **point) == pytest.approx(log_likelihood, abs=1e-8)
    drawn, varies = effects(bc.sample(model, random_seed=1)), np.diag(covariance) > 0
    assert_gaussian(drawn[..., varies], mean[varies], covariance[np.ix_(varies, varies)])
    np.testing.assert_allclose(drawn[0, 0, ~varies], mean[~varies])


def test_levels_against_dense_algebra():
    data, point = unbalanced(), POINT | LEVELS
    model = bc.rat_hierarchy(data, "y", intoxication_levels=2, priors=point)
    total, means, squares = 0, [], []
    for _, rows in data.groupby("rat"):
        levels = [dense(rows, POINT | {k: v[j] for k, v in LEVELS.items()}) for j in range(2)]
        joint = LEVELS["weights"] * np.exp([level[2] for level in levels])
        total += np.log(joint.sum())
        means.append(np.average([level[0] for level in levels], 0, joint))
        squares.append(np.average([m**2 + np.diag(c) for m, c, _ in levels], 0, joint))
    assert reduced_log_likelihood(model, **point) == pytest.approx(total, abs=1e-8)
    drawn = effects(bc.sample(model, random_seed=1))
    assert_mean(drawn, np.transpose(means).ravel())
    assert_mean(drawn**2, np.transpose(squares).ravel())


def test_overlapping_levels_against_weighted_prior_draws():
    data = simulate(12)
    priors = POINT | {"mu_delta": pm.Normal.dist(-3, 2), "tau_delta": pm.HalfNormal.dist(1.5)}
    model = bc.rat_hierarchy(data, "y", intoxication_levels=2, priors=priors)
    posterior = bc.sample(model, random_seed=1)["posterior"]
    assert posterior.attrs["method"] == "ensemble"

    # Under a vast prior, a rat's posterior for delta is its likelihood.
    mean, covariance, _ = dense(data, POINT | {"tau_delta": 300})
    rng, count = np.random.default_rng(1), 400_000
    mu, tau = np.sort(rng.normal(-3, 2, (count, 2))), abs(rng.normal(0, 1.5, (count, 2)))
    shares, weights = rng.dirichlet([1, 1], count), np.ones(count)
    for estimate, variance in zip(mean[12:24], np.diag(covariance)[12:24], strict=True):
        weights *= (shares * stats.norm.pdf(estimate, mu, np.sqrt(tau**2 + variance))).sum(axis=1)
    weights /= weights.sum()
    for name, values in {"mu_delta": mu, "tau_delta": tau, "weights": shares}.items():
        for cut in np.quantile(posterior[name], [0.02, 0.5, 0.98], axis=(0, 1)):
            below = weights @ (values <= cut)
            error = np.sqrt(weights**2 @ ((values <= cut) - below) ** 2)
            assert_mean(posterior[name] <= cut, below, error)


def test_a_scale_near_zero_against_quadrature():
    data, grid = simulate(8), (np.arange(200) + 0.5) / 40
    model = bc.rat_hierarchy(data, "y", priors=POINT | {"tau_placebo": pm.HalfNormal.dist(1)})
    fits = np.array([dense(data, POINT | {"tau_placebo": tau})[2] for tau in grid])
    found = bc.sample(model, draws=5000, random_seed=1)["posterior"]["tau_placebo"]
    assert_on_grid(found, grid, normalised(fits - grid**2 / 2))


def written_out(data, levels=1):
    """The model as a user of PyMC would write it, and its priors as the factory takes them."""
    rat, phase, treated = indices(data)
    names = ["theta", "delta", "placebo", "drug"]
    priors = {f"mu_{name}": pm.Normal.dist(0, 10) for name in names}
    priors |= {name: pm.HalfNormal.dist(2) for name in ["sigma", *(f"tau_{n}" for n in names)]}
    with pm.Model() as model:
        shapes = {"delta": (levels,) if levels > 1 else ()}
        mu = [pm.Normal(f"mu_{name}", 0, 10, shape=shapes.get(name, ())) for name in names]
        tau = [pm.HalfNormal(f"tau_{name}", 2, shape=shapes.get(name, ())) for name in names]
        sigma, z = pm.HalfNormal("sigma", 2, shape=3), pm.Normal("z", shape=(3, len(treated)))
        theta = pm.Deterministic("theta", mu[0] + tau[0] * z[0])
        if levels > 1:
            weights = pm.Dirichlet("weights", np.ones(levels))
            delta = pm.NormalMixture("delta", weights, mu[1], tau[1], shape=len(treated))
        else:
            delta = pm.Deterministic("delta", mu[1] + tau[1] * z[1])
        xi = pm.math.switch(treated, mu[3] + tau[3] * z[2], mu[2] + tau[2] * z[2])
        level = pm.math.stack([theta, theta + delta, theta + delta + pm.Deterministic("xi", xi)])
        pm.Normal("y", level[phase, rat], sigma[phase], observed=data["y"].to_numpy())
    return model, priors


@pytest.mark.slow
@pytest.mark.parametrize("levels", [1, 2])
def test_agrees_with_the_model_written_out_in_pymc(levels):
    data = unbalanced()
    if levels > 1:
        data["y"] -= 5 * ((data["rat"] % 3 == 0) & (data["phase"] != "control"))
    model, priors = written_out(data, levels)
    ours = bc.rat_hierarchy(data, "y", intoxication_levels=levels, priors=priors)
    ours = bc.sample(ours, random_seed=1)["posterior"]
    options = {"chains": 4, "cores": 1, "target_accept": 0.95, "progressbar": False}
    theirs = pm.sample(1500, tune=700, model=model, random_seed=1, **options)["posterior"]
    theirs = {name: theirs[name].values for name in theirs.data_vars}
    if levels > 1:
        order = theirs["mu_delta"].argsort(axis=-1)
        theirs |= {name: np.take_along_axis(theirs[name], order, -1) for name in LEVELS}
    for name in [*POINT, "theta", "delta", "xi", *(["weights"] if levels > 1 else [])]:
        assert_same_distribution(ours[name], theirs[name])


@pytest.mark.parametrize(
    "data", [simulate(), simulate(6, (2, 3)), unbalanced(), simulate(200, (1, 9))], ids=len
)
def test_ordinary_experiments_pass_without_compiling(data):
    idata = bc.sample(bc.rat_hierarchy(data, "y"), random_seed=1)
    assert_passed(idata)
    assert idata["posterior"].attrs["method"] == "importance"
    assert idata["posterior"]["xi"].dims == ("chain", "draw", "rat")
    assert list(idata["posterior"]["phase"]) == list(PHASES)


def test_own_column_names_phase_labels_and_zero_one_arms():
    data = simulate(6, (2, 3))
    own = pd.DataFrame(
        {
            "theta": data["y"],
            "animal id": data["rat"],
            "day": data["phase"].map(dict(zip(PHASES, [14, 3, 7], strict=True))),
            "drug": data["treated"].astype(int),
        }
    )
    model = bc.rat_hierarchy(own, "theta", "animal id", "day", "drug", phases=(14, 3, 7))
    found = bc.sample(model, random_seed=1)["posterior"].to_dataset()
    expected = bc.sample(bc.rat_hierarchy(data, "y"), random_seed=1)["posterior"].to_dataset()
    xr.testing.assert_equal(found, expected.assign_coords(phase=[14, 3, 7]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(phase=d["phase"].mask(d.index == 4, "drunk")), "'phase', row 4: 'dru"),
        (lambda d: d.assign(treated=d["treated"] | (d.index == 4)), "'rat', row 4: 1 .* both arms"),
        (lambda d: d.assign(treated=d["treated"] * 2), "'treated', row 18: 2 is neither 0 nor 1"),
        (lambda d: d[d["treated"]], "'treated', row 18: True .* placebo arm is empty"),
        (lambda d: d[~d["treated"]], "'treated', row 0: False .* drug arm is empty"),
        (lambda d: d[d["phase"] != "control"], "no row of phase 'control'"),
        (lambda d: d[~d["treated"] | (d["phase"] != PHASES[2])], "row 18: .* empty in phase 'tre"),
        (lambda d: d.assign(y=2.0), "'y' is 2 in every row"),
    ],
)
def test_a_bad_design_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        bc.rat_hierarchy(change(simulate(6, (2, 2))), "y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"phases": ("control", "treatment")}, "phases must list"),
        ({"phases": "abc"}, "phases must list"),
        ({"intoxication_levels": 0}, "from 1 to 4"),
        ({"intoxication_levels": 2, "priors": {"weights": [0.5, 0.6]}}, "sum to 1"),
        ({"intoxication_levels": 2, "priors": {"weights": pm.Beta.dist(1, 1)}}, "Dirichlet"),
    ],
)
def test_a_bad_option_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        bc.rat_hierarchy(simulate(6), "y", **options)

"""Awkward samples, all simulated except Old Faithful and the galaxies, and bad input."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bayeschoice as bc
from bayeschoice.families.mixtures import likelihood
from bayeschoice.families.mixtures.components import Observations
from bayeschoice.families.mixtures.scale_prior import FlooredHalfNormal
from tests.support import assert_mean, assert_passed, mean_and_error


def simulated(n, mu, sigma, weights=None):
    rng = np.random.default_rng(1)
    owners = rng.choice(len(mu), n, p=weights)
    return pd.DataFrame({"y": rng.normal(np.array(mu)[owners], np.array(sigma)[owners])})


def fit(data, k, **options):
    return bc.sample(bc.normal_mixture(data, data.columns[0], k, **options), random_seed=1)


def assert_covers(draws, truth):
    assert np.all(np.abs(draws.mean(["chain", "draw"]) - truth) < 4 * draws.std(["chain", "draw"]))


@pytest.mark.parametrize("n", [400, 3000])
def test_components_that_share_a_mean_keep_their_spreads(n):
    idata = fit(simulated(n, [0, 0], [1, 5]), 2)
    sigma = idata.posterior["sigma"]
    assert_covers(sigma.sortby(sigma.mean(["chain", "draw"])), [1, 5])
    assert sigma.std(["chain", "draw"]).max() < 0.5
    assert_passed(idata)


@pytest.mark.parametrize("n", [200, 20_000])
def test_far_apart_components_are_not_widened_by_the_prior(n):
    posterior = fit(simulated(n, [0, 1000, 5000], [1, 2, 0.5], [0.6, 0.3, 0.1]), 3).posterior
    assert_covers(posterior["sigma"], [1, 2, 0.5])
    assert_covers(posterior["mu"], [0, 1000, 5000])


@pytest.mark.parametrize("k", [2, 3, 4])
def test_whole_minutes_give_no_degenerate_component(k):
    sigma = fit(bc.datasets.load("faithful")[["waiting"]], k).posterior["sigma"]
    assert sigma.quantile(0.01, ["chain", "draw"]).min() > 1


def test_too_many_components_give_a_sound_density_and_say_so():
    idata = fit(simulated(300, [0], [1]), 4)
    band = bc.mixtures.density(idata)
    assert integrate.trapezoid(band["density"], band.index) == pytest.approx(1, abs=0.01)
    truth = stats.norm.pdf(band.index)
    assert np.all(np.abs(band["density"] - truth) < band["upper"] - band["lower"])
    assert bc.estimate(idata, "mu")["note"].str.contains("not separately identified").all()


def test_the_note_survives_a_partial_trace():
    model = bc.normal_mixture(simulated(100, [0], [1]), "y", 3)
    idata = bc.sample(model, draws=3, chains=1, var_names="mu", random_seed=1)
    assert "not separately identified" in idata.posterior.attrs["note"]


@pytest.mark.slow
def test_a_potential_that_ignores_labels_leaves_them_resolved():
    data = bc.datasets.load("galaxies").assign(y=lambda d: d["velocity"] / 1000)
    priors = {"mu": pm.Normal.dist(20, 10), "sigma2": pm.InverseGamma.dist(3, 20)}
    model = bc.normal_mixture(data, "y", 3, priors=priors)
    mu = bc.sample(model, random_seed=1).posterior["mu"].values
    with model:
        pm.Potential("tilt", -pm.math.tanh((model["mu"].sum() - 60) / 3))
    shares = np.exp(-np.tanh((mu.sum(axis=2, keepdims=True) - 60) / 3))
    shares /= shares.mean()
    expected = (shares * mu).mean(axis=(0, 1))
    error = mean_and_error(shares * (mu - expected))[1]
    assert_mean(bc.sample(model, random_seed=2).posterior["mu"], expected, error)


def test_relabel_undoes_any_shuffle():
    idata = fit(simulated(400, [0, 0], [1, 5]), 2)
    shuffled = idata.copy(deep=True)
    swap = np.random.default_rng(1).random((4, 1000)) < 0.5
    for name in ("weights", "mu", "sigma"):
        values = shuffled.posterior[name].values
        values[swap] = values[swap][:, ::-1]
    again = bc.mixtures.relabel(shuffled)
    for name in ("weights", "mu", "sigma"):
        np.testing.assert_array_equal(again.posterior[name], idata.posterior[name])
    assert not shuffled.posterior["mu"].equals(idata.posterior["mu"])


def test_panels_give_the_sum_over_rows_at_any_parameters():
    y = np.append(simulated(30_000, [-3, 0.5, 4.5], [1, 0.01, 1.3])["y"], [40, 40])
    data, rng = Observations.of(y), np.random.default_rng(2)
    weights = rng.dirichlet(np.full(3, 0.5), 100)
    mu, sigma = rng.normal(0, 0.3, (100, 3)), np.exp(rng.normal(-3, 1.5, (100, 3)))
    table = likelihood.summarise(data)
    assert len(table["widths"]) > 3
    arrays = (table[name] for name in ("nodes", "masses", "loads", "widths", "edges"))
    found = likelihood.PanelSum().batched(weights, mu, sigma, *arrays)
    expected = [
        special.logsumexp(stats.norm.logpdf(data.values[:, None], m, s), 1, w) @ data.counts
        for w, m, s in zip(weights, mu, sigma, strict=True)
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=likelihood.TOLERANCE)


def test_the_default_scale_prior_is_normalised_and_draws_from_its_density():
    grid = np.linspace(0, 20, 20_001)[1:]
    density = np.exp(pm.logp(FlooredHalfNormal.dist(0.5, 2.0), grid).eval(mode="FAST_COMPILE"))
    assert density.sum() * 1e-3 == pytest.approx(1, abs=1e-6)
    drawn = pm.draw(FlooredHalfNormal.dist(0.5, 2.0, shape=(4, 5000)), 1, 1, mode="FAST_COMPILE")
    assert_mean(drawn, density @ grid * 1e-3)


@pytest.mark.parametrize(
    ("y", "k", "priors", "message"),
    [
        ([1, np.nan, 3], 2, None, "'y', row 1.*missing"),
        ([1, 2, 3], 0, None, "k must be a whole number from 1"),
        ([1, 2, 3], 1.5, None, "k must be a whole number"),
        ([1, 2, 2, 1], 3, None, "only 2 distinct values"),
        ([2, 2], 1, None, "one distinct value"),
        ([1, 2, 3], 2, lambda: {"mu": pm.Flat.dist()}, "improper.*empty"),
        ([1, 2, 3], 2, lambda: {"sigma": bc.priors.reciprocal()}, "improper.*empty"),
        ([1, 2, 3], 3, lambda: {"weights": pm.Beta.dist(1, 1)}, "weights"),
        ([1, 2, 3], 2, lambda: {"weights": [0.5, 0.6]}, "weights"),
    ],
)
def test_bad_input(y, k, priors, message):
    with pytest.raises(ValueError, match=message):
        bc.normal_mixture(pd.DataFrame({"y": y}), "y", k, priors=priors and priors())


@pytest.mark.slow
def test_relabel_mends_a_trace_from_pymc():
    model = bc.normal_mixture(simulated(200, [0, 0], [1, 5]) + 10, "y", 2)
    starts = [{"sigma": np.array(order)} for order in ([1.0, 5.0], [5.0, 1.0])]
    options = {"chains": 2, "cores": 1, "nuts_sampler": "pymc", "progressbar": False}
    raw = pm.sample(
        500, tune=400, initvals=starts, model=model, random_seed=1,
        compute_convergence_checks=False, **options,
    )  # fmt: skip
    by_chain = raw["posterior"]["sigma"].mean("draw").values
    assert by_chain[0].argmax() != by_chain[1].argmax()

    mended, own = bc.mixtures.relabel(raw), bc.sample(model, random_seed=1)
    for name in ("weights", "mu", "sigma"):
        found, expected = bc.estimate(mended, name), bc.estimate(own, name)
        errors = np.hypot(found["mcse"], expected["mcse"])
        assert (abs(found["estimate"] - expected["estimate"]) < 4 * errors).all()
    assert bc.cluster(model, mended)["cluster"].nunique() <= 2


def test_too_many_points_for_the_density_are_refused():
    model = bc.normal_mixture(bc.datasets.load("faithful"), "waiting", k=2)
    with pytest.raises(ValueError, match="interpolate"):
        bc.mixtures.density(bc.sample(model, random_seed=1), at=np.arange(200_000))


def test_importance_sampling_finds_the_mass_where_a_component_is_spare():
    rng = np.random.default_rng(1)
    y = np.concatenate([rng.normal(0, 1, 50), rng.normal(5, 1, 50), rng.normal(9, 0.4, 5)])
    priors = {"mu": pm.Normal.dist(3, 75), "sigma": FlooredHalfNormal.dist(0.3, 30)}
    model = bc.normal_mixture(pd.DataFrame({"y": y}), "y", 3, priors=priors)
    importance, gibbs = (
        bc.sample(model, 4000, random_seed=1, method=method).posterior["sigma"].max("component") > 2
        for method in ("importance", "gibbs")
    )
    assert_mean(importance, *mean_and_error(gibbs))
    first, second = (bc.evidence(model, method, 1) for method in ("importance", "bridge"))
    assert abs(first.log - second.log) < 4.5 * np.hypot(first.error, second.error)

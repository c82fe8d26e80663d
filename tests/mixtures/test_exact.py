"""The enumeration against published values, and every sampler against the enumeration."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayeschoice as bc
from bayeschoice.sampling.evidence.marginal import integrate
from bayeschoice.sampling.job import Job
from bayeschoice.sampling.progress import Progress
from models.mixtures.allocations import DATA, conjugate_mixture
from models.mixtures.slice_sampler import slice_sample
from tests.support import assert_mean, mean_and_error

POINTS = np.array([-1.0, 1.2, 3.0])
CLUMPS = pd.DataFrame({"x": np.repeat([-5.0, 0.0, 5.1], 5) + np.tile(np.linspace(-0.2, 0.2, 5), 3)})


def heights(idata, points=POINTS):
    p = idata.posterior
    weights, mu, sigma = (p[n].broadcast_like(p["mu"]).values for n in ("weights", "mu", "sigma"))
    return (weights[..., None] * stats.norm.pdf(points, mu[..., None], sigma[..., None])).sum(2)


def alike(k, data=DATA, n0=0.2, s2=2, **options):
    prior = bc.priors.normal_inverse_gamma(1, n0, 4, s2)
    return bc.normal_mixture(data, "x", k, priors={("mu", "sigma2"): prior}, **options)


def test_example_34():
    two = bc.mixtures.exact_posterior(conjugate_mixture())
    assert two.log_evidence == pytest.approx(-14.8439, abs=5e-5)
    expected = [[0.5474, -0.5986, 0.7911], [0.4526, 2.8230, 0.7801]]
    np.testing.assert_allclose(two.means, expected, atol=5e-5)
    assert two.membership.loc[3, 0] == pytest.approx(0.8862, abs=5e-5)
    three = bc.mixtures.exact_posterior(conjugate_mixture((-1, 1, 3)))
    assert three.log_evidence == pytest.approx(-14.7982, abs=5e-5)
    np.testing.assert_allclose(three.means["mu"], [-0.7802, 0.8558, 2.9198], atol=5e-5)
    assert bc.evidence(conjugate_mixture()).log == pytest.approx(two.log_evidence)


def test_example_41():
    weights, mu, variances = slice_sample(random_seed=1)
    assert_mean(weights[..., 0], 0.5474)
    assert_mean(mu, [-0.5986, 2.8230])
    assert_mean(variances, [0.7911, 0.7801])


@pytest.mark.parametrize("method", ["gibbs", "importance"])
@pytest.mark.parametrize("centres", [(-1, 3), (-1, 1, 3)])
def test_unlike_priors_keep_their_labels(centres, method):
    model = conjugate_mixture(centres)
    idata = bc.sample(model, method=method, random_seed=1)
    for name, expected in bc.mixtures.exact_posterior(model).means.items():
        assert_mean(idata.posterior[name], expected.to_numpy())


@pytest.mark.parametrize("method", ["gibbs", "importance"])
@pytest.mark.parametrize(("k", "equal"), [(1, False), (2, False), (2, True), (3, False)])
def test_label_free_quantities(k, equal, method):
    model = alike(k, equal_variances=equal)
    idata = bc.sample(model, method=method, random_seed=1)
    exact = bc.mixtures.exact_posterior(model, POINTS)
    assert_mean(heights(idata), exact.density.to_numpy())
    assert_mean(idata.posterior["mu"].sum("component"), exact.means["mu"].sum())


def test_separated_modes_get_their_proportions():
    """The middle clump joins the left one or the right one."""
    model = alike(2, CLUMPS, n0=0.001, s2=0.1)
    points = np.array([-5.0, 0.0, 5.1])
    exact = bc.mixtures.exact_posterior(model, points).density.to_numpy()
    assert min(exact[0], exact[2]) > 0.2  # both modes matter
    assert_mean(heights(bc.sample(model, random_seed=1), points), exact)


@pytest.mark.parametrize("build", [lambda: alike(3), conjugate_mixture], ids=["alike", "unlike"])
def test_sampled_evidence_counts_every_labelling(build):
    model = build()
    found = integrate(Job(model, np.random.default_rng(1), Progress(False)), "auto")
    log, error = found.log, found.error
    assert error <= 0.01
    assert log == pytest.approx(bc.mixtures.exact_posterior(model).log_evidence, abs=4.5 * error)


def test_a_potential_that_breaks_the_symmetry():
    """It turns identical priors into those of Example 34."""
    prior = bc.priors.normal_inverse_gamma(1, 1, 4, 2)
    with bc.normal_mixture(DATA, "x", 2, priors={("mu", "sigma2"): prior}) as model:
        mu = model["mu"]
        pm.Potential("shift", ((mu - 1) ** 2 - (mu - np.array([-1, 3])) ** 2) / 2 / model["sigma2"])
    posterior = bc.sample(model, random_seed=1).posterior
    assert_mean(posterior["mu"], [-0.5986, 2.8230])
    assert_mean(posterior["weights"], [0.5474, 0.4526])


@pytest.mark.parametrize(
    "priors",
    [
        lambda: None,
        lambda: {"sigma": pm.Gamma.dist(3, 2), "weights": pm.Beta.dist(2, 5)},
        lambda: {"sigma2": pm.Exponential.dist(1), "mu": pm.Normal.dist([0, 2], [1, 3])},
        lambda: {"sigma": pm.LogNormal.dist(0, 0.5), "mu": pm.StudentT.dist(5, mu=1, sigma=2)},
        lambda: {"sigma": 1.0, "mu": [0.0, pm.Normal.dist(2, 2)]},
    ],
    ids=["default", "gamma", "exponential", "uncovered", "fixed"],
)
def test_other_priors_against_weighted_prior_draws(priors):
    model = bc.normal_mixture(DATA, "x", 2, priors=priors())
    names = [model[name] for name in ("weights", "mu", "sigma")]
    drawn = pm.draw(names, 20_000, random_seed=1, mode="FAST_COMPILE")
    weights, mu, sigma = (array[..., None] for array in drawn)
    at = (weights * stats.norm.pdf(np.append(POINTS, DATA["x"]), mu, sigma)).sum(axis=1)
    shares = at[:, 3:].prod(axis=1, keepdims=True) / at[:, 3:].prod(axis=1).mean()
    expected = (shares * at[:, :3]).mean(axis=0)
    error = mean_and_error((shares * (at[:, :3] - expected))[None])[1]
    assert_mean(heights(bc.sample(model, random_seed=1)), expected, error)


def test_the_enumeration_says_when_it_cannot():
    with pytest.raises(ValueError, match=r"3\^15 allocations.*5,000,000"):
        bc.mixtures.exact_posterior(alike(3, CLUMPS))
    with pytest.raises(ValueError, match="normal_inverse_gamma"):
        bc.mixtures.exact_posterior(bc.normal_mixture(DATA, "x", 2))


@pytest.mark.parametrize("equal", [False, True])
def test_tabulated_priors_against_weighted_draws_from_them(equal):
    rng, count, y = np.random.default_rng(1), 400_000, DATA["x"].to_numpy()
    weights = rng.dirichlet([1, 1], count)
    mu = [-1, 2] + 2 * rng.standard_t(3, (count, 2))
    variances = rng.uniform(0.2, 6, (count, 1 if equal else 2))
    terms = stats.norm.pdf(y[:, None, None], mu, np.sqrt(variances))
    likelihood = (weights * terms).sum(axis=2).prod(axis=0)
    shares = likelihood / likelihood.sum()

    priors = {"mu": pm.StudentT.dist(3, mu=[-1, 2], sigma=2), "sigma2": pm.Uniform.dist(0.2, 6)}
    model = bc.normal_mixture(DATA, "x", 2, equal_variances=equal, priors=priors)
    posterior = bc.sample(model, 4000, random_seed=1, method="gibbs").posterior
    for draws, values in [
        (posterior["weights"], weights),
        (posterior["mu"] < 0, mu < 0),
        (posterior["sigma2"], variances),
    ]:
        mean = shares @ values
        assert_mean(draws, mean, np.sqrt(shares**2 @ (values - mean) ** 2))


@pytest.mark.parametrize(
    "prior",
    [
        lambda: pm.Mixture.dist([0.5, 0.5], [pm.Normal.dist(-3, 1), pm.Normal.dist(3, 1)]),
        lambda: pm.StudentT.dist(3, mu=50, sigma=0.001),
    ],
    ids=["two peaks", "finer than the grid"],
)
def test_gibbs_declines_a_prior_that_its_table_cannot_serve(prior):
    with pytest.raises(ValueError, match="cannot sample"):
        bc.sample(bc.normal_mixture(DATA, "x", 2, priors={"mu": prior()}), method="gibbs")

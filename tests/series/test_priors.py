import pickle

import numpy as np
import pymc as pm
import pytest
from scipy import special

import bayeschoice as bc
from bayeschoice.graphs.tape import Tape, value_of
from bayeschoice.trace import read_tails
from tests.series import oracles
from tests.series.oracles import frame
from tests.support import assert_mean

NOISE = frame(np.random.default_rng(0).standard_normal(11))


def density(model, name, value):
    return np.exp(value_of(pm.logp(model[name], np.array(value, float, ndmin=1))).sum())


def unrestricted(prior, data=NOISE, **priors):
    return bc.ar(data, "y", 1, stationary=False, priors={"rho": prior, **priors})


def prior_draws(model, name, count=4000):
    tape, rng = Tape([], [model[name]]), np.random.default_rng(1)
    return np.array([tape(rng=rng)[0] for _ in range(count)]).reshape(4, count // 4, -1)


def test_the_default_mean_follows_a_persistent_series_as_a_flat_one_does():
    y = oracles.simulate(40, np.random.default_rng(5), [1, -0.9])
    default, flat = (
        bc.sample(bc.ar(frame(y), "y", 1, priors=priors), 10_000, random_seed=1)["posterior"]["mu"]
        for priors in (None, {"mu": pm.Flat.dist()})
    )
    lower, upper = np.quantile(flat, [0.05, 0.95])
    assert float(((lower < default) & (default < upper)).mean()) == pytest.approx(0.9, abs=0.02)


def test_jeffreys_prior_of_an_unrestricted_ar1():
    model = unrestricted("jeffreys")
    found = [density(model, "rho", rho) for rho in (0.5, 1, 1.2)]
    np.testing.assert_allclose(found, [1.0750, 2.1213, 4.1247], atol=5e-5)
    lags = np.arange(9)
    for rho in (0, -1, 1 + 1e-7, 1 - 1e-5, -30, 1e12):
        expected = np.sqrt((9 - lags) @ float(rho) ** (2 * lags) / 10)
        assert density(model, "rho", rho) == pytest.approx(expected, rel=1e-9)
    assert not model.priors_in_force["rho"].proper


def test_berger_yang_prior():
    model = unrestricted("berger_yang")
    found = [density(model, "rho", rho) for rho in (0.5, 2)]
    np.testing.assert_allclose(found, [0.1838, 0.0459], atol=5e-5)
    draws = prior_draws(model, "rho")
    for cut, share in ((0.5, 1 / 6), (1, 1 / 2), (2, 5 / 6)):
        assert_mean(abs(draws) < cut, share)
    assert bc.priors.describe(model).loc["rho", "prior"] == "Berger-Yang"


@pytest.mark.parametrize(("orders", "name", "sign"), [((2, 0), "pacf", 1), ((0, 2), "ma_pacf", -1)])
def test_uniform_coefficients_fill_the_triangle(orders, name, sign):
    model = bc.arma(NOISE, "y", *orders, priors={name: "uniform_coefficients"})
    first, second = (sign * prior_draws(model, "rho" if sign > 0 else "theta")).T
    assert_mean(second.T, -1 / 3)
    assert_mean(first.T**2, 2 / 3)
    assert density(model, name, sign * np.array([0.2, 0.4])) == pytest.approx((1 - 0.4) / 4)


@pytest.mark.parametrize("prior", ["uniform_coefficients", "jeffreys"])
def test_stationary_priors_against_their_definitions(prior):
    model = bc.ar(NOISE, "y", 4, priors={"pacf": prior})
    ratios = []
    for pacf in np.random.default_rng(2).uniform(-0.8, 0.8, (3, 4)):
        slopes = [oracles.from_partials(pacf + 1e-20j * step).imag / 1e-20 for step in np.eye(4)]
        gamma = oracles.autocovariances(np.append(1, -oracles.from_partials(pacf)), [1], 4)
        information = np.linalg.det(gamma[abs(np.arange(4) - np.arange(4)[:, None])])
        expected = np.linalg.det(slopes) * information ** (0.5 * (prior == "jeffreys"))
        ratios.append(density(model, "pacf", pacf) / expected)
    np.testing.assert_allclose(ratios, ratios[0])
    assert model.priors_in_force["pacf"].proper == (prior != "jeffreys")


def test_stationary_jeffreys_posterior_near_a_unit_root():
    y = np.random.default_rng(3).standard_normal(60).cumsum()
    nodes, _ = oracles.interval_nodes(2000)  # the prior is uniform in the angle
    mass = special.softmax(oracles.arma11_by_quadrature(y, nodes, 0)[0])
    model = bc.ar(frame(y), "y", 1, priors={"pacf": "jeffreys"})
    assert density(model, "pacf", 0.6) == pytest.approx(1 / (0.8 * np.pi))
    assert_mean(bc.sample(model, random_seed=1)["posterior"]["rho"], mass @ nodes)


@pytest.mark.parametrize("rho", [0.2, 0.8, 1.0])
@pytest.mark.parametrize("prior", ["jeffreys", "berger_yang"])
def test_probability_of_a_unit_root_against_quadrature(prior, rho):
    y = oracles.simulate(40, np.random.default_rng(4), [1, -rho])
    inside, log_weights = oracles.interval_nodes(3000)
    nodes = np.concatenate([inside, 1 / inside])
    log_weights = np.concatenate([log_weights, log_weights - np.log(inside**2)])
    if prior == "jeffreys":
        lags = np.arange(38)
        log_prior = special.logsumexp(np.log(nodes**2)[:, None] * lags, 1, 38 - lags) / 2
    else:
        log_prior = -np.log(abs(1 - nodes**2) * np.maximum(nodes**2, 1)) / 2
    heights = oracles.conditional_ar1_by_quadrature(y, nodes, lambda sigma: -np.log(sigma))[0]
    mass = special.softmax(heights + log_prior + log_weights)
    model = pickle.loads(pickle.dumps(unrestricted(prior, frame(y), sigma=bc.priors.reciprocal())))
    posterior = bc.sample(model, random_seed=1)["posterior"]
    assert posterior.attrs["method"] == "importance"
    for cut in (0.3, 0.85, 1, 1.05, 2):
        share = mass[abs(nodes) >= cut].sum()
        if 0.002 < share < 0.998:
            assert_mean(abs(posterior["rho"]) >= cut, share, 0.001)
        else:
            assert float(np.mean(abs(posterior["rho"]) >= cut)) == pytest.approx(share, abs=0.006)
    assert read_tails(posterior["rho"]).moments == (1 if prior == "jeffreys" else 40)


@pytest.mark.parametrize("rho", ["jeffreys", "berger_yang", pm.Normal.dist(), 1])
def test_flat_mean_with_the_conditional_likelihood_is_refused(rho):
    with pytest.raises(ValueError, match=r"improper.*'mu'.*stationary=True"):
        unrestricted(rho, mu=pm.Flat.dist())


@pytest.mark.parametrize("rho", [0.5, pm.Uniform.dist(-0.9, 0.9)])
def test_flat_mean_is_proper_away_from_a_unit_root(rho):
    posterior = bc.sample(unrestricted(rho, mu=pm.Flat.dist()), random_seed=1)["posterior"]
    assert abs(float(posterior["mu"].median()) - NOISE["y"].mean()) < 0.5


def test_other_improper_posteriors_are_refused():
    with pytest.raises(ValueError, match=r"improper.*'sigma' and 'rho'"):
        unrestricted("jeffreys", sigma=pm.HalfFlat.dist())
    with pytest.raises(ValueError, match="exact recursion"):
        bc.ar(frame(np.sin(np.arange(40))), "y", 2)


def test_a_flat_mean_has_no_variance_if_a_unit_root_is_possible():
    priors = {"mu": pm.Flat.dist(), "sigma": bc.priors.reciprocal()}
    for factory, moments in ((bc.ar, 2), (bc.ma, 10)):
        idata = bc.sample(factory(NOISE, "y", 1, priors=priors), random_seed=1)
        assert read_tails(idata["posterior"]["mu"]).moments == moments


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"pacf": "jefreys"}}, "Did you mean 'jeffreys'"),
        ({"priors": {"pacf": "berger_yang"}}, "no prior 'berger_yang' for 'pacf'"),
        ({"priors": {"rho": "jeffreys"}}, "valid names are mu, sigma, pacf"),
        ({"priors": {"rho": "jeffreys"}, "stationary": False}, "is for p=1"),
        ({"priors": {"pacf": pm.Normal.dist()}}, "wrong support"),
        ({"priors": {"sigma": pm.Normal.dist()}}, "wrong support"),
    ],
)
def test_bad_priors(options, message):
    with pytest.raises(ValueError, match=message):
        bc.ar(NOISE, "y", 2, **options)

"""Quadrature, Monte Carlo, and Examples 33 and 35 to 40."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bayeschoice as bc
from models.computation import (
    beta_binomial_chain,
    bridge_and_path,
    cauchy_location,
    grouped_multinomial,
    metropolis_hastings,
    weibull_slice,
)
from tests.support import STANDARD_ERRORS, assert_mean

LOG_MARGINAL = -6.6481


def slow(value):
    return pytest.param(value, marks=pytest.mark.slow)


def test_quadrature_rules():
    assert cauchy_location.simpson() == pytest.approx(1.718319, abs=5e-7)
    expected = [[-1.2247, 0, 1.2247], [0.2954, 1.1816, 0.2954]]
    assert_allclose(special.roots_hermite(3), expected, atol=5e-5)
    assert cauchy_location.normal_mean(lambda z: z**4, 3) == pytest.approx(3)


def test_example_33():
    assert_allclose(cauchy_location.posterior(), [0.3984, 0.9019, LOG_MARGINAL], atol=5e-5)
    theta = bc.sample(cauchy_location.cauchy_location(), random_seed=33).posterior["theta"]
    assert_mean(theta, 0.3984)
    assert_mean((theta - 0.3984) ** 2, 0.9019**2)
    found = bc.evidence(cauchy_location.cauchy_location(), random_seed=33)
    assert abs(found.log - LOG_MARGINAL) <= STANDARD_ERRORS * found.error


def test_example_35():
    limits = [cauchy_location.limiting_efficiency(mean) for mean in (0, 10)]
    assert_allclose(limits, [0.5874, 0.0009], atol=5e-5)
    theta, weights = cauchy_location.from_prior(np.random.default_rng(35))
    weights = weights[None] / np.exp(LOG_MARGINAL)
    assert_mean(weights, 1)
    assert_mean(weights**2, 1 / 0.5874)
    assert_mean(weights * (theta - 0.3984), 0)


def test_defensive_sampling():
    rng = np.random.default_rng(5)
    chains = bc.sample(cauchy_location.cauchy_location(), chains=20, random_seed=rng).posterior[
        "theta"
    ]
    logs = np.log([cauchy_location.defensive(chain, rng) for chain in chains.to_numpy()])
    assert abs(logs.mean() - LOG_MARGINAL) <= STANDARD_ERRORS * logs.std(ddof=1) / np.sqrt(20)


@pytest.mark.parametrize(
    ("method", "ratio"), [(bridge_and_path.bridge, 0.5), (bridge_and_path.path, 2)]
)
def test_bridge_and_path(method, ratio):
    log, error = method(np.random.default_rng(5))
    assert abs(log - np.log(ratio)) <= STANDARD_ERRORS * error < 0.15


@pytest.mark.slow
def test_random_walk_acceptance():
    trace = metropolis_hastings.random_walk(metropolis_hastings.standard_normal(), draws=5000)
    assert_mean(trace.sample_stats["accepted"], 0.4423)


@pytest.mark.parametrize("method", ["importance", slow("metropolis")])
def test_example_36(method):
    posterior = bc.sample(metropolis_hastings.repulsive(), method=method, random_seed=36).posterior
    assert posterior.attrs["method"] == method
    assert_mean(posterior["theta"], [-0.353, -0.236])
    assert_mean(posterior["squared_norm"], 3.363)


def test_examples_37_and_38_and_rao_blackwell():
    chains = beta_binomial_chain.gibbs(np.random.default_rng(37))
    theta, ratio, conditioned = (
        f(chains).to_numpy() for f in beta_binomial_chain.QUANTITIES.values()
    )
    assert_mean(theta, 21.3488)
    for values, variance in (ratio, 0.002009), (conditioned, 0.001377):
        assert_mean(values, 0.9426)
        assert_mean((values - 0.9426) ** 2, variance)
    centred = theta - 21.3488
    assert_mean(centred[:, :-1] * (centred[:, 1:] - 0.8626 * centred[:, :-1]), 0)


def test_example_37_as_a_model():
    theta = beta_binomial_chain.beta_binomial()["theta"]
    assert_mean(pm.draw(theta, 4000, random_seed=38, mode="FAST_COMPILE")[None], 21.3488)


def test_example_39():
    idata = bc.sample(grouped_multinomial.grouped_multinomial(), random_seed=39)
    for draws in grouped_multinomial.gibbs(np.random.default_rng(39)), idata.posterior:
        assert_mean(draws["mu"], 0.1661)
        assert_mean(draws["eta"], 0.1229)


@pytest.mark.parametrize("method", ["course", "auto", slow("slice")])
def test_example_40(method):
    if method == "course":
        draws = weibull_slice.slice_sampler(np.random.default_rng(40))
    else:
        draws = bc.sample(weibull_slice.weibull(), method=method, random_seed=40).posterior
    assert_mean(draws["alpha"], 1.9955)
    assert_mean(draws["eta"], 0.6315)

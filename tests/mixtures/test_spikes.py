"""Priors that let a component collapse on tied values."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayeschoice as bc


def with_zeros(count):
    return pd.DataFrame({"y": np.r_[np.zeros(count), np.random.default_rng(1).normal(3, 1, 100)]})


@pytest.mark.parametrize(
    ("priors", "least_ties"),
    [
        (lambda: {"sigma": pm.HalfNormal.dist(2)}, 2),
        (lambda: {"sigma": pm.Uniform.dist(0, 9)}, 2),
        (lambda: {"sigma": [pm.LogNormal.dist(), pm.HalfCauchy.dist(1)]}, 2),
        (lambda: {"sigma": pm.Gamma.dist([3, 6], 1)}, 4),
        (lambda: {"sigma2": pm.Exponential.dist(1)}, 3),
        (lambda: {"sigma2": pm.Gamma.dist(2, 1)}, 5),
    ],
)
def test_the_ties_that_make_the_mass_infinite(priors, least_ties):
    for ties in (least_ties - 1, least_ties):
        model = bc.normal_mixture(with_zeros(ties), "y", 2, priors=priors())
        assert model.family.can_collapse == (ties == least_ties)


@pytest.mark.parametrize(
    "options",
    [
        lambda: {},
        lambda: {"priors": {"sigma2": pm.InverseGamma.dist(1, 1)}},
        lambda: {"priors": {"sigma": pm.Uniform.dist(0.1, 9)}},
        lambda: {"priors": {"sigma": [1, pm.LogNormal.dist()]}},
        lambda: {"priors": {"sigma": pm.HalfNormal.dist(2)}, "equal_variances": True},
    ],
)
def test_priors_that_cannot_collapse(options):
    assert not bc.normal_mixture(with_zeros(30), "y", 2, **options()).family.can_collapse


def test_a_heap_is_refused_by_the_factory():
    with pytest.raises(ValueError, match=r"improper: 30 rows of column 'y' tie at 2\.5,"):
        bc.normal_mixture(with_zeros(30) + 2.5, "y", 2, priors={"sigma": pm.Uniform.dist(0, 9)})


def test_a_collapse_is_refused_by_the_sampler():
    model = bc.normal_mixture(with_zeros(5), "y", 2, priors={"sigma": pm.HalfNormal.dist(2)})
    with pytest.raises(ValueError, match="improper: 5 rows of column 'y' tie at 0,"):
        bc.sample(model, random_seed=1)


def test_ties_from_rounding_get_the_regular_posterior_and_a_note():
    faithful, priors = bc.datasets.load("faithful"), {"sigma": pm.HalfNormal.dist(10)}
    idata = bc.sample(bc.normal_mixture(faithful, "waiting", 2, priors=priors), random_seed=1)
    table = bc.estimate(idata, "sigma")
    assert idata["posterior"]["sigma"].min() > 3
    assert table["note"].str.contains("infinite mass at sigma = 0").all()

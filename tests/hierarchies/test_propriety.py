import math

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import bayeschoice as bc
from bayeschoice.trace import LIGHT, Tails, read_tails
from models.hierarchies.simulate_rats import simulate

POPULATIONS = ["theta", "delta", "placebo", "drug"]
FLAT, HALF_FLAT = pm.Flat.dist(), pm.HalfFlat.dist()
#: A prior on a group scale, with flat means, and the fewest groups that make it proper.
TABLE = [
    ("", HALF_FLAT, 3),
    ("2", HALF_FLAT, 4),
    ("", bc.priors.power(0.5), 2),
    ("", bc.priors.power(-2), 5),
    ("", pm.HalfCauchy.dist(1), 1),
    ("", bc.priors.reciprocal(), math.inf),
    ("2", bc.priors.reciprocal(), math.inf),
    ("", bc.priors.power(2), math.inf),
]


def is_accepted(build, *arguments, **options):
    try:
        build(*arguments, **options)
    except ValueError as error:
        assert str(error).startswith("The posterior is improper: ")
        return False
    return True


def studies(count, priors, covariates=None):
    data = pd.DataFrame({"y": np.sin(np.arange(count)), "se": 1.0, "x": np.arange(count)})
    return bc.hierarchical_normal(data, "y", se="se", covariates=covariates, priors=priors)


def rats(on_drug, priors, replicates=2, **options):
    data = simulate(12, (replicates, replicates)).query(f"rat <= {6 + on_drug}")
    flat = {f"mu_{name}": FLAT for name in POPULATIONS}
    return bc.rat_hierarchy(data, "y", priors=flat | priors, **options)


def tails(model):
    """What the trace of this model would record."""
    posterior = xr.Dataset(dict.fromkeys(model.named_vars, 0.0))
    model.family.annotate(posterior)
    return {name: read_tails(posterior[name]) for name in posterior}


@pytest.mark.parametrize(("suffix", "prior", "fewest"), TABLE)
def test_the_table_of_group_scales(suffix, prior, fewest):
    for count in {max(1, min(fewest - 1, 5)), min(fewest, 5)}:
        assert is_accepted(studies, count, {"mu": FLAT, f"tau{suffix}": prior}) == (count >= fewest)
        assert is_accepted(rats, count, {f"tau_drug{suffix}": prior}) == (count >= fewest)


@pytest.mark.parametrize("name", POPULATIONS)
def test_the_printed_prior_is_refused_on_every_scale(name):
    with pytest.raises(ValueError, match=f"'tau_{name}' has infinite mass near 0.*could all be"):
        rats(6, {f"tau_{name}": bc.priors.reciprocal()})


@pytest.mark.parametrize("count", [3, 4, 5])
def test_a_flat_scale_leaves_two_moments_fewer_than_there_are_groups(count):
    found = tails(studies(count, {"mu": FLAT, "tau": HALF_FLAT}))
    assert (found["mu"].moments, found["tau"].moments) == (count - 2, count - 2)
    assert found["theta"] == LIGHT
    found = tails(rats(count, {"tau_drug": HALF_FLAT}))
    assert {found[name].moments for name in ("mu_drug", "tau_drug", "drug_effect")} == {count - 2}
    assert {found[name].moments for name in ("mu_placebo", "xi")} == {math.inf}


def test_the_missing_mean_of_three_groups_is_not_reported():
    idata = bc.sample(studies(3, {"mu": FLAT, "tau": HALF_FLAT}), random_seed=1)
    with pytest.warns(UserWarning, match="exist"):
        estimates = bc.estimate(idata)["estimate"]
    assert estimates.isna().tolist() == [True, True, False, False, False]


def test_a_flat_slope_between_groups_costs_a_group():
    priors = {"mu": FLAT, "tau": HALF_FLAT, "beta": FLAT}
    assert not is_accepted(studies, 3, priors, "x")
    assert tails(studies(4, priors, "x"))["beta"].moments == 1


def test_a_flat_slope_within_groups_costs_none():
    data = pd.DataFrame({"g": np.repeat([0, 1, 2], 4), "x": range(12), "y": np.sin(range(12))})
    priors = {"mu": FLAT, "tau": HALF_FLAT, "beta": FLAT}
    found = tails(bc.hierarchical_normal(data, "y", "g", covariates="x", priors=priors))
    assert (found["tau"].moments, found["beta"].moments) == (1, math.inf)


def test_theta_under_heavy_tailed_noise():
    data = pd.DataFrame({"g": [0, 0, 1], "y": [1.0, 2.0, 4.0]})
    priors = {"mu": FLAT, "sigma": bc.priors.reciprocal()}
    # With tau bounded this is three draws around a flat mean: a Student t on 2 degrees of freedom.
    assert tails(bc.hierarchical_normal(data, "y", "g", priors=priors))["theta"] == Tails(2, 0, 0)
    assert tails(bc.hierarchical_normal(data, "y", "g"))["theta"] == Tails(math.inf)


@pytest.mark.parametrize(
    ("priors", "proper"),
    [
        (None, False),
        ({"sigma": pm.HalfCauchy.dist(1)}, False),
        ({"sigma": pm.Uniform.dist(0, 5)}, False),
        ({"sigma": bc.priors.reciprocal()}, False),
        ({"sigma": pm.Gamma.dist(3, 1)}, False),
        ({"sigma2": pm.Gamma.dist(1.5, 1)}, False),
        ({"sigma": pm.Gamma.dist(3.5, 1)}, True),
        ({"sigma2": pm.Gamma.dist(2, 1)}, True),
        ({"sigma2": pm.InverseGamma.dist(1, 1)}, True),
        ({"sigma": pm.LogNormal.dist(0, 1)}, True),
        ({"sigma": pm.Uniform.dist(0.1, 5)}, True),
        ({"sigma": 0.3}, True),
        ({"tau": 0}, True),
    ],
)
def test_identical_replicates_need_a_prior_that_outweighs_three_powers(priors, proper):
    data = pd.DataFrame({"g": [0, 0, 0, 1, 1, 2], "y": [0.1, 0.1, 0.1, 0.7, 0.7, 0.3]})
    assert is_accepted(bc.hierarchical_normal, data, "y", "g", priors=priors) == proper


def test_covariates_that_fit_exactly_are_refused():
    data = pd.DataFrame({"g": range(8), "x": np.arange(8.0)}).eval("y = 0.3 * x + 1")
    with pytest.raises(ValueError, match="fit the observations exactly"):
        bc.hierarchical_normal(data, "y", "g", covariates="x")


def test_the_reciprocal_prior_on_noise_needs_replicates():
    priors = {"sigma": bc.priors.reciprocal()}
    assert is_accepted(rats, 6, priors)
    assert not is_accepted(rats, 6, priors, replicates=1)
    assert is_accepted(rats, 6, {}, replicates=1)
    data = pd.DataFrame({"g": range(5), "y": np.sin(range(5))})
    assert not is_accepted(bc.hierarchical_normal, data, "y", "g", priors=priors)
    assert is_accepted(bc.hierarchical_normal, data, "y", "g", priors=priors | {"tau": 0})


def test_repeated_rows_of_rats_are_refused():
    once = simulate(6, (1, 1))
    with pytest.raises(ValueError, match="in phase 'control' are identical"):
        bc.rat_hierarchy(pd.concat([once, once]), "y")


def test_rats_that_miss_the_treatment_do_not_count_for_their_arm():
    data = simulate(6, (2, 2))
    priors = {"mu_drug": FLAT, "tau_drug": HALF_FLAT}
    assert is_accepted(bc.rat_hierarchy, data, "y", priors=priors)
    assert not is_accepted(bc.rat_hierarchy, data.iloc[:-2], "y", priors=priors)


def test_levels_of_intoxication_need_proper_priors():
    proper = {"mu_delta": pm.Normal.dist(0, 5)}
    assert is_accepted(rats, 6, proper, intoxication_levels=2)
    assert not is_accepted(rats, 6, {}, intoxication_levels=2)
    assert not is_accepted(rats, 6, proper | {"tau_delta": HALF_FLAT}, intoxication_levels=2)


@pytest.mark.parametrize("factory", [bc.hierarchical_binomial, bc.hierarchical_poisson])
@pytest.mark.parametrize(
    ("y", "priors", "proper"),
    [
        ([1, 2, 5, 3], {"concentration": HALF_FLAT}, False),
        ([1, 2, 5, 3], {"concentration": bc.priors.reciprocal()}, False),
        ([0, 0, 0, 3], {"concentration": bc.priors.power(1.5)}, True),
        ([0, 0, 0, 3], {"concentration": bc.priors.power(2)}, False),
        ([0, 0, 0, 0], {"concentration": bc.priors.power(1.5)}, False),
        ([1, 2, 0, 3], {"beta": FLAT}, True),
        ([1, 2, 0, 0], {"beta": FLAT}, False),
        ([1, 2, 0, 0], None, True),
    ],
)
def test_improper_priors_on_counts(factory, y, priors, proper):
    data = pd.DataFrame({"y": y, "n": 9, "arm": list("aabb")})
    assert is_accepted(factory, data, "y", "n", covariates="arm", priors=priors) == proper


@pytest.mark.parametrize(
    ("y", "priors", "proper"),
    [
        ([0, 0, 4], {"mu": bc.priors.reciprocal()}, True),
        ([0, 0, 0], {"mu": bc.priors.reciprocal()}, False),
        ([0, 0, 0], {"mu": HALF_FLAT}, True),
        ([1, 2, 4], {"mu": HALF_FLAT, "concentration": pm.Gamma.dist(0.1, 0.1)}, False),
        ([1, 2, 4], {"mu": HALF_FLAT, "concentration": bc.priors.power(1.5)}, False),
    ],
)
def test_improper_priors_on_a_mean_rate(y, priors, proper):
    assert (
        is_accepted(bc.hierarchical_poisson, pd.DataFrame({"y": y}), "y", priors=priors) == proper
    )


def test_the_concentration_keeps_the_tail_of_its_prior():
    data = pd.DataFrame({"y": [1, 8, 3], "n": 9})
    model = bc.hierarchical_binomial(data, "y", "n", priors={"concentration": bc.priors.power(1.5)})
    assert tails(model)["concentration"].moments == 0.5

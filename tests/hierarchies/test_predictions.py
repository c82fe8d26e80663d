import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats
from scipy.special import expit, logit

import bayeschoice as bc
from models.hierarchies.simulate_rats import PHASES, simulate
from tests.support import assert_mean, assert_quantile

SITES = pd.DataFrame(
    {
        "site": [1, 1, 2, 2, 3, 3],
        "y": [1, 3, 8, 9, 4, 2],
        "n": 10,
        "height": [0.0, 0, 1, 1, 5, 5],
        "light": [0.0, 1, 2, 3, 4, 8],
    }
)


def predicted(model, data=None):
    idata = bc.sample(model, random_seed=1)
    return idata["posterior"], bc.predict(model, idata, data, random_seed=2)["predictions"]


def test_a_new_school_carries_the_variance_between_schools():
    priors = {"mu": pm.Normal.dist(0, 5), "tau": pm.HalfCauchy.dist(5)}
    schools = bc.datasets.load("eight_schools")
    model = bc.hierarchical_normal(schools, "effect", "school", "se", priors=priors)
    idata = bc.sample(model, draws=10_000, random_seed=1)
    new = pd.DataFrame({"school": ["I", "A", "I"], "se": 3.0}, index=list("xyz"))
    found = bc.predict(model, idata, new, random_seed=2)["predictions"]
    theta = found["theta"]
    assert_mean((theta.sel(row="x") - 4.3968) ** 2, 5.86**2)
    np.testing.assert_array_equal(theta.sel(row="x"), theta.sel(row="z"))
    np.testing.assert_array_equal(theta.sel(row="y"), idata["posterior"]["theta"].sel(group="A"))
    assert_mean((found["effect"] - theta) ** 2, 9)
    assert list(bc.predict(model, idata, new[["school"]])["predictions"].data_vars) == ["theta"]


def test_new_covariates_for_known_and_new_normal_groups():
    priors = {"mu": 4, "tau": 2, "sigma": 0.5, "beta": [0.5, -1]}
    model = bc.hierarchical_normal(SITES, "y", "site", covariates="height + light", priors=priors)
    new = pd.DataFrame({"site": [2, 2, "next"], "height": [1, 4, 6], "light": [5, 3, 0]})
    posterior, found = predicted(model, new)
    own = posterior["theta"].sel(group=2)
    np.testing.assert_allclose(found["theta"][..., 0], own - 2)
    np.testing.assert_allclose(found["theta"][..., 1], own + 1.5)
    assert_quantile(found["y"][..., 2], stats.norm.cdf(1), 9 + np.hypot(2, 0.5))


@pytest.mark.parametrize("kind", ["binomial", "poisson"])
def test_new_covariates_for_known_and_new_rates(kind):
    def population(height):
        if kind == "poisson":
            return stats.gamma(6 * 0.4 * np.exp(0.3 * (height - 2)), scale=1 / 6)
        mean = expit(logit(0.4) + 0.3 * (height - 2))
        return stats.beta(6 * mean, 6 * (1 - mean))

    factory, priors = getattr(bc, f"hierarchical_{kind}"), {"mu": 0.4, "concentration": 6}
    model = factory(SITES, "y", "n", "site", "height", priors=priors | {"beta": 0.3})
    new = pd.DataFrame({"site": [2, 2, 9, 9], "height": [1, 3, 0, 4], "n": [5, 50, 5, 50]})
    posterior, found = predicted(model, new)
    theta = found["theta"].values
    np.testing.assert_array_equal(theta[..., 0], posterior["theta"].sel(group=2))
    ranks = population(new["height"].values).cdf(theta)
    np.testing.assert_allclose(ranks[..., [0, 2]], ranks[..., [1, 3]], atol=1e-9)
    assert_quantile(ranks[..., 2:], 0.2, 0.2)
    assert_mean(found["y"] - new["n"].values * theta, 0)
    assert (found["y"] % 1 == 0).all()


def test_without_data_the_fitted_rows_are_observed_again():
    posterior, found = predicted(bc.hierarchical_binomial(SITES, "y", "n"))
    np.testing.assert_array_equal(found["theta"], posterior["theta"])
    assert_mean(found["y"] - 10 * posterior["theta"], 0)


def test_without_a_group_column_every_row_is_new():
    model = bc.hierarchical_poisson(SITES, "y", priors={"mu": 2, "concentration": 4})
    found = predicted(model, SITES)[1]
    assert_mean(found["y"], 2)
    assert_mean((found["y"] - 2) ** 2, 2 * (1 + 1 / 4))


@pytest.mark.parametrize(
    ("labels", "asked"),
    [
        ([1.0, 2.0, 3.0], [2, 7]),
        ([1, 2, 3], ["2", "new"]),
        (["1", "2", "x"], [2, 7]),
        (pd.date_range("2020-01-01", periods=3), ["2020-01-02", "2021-01-01"]),
        (pd.date_range("2020-01-01", periods=3), [pd.Timestamp("2020-01-02"), "new"]),
    ],
)
def test_a_known_group_is_recognised_in_a_column_of_another_type(labels, asked):
    model = bc.hierarchical_poisson(SITES.assign(site=np.repeat(labels, 2)), "y", group="site")
    posterior, found = predicted(model, pd.DataFrame({"site": asked}))
    same = found["theta"].values[..., None] == posterior["theta"].values[..., None, :]
    assert same.all(axis=(0, 1)).tolist() == [[False, True, False], [False] * 3]


def test_known_and_new_rats():
    priors = {"mu_theta": 5, "mu_placebo": 0, "mu_drug": 2, "sigma": [0.5, 0.6, 0.7]}
    priors |= {f"tau_{name}": 1 for name in ("theta", "delta", "placebo", "drug")}
    priors |= {"mu_delta": [-6, -2], "weights": [0.25, 0.75]}
    model = bc.rat_hierarchy(simulate(6), "y", intoxication_levels=2, priors=priors)
    new = pd.DataFrame({"rat": [6] * 3 + [99] * 3, "phase": PHASES * 2, "treated": True})
    posterior, found = predicted(model, new)
    level = np.cumsum([posterior[name].sel(rat=6) for name in ("theta", "delta", "xi")], axis=0)
    assert_mean((found["y"][..., :3] - level.transpose(1, 2, 0)) ** 2, [0.25, 0.36, 0.49])
    assert_mean(found["y"][..., 3:], [5, 2, 4])
    assert_mean((found["y"][..., 3:] - [5, 2, 4]) ** 2, [1.25, 5.36, 6.49])
    with pytest.raises(ValueError, match="row 0: 6 is a rat in both arms"):
        predicted(model, new.assign(treated=False))


def test_a_reopened_trace_and_an_unpickled_model_predict_the_same(tmp_path):
    data = SITES.assign(site=pd.to_datetime(SITES["site"], unit="D"), kind=list("aabbaa"))
    model = bc.hierarchical_binomial(data, "y", "n", "site", "kind")
    idata = bc.sample(model, random_seed=1)
    idata.to_netcdf(tmp_path / "trace.nc")
    again = pickle.loads(pickle.dumps(model)), xr.load_datatree(tmp_path / "trace.nc")
    first = bc.predict(model, idata, data[2:], random_seed=1)
    xr.testing.assert_equal(bc.predict(*again, data[2:], random_seed=1), first)
    first.to_netcdf(tmp_path / "predictions.nc")
    assert bc.estimate(first, group="predictions")["estimate"].notna().all()


def test_known_groups_need_their_effects_in_the_trace():
    model = bc.hierarchical_binomial(SITES, "y", "n", "site")
    idata = bc.sample(model, var_names=["mu", "concentration"], random_seed=1)
    assert bc.predict(model, idata, SITES.assign(site=7))["predictions"]["y"].shape == (4, 1000, 6)
    with pytest.raises(ValueError, match="Sample with 'theta' among var_names"):
        bc.predict(model, idata, SITES)
    with pytest.raises(ValueError, match="no column 'n'"):
        bc.predict(model, idata, SITES.drop(columns="n"))
    with pytest.raises(ValueError, match="Predict fewer rows"):
        bc.predict(model, idata, pd.DataFrame({"site": 7, "n": np.ones(300_000)}))
    other = bc.hierarchical_binomial(SITES.eval("site = site + 1"), "y", "n", "site")
    with pytest.raises(ValueError, match="other labels"):
        bc.predict(model, bc.sample(other, random_seed=1))


def test_too_many_predictions_are_refused():
    model = bc.hierarchical_poisson(pd.DataFrame({"y": [1, 5, 2]}), "y")
    with pytest.raises(ValueError, match=r"over the limit of 16 GB.*fewer rows"):
        bc.predict(model, bc.sample(model, random_seed=1), pd.DataFrame({"id": range(300_000)}))

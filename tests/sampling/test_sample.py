import warnings

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import stats

import bayeschoice as bc
from bayeschoice.sampling import progress
from bayeschoice.sampling.job import Job
from tests.support import assert_mean, assert_passed, assert_quantile


def normal_mean(data=(1.0, 2.0, 4.0)):
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 1)
        pm.Deterministic("twice", 2 * mu)
        pm.Normal("y", mu, 1, observed=pm.Data("values", np.array(data)))
    return model


def right_or_marked(model, name, check, seed):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bc.SamplingWarning)
        idata = bc.sample(model, random_seed=seed, progressbar=False)
    if "warning" in idata["posterior"].attrs:
        assert any(issubclass(w.category, bc.SamplingWarning) for w in caught)
        assert "checks" in bc.estimate(idata, name, loss="absolute")["note"].iloc[0]
    else:
        check(idata["posterior"][name])


def test_a_users_own_model_needs_no_compilation():
    idata = bc.sample(normal_mean(), random_seed=1, log_likelihood=True)
    mu = idata["posterior"]["mu"]
    assert idata["posterior"].attrs["method"] == "importance"
    assert_passed(idata)
    assert_mean(mu, 7 / 4)
    assert_mean((mu - 7 / 4) ** 2, 1 / 4)
    np.testing.assert_allclose(idata["posterior"]["twice"], 2 * mu)
    np.testing.assert_array_equal(idata["observed_data"]["y"], [1, 2, 4])
    terms = stats.norm.logpdf([1, 2, 4], mu.values[..., None])
    np.testing.assert_allclose(idata["log_likelihood"]["y"], terms)


def test_new_data_of_another_length_are_used():
    model = normal_mean()
    bc.sample(model, random_seed=1)
    pm.set_data({"values": np.full(9, -3.0)}, model=model)
    assert_mean(bc.sample(model, random_seed=1)["posterior"]["mu"], -2.7)


def schools(**priors):
    priors = {"mu": pm.Normal.dist(0, 5), "tau": 4.0} | priors
    data = bc.datasets.load("eight_schools")
    return bc.hierarchical_normal(data, "effect", "school", "se", priors=priors), data


def exact_mean(y, se, tau=4.0):
    weights = 1 / (se**2 + tau**2)
    return (weights * y).sum() / (weights.sum() + 1 / 25)


def test_set_data_do_and_observe_change_a_factorys_posterior():
    model, data = schools(tau=pm.HalfNormal.dist(5))
    y, se = data["effect"].to_numpy(float), data["se"].to_numpy(float)
    for changed in (pm.do(model, {"tau": 9.0}), pm.observe(model, {"tau": 9.0})):
        assert_mean(bc.sample(changed, random_seed=1)["posterior"]["mu"], exact_mean(y, se, 9.0))
    model, _ = schools()
    pm.set_data({"observed_values": y - 30}, model=model)
    assert_mean(bc.sample(model, random_seed=1)["posterior"]["mu"], exact_mean(y - 30, se))


def test_added_variables_are_returned_and_keep_the_reduction_where_they_can():
    model, data = schools()
    with model:
        pm.Deterministic("gap", model["theta"][0] - model["theta"][1])
        pm.Normal("new_school", model["mu"], 4.0)
    posterior = bc.sample(model, random_seed=1)["posterior"]
    np.testing.assert_allclose(posterior["gap"], -np.diff(posterior["theta"])[..., 0])
    assert_mean(posterior["new_school"], exact_mean(data["effect"], data["se"]))


def test_constants_alone_are_a_posterior():
    model, data = schools(mu=1.0)
    posterior = bc.sample(model, random_seed=1)["posterior"]
    assert np.all(posterior["mu"] == 1)
    assert_mean(posterior["theta"], (1 + (data["effect"] - 1) * 16 / (16 + data["se"] ** 2)).values)


@pytest.mark.parametrize(("draws", "chains"), [(1, 1), (20, 2), (1500, 1), (50, 7)])
def test_any_size_of_run_raises_no_false_alarm(draws, chains):
    idata = bc.sample(normal_mean(), draws, chains, random_seed=1)
    assert idata["posterior"]["mu"].shape == (chains, draws)


def test_seeds_and_var_names():
    model, _ = schools()
    whole, part = bc.sample(model, random_seed=1), bc.sample(model, random_seed=1, var_names="mu")
    assert list(part["posterior"].data_vars) == ["mu"]
    xr.testing.assert_equal(whole["posterior"]["mu"], part["posterior"]["mu"])
    assert not whole["posterior"]["mu"].equals(bc.sample(model, random_seed=2)["posterior"]["mu"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "nust"}, "Did you mean 'nuts'"),
        ({"var_names": ["sigma"]}, "no variable 'sigma'.*'mu'"),
        ({"draws": 0}, "draws must be"),
        ({"chains": 2.5}, "chains must be"),
        ({"draws": 10**7, "chains": 1000}, "fewer draws"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        bc.sample(normal_mean(), **options)


def test_not_a_model_and_impossible_data():
    with pytest.raises(ValueError, match="Expected a PyMC model"):
        bc.sample(bc.datasets.load("lh"))
    with pm.Model() as model:
        pm.Exponential("y", pm.HalfNormal("rate"), observed=-1.0)
    with pytest.raises(ValueError, match="zero or undefined density"):
        bc.sample(model)


def test_progress_shows_only_on_long_work(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 1e6)
    bc.sample(normal_mean(), random_seed=1)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    bc.sample(normal_mean(), random_seed=1, progressbar=False)
    assert capsys.readouterr() == ("", "")
    bc.sample(normal_mean(), random_seed=1)
    assert "Completing the trace" in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("prior", ["flat", "wide", "own"])
@pytest.mark.parametrize("size", [1, 6])
def test_two_far_modes_get_their_shares(size, prior, seed):
    parts = [
        pm.MvNormal.dist(np.full(size, m), s**2 * np.eye(size)) for m, s in [(-40, 1), (60, 0.5)]
    ]
    with pm.Model() as model:
        if prior == "own":
            pm.Mixture("x", [0.3, 0.7], parts)
        else:
            x = pm.Flat("x", shape=size) if prior == "flat" else pm.Normal("x", 10, 99, shape=size)
            pm.Potential("modes", pm.logp(pm.Mixture.dist([0.3, 0.7], parts), x))
    assert_mean(bc.sample(model, random_seed=seed)["posterior"]["x"][..., 0] > 0, 0.7)


@pytest.mark.parametrize(
    "distribution",
    [
        ("Cauchy", {"alpha": 3, "beta": 1e-4}, stats.cauchy(3, 1e-4)),
        ("Gamma", {"alpha": 0.1, "beta": 1e6}, stats.gamma(0.1, scale=1e-6)),
        ("Beta", {"alpha": 0.4, "beta": 0.4}, stats.beta(0.4, 0.4)),
        ("Laplace", {"mu": 1e7, "b": 1e3}, stats.laplace(1e7, 1e3)),
    ],
    ids=lambda case: case[0],
)
def test_awkward_shapes_and_units(distribution):
    name, parameters, exact = distribution
    with pm.Model() as model:
        getattr(pm, name)("x", **parameters)
    draws = bc.sample(model, random_seed=1)["posterior"]["x"]
    for level in (0.02, 0.3, 0.5, 0.9):
        assert_quantile(draws, level, exact.ppf(level))


def test_a_hard_wall():
    with pm.Model() as model:
        x = pm.Normal("x", shape=2)
        pm.Potential("wall", pt.switch(x[0] > 1, 0, -np.inf))
    assert_mean(bc.sample(model, random_seed=1)["posterior"]["x"], [stats.truncnorm.mean(1, 99), 0])


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 2, 9])
def test_a_funnel_is_right_or_marked(size):
    with pm.Model() as model:
        pm.Normal("x", 0, pt.exp(pm.Normal("v", 0, 3) / 2), shape=size)

    def check(v):
        for level in (0.02, 0.1, 0.5, 0.9):
            assert_quantile(v, level, stats.norm(0, 3).ppf(level))

    right_or_marked(model, "v", check, seed=1)


def centred_hierarchy():
    with pm.Model() as model:
        pm.Normal("x", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 1), shape=3)
    return model


@pytest.mark.parametrize("seed", range(12))
def test_the_infinite_peak_of_a_centred_hierarchy_is_no_mode(seed):
    job = Job(centred_hierarchy(), np.random.default_rng(seed), progress.Progress(enabled=False))
    assert job.modes == []


@pytest.mark.slow
def test_a_centred_hierarchy_is_right_or_marked():
    right_or_marked(centred_hierarchy(), "tau", lambda tau: assert_mean(tau, (2 / np.pi) ** 0.5), 1)


@pytest.mark.slow
def test_many_dimensions_go_to_nuts_and_repeat():
    y = np.linspace(-3, 3, 120)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 0, 1, shape=120), 1, observed=y)
    idata = bc.sample(model, random_seed=1, progressbar=False)
    assert idata["posterior"].attrs["method"] == "nuts"
    assert_mean(idata["posterior"]["x"], y / 2)
    xr.testing.assert_identical(idata, bc.sample(model, random_seed=1, progressbar=False))


@pytest.mark.slow
def test_nuts_that_cannot_cross_between_modes_is_marked():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.3, 0.7], [-50, 50], 1)
    with pytest.warns(bc.SamplingWarning, match="R-hat"):
        idata = bc.sample(model, random_seed=1, method="nuts", progressbar=False)
    assert "R-hat" in bc.estimate(idata, "x")["note"].iloc[0]


@pytest.mark.slow
def test_discrete_variables_go_to_pymc():
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("n", 10), 0.4, observed=3)
    idata = bc.sample(model, random_seed=1, progressbar=False)
    assert idata["posterior"].attrs["method"] == "pymc"
    assert_passed(idata)
    assert_mean(idata["posterior"]["n"], 3 + 6)


@pytest.mark.slow
def test_a_scan_goes_to_pymc():
    with pm.Model() as model:
        x = pm.Normal("x")
        path = pytensor.scan(lambda a: a / 2, outputs_info=[x], n_steps=2, return_updates=False)
        pm.Normal("y", pm.Deterministic("path", path), 1, observed=[2.0, 1.0])
    idata = bc.sample(model, 100, random_seed=1, progressbar=False)
    assert_mean(idata["posterior"]["path"][..., 0], 1.25 / (1 + 5 / 16) / 2)


@pytest.mark.slow
def test_ctrl_c_ends_all_of_pymcs_chains(monkeypatch):
    with pm.Model() as model:
        pm.Binomial("y", pm.Poisson("n", 20), 0.4, observed=[7, 9])
    steps, original = [], pm.Metropolis.astep

    def interrupted(self, point):
        steps.append(point)
        if len(steps) == 1500:
            raise KeyboardInterrupt
        return original(self, point)

    monkeypatch.setattr(pm.Metropolis, "astep", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bc.sample(model, random_seed=1)
    assert len(steps) <= 1501

import multiprocessing
import os
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import bayeschoice as bc


@pytest.fixture(scope="module")
def stores():
    rng = np.random.default_rng(1)
    names = np.tile(["Zürich", "a/b", "north", "south"], 60)
    level = pd.factorize(names)[0] * 100
    return pd.DataFrame({"store": names, "sales": level + rng.normal(size=len(names))})


def fit(data, by="store", **options):
    priors = {"pacf": pm.Uniform.dist(-0.9, 0.9)}
    return bc.sample_by(bc.ar, data, by, y="sales", p=1, priors=priors, random_seed=1, **options)


def assert_same(first, second):
    assert list(first) == list(second)
    for label in first:
        xr.testing.assert_identical(first[label], second[label])


def test_each_group_gets_its_own_posterior_whatever_the_others_are(stores):
    fits = fit(stores)
    means = [float(trace["posterior"]["mu"].mean()) for trace in fits.values()]
    np.testing.assert_allclose(means, stores.groupby("store")["sales"].mean(), atol=0.1)
    assert_same(fit(stores[stores["store"] == "north"]), {"north": fits["north"]})
    assert_same(pickle.loads(pickle.dumps(fits)), fits)
    with ThreadPoolExecutor(2) as pool:
        assert_same(fit(stores, executor=pool), fits)


def test_a_failing_group_loses_no_other(stores):
    data = stores.assign(sales=stores["sales"].mask(stores["store"] == "north", 5.0))
    with pytest.warns(UserWarning, match="1 group.*\n'north'"):
        fits = fit(data, reduce=lambda model, trace: bc.estimate(trace, "mu"))
    assert list(fits) == ["Zürich", "a/b", "south"]
    assert isinstance(fits.failures["north"], ValueError)
    assert fits["south"].loc["mu", "estimate"] == pytest.approx(300, abs=1)


def test_several_columns_give_tuples_and_options_reach_the_sampler(stores):
    data = stores.assign(half=stores.index // 120)
    fits = fit(data, ["half", "store"], sample_options={"draws": 10})
    assert list(fits)[:2] == [(0, "Zürich"), (0, "a/b")]
    assert [trace["posterior"].sizes["draw"] for trace in fits.values()] == [10] * 8


def test_a_row_without_a_group_is_refused(stores):
    with pytest.raises(ValueError, match="'store', row 2"):
        fit(stores.assign(store=stores["store"].mask(stores.index == 2)))


@pytest.mark.slow
def test_spawned_processes_give_the_same_draws_and_a_crash_is_reported(stores):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(fit(stores, executor=pool, reduce=lambda model, trace: trace), fit(stores))

        def crash(model, trace):
            return os._exit(1) if trace["posterior"]["mu"].mean() > 250 else "done"

        with pytest.warns(UserWarning, match="'south'"):
            assert fit(stores, executor=pool, reduce=crash) == dict.fromkeys(
                ["Zürich", "a/b", "north"], "done"
            )


@pytest.mark.slow
def test_dask_gives_the_same_draws(stores):
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        assert_same(fit(stores, executor=client.get_executor()), fit(stores))

"""What every factory promises. A new export fails here until `tests/cases` has an example of it."""

import importlib
import inspect
import pickle
import pkgutil
from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import bayeschoice as bc
from tests import cases
from tests.support import assert_mean, assert_same_distribution, mean_and_error

CASES = {
    str(case): case
    for module in pkgutil.iter_modules(cases.__path__)
    for case in importlib.import_module(f"tests.cases.{module.name}").CASES
}
every_case = pytest.mark.parametrize("name", CASES)


@cache
def trace(name):
    return bc.sample(CASES[name].build(), random_seed=1, log_likelihood=True)


def required(case):
    return case.columns if case.required is None else case.required


def test_every_exported_factory_has_a_case():
    exports = {name: getattr(bc, name) for name in bc.__all__}
    factories = {
        name
        for name, thing in exports.items()
        if inspect.isfunction(thing)
        and inspect.signature(thing).return_annotation in (pm.Model, "pm.Model")
    }
    assert factories == {case.factory for case in CASES.values()}


@every_case
def test_model_and_trace_have_the_documented_variables(name):
    model = CASES[name].build()
    assert isinstance(model, pm.Model)
    for variable in CASES[name].variables:
        assert variable in model.named_vars
        assert not any("_dim_" in dim for dim in trace(name)["posterior"][variable].dims)
    assert {"observed_data", "sample_stats", "log_likelihood"} <= set(trace(name).children)
    assert len(bc.priors.describe(model))


@every_case
def test_added_potential_changes_the_posterior(name):
    case, model = CASES[name], CASES[name].build()
    before = trace(name)["posterior"][case.watch].values.reshape(4, 1000, -1)
    centre, sd = before.mean(axis=(0, 1)), before.std(axis=(0, 1))

    # Summing over elements keeps the tilt free of labels; tanh keeps its weights bounded.
    def tilt(x, tanh):
        return tanh((x.sum(-1) - centre.sum()) / np.linalg.norm(sd))

    with model:
        pm.Potential("tilt", tilt(model[case.watch].ravel(), pm.math.tanh))
    after = bc.sample(model, random_seed=2)["posterior"][case.watch].values.reshape(4, 1000, -1)
    old = tilt(before, np.tanh)
    weights = np.exp(old) / np.exp(old).mean()
    expected = (weights * old).mean()
    assert_mean(tilt(after, np.tanh), expected, mean_and_error(weights * (old - expected))[1])


@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e9)])
@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].units])
def test_units_do_not_matter(name, factor, shift):
    case, frame = CASES[name], CASES[name].data()
    frame = frame.assign(**{column: frame[column] * factor for column in case.units})
    frame[case.units[0]] += shift
    moved = bc.sample(case.build(frame), random_seed=2)["posterior"]
    for variable in case.variables:
        draws = moved[variable] - shift * (variable in case.locations)
        draws = draws / factor if variable in case.locations + case.scales else draws
        assert_same_distribution(draws, trace(name)["posterior"][variable])


@pytest.mark.parametrize("name", [name for name in CASES if not CASES[name].ordered])
def test_row_order_does_not_matter(name):
    case = CASES[name]
    shuffled = bc.sample(case.build(case.data().sample(frac=1, random_state=1)), random_seed=2)
    for variable in case.variables:
        original = trace(name)["posterior"][variable]
        assert_same_distribution(shuffled["posterior"][variable].sel(original.indexes), original)


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
@every_case
def test_column_storage_does_not_matter(name, backend):
    frame = CASES[name].data().convert_dtypes(dtype_backend=backend)
    again = bc.sample(CASES[name].build(frame), random_seed=1)
    xr.testing.assert_equal(again["posterior"].dataset, trace(name)["posterior"].dataset)


@every_case
def test_bad_input_fails_in_the_factory(name):
    case = CASES[name]
    for column in required(case):
        with pytest.raises(ValueError, match=column):
            case.build(case.data().drop(columns=column))
    with pytest.raises(ValueError, match="no rows"):
        case.build(case.data().iloc[:0])
    with pytest.raises(ValueError, match=r"nonesuch.*valid names"):
        case.build(priors={"nonesuch": pm.Normal.dist()})
    for column in case.units:
        for value in (np.inf, "n/a"):
            frame = case.data().astype({column: object})
            frame.loc[frame.index[3], column] = value
            with pytest.raises(ValueError, match=rf"'{column}', row .?{frame.index[3]}"):
                case.build(frame)


@every_case
def test_the_frame_is_left_alone_and_not_shared(name):
    frame = CASES[name].data()
    model = CASES[name].build(frame)
    pd.testing.assert_frame_equal(frame, CASES[name].data())
    frame.iloc[:] = frame.iloc[::-1].to_numpy()
    again = bc.sample(model, random_seed=1, log_likelihood=True)
    xr.testing.assert_identical(again, trace(name))


@every_case
def test_an_unpickled_model_gives_the_same_draws(name):
    model = pickle.loads(pickle.dumps(CASES[name].build()))
    xr.testing.assert_identical(bc.sample(model, random_seed=1, log_likelihood=True), trace(name))


@every_case
def test_a_reopened_trace_gives_the_same_decisions(name, tmp_path):
    trace(name).to_netcdf(tmp_path / "trace.nc")
    reopened = xr.load_datatree(tmp_path / "trace.nc")
    xr.testing.assert_equal(reopened, trace(name))
    for loss in ("squared", "absolute"):
        pd.testing.assert_frame_equal(
            bc.estimate(reopened, loss=loss), bc.estimate(trace(name), loss=loss)
        )


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@every_case
def test_arviz_accepts_the_log_likelihood(name):
    import arviz as az

    assert np.isfinite(az.loo(trace(name)).elpd)


@pytest.mark.slow
@every_case
def test_plain_pymc_gives_the_same_posterior_and_simulates(name):
    case, model = CASES[name], CASES[name].build()
    plain = pm.sample(model=model, chains=4, cores=1, random_seed=1, progressbar=False)
    ours, theirs = (
        idata["posterior"][case.watch].values.reshape(4, 1000, -1).sum(axis=2)
        for idata in (trace(name), plain)
    )
    assert_same_distribution(ours, theirs)
    few = trace(name).isel(draw=slice(5))
    replicates = pm.sample_posterior_predictive(few, model, random_seed=1, progressbar=False)
    for variable in model.observed_RVs:
        observed = trace(name)["observed_data"][variable.name]
        assert replicates["posterior_predictive"][variable.name].shape == (4, 5, *observed.shape)
    model = case.build(priors=case.proper()) if case.proper else model
    prior = pm.sample_prior_predictive(20, model, random_seed=1)
    assert all(np.isfinite(prior["prior"][variable]).all() for variable in case.variables)

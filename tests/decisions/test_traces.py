"""Selecting from anybody's trace, carrying its marks, and refusing bad input."""

import subprocess
import sys
import tracemalloc

import arviz_base
import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayeschoice as bc
from bayeschoice.decisions import losses
from bayeschoice.trace import EVERY_ELEMENT, WARNING, record_notes
from tests.decisions.simulated import trace, uniforms


@pytest.fixture
def idata():
    u = uniforms(runs=9, length=200)
    posterior = xr.Dataset(
        {
            "mu": (("chain", "draw"), u[..., 0]),
            "theta": (("chain", "draw", "group"), u[..., 1:3] + np.arange(2)),
            "psi": (("chain", "draw", "group", "year"), u[..., 3:].reshape(4, -1, 2, 3)),
        },
        {"chain": range(4), "draw": range(200), "group": ["A", "B c"], "year": [1999, 2000, 2001]},
    )
    return xr.DataTree.from_dict({"posterior": posterior, "predictions": posterior[["mu"]] + 5})


def test_table_matches_arviz(idata):
    ours, theirs = bc.estimate(idata), arviz_stats.summary(idata, round_to="none")
    assert list(ours.columns) == ["estimate", "expected_loss", "mcse", "note"]
    assert list(ours.index) == list(theirs.index)
    np.testing.assert_allclose(ours[["estimate", "mcse"]], theirs[["mean", "mcse_mean"]])


def test_ways_to_select(idata):
    whole = bc.estimate(idata)
    assert bc.estimate(idata, ["theta[B c]", "mu"]).equals(whole.loc[["theta[B c]", "mu"]])
    doubled = bc.estimate(idata, lambda p: 2 * p["theta"])
    assert list(doubled.index) == ["value[A]", "value[B c]"]
    np.testing.assert_allclose(doubled["estimate"], 2 * whole["estimate"].iloc[1:3])
    assert list(bc.estimate(idata, {"odds": lambda p: p["mu"].values}).index) == ["odds"]
    future = bc.estimate(idata, group="predictions")["estimate"]
    assert future.item() == pytest.approx(whole.loc["mu", "estimate"] + 5)


def test_other_layouts(idata):
    posterior, whole = idata["posterior"].to_dataset(), bc.estimate(idata)
    for layout in (
        idata["posterior"],
        posterior.transpose("group", "draw", "year", "chain"),
        posterior.stack(sample=("chain", "draw")),
        posterior.astype(np.float32),
    ):
        pd.testing.assert_series_equal(bc.estimate(layout)["estimate"], whole["estimate"])
    assert len(bc.estimate(posterior.sel(chain=0))) == len(whole)


def test_names_as_bambi_and_cmdstan_write_them():
    u = uniforms(runs=12, length=200)
    names = ["1|group_sigma", "C(x)[a]", "1|group", 'C(x, levels=["a"])', "theta", "n"]
    arrays = [u[..., 0], u[..., 1], u[..., 2:4], u[..., 4:6], u[..., 6:10].reshape(4, -1, 2, 2)]
    idata = arviz_base.from_dict(
        {"posterior": dict(zip(names, [*arrays, np.floor(5 * u[..., 10:] ** 2)], strict=True))},
        dims={"1|group": ["group__factor_dim"]},
        coords={"group__factor_dim": ["a[1]", "b, c"]},
        index_origin=1,
    )
    whole, regions = bc.estimate(idata), bc.hpd(idata, names)
    assert list(whole.index) == list(arviz_stats.summary(idata, kind="stats").index)
    np.testing.assert_allclose(whole["estimate"][:10], u[..., :10].mean(axis=(0, 1)))
    for label in whole.index:
        pd.testing.assert_frame_equal(bc.estimate(idata, label), whole.loc[[label]])
        pd.testing.assert_frame_equal(bc.hpd(idata, label), regions.loc[[label]])
    assert bc.estimate(idata, "n[2]", "zero-one")["estimate"].item() == 0
    actions = {"stay": 0.5, "go": lambda p: p[names[3]].isel({f"{names[3]}_dim_0": 0})}
    worth = bc.value_of_information(idata, actions, names[3])
    assert worth.value == worth.evpi


@pytest.mark.filterwarnings("ignore:Duplicate dimension")
def test_odd_dimensions():
    u = uniforms(runs=4, length=200)
    variables = {
        "cov": (("chain", "draw", "axis", "axis"), u.reshape(4, -1, 2, 2)),
        "twins": (("name", "draw", "chain"), u.T[:2]),
        "step": ("draw", np.ones(200)),
    }
    posterior = xr.Dataset(variables, {"axis": ["x", "y"], "name": ["A", "A"]})
    table = bc.estimate(posterior)
    assert list(table.index[[1, 4, 5]]) == ["cov[x, y]", "twins[A]", "twins[A]"]
    np.testing.assert_allclose(table["estimate"], u.mean(axis=(0, 1))[[0, 1, 2, 3, 0, 1]])
    for same in bc.estimate(posterior, "twins[A]"), bc.estimate(posterior["twins"]):
        pd.testing.assert_frame_equal(same, table.iloc[4:])


def test_a_variable_that_was_never_assigned_does_not_stop_a_study():
    u = uniforms()
    actions = {"stay": 0.5, "go": lambda p: p["x"]}
    values = [
        bc.value_of_information(t, actions, lambda p, rng: rng.normal(p["x"]), random_seed=1).value
        for t in (trace(x=u), trace(x=u, unassigned=u * np.nan))
    ]
    assert values[0] == values[1]


def test_marks_and_notes_survive_saving(idata, tmp_path):
    idata["posterior"].attrs[WARNING] = "R-hat is 1.4"
    record_notes(idata["posterior"]["theta"], {"theta[A]": "not identified", EVERY_ELEMENT: "all"})
    idata.to_netcdf(tmp_path / "trace.nc", engine="h5netcdf")
    actions = {"a": 0.5, "b": lambda p: p["mu"]}
    with xr.open_datatree(tmp_path / "trace.nc", engine="h5netcdf") as reopened:
        for table in (bc.hpd, lambda *args: bc.estimate(*args, "zero-one")):
            pd.testing.assert_frame_equal(table(reopened, "theta"), table(idata, "theta"))
        for table in (bc.estimate(reopened, "theta"), bc.hpd(reopened, "theta")):
            assert set(table["note"]) == {"R-hat is 1.4; all; not identified", "R-hat is 1.4; all"}
        for note in (
            bc.estimate(reopened, group="predictions")["note"].item(),
            bc.hypothesis(reopened, lambda p: p["mu"] > 0.1).note,
            bc.decide(reopened, actions).note,
            bc.value_of_information(reopened, actions, "theta").note,
        ):
            assert note.startswith("R-hat is 1.4")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: bc.estimate(t, "tau"), "mu, theta, psi"),
        (lambda t: bc.estimate(t, lambda p: p["tau"]), "mu, theta, psi"),
        (lambda t: bc.estimate(t, "theta[Z]"), r"theta\[A\]"),
        (lambda t: bc.estimate(t, group="prior"), "posterior, predictions"),
        (lambda t: bc.estimate(t, loss="l2"), "'squared', 'absolute', 'zero-one'"),
        (lambda t: bc.estimate(t, loss=losses.Absolute), "Call the loss"),
        (lambda t: bc.estimate(t, []), "Nothing was selected"),
        (lambda t: bc.estimate(t, t["posterior"]["mu"]), "function of the posterior"),
        (lambda t: bc.estimate(np.zeros((4, 9))), "Expected a trace"),
        (lambda t: bc.estimate(t, lambda p: p["mu"].mean()), "every chain and draw"),
        (lambda t: bc.estimate(t, lambda p: p["mu"].where(p["mu"] > 0.1)), "NaN or infinite"),
        (lambda t: bc.estimate(t, "mu", lambda x, d: np.sqrt(x - d)), "returned NaN"),
        (lambda t: bc.estimate(t, "mu", lambda x, d: np.sum(x - d)), "shape"),
        (lambda t: bc.estimate(t, "mu", lambda x, d: 1 if x > d else 0), "np.where"),
        (lambda t: bc.estimate(t, "mu", losses.Squared(np.negative)), "weight is negative"),
        (lambda t: bc.estimate(t, "theta", losses.Entropy("binomial")), "between 0 and 1"),
        (lambda t: bc.estimate(t, "psi", losses.Quadratic(np.eye(2))), "6 elements"),
        (lambda t: bc.estimate(t, "mu", losses.Ranks()), "need a vector"),
        (lambda t: bc.estimate(t, loss=losses.Ranks()), "Say which"),
        (lambda t: bc.estimate(trace(x=np.ones((1, 9, 201))), "x", losses.Joint(max)), "most 200"),
        (lambda t: bc.estimate(trace(x=np.broadcast_to(1, (4, 10**9)))), "20,000,000. Thin"),
        (lambda t: bc.decide(t, dict.fromkeys(range(200_000), 1)), "100,000,000. Thin"),
        (lambda t: losses.Quadratic(np.broadcast_to(1.0, (10**5, 10**5))), "limit of 5,000"),
        (lambda t: bc.hpd(t, "mu", prob=95), "0.95"),
        (lambda t: bc.hypothesis(t, lambda p: p["mu"]), "boolean"),
        (lambda t: bc.hypothesis(t, lambda p: p["theta"] > 0), ".all"),
        (lambda t: bc.hypothesis(t, lambda p: p["mu"] > 0, -1), "wrong_rejection"),
        (lambda t: bc.decide(t, {}), "map each action"),
        (lambda t: bc.decide(t, {"a": lambda p: p["theta"]}), "shape"),
        (lambda t: bc.decide(t, {"a": lambda p: np.nan}), "loss of 'a'.*NaN"),
        (lambda t: bc.value_of_information(t, {"a": 0}, "tau"), "mu, theta, psi"),
        (lambda t: losses.Asymmetric(0, 1), "under"),
        (lambda t: losses.Linex(0), "other than 0"),
        (lambda t: losses.ZeroOne(-1), "tolerance"),
        (lambda t: losses.Hellinger("cauchy"), "poisson"),
        (lambda t: losses.Quadratic([[1, 2], [2, 1]]), "positive definite"),
    ],
)
def test_bad_input(idata, call, message):
    with pytest.raises(ValueError, match=message):
        call(idata)


def test_a_comparison_cannot_hide_nan_draws(idata):
    idata["posterior"]["theta"][1, 7, 0] = np.nan
    with pytest.raises(ValueError, match=r"theta\[A\] has 1 NaN.*chain 1, draw 7"):
        bc.estimate(idata)
    with pytest.raises(ValueError, match="NaN draws of theta"):
        bc.hypothesis(idata, lambda p: p["theta"].sel(group="A") > 0.5)
    assert bc.hypothesis(idata, lambda p: p["theta"].sel(group="B c") > 0.5).probability == 1


@pytest.mark.parametrize("loss", ["squared", "absolute", losses.Linex(1)])
def test_memory_stays_below_the_trace(loss):
    draws = np.random.default_rng(0).random((4, 1000, 1500))
    idata = trace(x=draws)
    tracemalloc.start()
    try:
        table = bc.estimate(idata, loss=loss)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < draws.nbytes / 2
    np.testing.assert_allclose(
        table.iloc[-1, :3].astype(float),
        bc.estimate(trace(x=draws[..., -1]), loss=loss).iloc[0, :3].astype(float),
    )


def test_neither_pymc_nor_arviz_is_imported():
    code = (
        "import sys, bayeschoice as bc;"
        "bc.estimate, bc.hpd, bc.hypothesis, bc.decide, bc.value_of_information;"
        "assert not {'pymc', 'pytensor', 'arviz', 'bayeschoice.families'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

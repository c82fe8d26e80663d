import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import bayeschoice as bc
from bayeschoice.trace import record_notes
from tests.plot.reading import legend, line, rows, shapes, trace

SAMPLES = ("chain", "draw")


def sample(model):
    return bc.sample(model, random_seed=1, progressbar=False)


def test_a_stated_prior_is_exact():
    data = pd.DataFrame({"y": [7], "n": [20]})
    model = bc.conjugate(data, "y", "binomial", trials="n", priors={"theta": pm.Beta.dist(2, 5)})
    x, y = line(bc.plot.prior_posterior(model, sample(model), "theta"), "prior")
    assert y == pytest.approx(stats.beta(2, 5).pdf(x))
    assert x.min() < 0.01 and x.max() > 0.8


def test_each_element_has_its_own_prior_and_an_implied_prior_is_drawn():
    with pm.Model(coords={"side": ["a", "b"]}) as model:
        mu = pm.Normal("mu", [0, 3], [1, 2], dims="side")
        pm.Normal("child", mu[1], 1.5)
    draws = np.random.default_rng(1).normal(3, 1, (4, 500, 2))
    fit = xr.Dataset(
        {"mu": ((*SAMPLES, "side"), draws), "child": (SAMPLES, draws[..., 0])}, {"side": ["a", "b"]}
    )
    x, y = line(bc.plot.prior_posterior(model, fit, "mu[b]"), "prior")
    assert y == pytest.approx(stats.norm(3, 2).pdf(x))
    x, y = line(bc.plot.prior_posterior(model, fit, "child"), "prior")
    assert y == pytest.approx(stats.norm(3, 2.5).pdf(x), abs=0.016)  # a tenth of the peak


def test_an_improper_prior_keeps_its_shape_and_implies_none():
    with pm.Model() as model:
        scale = bc.priors.variable("x", bc.priors.reciprocal())
        pm.Normal("child", 0, scale)
    draws = np.random.default_rng(1).gamma(20, size=2000)
    x, y = line(bc.plot.prior_posterior(model, trace(draws), "x"), "prior (improper")
    assert x * y == pytest.approx(x[0] * y[0])
    with pytest.raises(ValueError, match="improper prior of x"):
        bc.plot.prior_posterior(model, trace(draws, "child"), "child")
    with pytest.raises(ValueError, match="no 'other'"):
        bc.plot.prior_posterior(model, trace(draws, "other"), "other")


def test_a_mixture_is_the_sum_of_its_components_over_the_data():
    values = {"weights": [0.3, 0.7], "mu": [55.0, 80.0], "sigma": [6.0, 5.0]}
    posterior = {k: ((*SAMPLES, "component"), np.tile(v, (2, 10, 1))) for k, v in values.items()}
    waits = bc.datasets.load("faithful")["waiting"].to_numpy()
    observed = xr.Dataset({"wait_min": ("row", waits, {"column": "wait/min"})})
    groups = {"posterior": xr.Dataset(posterior), "observed_data": observed}
    ax = bc.plot.mixture(xr.DataTree.from_dict(groups))
    x, total = line(ax, "predictive density")
    parts = [w * stats.norm(mu, sd).pdf(x) for w, mu, sd in zip(*values.values(), strict=True)]
    assert total == pytest.approx(sum(parts))
    assert line(ax, "component 1")[1] == pytest.approx(parts[1])
    assert ax.get_xlabel() == "wait/min"
    # Whole minutes: every bin spans two of them, and none is left out.
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([2] * len(ax.patches))
    assert ax.patches[0].get_x() < waits.min() < waits.max() < ax.patches[-1].get_x() + 2


def autoregression(index, time=None):
    values = np.random.default_rng(1).normal(size=len(index))
    values[10] = np.nan
    model = bc.ar(pd.DataFrame({"sales/day": values}, index), "sales/day", p=1, time=time)
    ones = np.ones((4, 1000))
    known = {"mu": (SAMPLES, 0 * ones), "sigma": (SAMPLES, ones)}
    known |= dict.fromkeys(("rho", "pacf"), ((*SAMPLES, "lag"), 0.5 * ones[..., None]))
    idata = xr.DataTree.from_dict({"posterior": xr.Dataset(known)})
    return values, model, bc.forecast(model, idata, 3, random_seed=1)


def test_the_fan_has_the_quantiles_of_a_known_process():
    values, model, future = autoregression(range(30))
    ax = bc.plot.forecast(model, future, prob=0.8, history=25)
    np.testing.assert_array_equal(line(ax, "observed"), [range(5, 30), values[5:]])
    [band] = shapes(ax, "80%")
    last = band[band[:, 0] == 32, 1]
    law = stats.norm(values[-1] / 8, np.sqrt(1 + 1 / 4 + 1 / 16))
    error = np.sqrt(0.1 * 0.9 / 4000) / law.pdf(law.ppf(0.1))
    assert [last.min(), last.max()] == pytest.approx(law.ppf([0.1, 0.9]), abs=4 * error)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("step", "sales/day")
    with pytest.raises(ValueError, match="does not continue"):
        bc.plot.forecast(autoregression(range(31))[1], future)
    with pytest.raises(ValueError, match=r"bc\.ar"):
        bc.plot.forecast(pm.Model(), future)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-01", periods=33, freq="MS", name="month"),
        pd.period_range("2020-01", periods=33, freq="Q", name="quarter"),
        pd.period_range("2020-01-06", periods=33, freq="W", name="week"),
        pd.date_range("2020-10-01", periods=33, freq="D", tz="Europe/Paris", name="day"),
        pd.date_range("2020-10-24", periods=33, freq="h", tz="Europe/Paris", name="hour"),
    ],
    ids=lambda index: index.name,
)
def test_the_fan_stands_on_the_users_dates(index):
    _, model, future = autoregression(index[:30], index.name)
    ax = bc.plot.forecast(model, future)
    dates = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    shown = pd.DatetimeIndex(line(ax, "median")[0])
    assert shown.tolist() == dates[29:].tolist()
    assert [each.hour for each in shown] == dates[29:].hour.tolist()
    assert ax.get_xlabel() == index.name


WARDS = pd.DataFrame({"ward": list("bbaac"), "y": [1, 5, 2, 0, 9], "n": [10, 20, 8, 12, 10]})


@pytest.mark.parametrize(
    ("factory", "options", "raw", "title"),
    [
        (bc.hierarchical_binomial, {"trials": "n"}, [0.1, 0.2, 0.9], "y per trial"),
        (bc.hierarchical_poisson, {"exposure": "n"}, [0.1, 0.2, 0.9], "y per unit of exposure"),
        (bc.hierarchical_normal, {"se": "n"}, [18 / 13, 1.8, 9], "y"),
        (bc.hierarchical_normal, {}, [1, 3, 9], "y"),
    ],
)
def test_shrinkage_finds_the_raw_values_of_a_hierarchy(factory, options, raw, title):
    idata = sample(factory(WARDS, "y", group="ward", **options))
    ax = bc.plot.shrinkage(idata)
    assert line(ax, "raw")[0] == pytest.approx(raw)
    assert line(ax, "estimate")[0] == pytest.approx(idata.posterior["theta"].mean(SAMPLES).values)
    assert (rows(ax), ax.get_xlabel()) == (["a", "b", "c"], title)
    assert ax.get_ylabel() == "ward"


def test_shrinkage_matches_raw_values_by_label():
    schools = bc.datasets.load("eight_schools").set_index("school")
    shrunk = bc.shrink(schools, "effect", "se")
    ax = bc.plot.shrinkage(shrunk, schools["effect"][::-1])
    values, places = line(ax, "raw")
    assert dict(zip(np.array(rows(ax))[places], values, strict=True)) == dict(schools["effect"])
    by_row = bc.plot.shrinkage(sample(bc.hierarchical_normal(schools, "effect", se="se")))
    assert rows(by_row) == rows(ax) == list("CEFDBHGA")
    with pytest.raises(ValueError, match="such as 'A'"):
        bc.plot.shrinkage(shrunk, schools["effect"][1:])
    with pytest.raises(ValueError, match="Give raw"):
        bc.plot.shrinkage(shrunk)


def test_many_groups_are_a_scatter():
    data = pd.DataFrame({"y": np.random.default_rng(1).normal(0, 2, 500)})
    shrunk = bc.shrink(data, "y", se=1)
    drawn = line(bc.plot.shrinkage(shrunk, data["y"]), "groups")
    np.testing.assert_array_equal(drawn, [data["y"], shrunk["estimate"]])


def test_survival_has_a_line_for_each_group_and_marks_what_is_not_identified():
    medians = np.array([[0.3, 0.4, 0.5], [0.6, 0.7, 0.8]])
    draws = medians + np.linspace(-0.1, 0.1, 201)[None, :, None, None]
    labels = {"sex": ["F", "M"], "interval": [1990, 1991, 1995]}
    fit = xr.Dataset({"phi": ((*SAMPLES, *labels), draws)}, labels)
    record_notes(fit.variables["phi"], {"phi[M, 1995]": "not identified: only a product"})
    ax = bc.plot.survival(fit, prob=0.5)
    x, y = line(ax, "sex M")
    assert (np.rint(x).tolist(), y) == (labels["interval"], pytest.approx(medians[1]))
    assert ax.lines[1].get_ydata() == pytest.approx([0.25, 0.35])
    hollow = [each for each in ax.lines if each.get_markerfacecolor() == "white"]
    assert [y for each in hollow for y in each.get_ydata()] == pytest.approx([0.8])
    assert legend(ax) == ["sex F", "sex M", "not identified"]
    constant = bc.plot.survival(fit.isel(sex=0, interval=0))
    assert line(constant, "constant")[1] == pytest.approx(0.3)


def test_survival_of_a_fitted_model_is_labelled_by_year():
    dippers = bc.capture.from_m_array(bc.datasets.load("dipper_m_array"), "release_year")
    idata = sample(bc.cormack_jolly_seber(dippers, "history", "count", "~time", "~time"))
    ax = bc.plot.survival(idata, "p")
    assert [text.get_text() for text in ax.get_xticklabels()] == list(map(str, range(1982, 1988)))
    assert "not identified" in legend(ax)


def test_inclusion_is_sorted_and_says_what_it_leaves_out():
    selection = bc.select_variables(bc.datasets.load("uscrime"), "y ~ Time + Po1 + Ineq")
    ax = bc.plot.inclusion(selection)
    assert rows(ax) == ["Time", "Ineq", "Po1"]
    assert [bar.get_width() for bar in ax.patches] == selection.inclusion[rows(ax)].tolist()
    assert "40 of 100" in bc.plot.inclusion(pd.Series(np.linspace(0, 1, 100))).get_ylabel()
    with pytest.raises(ValueError, match="not a probability"):
        bc.plot.inclusion(pd.Series({"a": 95}))

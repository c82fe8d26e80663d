"""No number for what does not exist, and no false alarm."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayeschoice as bc
from bayeschoice.decisions import losses
from bayeschoice.trace import LIGHT, Tails, record_tails
from tests.decisions.simulated import KINDS, cauchy, gamma3, lognormal, trace, uniforms

U = uniforms()
NORMAL = special.ndtri(U)


def recorded(draws, tails):
    idata = trace(x=draws)
    record_tails(idata["posterior"]["x"], tails)
    return idata


def refusal(idata, loss, what="x"):
    with pytest.warns(bc.SamplingWarning, match="No estimate"):
        found = bc.estimate(idata, what, loss).iloc[0]
    assert found[["estimate", "expected_loss", "mcse"]].isna().all()
    return found.note


@pytest.mark.parametrize(
    ("draws", "loss", "remedy"),
    [
        (cauchy(U), "squared", "absolute"),
        (-np.abs(cauchy(U)), "squared", "absolute"),
        (cauchy(U), lambda theta, d: (theta - d) ** 2, "absolute"),
        (gamma3(U) / 2, losses.Linex(-2), "Asymmetric"),
        (NORMAL, losses.Linex(8), "smaller"),
        (NORMAL, losses.Linex(1e6), "smaller"),
        (np.rint(1e4 * NORMAL), losses.Linex(1), "smaller"),
        (U, losses.Squared(lambda theta: theta**-2), "absolute"),
        (U, losses.Entropy("exponential"), "absolute"),
        (NORMAL, losses.Asymmetric(1e5, 1), "draws"),
    ],
)
def test_what_the_draws_cannot_give(draws, loss, remedy):
    note = refusal(trace(x=draws), loss)
    assert "cannot be estimated from these draws" in note
    assert remedy in note


@pytest.mark.parametrize("loss", ["absolute", lambda theta, d: np.abs(theta - d)])
def test_the_cauchy_median_stands(loss):
    found = bc.estimate(trace(x=cauchy(U)), "x", loss).iloc[0]
    assert abs(found.estimate) < 4 * found.mcse
    assert np.isnan(found.expected_loss)
    assert "expected loss" in found.note


@pytest.mark.parametrize("kind", KINDS)
def test_ordinary_posteriors_raise_no_alarm(kind):
    u = uniforms(kind, 100)
    z = special.ndtri(u)
    student = np.interp(u, stats.t(5).cdf(grid := np.linspace(-80, 80, 16_001)), grid)
    idata = trace(
        lognormal=lognormal(u),
        gamma=gamma3(u),
        student=student,
        far_mode=z + 100 * (u > 0.975),
        slab=z * (uniforms(kind, 100, seed=1) < 0.05),
    )
    for loss in ("squared", "absolute"):
        assert (bc.estimate(idata, loss=loss)["note"] == "").all()


@pytest.mark.parametrize(
    ("tails", "loss"),
    [
        (Tails(moments=1), "squared"),
        (Tails(moments=1), lambda theta, d: (theta - d) ** 2),
        (Tails(5, 0, 0), losses.Linex(0.01)),
        (Tails(np.inf, np.inf, 0.5), losses.Linex(-0.5)),
    ],
)
def test_a_record_outranks_harmless_looking_draws(tails, loss):
    assert "does not exist" in refusal(recorded(NORMAL, tails), loss)


@pytest.mark.parametrize(
    ("tails", "loss", "finite"),
    [
        (Tails(moments=2), "squared", False),
        (Tails(moments=2), lambda theta, d: (theta - d) ** 2, False),
        (Tails(moments=1), "absolute", False),
        (Tails(moments=1), losses.ZeroOne(1), True),
        (Tails(moments=3), "squared", True),
        (Tails(np.inf, np.inf, 0.5), losses.Linex(0.5), True),
    ],
)
def test_an_estimate_stands_beside_an_infinite_loss(tails, loss, finite):
    found = bc.estimate(recorded(NORMAL, tails), "x", loss).iloc[0]
    assert np.isfinite(found.estimate)
    assert np.isfinite(found.expected_loss) if finite else found.expected_loss == np.inf


def test_a_mean_known_to_exist_is_given():
    draws = U ** (-1 / 1.1)
    assert bc.estimate(recorded(draws, Tails(1.1))).iloc[0].estimate == pytest.approx(draws.mean())


def test_a_record_does_not_pass_to_derived_quantities():
    assert "Pareto" in refusal(recorded(NORMAL, LIGHT), "squared", lambda p: 1 / p["x"])
    idata = recorded(np.abs(cauchy(U)), Tails(moments=1))
    assert bc.estimate(idata, lambda p: np.log(p["x"])).iloc[0].note == ""
    idata["posterior"]["x"].attrs["record_of"] = "x"
    idata["posterior"]["log_x"] = np.log(idata["posterior"]["x"])
    assert bc.estimate(idata, "log_x").iloc[0].note == ""


@pytest.mark.parametrize("loss", [lambda t, d: t - d, lambda t, d: np.exp(t - d)])
def test_a_loss_without_a_minimum(loss):
    assert "does not rise" in refusal(trace(x=NORMAL), loss)


@pytest.mark.parametrize(
    ("quantiles", "tails", "a", "truth"),
    [
        (lambda u: gamma3(u) / 2, Tails(np.inf, np.inf, 2), -1.5, 2 * np.log(4)),
        (special.ndtri, Tails(), 3, -1.5),
    ],
)
def test_linex_gives_no_number_from_the_runs_that_miss_the_tail(quantiles, tails, a, truth):
    with pytest.warns(bc.SamplingWarning):
        table = bc.estimate(recorded(quantiles(uniforms(runs=200)), tails), "x", losses.Linex(a))
    assert not (abs(table["estimate"] - truth) > 4 * table["mcse"]).any()


@pytest.mark.parametrize("kind", KINDS)
def test_linex_within_reach_raises_no_alarm(kind):
    u = uniforms(kind, runs=20)
    for draws, a in [(special.ndtri(u), 1), (gamma3(u), 1), (u, 40)]:
        assert (bc.estimate(trace(x=draws), "x", losses.Linex(a))["note"] == "").all()


def test_a_finite_variance_beyond_the_draws_gets_a_note():
    idata = recorded(lognormal(uniforms(runs=40)) ** 2.5, Tails(np.inf, np.inf, 0))
    assert bc.estimate(idata)["note"].str.contains("expected loss is too low").all()


def test_a_hand_written_linex_is_refused_as_the_built_in_one_is():
    def linex(theta, d):
        return np.exp(1.5 * (theta - d)) - 1.5 * (theta - d) - 1

    with pytest.warns(bc.SamplingWarning):
        table = bc.estimate(trace(x=gamma3(uniforms(runs=40)) / 2), "x", linex)
    assert table["estimate"].notna().mean() <= 0.05


def test_linex_on_the_eight_schools_matches_quadrature_or_is_refused():
    schools = bc.datasets.load("eight_schools")
    priors = {"mu": pm.Normal.dist(0, 30), "tau": pm.HalfNormal.dist(30)}
    model = bc.hierarchical_normal(schools, "effect", se="se", priors=priors)
    idata = bc.sample(model, random_seed=1)

    mu, tau = np.meshgrid(np.linspace(-200, 200, 801), np.arange(0.25, 200, 0.5))
    density = stats.norm.pdf(mu, 0, 30) * stats.norm.pdf(tau, 0, 30)
    for effect, se in zip(schools["effect"], schools["se"], strict=True):
        density *= stats.norm.pdf(effect, mu, np.hypot(se, tau))
    for name, grid, a in [("mu", mu, 0.1), ("mu", mu, -0.1), ("tau", tau, 0.1)]:
        truth = -np.log(np.average(np.exp(-a * grid), weights=density)) / a
        found = bc.estimate(idata, name, losses.Linex(a)).iloc[0]
        assert abs(found.estimate - truth) < 4 * found.mcse
        assert found.note == ""
    assert "cannot be estimated from these draws" in refusal(idata, losses.Linex(1), "mu")

"""Estimates against closed forms and quadrature, and the calibration of their errors."""

import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

import bayeschoice as bc
from bayeschoice.decisions import losses
from bayeschoice.decisions.estimates import expected_loss
from tests.decisions.simulated import (
    KINDS,
    assert_covers,
    cauchy,
    counts,
    gamma3,
    lognormal,
    tabulated,
    trace,
    uniforms,
)

LARGE = uniforms(length=25_000)
SMALL = uniforms("repeats")


def one(draws, loss="squared"):
    return bc.estimate(trace(x=draws), "x", loss).iloc[0]


@pytest.mark.parametrize(
    ("loss", "truth", "risk"),
    [
        ("squared", 2, 1),
        ("absolute", 2, np.sqrt(2 / np.pi)),
        (losses.Asymmetric(under=3, over=1), 2.6745, 4 * stats.norm.pdf(0.6745)),
        (losses.Linex(1), 1.5, 0.5),
        (losses.Linex(-1), 2.5, 0.5),
        ("zero-one", 2, 1),
        (losses.ZeroOne(1), 2, 0.3173),
        (losses.Entropy("normal"), 2, 0.5),
        (losses.Hellinger("normal"), 2, 1 - np.sqrt(0.8)),
    ],
)
def test_normal_posterior(loss, truth, risk):
    found = one(2 + special.ndtri(LARGE), loss)
    assert abs(found.estimate - truth) < 4 * found.mcse < 0.25
    # The loss with the largest variance here is the square: 2.
    assert found.expected_loss == pytest.approx(risk, abs=4 * np.sqrt(2 / LARGE.size))
    assert found.note == ""


@pytest.mark.parametrize(
    ("loss", "truth"),
    [
        ("squared", 3),
        ("absolute", 2.6741),
        (losses.Asymmetric(3, 1), 3.9204),
        (losses.Squared(lambda theta: 1 / theta), 2),
        (losses.Entropy("poisson"), 3),
        (losses.Entropy("exponential"), 2),
        (losses.Hellinger("poisson"), 2.7110),
        ("zero-one", 2),
        (losses.ZeroOne(0.5), 0.5 / np.tanh(0.25)),
        (losses.Linex(1), 3 * np.log(2)),
    ],
)
def test_gamma_posterior(loss, truth):
    found = one(gamma3(LARGE), loss)
    assert abs(found.estimate - truth) < 4 * found.mcse < 0.3


@pytest.mark.parametrize(
    "loss",
    [
        losses.Squared(),
        losses.Squared(np.sqrt),
        losses.Absolute(),
        losses.Asymmetric(1, 4),
        losses.Linex(0.5),
        *(losses.Entropy(name, 3) for name in ("poisson", "gamma", "binomial", "geometric")),
        losses.Entropy("normal_variance"),
    ],
)
def test_search_agrees_with_closed_form(loss):
    draws = stats.beta(4, 6).ppf(SMALL)
    closed, searched = one(draws, loss), one(draws, lambda theta, d: loss(theta, d))
    assert searched.estimate == pytest.approx(closed.estimate, abs=closed.mcse / 4)
    assert searched.expected_loss == pytest.approx(closed.expected_loss, rel=1e-5)
    assert searched.mcse == pytest.approx(closed.mcse, rel=0.3)
    assert pickle.loads(pickle.dumps(loss)) == loss
    assert loss(np.full((3, 1), 0.2), np.full(4, 0.4)).shape == (3, 4)
    assert expected_loss(draws, loss, [closed.estimate]) == pytest.approx(closed.expected_loss)


@pytest.mark.parametrize(
    ("family", "size", "member"),
    [
        ("normal", 4, lambda t: stats.norm(t, 0.5)),
        ("normal_variance", 1, lambda t: stats.norm(0, np.sqrt(t))),
        ("poisson", 3, lambda t: stats.poisson(3 * t)),
        ("binomial", 5, lambda t: stats.binom(5, t)),
        ("gamma", 2, lambda t: stats.gamma(2, scale=1 / t)),
        ("negative_binomial", 2, lambda t: stats.nbinom(2, t)),
    ],
)
def test_intrinsic_losses_match_their_definitions(family, size, member):
    f, g = member(0.3), member(0.6)
    if hasattr(f.dist, "pmf"):
        x = np.arange(f.ppf(1 - 1e-14) + 1)
        p, q, total = f.pmf(x), g.pmf(x), np.sum
    else:
        x = np.linspace(f.ppf(1e-14), f.ppf(1 - 1e-14), 20_001)
        p, q, total = f.pdf(x), g.pdf(x), lambda y: integrate.simpson(y, x=x)
    assert losses.Entropy(family, size)(0.3, 0.6) == pytest.approx(total(special.rel_entr(p, q)))
    assert losses.Hellinger(family, size)(0.3, 0.6) == pytest.approx(1 - total(np.sqrt(p * q)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("quantiles", "loss", "truth", "runs"),
    [
        (lognormal, "squared", np.exp(0.5), 400),
        (cauchy, "absolute", 0, 400),
        (gamma3, losses.Asymmetric(3, 1), 3.9204, 400),
        (special.ndtri, losses.Linex(1), -0.5, 400),
        (gamma3, losses.Entropy("exponential"), 2, 400),
        (special.ndtri, lambda theta, d: np.sqrt(1 + (theta - d) ** 2), 0, 40),
    ],
)
def test_errors_are_calibrated(kind, quantiles, loss, truth, runs):
    table = bc.estimate(trace(x=quantiles(uniforms(kind, runs))), "x", loss)
    assert_covers(table, truth, 0.95, exact=True)


@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize(
    ("quantiles", "loss", "truth", "largest"),
    [
        (gamma3, "zero-one", 2, 0.3),
        (lognormal, "zero-one", np.exp(-1), 0.1),
        (cauchy, "zero-one", 0, 0.15),
        (stats.expon.ppf, "zero-one", 0, 0.1),
        (np.sqrt, "zero-one", 1, 0.05),
        (gamma3, losses.ZeroOne(1), 1 / np.tanh(0.5), 0.3),
        (counts(stats.poisson(5.9)), "zero-one", 5, 1),
        (counts(stats.poisson(4.7)), "absolute", 5, 1),
        (counts(stats.poisson(100.5)), "zero-one", 100, 2),
        (lambda u: np.rint(5e4 + 3e3 * special.ndtri(u)), "zero-one", 5e4, 500),
    ],
)
def test_modes_and_integers_are_covered(kind, quantiles, loss, truth, largest):
    table = bc.estimate(trace(x=quantiles(uniforms(kind, 60))), "x", loss)
    assert_covers(table, truth, 0.9)
    assert table["mcse"].median() <= largest


@pytest.mark.parametrize("corner", [0.2, 0.65])
def test_a_lopsided_corner_is_covered(corner):
    draws = stats.triang(corner).ppf(uniforms("repeats", 250))
    assert_covers(bc.estimate(trace(x=draws), "x", "zero-one"), corner, 0.9)


@pytest.mark.parametrize(
    "quantiles", [stats.expon.ppf, stats.halfnorm.ppf, stats.halfcauchy.ppf, np.square]
)
def test_mode_at_a_boundary(quantiles):
    draws = quantiles(uniforms("repeats", 20))
    for sign in (1, -1):
        table = bc.estimate(trace(x=sign * draws), "x", "zero-one")
        assert table["estimate"].abs().quantile(0.9) < 0.01


def test_mode_near_a_boundary_is_not_moved_onto_it():
    found = one(stats.truncnorm(-0.5, 9).ppf(LARGE), "zero-one")
    assert abs(found.estimate) < 0.15


def test_the_highest_mode_wins_and_ties_are_reported():
    def mixture(weight, sd):
        def cdf(x):
            return weight * special.ndtr((x + 5) / sd) + (1 - weight) * special.ndtr(x - 5)

        return tabulated(cdf, np.linspace(-11, 11, 20_001))(SMALL)

    narrow = one(mixture(0.2, 0.1), "zero-one")
    assert narrow.estimate == pytest.approx(-5, abs=0.05)
    assert narrow.note == ""
    assert "another mode" in one(mixture(0.5, 1), "zero-one").note
    assert "no clear peak" in one(SMALL, "zero-one").note


@pytest.mark.parametrize("dtype", [int, float, np.uint8, np.float32])
@pytest.mark.parametrize(
    ("loss", "truth"),
    [
        ("absolute", 3),
        (losses.Asymmetric(3, 1), 5),
        ("zero-one", 3),
        (losses.ZeroOne(1), 3),
        (lambda theta, d: abs(theta - d), 3),
        (lambda theta, d: theta != d, 3),
    ],
)
def test_integers_get_integer_estimates(dtype, loss, truth):
    assert one(counts(stats.poisson(3.5))(SMALL).astype(dtype), loss).estimate == truth


def test_atoms_booleans_and_grids():
    spike = np.where(SMALL < 0.1, 0, 3 + special.ndtri(uniforms(seed=1)))
    for loss in ("zero-one", lambda theta, d: theta != d):
        found = one(spike, loss)
        assert (found.estimate, found.expected_loss) == (0, pytest.approx(np.mean(spike != 0)))
    assert one(SMALL < 0.7, "zero-one").estimate == 1
    assert one(SMALL < 0.001).estimate == pytest.approx(np.mean(SMALL < 0.001))
    assert one(np.log(1 + counts(stats.poisson(3.5))(SMALL)), "zero-one").estimate == np.log(4)


ALL_KINDS_OF_LOSS = [
    "squared",
    "absolute",
    "zero-one",
    losses.ZeroOne(0.3),
    losses.Linex(2),
    losses.Entropy("poisson"),
    losses.Hellinger("binomial"),
    lambda theta, d: (theta - d) ** 4,
]


@pytest.mark.parametrize("loss", ALL_KINDS_OF_LOSS)
def test_constants_and_tiny_traces(loss):
    found = one(np.full((4, 50), 0.1), loss)
    assert (found.estimate, found.mcse, found.note) == (0.1, 0, "")
    assert found.expected_loss == pytest.approx(0, abs=1e-15)
    for chains, length in [(1, 1), (1, 2), (2, 3), (1, 12), (4, 10)]:
        assert 0 < one(uniforms()[:chains, :length], loss).estimate < 1


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_results_follow_the_units(scale, shift):
    def family(unit):
        return [
            "squared",
            losses.Asymmetric(3, 1),
            "zero-one",
            losses.ZeroOne(0.5 * unit),
            losses.Linex(1 / unit),
            lambda theta, d: np.abs(theta - d) ** 1.5,
        ]

    draws = gamma3(SMALL)
    for plain, scaled in zip(family(1), family(scale), strict=True):
        before, after = one(draws, plain), one(draws * scale + shift, scaled)
        assert (after.estimate - shift) / scale == pytest.approx(before.estimate, abs=1e-4)
        assert after.mcse / scale == pytest.approx(before.mcse, rel=0.01)

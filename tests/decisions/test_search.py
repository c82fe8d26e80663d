"""The search under a user's loss, against brute force."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeschoice as bc
from bayeschoice.decisions.expectation import ExpectedLoss
from bayeschoice.decisions.minimise import minimise
from bayeschoice.decisions.screening import scan
from bayeschoice.trace import Tails
from tests.decisions.simulated import gamma3, trace, uniforms

#: Of the error over a width. Only the first two are convex, and the last four jump.
SHAPES = {
    "power": lambda e: np.abs(e) ** 1.5,
    "hinge": lambda e: np.maximum(3 * e, -e - 1),
    "capped root": lambda e: np.minimum(np.abs(e), 1) ** 0.5,
    "two wells": lambda e: -np.exp(-(e**2)) - 0.9 * np.exp(-4 * (e - 5) ** 2),
    "ripples": lambda e: 0.05 * e**2 - np.cos(3 * e),
    "window": lambda e: 1.0 * (np.abs(e) > 1),
    "window on a slope": lambda e: (np.abs(e) > 1) + 1e-4 * np.abs(e),
    "stairs": lambda e: np.floor(np.abs(e)),
    "fine": lambda e: np.where(e > 0, 20, -e),
}
SEEDED = settings(derandomize=True, max_examples=12, deadline=None, database=None)


@st.composite
def posteriors(draw):
    """Simulated mixtures, some skewed and some whole."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    centres = draw(st.lists(st.floats(-20, 20), min_size=1, max_size=4))
    size = (2, draw(st.sampled_from([50, 400, 1600])))
    noise = rng.gamma(draw(st.sampled_from([0.5, 3, 30])), size=size)
    draws = rng.choice(centres, size) + (noise - noise.mean()) / noise.std()
    return np.rint(draws) if draw(st.integers(0, 3)) == 3 else draws


def one(draws, loss):
    return bc.estimate(trace(x=draws), "x", loss).iloc[0]


def averages(loss, draws, decisions):
    return np.array([loss(draws.ravel(), d).mean() for d in decisions])


@pytest.mark.parametrize("shape", SHAPES)
@SEEDED
@given(draws=posteriors(), width=st.floats(0.2, 5), shift=st.floats(-2, 2))
def test_the_search_is_global(shape, draws, width, shift):
    def loss(theta, d):
        return SHAPES[shape]((theta - d + shift) / width)

    decisions = np.linspace(draws.min() - 6 * width, draws.max() + 3 * width, 1500)
    decisions = np.r_[decisions, np.unique(draws)[:: draws.size // 100]] + shift
    best = decisions[averages(loss, draws, decisions).argmin()]
    found = minimise(ExpectedLoss(draws, loss), "x", Tails(), bounded=True)
    brute = loss(draws, best)
    assert found.expected_loss == pytest.approx(loss(draws, found.estimate).mean())
    # An average of losses with jumps or cusps is ragged, on a scale below its Monte Carlo error.
    smooth = shape in ("power", "hinge", "two wells", "ripples")
    allowance = 1e-7 if smooth else brute.std() / np.sqrt(draws.size) / 4
    assert found.expected_loss <= brute.mean() + allowance + 1e-9


@pytest.mark.parametrize("shape", SHAPES)
@SEEDED
@given(draws=posteriors(), log_width=st.floats(-3, 1))
def test_the_best_decision_is_never_ruled_out(shape, draws, log_width):
    def loss(theta, d):
        return SHAPES[shape]((theta - d) / 10**log_width)

    ordered = np.sort(draws, axis=None)
    grid = np.unique(np.r_[np.linspace(-25, 25, 150), ordered[:: len(ordered) // 100]])
    lowest = averages(loss, ordered, grid).min()
    assert scan(loss, ordered, grid).close.min() == pytest.approx(lowest, rel=1e-12)


@pytest.mark.parametrize("shape", ["window on a slope", "capped root"])
def test_a_jump_or_a_cusp_is_not_taken_for_a_heavy_tail(shape):
    draws = gamma3(uniforms(runs=10, length=50))
    table = bc.estimate(trace(x=draws), "x", lambda theta, d: SHAPES[shape](theta - d))
    assert table["estimate"].notna().all()


def test_most_decisions_meet_few_of_the_draws():
    sizes = []

    def loss(theta, d):
        sizes.append(np.broadcast(theta, d).size)
        return np.abs(theta - d) ** 1.5

    one(gamma3(uniforms()), loss)
    assert sum(sizes) < 200 * 4000


def test_a_prize_hidden_between_the_cuts_is_found():
    draws = gamma3(uniforms())
    lucky = np.sort(draws, axis=None)[1234]
    found = one(draws, lambda t, d: np.abs(t - d) - 8000 * (t == lucky) * np.minimum(d, 7))
    assert found.estimate == pytest.approx(7)


@pytest.mark.parametrize(
    "loss",
    [
        lambda theta, d: (theta - d) ** 2 if d > 0 else np.full_like(theta, np.inf),
        lambda theta, d: (theta - math.fsum([d])) ** 2,
        lambda theta, d: (theta - np.mean(d)) ** 2,
        lambda theta, d: (theta - d) ** 2 / theta.size,
    ],
)
def test_a_loss_need_not_take_many_decisions_at_once(loss):
    draws = gamma3(uniforms())
    assert one(draws, loss).estimate == pytest.approx(draws.mean())


def test_search_leaves_the_range_and_reports_flat_stretches():
    u = uniforms("repeats")
    draws = gamma3(u)
    far = one(draws, lambda theta, d: (1000 * theta + 1e6 - d) ** 2)
    assert far.estimate == pytest.approx(1000 * draws.mean() + 1e6)
    logs = one(draws, lambda theta, d: np.log(theta / d) ** 2)
    assert logs.estimate == pytest.approx(np.exp(np.log(draws).mean()))
    flat = one(u, lambda theta, d: np.maximum(np.abs(theta - d) - 2, 0))
    assert flat.estimate == pytest.approx(0.5, abs=0.01)
    assert "equally good" in flat.note

"""Decisions about whole vectors."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeschoice as bc
from bayeschoice.decisions import losses
from tests.decisions.simulated import assert_covers, cauchy, counts, trace, uniforms

Z = special.ndtri(uniforms("repeats", 3))
MATRIX = np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2]])


def test_quadratic_form():
    idata = trace(x=Z * [1, 2, 3] + [1e3, 0, -5])
    loss = losses.Quadratic(MATRIX)
    closed, searched = (bc.estimate(idata, "x", rule) for rule in (loss, losses.Joint(loss)))
    covariance = np.cov(Z.reshape(-1, 3) * [1, 2, 3], rowvar=False, ddof=0)
    np.testing.assert_allclose(closed["estimate"], idata["posterior"]["x"].mean(("chain", "draw")))
    np.testing.assert_allclose(closed["expected_loss"], np.trace(MATRIX @ covariance))
    np.testing.assert_allclose(searched.iloc[:, :3], closed.iloc[:, :3], rtol=1e-5, atol=1e-3)


def test_joint_loss_finds_the_heavier_mode_at_any_scale():
    centres = np.where(uniforms(seed=1)[..., None] < 0.4, [5, -5, 0], [-5, 5, 3])
    for unit in (1e-9, 1e9):

        def loss(theta, d, unit=unit):
            return -np.exp(-(((theta - d) / unit) ** 2).sum(axis=-1) / 4)

        table = bc.estimate(trace(x=(Z + centres) * unit), "x", losses.Joint(loss))
        assert (np.abs(table["estimate"] / unit - [-5, 5, 3]) < 4 * table["mcse"] / unit).all()
        assert (table["mcse"] / unit < 0.1).all()


def test_joint_loss_on_integers_and_across_variables():
    a, b = (
        counts(stats.poisson(rate))(uniforms(seed=seed)) for seed, rate in enumerate((1.5, 3.5))
    )
    loss = losses.Joint(lambda theta, d: (theta != d).sum(axis=-1))
    assert bc.estimate(trace(a=a, b=b), ["a", "b"], loss)["estimate"].tolist() == [1, 3]


def test_errors_of_a_spatial_median_are_calibrated():
    loss = losses.Joint(lambda theta, d: np.linalg.norm(theta - d, axis=-1))
    runs = [trace(x=cauchy(uniforms("repeats", 2, 250, seed))) for seed in range(30)]
    assert_covers(pd.concat([bc.estimate(run, "x", loss) for run in runs]), 0, 0.95)


def test_joint_loss_that_does_not_exist():
    loss = losses.Joint(lambda theta, d: ((theta - d) ** 2).sum(axis=-1))
    with pytest.warns(bc.SamplingWarning):
        table = bc.estimate(trace(a=Z[..., 0], b=cauchy(uniforms())), ["a", "b"], loss)
    assert table["estimate"].isna().all()


def test_ranks_differ_from_ranks_of_means():
    means, sds = np.array([0, 0.1, 0.2, 0.3, 0.5]), np.array([0.01, 0.01, 0.01, 0.01, 10])
    idata = trace(x=means + sds * special.ndtri(uniforms(runs=5)))
    beats = special.ndtr((means[:, None] - means) / np.hypot(sds[:, None], sds))
    truth = 0.5 + beats.sum(axis=1)
    table = bc.estimate(idata, "x", losses.Ranks())
    assert (np.abs(table["estimate"] - truth) < 4 * table["mcse"]).all()
    league = bc.estimate(idata, "x", losses.Ranks(integer=True, descending=True))
    assert league["estimate"].tolist() == [5, 4, 2, 1, 3]
    direct = losses.Ranks(descending=True)(idata["posterior"]["x"], league["estimate"])
    np.testing.assert_allclose(league["expected_loss"], direct.mean(axis=(0, 1)))

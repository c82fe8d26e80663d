"""The diagnostics against ArviZ, and Pareto k against known tails."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal

from bayeschoice import convergence
from bayeschoice.convergence import diagnose, ess, pareto_k


def awkward_draws(chains, length):
    rng = np.random.default_rng(length)
    noise = rng.normal(size=(chains, length))
    accepted = np.maximum.accumulate(np.arange(length) * (rng.random(noise.shape) > 0.4), axis=1)
    columns = [signal.lfilter([1], [1, -rho], noise) for rho in (0, 0.5, 0.9, 0.999, -0.6)]
    columns += [
        np.take_along_axis(rng.standard_cauchy(noise.shape), accepted, axis=1),
        rng.poisson(3, noise.shape),
        noise + np.arange(chains)[:, None],
        noise * (1 + np.arange(chains)[:, None]),
    ]
    return np.stack(columns, axis=-1)


@pytest.mark.parametrize("shape", [(4, 1000), (2, 333), (1, 500), (3, 20), (2, 7), (4, 4)])
def test_diagnostics_match_arviz(shape):
    draws = awkward_draws(*shape)
    axes = {"chain_axis": 0, "draw_axis": 1}
    found = diagnose(draws)
    np.testing.assert_allclose(ess(draws), array_stats.ess(draws, method="mean", **axes))
    np.testing.assert_allclose(found.ess_bulk, array_stats.ess(draws, method="bulk", **axes))
    tail = array_stats.ess(draws, method="tail", prob=0.05, **axes)
    np.testing.assert_allclose(found.ess_tail, tail)
    if shape[0] > 1:
        np.testing.assert_allclose(found.rhat, array_stats.rhat(draws, **axes))


def test_one_chain_is_compared_with_itself():
    noise = np.random.default_rng(0).normal(size=(1, 2000, 1))
    assert diagnose(noise).rhat < 1.01
    assert diagnose(noise + np.linspace(0, 3, 2000)[:, None]).rhat > 1.2


def test_constants_short_chains_and_nan():
    draws = np.random.default_rng(0).normal(size=(4, 100, 3))
    draws[..., 0] = 0.1
    draws[2, 5, 1] = np.nan
    assert np.isnan(diagnose(draws)).tolist() == [[True, True, False]] * 3
    assert ess(draws)[0] == 400
    assert np.isnan(ess(draws)[1])
    assert np.isnan(diagnose(draws[:, :3])).all()
    assert np.isnan(ess(draws[:, :3])).all()


def test_chains_stuck_apart_fail():
    found = diagnose(np.arange(4)[:, None, None] + np.zeros((4, 100, 1), dtype=int))
    assert found.rhat > 10
    assert found.ess_bulk < 10


def test_blocks_and_units_change_nothing(monkeypatch):
    draws = awkward_draws(4, 200)
    whole, sizes = diagnose(draws), ess(draws)
    monkeypatch.setattr(convergence, "BLOCK_VALUES", 1600)
    np.testing.assert_allclose(diagnose(draws), whole)
    np.testing.assert_allclose(ess(draws * 1e-20), sizes)


def test_pareto_k_recovers_known_shapes():
    shapes = np.array([-0.5, 0.2, 0.7, 1.5])
    values = (np.random.default_rng(0).random((100_000, 4)) ** -shapes - 1) / shapes
    error = np.maximum(1 + shapes, 1) / np.sqrt(convergence.tail_length(len(values)))
    assert (np.abs(pareto_k(values) - shapes) < 4 * error).all()
    assert pareto_k(values[:, 2] * 1e-200) == pytest.approx(pareto_k(values)[2])


def test_pareto_k_with_ties():
    rng = np.random.default_rng(0)
    assert pareto_k(np.ones(1000)) == -np.inf
    assert pareto_k(rng.poisson(2, 4000)) < 0.3
    assert pareto_k(rng.normal(size=4000) * (rng.random(4000) < 0.03)) < 0.5
    assert pareto_k(rng.standard_cauchy(20_000).repeat(2)) > 0.7
    assert pareto_k(np.r_[np.zeros(999), 1]) == np.inf
    assert pareto_k(np.r_[rng.random(999), np.inf]) == np.inf

"""Hypotheses, actions and the value of information."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

import bayeschoice as bc
from tests.decisions.simulated import assert_covers, cauchy, gamma3, trace, uniforms

Z = special.ndtri(uniforms(runs=3, length=10_000))
NORMALS = trace(a=Z[..., 0], b=Z[..., 1], c=Z[..., 2])
PHI0 = 1 / np.sqrt(2 * np.pi)


def switching(gain):
    return {"keep": 0, "switch": lambda p: -gain(p)}


def test_hypothesis():
    idata = trace(theta=gamma3(uniforms(length=10_000)))
    plain = bc.hypothesis(idata, lambda p: p["theta"] <= 2)
    assert abs(plain.probability - 0.3233) < 4 * plain.mcse < 0.01
    assert (plain.accept, plain.expected_loss) == (False, plain.probability)
    wary = bc.hypothesis(idata, lambda p: p["theta"] <= 2, wrong_rejection=6, wrong_acceptance=2)
    assert (wary.accept, wary.expected_loss) == (True, 2 * (1 - plain.probability))
    even = bc.hypothesis(trace(z=np.arange(400).reshape(4, -1) % 2), "z")
    assert not even.accept
    assert "Monte Carlo error" in even.note


def test_two_states():
    state = np.random.default_rng(0).permutation(np.arange(4000) < 800).reshape(4, -1)
    losses = {"wait": lambda p: xr.where(p["state"], 10, 0), "act": lambda p: 1}
    result = bc.decide(trace(state=state), losses)
    assert (result.action, result.note) == ("act", "")
    assert result.evpi == pytest.approx(0.8)
    columns = ["expected_loss", "regret", "probability_best"]
    np.testing.assert_allclose(result.table[columns], [[2, 1, 0.8], [1, 0, 0.2]])


def test_perfect_information():
    losses = switching(lambda p: p["a"])
    result = bc.decide(NORMALS, losses)
    assert abs(result.evpi - PHI0) < 4 * result.evpi_mcse
    assert bc.value_of_information(NORMALS, losses, "a").value == result.evpi


@pytest.mark.parametrize(
    ("gain", "about", "truth"),
    [
        (lambda p: p.a, lambda p, rng: rng.normal(p.a), PHI0 / np.sqrt(2)),
        (lambda p: p.a, lambda p: [p.a + p.b, p.a + p.c], PHI0 * np.sqrt(2 / 3)),
        (lambda p: p.a, lambda p: p.a > 0, PHI0),
        (lambda p: p.a, lambda p: p.a**3, PHI0),
        (lambda p: p.a, ["b", "c"], 0),
        (lambda p: p.a, lambda p: 1, 0),
        (lambda p: p.a + 2 * p.b, "a", PHI0),
        (lambda p: p.a**2 - 1 + p.b, "a", 2 * PHI0 * np.exp(-0.5)),
        (lambda p: p.a * p.b + p.c, ["a", "b"], 1 / np.pi),
        (lambda p: 1e9 * p.a, lambda p: 1e-9 * (p.a + p.b), 1e9 * PHI0 / np.sqrt(2)),
    ],
)
def test_value_of_information(gain, about, truth):
    result = bc.value_of_information(NORMALS, switching(gain), about, random_seed=5)
    # With the actions tied, the value also moves with the error of their mean difference.
    tie = float(gain(NORMALS["posterior"]).std()) / np.sqrt(Z[..., 0].size)
    assert abs(result.value - truth) <= 4 * max(result.mcse, tie / 2)
    assert 0 <= result.value <= result.evpi


def test_error_of_the_value_is_calibrated():
    losses, rows = switching(lambda p: p["a"] - 0.3), []
    for seed in range(40):
        z = special.ndtri(uniforms("repeats", 2, seed=seed))
        result = bc.value_of_information(trace(a=z[..., 0], y=z.sum(axis=2)), losses, "y")
        rows.append({"estimate": result.value, "mcse": result.mcse})
    sd = np.sqrt(0.5)
    truth = sd * PHI0 * np.exp(-0.09) - 0.3 * special.ndtr(-0.3 / sd)
    assert_covers(pd.DataFrame(rows), truth, 0.95)


def test_many_useless_variables_are_worth_nothing():
    z = special.ndtri(uniforms("repeats", 41))
    idata = trace(a=z[..., 0], noise=z[..., 1:])
    assert bc.value_of_information(idata, switching(lambda p: p.a - 0.1), "noise").value < 0.005


def test_heavy_tails():
    idata = trace(x=cauchy(uniforms()))
    with pytest.warns(bc.SamplingWarning, match="No best action"):
        assert bc.decide(idata, switching(lambda p: p.x)).action is None
    with pytest.warns(bc.SamplingWarning, match="No best action"):
        assert np.isnan(bc.value_of_information(idata, switching(lambda p: p.x), "x").value)
    shared = bc.decide(idata, {"worse": lambda p: p.x + 1, "better": lambda p: p.x})
    assert shared.action == "better"
    assert shared.table["expected_loss"].isna().all()
    assert bc.decide(idata, {"risky": lambda p: abs(p.x), "safe": 1}).action == "safe"


def test_a_rare_catastrophe_is_not_a_heavy_tail():
    flood = np.arange(4000).reshape(4, -1) % 400 == 0
    idata = trace(flood=flood, upkeep=uniforms())
    result = bc.decide(idata, {"build": 5, "wait": lambda p: p.upkeep + 1000 * p.flood})
    assert (result.action, result.note) == ("wait", "")


def test_records_print_and_pickle():
    result = pickle.loads(pickle.dumps(bc.decide(NORMALS, {"<b>": 0, "other": lambda p: p.a + 1})))
    assert repr(result).splitlines()[:2] == ["Decision", "  action     <b>"]
    assert len(repr(result).splitlines()) < 12
    assert result._repr_html_().count("&lt;b&gt;") == 2

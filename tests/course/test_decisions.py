"""Examples 20, 26, 27 and 30."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeschoice as bc
from models.decisions import intrinsic_losses, posterior_modes, weighted_norm
from tests.support import STANDARD_ERRORS, assert_mean


def assert_estimate(table, expected):
    assert np.all(np.abs(table["estimate"] - expected) <= STANDARD_ERRORS * table["mcse"])


def test_example_20():
    assert intrinsic_losses.LOSSES["Hellinger"](0, 1) == pytest.approx(0.1175, abs=5e-5)
    idata = bc.sample(intrinsic_losses.normal_mean(), random_seed=20)
    for loss in intrinsic_losses.LOSSES.values():
        theta = bc.estimate(idata, "theta", loss)
        assert_estimate(theta, 20 / 11)
        psi = bc.estimate(idata, "psi", intrinsic_losses.in_terms_of_psi(loss))
        assert np.log(psi["estimate"].item()) == pytest.approx(theta["estimate"].item(), abs=1e-3)


@pytest.mark.parametrize(
    ("prior", "mode"), [("Jeffreys", 0.2778), ("uniform", 0.3), ("Haldane", 0.25)]
)
def test_example_26(prior, mode):
    model = posterior_modes.binomial(posterior_modes.PRIORS[prior])
    assert bc.map_estimate(model)["p"] == pytest.approx(mode, abs=5e-5)


def test_example_26_is_cut_at_one():
    with pytest.warns(UserWarning, match="unbounded"):
        assert bc.map_estimate(posterior_modes.binomial(0.5, x=10))["p"] == 1


@pytest.mark.parametrize(("x", "scale", "mode"), [(3, 1, 0), (-8, 1, 0), (3, 2, 2.732)])
def test_example_27_mode(x, scale, mode):
    found = bc.map_estimate(posterior_modes.cauchy_laplace(x, scale))["theta"]
    assert found == pytest.approx(mode, abs=5e-4)


def test_example_27_mean():
    idata = bc.sample(posterior_modes.cauchy_laplace(), random_seed=27)
    assert_mean(idata.posterior["theta"], 1.1607)


def test_example_30():
    idata = bc.sample(weighted_norm.normal_norm(), random_seed=30)
    assert_estimate(bc.estimate(idata, "eta", weighted_norm.weighted_loss()), 3.8945)
    assert_mean(idata.posterior["eta"], 4.75)
    assert_allclose(weighted_norm.unbiased_risk().risk, 2, rtol=1e-7)

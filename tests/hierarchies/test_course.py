"""The values that the course's Examples 42 to 47 must give."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayeschoice as bc
from models.hierarchies import conjugate_glm, intoxication_levels, rats
from models.hierarchies.exchangeable_means import exchangeable_means
from tests.hierarchies.oracles import reduced_log_likelihood
from tests.support import STANDARD_ERRORS, assert_mean, assert_passed


def posterior_of(model):
    return bc.sample(model, draws=5000, random_seed=1)["posterior"]


def test_six_rats_with_known_scales():
    posterior = posterior_of(rats.six_rats())
    for name, mean in zip(rats.POPULATIONS, [5.25, -2.9167, 0.5714, 1.9286], strict=True):
        assert_mean(posterior[f"mu_{name}"], mean)
    advantage = posterior["drug_effect"]
    assert_mean(advantage, 1.3571)
    assert_mean((advantage - 1.3571) ** 2, 0.6637**2)
    assert_mean(advantage > 0, 0.9796)


def test_the_likelihood_is_positive_where_the_placebo_scale_is_zero():
    def integrated(tau_placebo):
        """Over flat means: the height at their mode, times the volume of a Gaussian."""
        model, names = rats.six_rats(tau_placebo), [f"mu_{name}" for name in rats.POPULATIONS]
        scales = {"tau_theta": 1, "tau_delta": 0.5, "tau_placebo": tau_placebo, "tau_drug": 0.5}

        def at(means):
            given = dict(zip(names, means, strict=True))
            return reduced_log_likelihood(model, sigma=[0.5] * 3, **scales, **given)

        axes, origin = np.eye(4), at(np.zeros(4))
        ones = np.array([at(axis) for axis in axes])
        twos = np.array([[at(a + b) for a in axes] for b in axes])
        precision = ones + ones[:, None] - twos - origin
        slope = ones - origin + np.diag(precision) / 2
        return (
            origin
            + (slope @ np.linalg.solve(precision, slope) - np.linalg.slogdet(precision)[1]) / 2
        )

    assert np.exp(integrated(0) - integrated(0.5)) == pytest.approx(1.3450, abs=5e-5)
    table = bc.compare({"alike": rats.six_rats(0), "varied": rats.six_rats(0.5)}, random_seed=1)
    log_ratio = table.loc["alike", "log_evidence"] - table.loc["varied", "log_evidence"]
    assert abs(log_ratio - np.log(1.3450)) < STANDARD_ERRORS * np.hypot(*table["error"])


def test_one_level_with_a_free_scale():
    posterior = posterior_of(rats.one_level())
    assert_mean(posterior["mu"], 7.932)
    assert_mean(posterior["tau"], 6.575)
    assert_mean(posterior["theta"][..., 0], 11.400)


def test_the_printed_priors_are_refused():
    with pytest.raises(ValueError, match=r"improper.*A sampler would not notice"):
        rats.as_printed()


def test_the_questions_are_one_call_each():
    idata = bc.sample(rats.experiment(), random_seed=1)
    assert all(bc.hypothesis(idata, event).accept for event in rats.QUESTIONS.values())


def test_the_draws_obey_the_gibbs_conditionals():
    priors = {"mu_delta": pm.Flat.dist(), "tau_delta": pm.HalfFlat.dist()}
    posterior = posterior_of(rats.experiment(priors | {"sigma": bc.priors.reciprocal()}))
    mu, tau, delta = (posterior[name] for name in ("mu_delta", "tau_delta", "delta"))
    assert_mean(30 * (mu - delta.mean("rat")) ** 2 / tau**2, 1)
    # Under s^-a, SS / s^2 is chi-squared on G + a - 1 degrees of freedom.
    assert_mean(((delta - mu) ** 2).sum("rat") / tau**2, 29)
    control = bc.datasets.load("rats").query("phase == 'control'")
    errors = posterior["theta"].sel(rat=control["rat"].values) - control["y"].values
    assert_mean((errors**2).sum("rat") / posterior["sigma"][..., 0] ** 2, len(control))


def test_two_levels_are_found_in_order():
    idata = bc.sample(intoxication_levels.two_levels(), random_seed=1)
    assert_passed(idata)
    posterior = idata["posterior"]
    assert posterior.attrs["method"] == "importance"
    assert (posterior["mu_delta"].diff("level") > 0).all()
    for name, truth in {"mu_delta": [-7, -3], "weights": [1 / 3, 2 / 3]}.items():
        draws = posterior[name].values
        assert (abs(draws.mean(axis=(0, 1)) - truth) < 3 * draws.std(axis=(0, 1))).all()


def test_equal_levels_are_one_level():
    data = bc.datasets.load("rats")
    point = {f"{kind}_{name}": 0.7 for kind in ("mu", "tau") for name in rats.POPULATIONS}
    point["sigma"] = [1, 2, 3]
    levels = {"mu_delta": [0.7, 0.7], "tau_delta": [0.7, 0.7], "weights": [0.2, 0.8]}
    two = bc.rat_hierarchy(data, "y", intoxication_levels=2)
    one = reduced_log_likelihood(bc.rat_hierarchy(data, "y"), **point)
    assert reduced_log_likelihood(two, **point | levels) == pytest.approx(one, abs=1e-8)


def test_one_poisson_count():
    idata = bc.sample(conjugate_glm.one_count(), random_seed=1, log_likelihood=True)
    assert_mean(idata["posterior"]["theta"], 2.6)
    np.testing.assert_allclose(np.exp(idata["log_likelihood"]["y"]), 0.04252, atol=5e-6)


def test_a_huge_concentration_is_the_plain_glm():
    import statsmodels.api as sm

    data = conjugate_glm.simulated_counts()
    x = pd.DataFrame({"one": 1.0, "dose": data["dose"] - 2})
    glm = sm.GLM(data["y"], x, sm.families.Poisson()).fit()
    point = {"mu": np.exp(glm.params["one"]), "beta": [glm.params["dose"]], "concentration": 1e12}
    assert reduced_log_likelihood(conjugate_glm.regression(), **point) == pytest.approx(glm.llf)


@pytest.mark.parametrize(
    ("v", "expected"),
    [
        (2, [1.5, 2.1667, 3.5, 4.1667, 6.1667]),
        (pm.HalfFlat.dist(), [0.9981, 1.9613, 3.8879, 4.8511, 7.7410]),
    ],
)
def test_exchangeable_means(v, expected):
    assert_mean(posterior_of(exchangeable_means(v))["theta"], expected)


@pytest.mark.parametrize(("xi", "fewest"), [(None, 3), (pm.Flat.dist(), 4)])
def test_a_flat_variance_needs_enough_means(xi, fewest):
    assert isinstance(exchangeable_means(pm.HalfFlat.dist(), range(fewest), xi), pm.Model)
    with pytest.raises(ValueError, match="improper"):
        exchangeable_means(pm.HalfFlat.dist(), range(fewest - 1), xi)
    with pytest.raises(ValueError, match="improper"):
        exchangeable_means(bc.priors.reciprocal(), range(20), xi)

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayeschoice as bc
from bayeschoice.families.capture.gradient import PosteriorGradient
from bayeschoice.families.capture.ridges import Straightened
from bayeschoice.families.capture.score import Score
from bayeschoice.sampling.job import Job
from bayeschoice.sampling.progress import Progress
from models.capture.last_product import last_product
from tests.cases.capture import birds, mice
from tests.support import assert_mean, assert_passed, assert_same_distribution


def simulated(occasions, marked, phi, p):
    rng, first = np.random.default_rng(1), np.arange(marked * (occasions - 1)) // marked
    since = np.arange(occasions) - first[:, None]
    alive = (since > 0) & (since < rng.geometric(1 - phi, len(first))[:, None])
    seen = (since == 0) | (alive & (rng.random(since.shape) < p))
    return pd.DataFrame({"h": ["".join(row) for row in np.where(seen, "1", "0")]})


def by_time(data, **options):
    return bc.cormack_jolly_seber(data, "h", None, "~time", "~time", **options)


def with_dots_and_losses():
    data = pd.DataFrame({"h": ["1.11", "1010", "1100", "0111", "1.00"], "n": [4, 3, -2, 5, 9]})
    priors = {"phi": pm.Beta.dist(3, 2), "p": [pm.Uniform.dist(0.1, 0.8), 0.5, pm.Beta.dist(2, 2)]}
    return bc.cormack_jolly_seber(data, "h", "n", "~time", "~time", [2, 0.5, 3], priors=priors)


def with_sites(*formulas, **options):
    return bc.arnason_schwarz(
        birds().query("history != 'BAA'"), "history", "count", *formulas, **options
    )


@pytest.mark.parametrize(
    "build",
    [
        with_dots_and_losses,
        lambda: bc.cormack_jolly_seber(mice(), "history", None, "~since_marking", "~weight + age"),
        lambda: with_sites("~site * time", "~time * site", "~time", [1, 2]),
        lambda: with_sites(forbidden=[("B", "A")]),
    ],
)
def test_the_gradient_is_that_of_the_density(build):
    model, rng = build(), np.random.default_rng(1)
    job, family = Job(model, rng, Progress(False)), model.family
    view = Straightened(job.target, family._ridges, family._study.sites)
    of_target = PosteriorGradient(job, Score(family._study, family._releases))
    points = view.start(np.zeros(view.size)) + rng.normal(0, 0.2, (3, view.size))
    up, down = (view.log_density(points[:, None] + x * np.eye(view.size)) for x in (1e-5, -1e-5))
    found = view.gradient(points, of_target)
    np.testing.assert_allclose(found, (up - down) / 2e-5, atol=1e-4)


def test_a_ridge_has_its_exact_posterior():
    idata = bc.sample(last_product(), draws=4000, random_seed=1, method="hmc")
    assert_mean(idata["posterior"]["phi"], [0.5680, 0.6473])
    assert_mean(idata["posterior"]["phi_p"], 0.3906)


def test_known_fates_give_beta_posteriors_under_a_prior_and_a_potential():
    data = simulated(27, 6, 0.8, 1.0)
    seen = np.array([list(history) for history in data["h"]]) == "1"
    lived, died = ((seen[:, :-1] & fate).sum(axis=0) for fate in (seen[:, 1:], ~seen[:, 1:]))
    model = bc.cormack_jolly_seber(
        data, "h", None, "~time", priors={"phi": pm.Beta.dist(2, 0.7), "p": 1}
    )
    pm.Potential("one more death", pm.math.log(1 - model["phi"]).sum(), model=model)
    posterior = bc.sample(model, random_seed=1, method="hmc")["posterior"]
    a, b = 2 + lived, 1.7 + died
    assert_mean(posterior["phi"], a / (a + b))
    assert_mean((posterior["phi"] - a / (a + b)) ** 2, a * b / (a + b) ** 2 / (a + b + 1))


def test_the_two_samplers_agree_on_sparse_data():
    model = by_time(simulated(8, 15, 0.7, 0.3))
    first, second = (bc.sample(model, random_seed=1, method=x) for x in ("hmc", "importance"))
    for name in ("phi", "p", "phi_p"):
        assert_same_distribution(first["posterior"][name], second["posterior"][name])


@pytest.mark.parametrize(
    ("study", "method"), [((25, 20, 0.6, 0.3), "hmc"), ((25, 1000, 0.7, 0.7), "importance")]
)
def test_many_occasions_pass_without_nuts(study, method):
    idata = bc.sample(by_time(simulated(*study)), random_seed=1)
    assert_passed(idata)
    assert idata["posterior"].attrs["method"] == method


def test_any_size_of_trace_and_the_same_draws_for_a_seed():
    first, second = (
        bc.sample(last_product(), 1001, 5, random_seed=1, method="hmc")["posterior"] for _ in "ab"
    )
    assert first["phi"].shape == (5, 1001, 2)
    np.testing.assert_array_equal(first["phi"], second["phi"])


def test_separated_modes_are_left_to_the_other_samplers():
    data = pd.DataFrame({"h": ["11", "10"], "n": 5})
    humps = pm.Mixture.dist([0.5, 0.5], [pm.Beta.dist(60, 140), pm.Beta.dist(140, 60)])
    model = bc.cormack_jolly_seber(data, "h", "n", priors={"phi": humps, "p": 1})
    with pytest.raises(ValueError, match="cannot sample this model"):
        bc.sample(model, random_seed=1, method="hmc")
    assert_mean(bc.sample(model, random_seed=1)["posterior"]["phi"], 0.5)

import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp

import bayeschoice as bc
from bayeschoice.families.capture.abundance import IntegerLaw
from bayeschoice.graphs.tape import Tape
from bayeschoice.trace import read_tails
from models.capture.population_size import CATCHES, population_size
from tests.cases.capture import NIGHTS, mice
from tests.support import assert_mean

SIZES = np.arange(48, 200_000)


def log_marginal(kind, a=1, b=1):
    """Of CATCHES at each of SIZES, straight from the formulas."""
    n, ways = np.array([[20], [25], [18]]), gammaln(SIZES + 1) - gammaln(SIZES - 47)
    if kind == "M0":
        return ways + betaln(a + 63, b + 3 * SIZES - 63) - betaln(a, b)
    if kind == "Mt":
        return ways + (betaln(a + n, b + SIZES - n) - betaln(a, b)).sum(axis=0)
    if kind == "Mb":  # 20 and 40 animals bore marks at the second and third catches
        return (
            ways + betaln(a + 48, b + 3 * SIZES - 108) + betaln(a + 15, b + 45) - 2 * betaln(a, b)
        )
    return ways + (gammaln(n + 1) + gammaln(SIZES - n + 1) - gammaln(SIZES + 1)).sum(axis=0)


def mean_size(log_mass):
    return np.exp(log_mass - logsumexp(log_mass)) @ SIZES


def closed(data=CATCHES, kind="M0", **priors):
    return bc.closed_population(data, "history", "count", kind, priors=priors)


def sizes(model, **options):
    return bc.sample(model, random_seed=1, **options)["posterior"]["N"]


@pytest.mark.parametrize(
    ("kind", "mean", "median"), [("M0", 81.964, 79), ("Mt", 77.659, 76), ("Darroch", 84.807, 82)]
)
def test_three_catches(kind, mean, median):
    drawn = sizes(population_size(kind))
    assert drawn.dtype == np.int64
    assert_mean(drawn, mean)
    assert drawn.median() == median


def test_two_samples():
    model = closed(bc.capture.two_samples(22, 60, 11), "Mt")
    idata = bc.sample(model, random_seed=1)
    assert_mean(idata["posterior"]["N"], 120.87)
    assert np.quantile(idata["posterior"]["N"], [0.025, 0.5, 0.975]).tolist() == [88, 116, 179]
    law = model.family._law
    assert law.starts[(law.shares / law.widths).argmax()] == 109
    assert law.shares @ (law.starts + (law.widths - 1) / 2) == pytest.approx(120.87, abs=0.005)


def test_without_recaptures_there_is_a_median_and_no_mean():
    idata = bc.sample(
        closed(bc.capture.two_samples(20, 20, 0), "Mt", N=pm.Flat.dist()), random_seed=1
    )
    with pytest.warns(UserWarning):
        mean = bc.estimate(idata, "N").loc["N"]
    assert np.isnan(mean["estimate"]) and "absolute" in mean["note"]
    assert bc.estimate(idata, "N", loss="absolute").loc["N", "estimate"] == pytest.approx(
        654, abs=1
    )


@pytest.mark.parametrize("kind", ["M0", "Mt"])
def test_hares(kind, references, reference_data):
    expected = references["hare_closed"]["values"][kind]["posterior_N"]
    drawn = sizes(
        bc.closed_population(reference_data("hare"), [f"c{t}" for t in range(1, 7)], kind=kind)
    )
    assert_mean(drawn, expected["mean"])
    assert_mean((drawn - expected["mean"]) ** 2, expected["sd"] ** 2)
    quantiles = [expected[key] for key in ("q025", "q50", "q975")]
    assert np.quantile(drawn, [0.025, 0.5, 0.975]).tolist() == quantiles


@pytest.mark.parametrize("kind", ["M0", "Mt", "Mb", "Darroch"])
@pytest.mark.parametrize(
    ("prior", "log_prior"),
    [
        (lambda: pm.Poisson.dist(40), stats.poisson(40).logpmf),
        (lambda: pm.DiscreteUniform.dist(1, 90), stats.randint(1, 91).logpmf),
        (lambda: pm.DiscreteUniform.dist(50_000, 50_003), stats.randint(50_000, 50_004).logpmf),
        (lambda: pm.NegativeBinomial.dist(n=3, p=0.03), stats.nbinom(3, 0.03).logpmf),
    ],
)
def test_proper_priors_give_the_exact_posterior_and_evidence(kind, prior, log_prior):
    model, exact = closed(kind=kind, N=prior()), log_marginal(kind) + log_prior(SIZES)
    assert_mean(sizes(model), mean_size(exact))
    assert bc.evidence(model).log == pytest.approx(logsumexp(exact), abs=1e-6)


def test_kinds_are_compared_under_their_shared_prior():
    table = bc.compare({kind: closed(kind=kind) for kind in ("M0", "Mt")}, random_seed=1)
    m0, mt = (logsumexp(log_marginal(kind) - np.log(SIZES)) for kind in ("M0", "Mt"))
    found = table["log_evidence"]
    assert found["Mt"] - found["M0"] == pytest.approx(mt - m0, abs=1e-6)
    with pytest.raises(ValueError, match="catch sizes"):
        bc.compare({kind: closed(kind=kind) for kind in ("M0", "Darroch")})


@pytest.mark.parametrize("kind", ["M0", "Mt", "Mb"])
@pytest.mark.parametrize(
    ("prior", "log_prior"),
    [
        (bc.priors.reciprocal, lambda n: -np.log(n)),
        (lambda: pm.Poisson.dist(70), stats.poisson(70).logpmf),
    ],
)
def test_summing_n_out_serves_priors_that_are_not_conjugate(kind, prior, log_prior):
    beta = pm.Kumaraswamy.dist(6, 1)  # Beta(6, 1) under another name
    model = closed(kind=kind, N=prior(), **dict.fromkeys(["p", "c"][: 1 + (kind == "Mb")], beta))
    assert_mean(sizes(model), mean_size(log_marginal(kind, 6, 1) + log_prior(SIZES)))


def test_the_full_model_has_the_stated_likelihood():
    model = closed(kind="Mb")
    density = pm.logp(model["history"], model["observed_values"], warn_rvs=False)
    [found] = Tape([model[x] for x in "Npc"], [density])(*map(np.array, (70, 0.3, 0.2)))
    logs = np.log([0.3, 0.7, 0.2, 0.8]) @ [48, 102, 15, 45]
    assert found == pytest.approx(gammaln(71) - gammaln(23) + logs)


@pytest.mark.parametrize(
    ("kind", "recaptured", "priors", "moments"),
    [
        ("M0", 0, lambda: {}, 1),
        ("M0", 0, lambda: {"N": pm.HalfFlat.dist()}, 0),
        ("M0", 2, lambda: {"p": pm.Kumaraswamy.dist(0.5, 2)}, 2.5),
        ("Mt", 1, lambda: {"N": bc.priors.power(2)}, 4),
        ("Darroch", 0, lambda: {}, 0),
        ("Darroch", 2, lambda: {"N": pm.Flat.dist()}, 1),
        ("Mb", 9, lambda: {}, 1),
        ("Mb", 9, lambda: {"N": pm.Flat.dist()}, 0),
        ("Mb", 9, lambda: {"N": pm.Flat.dist(), "p": 0.3}, np.inf),
    ],
)
def test_propriety_and_moments(kind, recaptured, priors, moments):
    data = bc.capture.two_samples(20, 20, recaptured)
    if moments:
        assert read_tails(sizes(closed(data, kind, **priors()))).moments == pytest.approx(moments)
    else:
        with pytest.raises(ValueError, match="improper"):
            closed(data, kind, **priors())


def test_the_sum_over_n_holds_for_heavy_tails_and_for_narrow_peaks():
    heavy = IntegerLaw.of(lambda n: -2 * np.log(n), 1, 1)
    assert np.exp(heavy.log_total) == pytest.approx(np.pi**2 / 6, rel=1e-5)
    narrow = IntegerLaw.of(stats.norm(3.3e8, 5e3).logpdf, 1000, 1)
    assert narrow.log_total == pytest.approx(0, abs=1e-5)


def test_a_list_may_fix_some_probabilities():
    model = closed(kind="Mt", p=[0.25, pm.Beta.dist(1, 1), pm.Uniform.dist()])
    exact = log_marginal("Mt") - betaln(21, SIZES - 19) + SIZES * np.log(0.75) - np.log(SIZES)
    assert_mean(sizes(pickle.loads(pickle.dumps(model))), mean_size(exact))


def test_pointwise_terms_condition_on_being_seen():
    idata = bc.sample(closed(kind="Mb", p=0.3, c=0.2), random_seed=1, log_likelihood=True)
    chances = [0.3 * 0.64, 0.21 * 0.8, 0.147, 0.3 * 0.16, 0.3 * 0.16, 0.21 * 0.2]
    expected = np.repeat(np.log(chances) - np.log(1 - 0.343), CATCHES["count"])
    np.testing.assert_allclose(idata["log_likelihood"]["history"][0, 0], expected)


@pytest.mark.parametrize("kind", ["Mb", "Darroch"])
def test_replicates_have_the_expected_frequencies(kind):
    model = closed(kind=kind, N=pm.Poisson.dist(80))
    idata = bc.sample(model, random_seed=1)
    drawn = bc.predict(model, idata, random_seed=1)["predictions"]
    table = bc.capture.goodness_of_fit(model, idata, random_seed=2).table
    assert table["observed"].tolist() == [33, 15, 0]
    assert_mean(drawn["frequencies"], table["expected"].to_numpy())
    if kind == "Darroch":
        assert (drawn["history"].sum("catch").values == [20, 25, 18]).all()


def test_the_check_shows_heterogeneity_and_only_that():
    rng = np.random.default_rng(1)
    for chances, uneven in ((np.full(300, 0.3), False), (rng.beta(0.6, 1.4, 300), True)):
        caught = pd.DataFrame(rng.random((300, 6)) < chances[:, None])
        model = bc.closed_population(caught[caught.any(axis=1)], range(6))
        fit = bc.capture.goodness_of_fit(model, bc.sample(model, random_seed=1), random_seed=1)
        assert ("too low" in fit.note) == (fit.p_value < 0.05) == uneven


def test_refusals():
    with pytest.raises(ValueError, match="48 animals"):
        closed(N=pm.DiscreteUniform.dist(1, 40))
    with pytest.raises(ValueError, match="48 animals"):
        closed(N=30)
    with pytest.raises(ValueError, match="row 2: -8 is negative"):
        closed(CATCHES.replace({8: -8}))
    with pytest.raises(ValueError, match="Darroch"):
        bc.closed_population(mice(), NIGHTS, kind="Mh")

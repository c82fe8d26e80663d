import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayeschoice as bc
from tests.support import STANDARD_ERRORS


def same(x):
    return x


def assert_within_error(result, expected):
    gaps = np.abs(result.risk.to_numpy().ravel() - np.ravel(expected))
    assert np.all(gaps <= STANDARD_ERRORS * result.error.to_numpy().ravel())


@pytest.mark.parametrize(
    ("sampling", "theta", "variance", "method"),
    [
        (stats.poisson, 3.0, 3, "summation"),
        (stats.poisson, 1e6, 1e6, "summation"),
        (lambda m: stats.geom(1 / m), 500.0, 500 * 499, "summation"),
        (lambda m: stats.Binomial(n=10, p=m / 10), 3.0, 2.1, "summation"),
        (lambda m: {m - 0.5: 0.5, m + 0.5: 0.5}, 1.0, 0.25, "summation"),
        (lambda m: stats.rv_discrete(values=([-0.5, 0.5], [0.5, 0.5]))(m), 1, 0.25, "summation"),
        (lambda m: stats.norm(m, 1e-6), 0.0, 1e-12, "quadrature"),
        (lambda m: stats.norm(m, 1e6), 1e9, 1e12, "quadrature"),
        (lambda m: stats.Normal(mu=m, sigma=2), 1.0, 4, "quadrature"),
        (lambda m: stats.t(3, m), 1.0, 3, "quadrature"),
        (lambda m: stats.gamma(m), 0.05, 0.05, "quadrature"),
        (lambda m: stats.beta(0.1, 0.1), 0.5, 0.25 / 1.2, "quadrature"),
        (lambda m: stats.lognorm(2), np.exp(2), np.exp(4) * np.expm1(4), "quadrature"),
        (lambda m: stats.f(5, 10), 1.25, 2 * 100 * 13 / (5 * 64 * 6), "quadrature"),
    ],
)
def test_an_unbiased_rule_has_the_variance_as_its_exact_risk(sampling, theta, variance, method):
    result = bc.risk.curve(same, sampling, [theta])
    assert result.method == method
    assert result.risk.iloc[0, 0] == pytest.approx(variance, rel=1e-7)
    assert result.error.iloc[0, 0] < 1e-6 * variance


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("absolute", np.sqrt(2 / np.pi)),
        (bc.losses.Asymmetric(under=3, over=1), 4 / np.sqrt(2 * np.pi)),
        (bc.losses.ZeroOne(1.3), 2 * stats.norm.sf(1.3)),
        (bc.losses.ZeroOne(0.01), 2 * stats.norm.sf(0.01)),
        (bc.losses.Linex(10), np.expm1(50)),
        (bc.losses.Entropy("normal"), 0.5),
        (bc.losses.Hellinger("normal"), 1 - np.sqrt(0.8)),
        (lambda theta, d: (theta - d) ** 4, 3),
    ],
)
def test_every_kind_of_loss(loss, expected):
    assert_allclose(bc.risk.curve(same, stats.norm, [-1, 0.3], loss).risk, expected, rtol=1e-8)


def test_a_divergent_risk_is_infinite():
    for sampling, loss in (stats.cauchy, "absolute"), (lambda m: stats.t(2, m), "squared"):
        result = bc.risk.curve({"x": same, "fixed": 1}, sampling, [0.0], loss)
        assert result.risk.iloc[0].tolist() == [np.inf, pytest.approx(1)]
        assert "'x' is infinite" in result.note
        assert bc.risk.dominates(result, "fixed", "x")
    entropy = bc.losses.Entropy("bernoulli")
    result = bc.risk.curve(lambda x: x / 50, lambda p: stats.binom(50, p), [0.5], entropy)
    assert result.risk.iloc[0, 0] == np.inf


@pytest.mark.parametrize(
    ("rule", "sampling", "options"),
    [
        (lambda x: 1 / x, stats.norm, {}),
        (lambda x: 1 / np.sqrt(1 - x), lambda _: stats.uniform(), {}),
        (same, lambda _: stats.zipf(3.0), {}),
        (lambda x: x.mean(axis=1), stats.cauchy, {"n": 3, "random_seed": 1}),
    ],
)
def test_a_risk_that_does_not_settle_gets_no_number(rule, sampling, options):
    with pytest.warns(bc.SamplingWarning, match="cannot be estimated"):
        assert bc.risk.curve(rule, sampling, [1.0], **options).risk.isna().all(axis=None)


def test_simulation_shares_its_random_numbers():
    rules = {"mean": lambda x: x.mean(axis=1), "first": lambda x: x[:, 0]}
    result = bc.risk.curve(rules, lambda m: stats.norm(m, 2), [0, 5, 9], n=4, random_seed=1)
    assert_within_error(result, [[1, 4]] * 3)
    assert_allclose(result.risk, result.risk.iloc[[0, 0, 0]])
    assert_allclose(result.error["mean"], np.sqrt(2 / 100_000), rtol=0.05)
    again = bc.risk.curve(rules, lambda m: stats.norm(m, 2), [5], n=4, random_seed=1)
    assert again.risk.equals(result.risk.loc[[5]])
    assert pickle.loads(pickle.dumps(result)).risk.equals(result.risk)


@pytest.mark.parametrize(
    ("sampling", "states", "variances"),
    [
        (stats.gamma, [1, 4], [1, 4]),
        (lambda m: stats.expon(scale=m), [1, 4], [1, 16]),
        (stats.poisson, [[1, 2], [3, 4]], [3, 7]),
        (lambda m: stats.multivariate_normal(m, [[1, 0.5], [0.5, 2]]), [[1, 2]], [3]),
        (lambda m: stats.Normal(mu=m), [[1, 2]], [2]),
        (bc.risk.Simulator(lambda m, rng, size: rng.laplace(m, 1, size)), [3], [2]),
    ],
)
def test_simulated_families(sampling, states, variances):
    options = {"n": 2, "draws": 20_000, "random_seed": 2}
    result = bc.risk.curve(lambda x: x.mean(axis=1), sampling, states, **options)
    assert_within_error(result, np.array(variances) / 2)


def test_james_stein_curve_at_a_requested_error():
    norms = np.linspace(0, 10, 50)
    states = {norm: norm * np.eye(10)[0] for norm in norms}
    result = bc.risk.curve(bc.risk.james_stein, stats.norm, states, error=0.01, random_seed=3)
    assert result.error.max(axis=None) <= 0.01
    assert_within_error(result, bc.risk.james_stein_risk(10, norms**2))


@pytest.mark.parametrize(
    "loss",
    [
        bc.losses.Quadratic(np.diag([1, 3])),
        bc.losses.Joint(lambda t, d: (t - d) ** 2 @ [1, 3]),
        bc.losses.Joint(lambda t, d: (t[:, 0] - d[0]) ** 2 + 3 * (t[:, 1] - d[1]) ** 2),
    ],
)
def test_losses_over_a_whole_vector(loss):
    assert_within_error(
        bc.risk.curve(same, stats.norm, [[1, 2]], loss, draws=2000, random_seed=4), 4
    )


def test_dominance_uses_the_paired_error():
    rules = {
        "x": same,
        "stein": bc.risk.james_stein,
        "too much": lambda x: bc.risk.james_stein(x, 9),
    }
    states = np.outer([0, 3, 10], np.eye(5)[0])
    result = bc.risk.curve(rules, stats.norm, states, random_seed=5)
    verdict = bc.risk.dominates(result, "stein", "x")
    assert verdict
    assert verdict.table["error"].iloc[-1] < result.error["x"].iloc[-1] / 4
    for pair in ("x", "stein"), ("too much", "x"), ("x", "too much"), ("x", "x"):
        assert not bc.risk.dominates(result, *pair)
    with pytest.raises(ValueError, match="no rule 'stien'"):
        bc.risk.dominates(result, "stien", "x")


def test_coverage():
    def sampling(p):
        return stats.binom(20, p)

    def bound(level):
        return lambda x: stats.beta.ppf(level, x + 0.5, 20.5 - x)

    x = np.arange(21)
    exact = sampling(0.2).pmf(x) @ ((bound(0.025)(x) <= 0.2) & (bound(0.975)(x) >= 0.2))
    options = {"lower": bound(0.025), "upper": bound(0.975)}
    assert bc.risk.coverage(sampling, [0.2], **options).iloc[0, 0] == pytest.approx(exact)
    for shape, expected in (5, 0.95), (6, 0.9791):
        top = stats.gamma.ppf(0.95, shape)
        found = bc.risk.coverage(
            lambda rate: stats.gamma(5, scale=1 / rate), [0.1, 7], upper=lambda s, top=top: top / s
        )
        assert_allclose(found["coverage"], expected, atol=5e-5)
    box = bc.risk.coverage(stats.norm, [[0, 1]], upper=lambda x: x + 1, random_seed=1).iloc[0]
    assert abs(box["coverage"] - stats.norm.cdf(1) ** 2) < STANDARD_ERRORS * box["error"]


def test_bayes_risk_by_each_route():
    def binomial(p):
        return stats.binom(10, p)

    exact = bc.risk.bayes_risk(lambda x: (x + 1) / 12, binomial, stats.beta(1, 1))
    assert exact.loc["rule", "risk"] == pytest.approx(1 / 72, rel=1e-7)
    finite = bc.risk.bayes_risk(lambda x: x / 10, binomial, {0.1: 0.25, 0.5: 0.75})
    assert finite.loc["rule", "risk"] == pytest.approx(0.25 * 0.009 + 0.75 * 0.025)
    counted = bc.risk.bayes_risk(same, stats.poisson, stats.randint(1, 6))
    assert counted.loc["same", "risk"] == pytest.approx(3)
    heavy = bc.risk.bayes_risk({"x": same, "half": lambda x: x / 2}, stats.norm, stats.cauchy())
    assert heavy["risk"].tolist() == [pytest.approx(1), np.inf]
    prior = stats.norm(np.zeros(4))
    row = bc.risk.bayes_risk(lambda x: x / 2, stats.norm, prior, draws=25_000, random_seed=1).iloc[
        0
    ]
    assert abs(row["risk"] - 2) < STANDARD_ERRORS * row["error"] < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": lambda x: x.mean()}, r"returned shape \(\)"),
        ({"rules": lambda x: x[:, None]}, "returned shape"),
        ({"rules": lambda x: x - x.mean()}, "depends on the others"),
        ({"rules": lambda x: (1 - 1 / np.sum(x**2)) * x, "theta": [[0, 0, 0]]}, "the others"),
        ({"rules": lambda x: 1 if x > 0 else 0}, "np.where"),
        ({"rules": np.log}, "gives NaN"),
        ({"rules": [same, same]}, "dict by name"),
        ({"rules": {}}, "empty"),
        ({"loss": lambda t, d: np.sum((t - d) ** 2)}, "loss returned shape"),
        ({"loss": bc.losses.Entropy("normal_variance")}, "loss is NaN"),
        ({"sampling": stats.norm(0, 1)}, "function from theta"),
        ({"sampling": lambda t: t}, "SciPy distribution"),
        ({"sampling": lambda t: stats.binom(3, t + 1)}, "does not allow"),
        ({"sampling": lambda t: {0: 0.5, 1: 0.6}}, "sums to 1.1"),
        ({"sampling": bc.risk.Simulator(lambda t, rng, size: rng.normal(t))}, "simulator returned"),
        ({"theta": [np.nan]}, "finite numbers"),
        ({"theta": [[1, 2], [3]]}, "same shape"),
        ({"theta": pd.Series([], dtype=float)}, "finite numbers"),
        ({"n": 3, "method": "exact"}, "one number"),
        ({"method": "simulation", "error": 1e-6}, "larger error"),
    ],
)
def test_bad_input_names_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        bc.risk.curve(**{"rules": same, "sampling": stats.norm, "theta": [1.0], **options})


def test_states_are_always_named():
    grids = [[0, 1], {"low": 0}, np.zeros((1, 2)), pd.Series([0], pd.Index(["a"], name="case"))]
    tables = [bc.risk.curve(1.0, stats.norm, grid, draws=1000).risk for grid in grids]
    assert [table.index.name for table in tables] == ["theta", "state", "state", "case"]


@pytest.mark.parametrize(
    ("rules", "states", "options", "message"),
    [
        (1, 1, {"n": 200_000}, "sufficient statistic"),
        (20, 1, {"method": "simulation", "draws": 10**7}, "100,000,000 losses"),
        (5000, 100, {}, "fewer rules at a time"),
    ],
)
def test_limits(rules, states, options, message):
    with pytest.raises(ValueError, match=message):
        bc.risk.curve(dict.fromkeys(range(rules), 0), stats.norm, range(states), **options)


@pytest.mark.parametrize("mean", [1e11, 1e15])
def test_a_count_too_spread_out_to_sum_is_refused(mean):
    with pytest.raises(ValueError, match="too many to sum"):
        bc.risk.curve(lambda x: x, stats.poisson, [mean])

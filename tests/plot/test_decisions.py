import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import bayeschoice as bc
from tests.plot.reading import legend, line, shapes, trace


def even_draws(law, size=8000):
    """Evenly spaced quantiles, shuffled: draws with almost no Monte Carlo error."""
    return np.random.default_rng(1).permutation(law.ppf((np.arange(size) + 0.5) / size))


GAMMA = stats.gamma(3)


def test_a_posterior_shows_its_density_region_and_estimates():
    ax = bc.plot.posterior(trace(even_draws(GAMMA)), "x")
    x, y = ax.lines[0].get_data()
    assert y == pytest.approx(GAMMA.pdf(x), abs=0.01)
    [piece] = shapes(ax, "95% HPD")
    low, high = piece[:, 0].min(), piece[:, 0].max()
    assert GAMMA.cdf(high) - GAMMA.cdf(low) == pytest.approx(0.95, abs=0.001)
    assert GAMMA.pdf(low) == pytest.approx(GAMMA.pdf(high), rel=0.1)
    found = [line(ax, name)[0][0] for name in ("mean", "median", "mode")]
    assert found == pytest.approx([3, GAMMA.median(), 2], abs=0.05)


def test_a_region_in_two_pieces_is_shaded_in_two():
    half = even_draws(stats.norm)
    ax = bc.plot.posterior(trace(half + np.resize([-5, 5], half.size)), "x", [])
    ends = [(piece[:, 0].min(), piece[:, 0].max()) for piece in shapes(ax, "95% HPD")]
    assert np.ravel(ends) == pytest.approx([-6.96, -3.04, 3.04, 6.96], abs=0.15)


def test_a_count_is_drawn_as_probabilities():
    ax = bc.plot.posterior(trace(even_draws(stats.poisson(3))), "x", prob=0.6)
    every, shaded = ([bar.get_center()[0] for bar in bars] for bars in ax.containers)
    heights = [bar.get_height() for bar in ax.containers[0]]
    assert heights == pytest.approx(stats.poisson(3).pmf(np.rint(every)), abs=1e-3)
    assert shaded == pytest.approx([2, 3, 4])
    assert ax.get_ylabel() == "probability"


def test_a_wide_count_is_a_curve_of_probabilities():
    law = stats.nbinom(4, 0.01)
    x, y = bc.plot.posterior(trace(even_draws(law)), "x").lines[0].get_data()
    assert y == pytest.approx(law.pmf(x), abs=2e-4)


def test_an_atom_takes_its_mass_from_the_density():
    draws = even_draws(stats.norm(3)) * (np.arange(8000) % 4 > 0)
    ax = bc.plot.posterior(trace(draws), "x")
    assert "probability 0.25 at 0" in legend(ax)
    x, y = ax.lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(0.75, abs=0.02)


def test_a_pole_runs_out_of_the_frame():
    ax = bc.plot.posterior(trace(even_draws(stats.beta(0.5, 1))), "x")
    assert ax.get_ylim()[1] < 200 < ax.lines[0].get_ydata().max()


def test_a_second_posterior_leaves_room_for_the_first():
    ax = bc.plot.posterior(trace(even_draws(stats.norm(0, 0.1), 400)), "x", [])
    bc.plot.posterior(trace(even_draws(stats.norm, 400)), "x", [], ax=ax)
    assert ax.get_ylim()[1] > stats.norm(0, 0.1).pdf(0)


def test_a_rare_outcome_is_in_view():
    ax = bc.plot.posterior(trace(even_draws(stats.bernoulli(0.97))), "x")
    assert [bar.get_height() for bar in ax.containers[0]] == pytest.approx([0.03, 0.97])


def test_a_constant_is_one_bar():
    ax = bc.plot.posterior(trace(np.full(400, 2.5)), "x")
    assert [bar.get_height() for bar in ax.containers[0]] == [1]


def test_a_heavy_tail_gets_no_mean_and_does_not_stretch_the_axis():
    draws = trace(even_draws(stats.cauchy))
    with pytest.warns(bc.SamplingWarning):
        ax = bc.plot.posterior(draws, "x")
    assert "mean: no estimate" in legend(ax)
    assert np.abs(ax.get_xlim()).max() < 40
    with pytest.warns(bc.SamplingWarning), pytest.raises(ValueError, match="cannot be estimated"):
        bc.plot.expected_loss(draws, "x")


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e9)])
def test_the_legend_tells_estimates_apart_in_any_units(scale, shift):
    ax = bc.plot.posterior(trace(even_draws(GAMMA) * scale + shift), "x", ["squared", "absolute"])
    shown = [float(text.split(": ")[1].replace(",", "")) for text in legend(ax)[1:]]
    assert (np.array(shown) - shift) / scale == pytest.approx([3, GAMMA.median()], abs=0.05)


def test_expected_squared_loss_is_the_variance_plus_the_squared_bias():
    losses = {"squared": "squared", "upper": bc.losses.Asymmetric(3, 1)}
    ax = bc.plot.expected_loss(trace(even_draws(GAMMA)), "x", losses)
    d, y = line(ax, "squared")
    assert y == pytest.approx(3 + (d - 3) ** 2, rel=0.005)
    d, y = line(ax, "upper")
    assert d[y.argmin()] == pytest.approx(GAMMA.ppf(0.75), abs=0.02)


def test_zero_one_loss_of_a_count_is_shown_at_its_values():
    d, y = line(bc.plot.expected_loss(trace(even_draws(stats.poisson(2.5))), "x", "zero-one"), "z")
    assert y == pytest.approx(1 - stats.poisson(2.5).pmf(d), abs=1e-3)


def test_anonymous_losses_each_get_a_curve():
    losses = [lambda t, d: abs(t - d), lambda t, d: (t - d) ** 2]
    ax = bc.plot.expected_loss(trace(even_draws(GAMMA, 400)), "x", losses, decisions=[4, 1, 2])
    assert [line(ax, name)[0].tolist() for name in ("loss 1", "loss 2")] == [[1, 2, 4]] * 2


def test_given_axes_are_used_and_text_stays_text():
    ax, name = plt.subplots()[1], r"cost in $ \bad{ or $"
    draws = trace(even_draws(GAMMA, 400), name, warning="R-hat is 1.4")
    assert bc.plot.posterior(draws, name, {"_mine": "squared"}, ax=ax) is ax
    assert len(plt.get_fignums()) == 1
    assert "failed" in ax.get_title("right")
    assert "_mine" in legend(ax)[1]


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("posterior", {"what": "y"}, "Unknown variable 'y'"),
        ("posterior", {"what": lambda p: [p["x"], p["x"]]}, "2 were selected"),
        ("posterior", {"prob": 95}, "between 0 and 1"),
        ("posterior", {"ax": [1, 2]}, "one Matplotlib Axes"),
        ("posterior", {"losses": "mean"}, "Unknown loss"),
        ("expected_loss", {"losses": "zero-one"}, "tolerance"),
        ("expected_loss", {"decisions": [np.nan]}, "finite"),
    ],
)
def test_bad_input_is_named_and_opens_no_figure(function, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(bc.plot, function)(trace(even_draws(GAMMA, 400)), **{"what": "x", **options})
    assert plt.get_fignums() == []


def test_the_namespace_loads_no_matplotlib_and_a_decision_plot_no_pymc():
    program = """
import sys, bayeschoice as bc
dir(bc.plot)
assert not {"matplotlib", "scipy"} & set(sys.modules)
bc.plot.posterior, bc.plot.shrinkage, bc.plot.survival, bc.plot.risk
assert "pymc" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0

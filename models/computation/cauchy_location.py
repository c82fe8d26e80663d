"""Examples 33 and 35: a Cauchy location by quadrature, importance and defensive sampling.

Simpson's rule on four panels gives 1.718319 for the integral of exp(t) over [0, 1], which is
1.718282. Gauss-Hermite with n nodes is exact to degree 2n - 1, so three give E Z^4 = 3.

33. For x_i ~ Cauchy(theta, 1) the posterior has no closed form, but each summary is a ratio of two
integrals against the prior. For x = (-1, 0.5, 2) and theta ~ N(0, 4), the mean is 0.3984, the sd
0.9019 and the log marginal -6.6481.

35. Draw theta from the prior and weight it by the likelihood; the mean weight is the marginal,
exp(-6.6481). Under N(0, 4) a share 0.5874 of the draws is effective. Under N(10, 4), far from the
data, the share is 0.0009. bc.sample and bc.evidence fit their proposal to the posterior instead.

A defensive proposal mixes in a share r of the prior, which bounds the weights. If the other part is
the posterior itself, the proposal's density holds the unknown marginal m, which then solves
m = sum(L / D) / sum(1 / D) with D = r m + (1 - r) L.
"""

import numpy as np
import pymc as pm
from scipy import integrate, optimize, special, stats

import bayeschoice as bc

X, PRIOR_SD = np.array([-1, 0.5, 2]), 2.0


def cauchy_location(x=X, prior_mean=0.0):
    with pm.Model() as model:
        pm.Cauchy("x", pm.Normal("theta", prior_mean, PRIOR_SD), 1, observed=x)
    return model


def likelihood(theta, x=X):
    return stats.cauchy.pdf(x - theta[..., None]).prod(axis=-1)


def simpson(panels=4):
    t = np.linspace(0, 1, panels + 1)
    return integrate.simpson(np.exp(t), x=t)


def normal_mean(function, nodes, mean=0.0, sd=1.0):
    """E function(theta) for theta ~ N(mean, sd^2), by Gauss-Hermite."""
    t, weights = special.roots_hermite(nodes)
    return function(mean + np.sqrt(2) * sd * t) @ weights / np.sqrt(np.pi)


def posterior(nodes=400):
    """The mean, the sd and the log marginal."""
    mass, first, second = normal_mean(
        lambda theta: likelihood(theta) * theta ** np.arange(3)[:, None], nodes, sd=PRIOR_SD
    )
    return np.array([first / mass, np.sqrt(second / mass - (first / mass) ** 2), np.log(mass)])


def from_prior(rng, prior_mean=0.0, size=100_000):
    """Draws and their weights."""
    theta = rng.normal(prior_mean, PRIOR_SD, size)
    return theta, likelihood(theta)


def limiting_efficiency(prior_mean):
    """The limit of ESS / draws, (E L)^2 / E L^2."""
    first, second = normal_mean(lambda t: likelihood(t) ** [[1], [2]], 1000, prior_mean, PRIOR_SD)
    return first**2 / second


def defensive(posterior_draws, rng):
    """The marginal, from as many draws of the prior as of the posterior: r = 1/2."""
    theta = np.r_[posterior_draws, rng.normal(0, PRIOR_SD, len(posterior_draws))]
    heights = likelihood(theta)

    def update(marginal):
        return np.average(heights, weights=1 / (marginal + heights))

    return optimize.fixed_point(update, heights.mean(), method="iteration")


def main():
    print(f"Simpson: {simpson():.6f}; E Z^4 from three nodes: {normal_mean(lambda z: z**4, 3):.4f}")
    for nodes in 10, 40, 400:
        print(f"{nodes} nodes: mean, sd, log marginal = {posterior(nodes).round(4)}")
    print(bc.estimate(bc.sample(cauchy_location(), random_seed=1)))
    print(bc.evidence(cauchy_location(), random_seed=1))

    rng = np.random.default_rng(1)
    for prior_mean in 0, 10:
        theta, weights = from_prior(rng, prior_mean)
        fitted = bc.evidence(cauchy_location(prior_mean=prior_mean), "importance", rng)
        print(
            f"Prior N({prior_mean}, 4): mean {np.average(theta, weights=weights):.3f}, effective "
            f"share {weights.mean() ** 2 / (weights**2).mean():.4f} "
            f"(limit {limiting_efficiency(prior_mean):.4f}), log marginal "
            f"{np.log(weights.mean()):.3f} (bc.evidence: {fitted.log:.3f})"
        )
    draws = bc.sample(cauchy_location(), random_seed=rng).posterior["theta"].to_numpy().ravel()
    print(f"Defensive: log marginal {np.log(defensive(draws, rng)):.3f}")


if __name__ == "__main__":
    main()

"""Example 41: a slice sampler for the mixture of Example 34, with one level for each point.

Each observation gets a level, uniform below the mixture's density there. The parameters are then
drawn from the prior, restricted to the values that keep the density above every level. No
allocation appears, and the posterior means are those of the exact sum: 0.5474 for the first
weight, and (-0.5986, 2.8230) for mu.
"""

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, ndtri

import bayeschoice as bc

X = np.array([-1.5, -0.8, -0.2, 0.4, 2.1, 2.9, 3.6])
CENTRES, N0, NU, S2 = np.array([-1.0, 3.0]), 1, 4, 2


def mixture():
    prior = bc.priors.normal_inverse_gamma(CENTRES, N0, NU, S2)
    return bc.normal_mixture(pd.DataFrame({"x": X}), "x", k=2, priors={("mu", "sigma2"): prior})


def parameters(cube):
    """Weights, means and variances from a point of the unit cube, where the prior is uniform."""
    variances = S2 / 2 / gammaincinv(NU / 2, cube[..., 1:3])
    means = CENTRES + np.sqrt(variances / N0) * ndtri(cube[..., 3:])
    return np.stack([cube[..., 0], 1 - cube[..., 0]], axis=-1), means, variances


def densities(cube):
    weights, means, variances = (array[..., None] for array in parameters(cube))
    kernels = np.exp(-((X - means) ** 2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)
    return (weights * kernels).sum(axis=-2)


def slice_sample(chains=64, sweeps=400, warm_up=100, random_seed=None):
    """Weights, means and variances, each shaped (chain, draw, component)."""
    rng = np.random.default_rng(random_seed)
    cube, kept = rng.random((chains, 5)), []
    for _ in range(warm_up + sweeps):
        levels = rng.uniform(0, densities(cube))
        for axis in range(5):
            # Draw this coordinate from its prior, shrinking the range after each refusal.
            low, high, waiting = np.zeros(chains), np.ones(chains), np.arange(chains)
            while waiting.size:
                tried = cube[waiting]
                tried[:, axis] = rng.uniform(low[waiting], high[waiting])
                below = tried[:, axis] < cube[waiting, axis]
                low[waiting[below]], high[waiting[~below]] = tried[below, axis], tried[~below, axis]
                inside = (densities(tried) >= levels[waiting]).all(axis=1)
                cube[waiting[inside]] = tried[inside]
                waiting = waiting[~inside]
        kept.append(cube.copy())
    return parameters(np.stack(kept[warm_up:], axis=1))


def main():
    exact = bc.mixtures.exact_posterior(mixture()).means
    sampled = np.mean(slice_sample(random_seed=1), axis=(1, 2)).T
    print(pd.concat({"exact": exact, "slice": pd.DataFrame(sampled, columns=exact.columns)}))


if __name__ == "__main__":
    main()

"""Laplace against spike-and-slab, for one observation x = 2 from N(theta, 1).

Under a Laplace prior of rate 1 the mode is the soft threshold, 1, and the mean is 1.1611; theta = 0
has no posterior mass. Under an even mixture of 0 and N(0, 4), theta is not 0 with probability
0.6890; its mean is 1.1023 and its median 1.0634. The spike-and-slab lasso mixes two Laplace priors.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc


def _observed(x: float, prior: object) -> pm.Model:
    return bc.conjugate(pd.DataFrame({"x": [x]}), "x", "normal", sigma=1, priors={"theta": prior})


def lasso(x: float = 2.0, rate: float = 1.0) -> pm.Model:
    return _observed(x, bc.priors.laplace(rate=rate))


def spike_and_slab(x: float = 2.0, inclusion: float = 0.5, sd: float = 2.0) -> pm.Model:
    return _observed(x, bc.priors.spike_and_slab(pm.Normal.dist(0, sd), inclusion))


def spike_and_slab_lasso(x: float = 2.0, rates: tuple[float, float] = (10, 0.5)) -> pm.Model:
    return _observed(x, bc.priors.mixture([bc.priors.laplace(rate=rate) for rate in rates]))


def main() -> None:
    print(f"lasso mode: {bc.map_estimate(lasso())['theta']:.3f}")
    for build in (lasso, spike_and_slab_lasso):
        mean = bc.estimate(bc.sample(build(), random_seed=1), "theta").loc["theta", "estimate"]
        print(f"{build.__name__} mean: {mean:.2f}")
    posterior = bc.exact.posterior(spike_and_slab())
    print(posterior, f"median: {posterior.quantile(0.5):.4f}", sep="\n")


if __name__ == "__main__":
    main()

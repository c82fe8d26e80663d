"""Example 9: the squared norm of a normal mean, under the flat prior that is also Jeffreys'.

For x ~ N(theta, I) in p dimensions, |theta|^2 has a noncentral chi-square posterior with mean
|x|^2 + p. The unbiased estimate is |x|^2 - p, so the bias is 2 p. For p = 5 and |x|^2 = 9 the mean
is 14.
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayeschoice as bc


def squared_norm(x: tuple[float, ...] = (2, 2, 1, 0, 0)) -> pm.Model:
    data = pd.DataFrame([x]).add_prefix("x")
    priors = {"theta": bc.priors.jeffreys("normal")}
    model = bc.conjugate(data, list(data), "multivariate_normal", cov=np.eye(len(x)), priors=priors)
    with model:
        pm.Deterministic("eta", (model["theta"] ** 2).sum())
    return model


def main() -> None:
    print(bc.estimate(bc.sample(squared_norm(), random_seed=1), "eta"))


if __name__ == "__main__":
    main()

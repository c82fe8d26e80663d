"""Examples 31 and 32: an MA(1) has two sets of parameters, and a state-space form.

The course writes x[t] = e[t] - th e[t - 1], so its th is -theta. The pairs (th, sigma) and
(1 / th, |th| sigma) give one distribution, and `bc.ma` keeps the one with |th| < 1. In state-space
form x[t] is the first element of y[t], where y[t + 1] = [[0, 1], [0, 0]] y[t] + e[t + 1] (1, -th).
For the six values below, (0.5, 1), (2, 0.5) and that form all have log likelihood -7.3257. With the
misprint (1, +th) it is -6.4561.
"""

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import bayeschoice as bc

SERIES = pd.DataFrame({"x": [0.5, 1, 0.2, -0.4, 0.3, 0.9]})


def build(th: float, sigma: float) -> pm.Model:
    """The MA(1) with these parameters, through its invertible twin if |th| > 1."""
    if abs(th) > 1:
        th, sigma = 1 / th, abs(th) * sigma
    return bc.ma(SERIES, "x", q=1, priors={"mu": 0, "sigma": sigma, "ma_pacf": -th})


def log_likelihood(model: pm.Model) -> float:
    idata = bc.sample(model, draws=1, chains=1, log_likelihood=True)
    return float(idata["log_likelihood"]["x"].sum())


def state_space_log_likelihood(th: float, sigma: float) -> float:
    """From the covariance that the state equation implies, for any th."""
    shift, loading = np.eye(2, k=1), sigma * np.array([1, -th])
    lags = range(len(SERIES) + 1)
    responses = [(np.linalg.matrix_power(shift, lag) @ loading)[0] for lag in lags]
    shocks = sum(response * np.eye(len(lags), k=-lag) for lag, response in enumerate(responses))[1:]
    return float(stats.multivariate_normal(cov=shocks @ shocks.T).logpdf(SERIES["x"]))


def main() -> None:
    for th, sigma in ((0.5, 1), (2, 0.5), (-0.5, 1)):
        print(
            f"th = {th}, sigma = {sigma}: {log_likelihood(build(th, sigma)):.4f} by bc.ma, "
            f"{state_space_log_likelihood(th, sigma):.4f} from the state equation"
        )


if __name__ == "__main__":
    main()

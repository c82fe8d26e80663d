"""Stein's unbiased risk estimate (SURE): a rule's risk, judged from the data alone.

For x = (1, -2, 3, 0.5, -1.5) the James-Stein factor is 0.8182, and SURE is 4.4545, against 5 for x.

For x ~ N(theta, S) and theta ~ N(0, A), the posterior mean is x - S (S + A)^-1 x. With the matrices
below and the loss matrix Q, its SURE at x = (1, 2) is 4.1371, and its risk at theta = (1, 2), which
is the mean of SURE there, is 7.0114.
"""

import numpy as np
from scipy import stats

import bayeschoice as bc

X = np.array([1, -2, 3, 0.5, -1.5])
S, A = np.array([[1, 0.5], [0.5, 2]]), np.diag([2.0, 1.0])
LOSS = bc.losses.Quadratic(np.diag([1.0, 3.0]))


def posterior_mean(x):
    return x - x @ np.linalg.solve(S + A, S)


def problem():
    """The rule and the sampling model."""
    return posterior_mean, lambda theta: stats.multivariate_normal(theta, S)


def main():
    print(f"James-Stein: SURE {bc.risk.sure(bc.risk.james_stein, X):.4f}")
    print(f"Posterior mean: SURE {bc.risk.sure(posterior_mean, [1, 2], S, LOSS):.4f}")
    print(bc.risk.curve(*problem(), {"(1, 2)": [1, 2]}, LOSS, random_seed=1))


if __name__ == "__main__":
    main()

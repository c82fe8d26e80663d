"""Example 19: a generalised Bayes rule that is inadmissible.

For x ~ N_p(theta, I) and eta = |theta|^2 under squared loss, the flat prior gives |x|^2 + p. The
unbiased |x|^2 - p has risk 2p + 4 eta, and beats it by 4 p^2 everywhere: 26 against 126 for p = 5
and eta = 4.
"""

from scipy import stats

import bayeschoice as bc


def problem(p=5):
    """The rules, and the distribution of |x|^2."""
    rules = {"unbiased": lambda t: t - p, "flat prior": lambda t: t + p}
    return rules, lambda eta: stats.ncx2(p, eta)


def main():
    risks = bc.risk.curve(*problem(), [0, 4, 25])
    print(risks.risk, bc.risk.dominates(risks, "unbiased", "flat prior"), sep="\n")


if __name__ == "__main__":
    main()

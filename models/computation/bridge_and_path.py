"""Bridge and path sampling: the ratio of two normalising constants.

q1 = exp(-t^2 / 2) and q2 = exp(-(t - 1)^2 / 8) have constants in the ratio B12 = 0.5. Bridge
sampling links each to a proposal whose constant is known. Path sampling moves from one to the other
through q1^(1 - l) q2^l: the mean of log(q2 / q1), integrated over l, is log B21 = 0.6931.
"""

import numpy as np
import pymc as pm

import bayeschoice as bc


def log_ratio(t):
    return t**2 / 2 - (t - 1) ** 2 / 8


def on_path(position):
    """q1, normalised, as the prior, and (q2 / q1)^position as the likelihood."""
    with pm.Model() as model:
        slope = pm.Deterministic("slope", log_ratio(pm.Normal("t")))
        pm.Potential("tilt", pm.Data("position", float(position)) * slope)
    return model


def bridge(rng):
    """log B12 and its error."""
    first, second = (bc.evidence(on_path(end), "bridge", rng) for end in (0, 1))
    return first.log - second.log, np.hypot(first.error, second.error)


def path(rng, nodes=6):
    """log B21 and its error, with Gauss-Legendre positions in place of random ones."""
    points, weights = np.polynomial.legendre.leggauss(nodes)
    traces = (bc.sample(on_path((point + 1) / 2), random_seed=rng) for point in points)
    means, errors = np.array(
        [bc.estimate(x, "slope").loc["slope", ["estimate", "mcse"]] for x in traces], float
    ).T
    return weights @ means / 2, np.linalg.norm(weights * errors) / 2


def main():
    rng = np.random.default_rng(1)
    print("Bridge: log B12 = {:.3f} +- {:.3f}, exactly -0.693".format(*bridge(rng)))
    print("Path:   log B21 = {:.3f} +- {:.3f}, exactly 0.693".format(*path(rng)))


if __name__ == "__main__":
    main()

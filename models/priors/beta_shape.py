"""Example 7: a conjugate prior that has no name, for x ~ Beta(a, theta) with a known.

The prior is proportional to (Gamma(a + theta) / Gamma(theta))^lam (1 - x0)^theta. Data add n to
lam and multiply 1 - x0 by the product of the 1 - x, but the constant has to be computed. For
a = 2, lam = 1, x0 = 0.5 and data (0.2, 0.4), the posterior mean is 4.4742.
"""

import math

import pymc as pm
import pytensor.tensor as pt

import bayeschoice as bc


def beta_shape(
    x: tuple[float, ...] = (0.2, 0.4), a: float = 2, lam: float = 1, x0: float = 0.5
) -> pm.Model:
    with pm.Model() as model:
        theta = pm.HalfFlat("theta")
        ratio = pt.gammaln(a + theta) - pt.gammaln(theta)
        pm.Potential("prior", lam * ratio + theta * math.log1p(-x0))
        pm.Beta("x", a, theta, observed=x)
    return model


def main() -> None:
    print(bc.estimate(bc.sample(beta_shape(), random_seed=1), "theta"))


if __name__ == "__main__":
    main()

"""The conjugate families, the linearity of their posterior means, and prediction.

Each row of the table updates one prior by one observation. In an exponential family the prior is
worth k observations that average m, and the posterior mean of the mean parameter is
(k m + sum x) / (k + n). A prediction averages the sampling model over the posterior: under
Beta(4, 8), 2 successes in 5 trials have probability 0.2747.
"""

import pandas as pd
import pymc as pm

import bayeschoice as bc

#: The family, its known quantities, the prior and the observation.
ROWS = {
    "normal mean": ("normal", {"sigma": 2}, pm.Normal.dist(1, 3), 3),
    "Poisson rate": ("poisson", {}, pm.Gamma.dist(2, 1), 4),
    "gamma rate": ("gamma", {"shape": 3}, pm.Gamma.dist(2, 1), 2),
    "binomial": ("binomial", {"trials": 10}, pm.Beta.dist(2, 3), 3),
    "negative binomial": ("negative_binomial", {"successes": 4}, pm.Beta.dist(2, 3), 7),
    "normal precision": ("normal", {"mu": 0}, pm.Gamma.dist(2, 1), 2),
    "multinomial": ("multinomial", {}, pm.Dirichlet.dist([1, 1, 1]), {"a": 2, "b": 3, "c": 5}),
}


def table_row(name: str) -> pm.Model:
    family, known, prior, x = ROWS[name]
    row, y = (x, list(x)) if isinstance(x, dict) else ({"x": x}, "x")
    return bc.conjugate(pd.DataFrame([row]), y, family, priors={"theta": prior}, **known)


def pseudo_counts(counts: tuple[int, ...] = (3, 4, 5), k: float = 2, m: float = 1.5) -> pm.Model:
    priors = {"theta": pm.Gamma.dist(k * m, k)}
    return bc.conjugate(pd.DataFrame({"x": counts}), "x", "poisson", priors=priors)


def predictions() -> tuple[float, float]:
    """Two successes in five trials under Beta(4, 8); a count of two under Gamma(6, 2)."""
    binomial = bc.conjugate(pd.DataFrame({"x": [3]}), "x", "binomial", trials=10)
    return (
        bc.exact.predictive(binomial, pd.DataFrame({"x": [2], "trials": [5]})).item(),
        bc.exact.predictive(table_row("Poisson rate"), pd.DataFrame({"x": [2]})).item(),
    )


def main() -> None:
    for name in ROWS:
        posterior = bc.exact.posterior(table_row(name))
        means = posterior.summary["mean"].round(4).tolist()
        print(f"{name}: {bc.priors.text(posterior.distribution)}, mean {means}")
    print(bc.exact.posterior(pseudo_counts()).summary)
    print("predictions: {:.4f} and {:.4f}".format(*predictions()))


if __name__ == "__main__":
    main()

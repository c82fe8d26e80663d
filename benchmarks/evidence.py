"""Time ``bc.evidence`` against ``pm.sample_smc``, and enumeration against statsmodels.

Run ``python -m benchmarks.evidence``. Times are CPU seconds on one thread. The first call includes
preparing or compiling the model; the others are medians. The error is the standard deviation of
the log evidence over the runs, each run of SMC being one chain, by default of 2,000 particles.
SMC runs on the factory's own model, except for the autoregression, which it gets in plain PyTensor.
"""

import argparse
import logging
import os
import time
import warnings
from functools import partial

for _library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{_library}_NUM_THREADS", "1")

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
import pymc as pm  # noqa: E402

import bayeschoice as bc  # noqa: E402


def galaxy():
    data = bc.datasets.load("galaxies")[["velocity"]] / 1000
    priors = {"mu": pm.Normal.dist(20, 10), "sigma2": pm.InverseGamma.dist(3, 20)}
    return bc.normal_mixture(data, "velocity", k=3, priors=priors)


def autoregression():
    priors = {"mu": pm.Normal.dist(579, 5), "sigma": pm.HalfNormal.dist(3)}
    return bc.ar(bc.datasets.load("lake_huron"), "level", p=2, priors=priors)


def autoregression_by_hand():
    """The same priors and exact likelihood."""
    y = bc.datasets.load("lake_huron")["level"].to_numpy()
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 579, 5), pm.HalfNormal("sigma", 3)
        a, b = pm.Uniform("a", -1, 1), pm.Uniform("b", -1, 1)
        second = sigma / pm.math.sqrt(1 - b**2)
        pm.Normal("first", mu, second / pm.math.sqrt(1 - a**2), observed=y[0])
        pm.Normal("second", mu + a * (y[0] - mu), second, observed=y[1])
        mean = mu + a * (1 - b) * (y[1:-1] - mu) + b * (y[:-2] - mu)
        pm.Normal("rest", mean, sigma, observed=y[2:])
    return model


def schools():
    return bc.hierarchical_normal(bc.datasets.load("eight_schools"), "effect", se="se")


MODELS = {"galaxy": galaxy, "ar": autoregression, "schools": schools}
BY_HAND = {"ar": autoregression_by_hand}


def ours(model, seed):
    return bc.evidence(model, random_seed=seed, progressbar=False).log


def smc(particles, model, seed):
    trace = pm.sample_smc(
        particles,
        model=model,
        chains=1,
        cores=1,
        random_seed=seed,
        progressbar=False,
        compute_convergence_checks=False,
    )
    stages = np.array(trace["sample_stats"]["log_marginal_likelihood"].values.tolist(), float)
    return stages[np.isfinite(stages)][-1]


def clocked(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - start


def time_evidence(name, runs, particles):
    ratios = []
    theirs = partial(smc, particles), BY_HAND.get(name, MODELS[name])
    for method, build in (ours, MODELS[name]), theirs:
        results = [clocked(method, build(), seed) for seed in range(runs)]
        logs, (first, *later) = zip(*results, strict=True)
        ratios.append(np.array([first, np.median(later)]))
        print(
            f"| {name} | {'bayeschoice' if method is ours else 'pm.sample_smc'} | {first:.2f} | "
            f"{np.median(later):.3f} | {np.mean(logs):.3f} | {np.std(logs, ddof=1):.3f} |"
        )
    first, later = ratios[1] / ratios[0]
    print(f"| {name} | ratio | {first:.1f}x | {later:.1f}x | | |", flush=True)


def time_enumeration(rows=200, terms=20, fits=2000):
    import statsmodels.api as sm

    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, terms))
    y = x[:, :5].sum(axis=1) + 2 * rng.normal(size=rows)
    data, design = pd.DataFrame(x).add_prefix("x").assign(y=y), sm.add_constant(x)
    subsets = np.column_stack([np.ones(fits, bool), rng.random((fits, terms)) < 0.5])

    def fit_each():
        return [sm.OLS(y, design[:, subset]).fit().rsquared for subset in subsets]

    mine, theirs = (
        np.median([clocked(*call)[1] for _ in range(3)])
        for call in [(bc.select_variables, data, "y ~ ."), (fit_each,)]
    )
    print(
        f"\nOn {rows} simulated rows, select_variables weighs 2^{terms} regressions in "
        f"{mine:.2f} s, and statsmodels fits {fits:,} in {theirs:.2f} s."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=list(MODELS))
    parser.add_argument("--runs", type=int, default=8, help="at least 2")
    parser.add_argument("--particles", type=int, default=2000)
    options = parser.parse_args()
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="pymc|pytensor")
    for name in ("evidence", "normal_mixture", "ar", "hierarchical_normal"):
        getattr(bc, name)  # imports are not timed
    print("| model | method | first | repeat | log evidence | error |\n" + "| --- " * 6 + "|")
    for name in options.models:
        time_evidence(name, options.runs, options.particles)
    time_enumeration()


if __name__ == "__main__":
    main()

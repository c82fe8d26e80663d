"""Time every public call on a small and a large simulated input.

Run ``python -m benchmarks.calls [--times 10] [--seed N] [NAME ...]``. Times are CPU seconds on one
thread, in a process that has already made the same call on other small data. ``--memory`` adds the
most that the large call allocates. ``--times 10`` makes the large input ten times larger.
"""

import argparse
import os
import re
import tempfile
import time
import tracemalloc
from functools import cache
from pathlib import Path

for _library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{_library}_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "agg")

import matplotlib.pyplot as plt  # noqa: E402
import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
import pymc as pm  # noqa: E402
from scipy.signal import lfilter  # noqa: E402

import bayeschoice as bc  # noqa: E402

SMALL, LARGE = 300, 30_000


@cache
def table(rows, seed):
    """Columns for every factory. There are 20 rows a group, and 12 a rat."""
    rng, row = np.random.default_rng(seed), np.arange(rows)
    group, rat, x = row // 20, row // 12, rng.normal(size=(rows, 3))
    effect = rng.normal(0, 0.5, rows)
    steps = rng.normal([5, -3, 1], 0.8, (rows, 3)).cumsum(axis=1)
    component = rng.choice(3, rows, p=[0.2, 0.3, 0.5])
    seen = rng.random((rows, 5)) < 0.45
    seen[~seen.any(axis=1), rng.integers(5, size=(~seen.any(axis=1)).sum())] = True
    alive = (rng.random((rows, 6)) < 0.75).cumprod(axis=1) * (rng.random((rows, 6)) < 0.6)
    alive[:, 0] = 1
    sites = (rng.random((rows, 6)) < 0.3).cumsum(axis=1) % 2 + 1
    return pd.DataFrame(
        {
            "series": 3 + lfilter([1, 0.4], [1, -0.7, 0.2], rng.normal(size=rows)),
            "mixed": rng.normal(np.array([-4, 0, 5])[component], 1 + component / 4),
            "y": 2 + effect[group] + x @ [1, 0.3, 0] + rng.normal(size=rows),
            "events": rng.binomial(30, 1 / (1 + np.exp(1 - effect[group]))),
            "level": steps[rat, row % 3] + rng.normal(0, 0.5, rows),
            "phase": np.array(["control", "intoxication", "treatment"])[row % 3],
            "closed": list(map("".join, seen.astype(int).astype(str))),
            "open": list(map("".join, alive.astype(str))),
            "sites": list(map("".join, (alive * sites).astype(str))),
        }
    ).assign(group=group, rat=rat, treated=rat % 2, trials=30, x1=x[:, 0], x2=x[:, 1], x3=x[:, 2])


def scale():
    return {"sigma": pm.HalfCauchy.dist(2)}


def probability():
    return {"p": pm.Beta.dist(2, 3)}


def concentration():
    return {"concentration": pm.Gamma.dist(2, 0.05)}


#: Each factory's arguments after the table, and a prior of the user's own.
FACTORIES = {
    "normal_mixture": (("mixed", 3), lambda: {"mu": pm.StudentT.dist(4, mu=0, sigma=10)}),
    "hierarchical_normal": (("y", "group"), scale),
    "hierarchical_binomial": (("events", "trials", "group"), concentration),
    "hierarchical_poisson": (("events", "trials", "group"), concentration),
    "rat_hierarchy": (("level",), scale),
    "ar": (("series", 3), scale),
    "ma": (("series", 2), scale),
    "arma": (("series", 2, 1), scale),
    "closed_population": (("closed",), probability),
    "cormack_jolly_seber": (("open",), probability),
    "arnason_schwarz": (("sites",), probability),
    "conjugate": (("events", "poisson"), lambda: {"theta": pm.LogNormal.dist(2, 1)}),
    "linear_regression": (("y ~ x1 + x2 + x3",), scale),
}


def build(factory, data, **options):
    return getattr(bc, factory)(data, *FACTORIES[factory][0], **options)


def fit(model, **options):
    return bc.sample(model, random_seed=1, progressbar=False, **options)


def on_data(call):
    return lambda data: lambda: call(data)


def on_fit(factory, call):
    def prepare(data):
        model = build(factory, data)
        idata = fit(model)
        return lambda: call(model, idata)

    return prepare


def on_effects(call):
    return on_fit("hierarchical_normal", lambda _, idata: call(idata))


def save(idata):
    with tempfile.TemporaryDirectory() as folder:
        idata.to_netcdf(Path(folder, "trace.nc"))


def drawn(axes):
    axes.figure.canvas.draw()
    plt.close(axes.figure)


def factory_calls(name):
    priors = FACTORIES[name][1]
    evidence = {"closed_population": lambda: {"N": pm.DiscreteUniform.dist(1, 10**6)}}.get(
        name, dict
    )
    calls = {
        name: on_data(lambda d: fit(build(name, d))),
        f"{name}, own prior": on_data(lambda d: fit(build(name, d, priors=priors()))),
        f"{name}, log likelihood": on_data(
            lambda d: fit(build(name, d), draws=100, log_likelihood=True)
        ),
        f"{name}, predict": on_fit(name, lambda m, i: bc.predict(m, i.isel(draw=slice(100)))),
    }
    if name == "arma":
        calls["forecast"] = on_fit(name, lambda m, i: bc.forecast(m, i, 50))
    if name in ("ar", "ma", "arma"):  # predict fills gaps, and this series has none
        del calls[f"{name}, predict"]
    if name != "linear_regression":  # its default prior is improper
        calls[f"{name}, evidence"] = on_data(
            lambda d: bc.evidence(build(name, d, priors=evidence()), random_seed=1)
        )
    return calls


LOSSES = {
    "squared": "squared",
    "absolute": "absolute",
    "zero-one": "zero-one",
    "LINEX": bc.losses.Linex(0.5),
    "own loss": lambda theta, d: np.abs(theta - d) ** 1.5,
}
ACTIONS = {"stay": lambda p: 0 * p["mu"], "go": lambda p: 2 - p["mu"]}
CALLS = {
    **{label: call for name in FACTORIES for label, call in factory_calls(name).items()},
    **{
        f"estimate, {label}": on_effects(lambda i, loss=loss: bc.estimate(i, "theta", loss))
        for label, loss in LOSSES.items()
    },
    "hpd": on_effects(lambda i: bc.hpd(i, "theta")),
    "decide": on_effects(lambda i: bc.decide(i, ACTIONS)),
    "value_of_information": on_effects(lambda i: bc.value_of_information(i, ACTIONS, "tau")),
    "to_netcdf": on_effects(save),
    "plot.posterior": on_effects(lambda i: drawn(bc.plot.posterior(i, "tau"))),
    "plot.shrinkage": on_effects(lambda i: drawn(bc.plot.shrinkage(i))),
    "plot.mixture": on_fit("normal_mixture", lambda _, i: drawn(bc.plot.mixture(i))),
    "plot.forecast": on_fit("ar", lambda m, i: drawn(bc.plot.forecast(m, bc.forecast(m, i, 20)))),
    "cluster": on_fit("normal_mixture", bc.cluster),
    "map_estimate": on_data(lambda d: bc.map_estimate(build("arma", d))),
    "compare": on_data(lambda d: bc.compare({p: bc.ar(d, "series", p) for p in (1, 2, 3)})),
    "select_variables": on_data(lambda d: bc.select_variables(d, "y ~ x1 * x2 * x3")),
    "shrink": on_data(lambda d: bc.shrink(d, "y", 1.0)),
}


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only calls that match one of these patterns")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--memory", action="store_true", help="run the large call again, traced")
    options = parser.parse_args()
    large = LARGE * options.times
    print(f"| Call | {SMALL} rows, s | {large:,} rows, s |{' MB |' * options.memory}")
    print("|---|--:|--:|" + "--:|" * options.memory)
    for label, prepare in CALLS.items():
        if options.names and not any(re.search(name, label) for name in options.names):
            continue
        prepare(table(SMALL, options.seed + 1))()
        small, call = (
            seconds(prepare(table(SMALL, options.seed))),
            prepare(table(large, options.seed)),
        )
        row = f"| {label} | {small:.3f} | {seconds(call):.3f} |"
        print(row + (f" {megabytes(call):,.0f} |" if options.memory else ""), flush=True)


if __name__ == "__main__":
    main()

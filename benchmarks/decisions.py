"""Time `bc.estimate` beside ArviZ computing the same estimate and its Monte Carlo error.

Run ``python -m benchmarks.decisions``. Times are CPU seconds on one thread; memory is the most
that `bc.estimate` allocates, as a share of the trace.
"""

import argparse
import time
import tracemalloc

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from scipy import signal
from threadpoolctl import threadpool_limits

import bayeschoice as bc

SAMPLES = ("chain", "draw")


def simulated_trace(variables, correlation):
    """Four chains of 1,000 standard normal draws, each an autoregression."""
    noise = np.random.default_rng(0).normal(size=(4, 1000, variables))
    draws = signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise, axis=1)
    return az.from_dict({"posterior": {"theta": draws}})


def arviz_mean(theta):
    return theta.mean(SAMPLES), az.mcse(theta, method="mean")


def arviz_quantile(level):
    return lambda theta: (
        theta.quantile(level, SAMPLES),
        az.mcse(theta, method="quantile", prob=level),
    )


def arviz_linex(theta):
    mean, error = arviz_mean(np.exp(-theta))
    return -np.log(mean), error / mean


CASES = {
    "squared": ("squared", arviz_mean),
    "absolute": ("absolute", arviz_quantile(0.5)),
    "Asymmetric(3, 1)": (bc.losses.Asymmetric(3, 1), arviz_quantile(0.75)),
    "Linex(1)": (bc.losses.Linex(1), arviz_linex),
}


def timed(function, *args):
    start = time.process_time()
    result = function(*args)
    return result, time.process_time() - start


def measure(idata: xr.DataTree, loss, peer):
    theta = idata["posterior"]["theta"]
    ours, our_time = timed(bc.estimate, idata, "theta", loss)
    (estimate, mcse), peer_time = timed(peer, theta)
    np.testing.assert_allclose(ours["estimate"], estimate, atol=1e-10)
    tracemalloc.start()
    bc.estimate(idata, "theta", loss)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "bayeschoice": our_time,
        "ArviZ": peer_time,
        "speed-up": peer_time / our_time,
        "memory / trace": peak / theta.nbytes,
        "mcse / ArviZ's": np.median(ours["mcse"] / mcse.to_numpy()),
    }


def measure_densities(idata: xr.DataTree):
    """Milliseconds a variable. By default ArviZ fits no density, and its mode has no error."""
    theta = idata["posterior"]["theta"][..., :500]
    calls = {
        "bc.hpd": lambda: bc.hpd(theta, "theta"),
        "az.hdi, multimodal": lambda: az.hdi(theta, prob=0.95, method="multimodal"),
        "az.hdi, one interval": lambda: az.hdi(theta, prob=0.95),
        "bc.estimate, zero-one": lambda: bc.estimate(theta, "theta", "zero-one"),
        "az.mode": lambda: az.mode(theta, round_to="none"),
    }
    return pd.Series({name: 1000 * timed(call)[1] / theta.shape[2] for name, call in calls.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, default=10_000)
    parser.add_argument("--correlation", type=float, default=0.3, help="of successive draws")
    options = parser.parse_args()
    idata = simulated_trace(options.variables, options.correlation)
    with threadpool_limits(1):
        rows = {name: measure(idata, *case) for name, case in CASES.items()}
        densities = measure_densities(idata)
    print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string())
    print("\nms a variable", densities.round(2).to_string(), sep="\n")


if __name__ == "__main__":
    main()

"""Time ``bc.sample_by`` on simulated AR(2) series: ``python -m benchmarks.many [--series N]``.

Times are wall seconds, with one thread in each process. The workers' start-up is timed apart.
"""

import argparse
import hashlib
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor

for _library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{_library}_NUM_THREADS", "1")

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from scipy.signal import lfilter  # noqa: E402

import bayeschoice as bc  # noqa: E402

LENGTH = 200


def digest(model, trace):
    return hashlib.sha256(trace["posterior"]["rho"].values.tobytes()).hexdigest()


def timed(data, executor=None):
    options = {"reduce": digest, "sample_options": {"progressbar": False}}
    start = time.perf_counter()
    fits = bc.sample_by(bc.ar, data, "store", executor, random_seed=1, y="y", p=2, **options)
    return time.perf_counter() - start, fits


def single_fit(rows):
    start = time.perf_counter()
    bc.sample(bc.ar(rows, "y", p=2), random_seed=1)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1000)
    count = parser.parse_args().series
    noise = np.random.default_rng(1).normal(size=(count, LENGTH + 100))
    series = lfilter([1], [1, -0.5, 0.3], noise)[:, 100:]
    data = pd.DataFrame({"store": np.arange(count).repeat(LENGTH), "y": series.ravel()})
    few = data[data["store"] < 50]
    timed(few)
    single = np.mean([single_fit(rows) for _, rows in few.groupby("store")])
    alone, expected = timed(data)
    print(f"a single repeat fit: {single:.4f} s")
    print(f"in this process: {alone:.1f} s, or {alone / count:.4f} s a series")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        start_up = timed(few, pool)[0]
        seconds, fits = timed(data, pool)
    print(f"two processes: {seconds:.1f} s, {alone / seconds:.2f} times faster")
    print(f"their start-up, with 50 fits: {start_up:.1f} s; same draws: {fits == expected}")


if __name__ == "__main__":
    main()

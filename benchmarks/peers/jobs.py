"""What each peer runs, for how long, and on which arrays."""

import numpy as np

from ..workloads import PHASES, SIZES

PEERS = {
    "pymc": tuple(SIZES),
    "stan": ("mixture", "rats", "ar", "ma", "cjs"),
    "jags": ("mixture", "rats", "ar", "cjs"),
    "bayesm": ("mixture",),
    "stan-expert": ("rats", "ar"),
}
IN_R = ("jags", "bayesm")
# Chains, warm-up and draws a chain: the usual ones, then shorter runs for large data.
USUAL = {
    "pymc": (4, 400, 1000),
    "stan": (4, 1000, 1000),
    "jags": (4, 1000, 5000),
    "bayesm": (4, 1000, 5000),
    "stan-expert": (4, 1000, 1000),
}
SHORT = {
    ("mixture", "pymc"): (4, 400, 400),
    ("mixture", "stan"): (2, 300, 200),
    ("mixture", "jags"): (2, 100, 400),
    ("mixture", "bayesm"): (4, 1000, 3000),
    ("rats", "stan"): (2, 400, 400),
    ("rats", "jags"): (2, 200, 1500),
    ("rats", "stan-expert"): (4, 1000, 400),
    ("ar", "jags"): (2, 100, 600),
    ("ma", "pymc"): (2, 400, 400),
}


def inputs(workload, df):
    """The arrays that the peer programs read. Not timed."""
    if workload == "cjs":
        m = np.zeros((6, 7), dtype=int)
        for history, count in df["history"].value_counts().items():
            seen = [t for t, digit in enumerate(history) if digit == "1"]
            for release, recapture in zip(seen, [*seen[1:], 7], strict=True):
                if release < 6:
                    m[release, recapture - 1] += count
        return {"m": m, "released": m.sum(axis=1)}
    y = df["y"].to_numpy()
    if workload == "rats":
        arm = 3 + df.groupby("rat")["treated"].first().to_numpy()
        y = np.stack([y[df["phase"] == phase].reshape(-1, 4).T for phase in PHASES])
        return {"n": len(arm), "y": y, "arm": arm}
    if workload == "ar":
        lags = np.column_stack([y[5 - k : -k] for k in range(1, 6)])
        return {"n": len(lags), "y": y[5:], "lags": lags}
    if workload == "hierarchy":
        return {"y": y, "group": df["group"].to_numpy()}
    if workload == "mixture":
        return {"n": len(y), "y": y, "start": np.quantile(y, [1 / 6, 1 / 2, 5 / 6])}
    return {"n": len(y), "y": y}

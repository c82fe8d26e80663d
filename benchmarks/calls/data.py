"""One simulated table that serves every call."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter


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

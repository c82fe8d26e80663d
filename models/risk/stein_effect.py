"""Examples 13 and 23, and the James-Stein rule: x ~ N_p(theta, I) under squared loss.

The estimate x has risk p. It is admissible for p <= 2 (Example 23), but for p >= 3 the rule
(1 - c / |x|^2) x beats it whenever 0 < c < 2 (p - 2), and the positive part of that rule does
better still. With p = 10 and c = 8 their risks are 2 and 1.2577 at theta = 0, and 7.9640 and 7.9626
at |theta|^2 = 25.

13. The positive-part rule with c = 2p - 1 shrinks too far to be minimax. With p = 10 its risk is
0.0258 at theta = 0, but rises to 11.43 near |theta|^2 = 28.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import bayeschoice as bc


def variants(p):
    return {
        "James-Stein": {"constant": p - 2, "positive": False},
        "positive part": {"constant": p - 2, "positive": True},
        "Example 13": {"constant": 2 * p - 1, "positive": True},
    }


def problem(p=10, squared_norms=(0, 25, 100)):
    """The arguments of bc.risk.curve. Risk depends on theta only through its norm."""
    rules = {name: partial(bc.risk.james_stein, **how) for name, how in variants(p).items()}
    states = {norm: np.sqrt(norm) * np.eye(p)[0] for norm in squared_norms}
    return {"rules": {"x": lambda x: x, **rules}, "sampling": stats.norm, "theta": states}


def exact_risks(p=10, squared_norms=(0, 25, 100)):
    risk = partial(bc.risk.james_stein_risk, p, squared_norms)
    return pd.DataFrame({name: risk(**how) for name, how in variants(p).items()}, squared_norms)


def main():
    print("Exact risk by |theta|^2", exact_risks().round(4), sep="\n")
    simulated = bc.risk.curve(**problem(), error=0.01, random_seed=1)
    print("Simulated", simulated.risk.round(2), sep="\n")
    for name in variants(10):
        print(f"{name} dominates x: {bc.risk.dominates(simulated, name, 'x').dominates}")


if __name__ == "__main__":
    main()

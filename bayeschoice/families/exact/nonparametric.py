"""The posterior of a mean under a Dirichlet process, and the Bayesian bootstrap."""

import math
from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import Variable

from bayeschoice.data import columns
from bayeschoice.graphs.tape import Tape
from bayeschoice.priors import inspection
from bayeschoice.priors.arguments import real_number
from bayeschoice.priors.variables import check_parameters
from bayeschoice.trace import LIGHT, Tails, record_tails, sign_records

#: Random weights in all: a few minutes' work.
MOST_WEIGHTS = 10**10
#: The expected log of the stick that is left for the last atom: it is below the rounding error.
_LEFT_OVER = -37
_AT_ONCE = 2**18


def dirichlet_process(
    data: pd.DataFrame,
    y: Hashable,
    concentration: float = 0.0,
    base: Variable | None = None,
    *,
    draws: int = 1000,
    chains: int = 4,
    random_seed: int | np.random.Generator | None = None,
) -> xr.DataTree:
    """Independent draws of the mean ``theta`` of an unknown distribution P.

    ::

        P    ~ DirichletProcess(concentration, base)
        y[i] ~ P

    At the default concentration of 0 this is the Bayesian bootstrap, which needs no base.

    Parameters
    ----------
    concentration
        The number of observations that the base is worth.
    base
        The prior guess at P, an unnamed PyMC distribution.

    Returns
    -------
    DataTree
        A trace, for ``estimate``, ``hpd`` and the other decision functions.

    Examples
    --------
    >>> import bayeschoice as bc, pandas as pd
    >>> idata = bc.exact.dirichlet_process(pd.DataFrame({"x": [1, 2, 4, 5, 8]}), "x")
    >>> idata.posterior["theta"].shape
    (4, 1000)
    """
    values, counts = np.unique(columns.numbers(columns.as_frame(data), y), return_counts=True)
    draws = columns.whole_number(draws, "draws", least=1, most=10**7)
    chains = columns.whole_number(chains, "chains", least=1, most=1000)
    concentration = real_number(concentration, "concentration")
    if concentration < 0 or (concentration > 0) != (base is not None):
        raise ValueError(
            "Give a positive concentration together with a base, or neither for the Bayesian "
            "bootstrap."
        )
    sticks = math.ceil(-_LEFT_OVER * concentration) + 30 if concentration else 0
    if (work := chains * draws * (len(values) + sticks)) > MOST_WEIGHTS:
        raise ValueError(
            f"That needs {work:.1e} random weights, over the limit of {MOST_WEIGHTS:.0e}: round "
            f"{y!r} to fewer distinct values, or lower draws or the concentration."
        )
    step = min(max(1, _AT_ONCE // (len(values) + sticks)), chains * draws)
    atoms = None if base is None else _atoms(base, (step, sticks))
    rng, centre, means = np.random.default_rng(random_seed), np.median(values), []
    for _ in range(0, chains * draws, step):
        weights = rng.standard_gamma(counts, (step, len(values)))
        total, moment = weights.sum(axis=1), weights @ (values - centre)
        if atoms:
            share = rng.standard_gamma(concentration, step)
            fresh = _broken_stick(concentration, (step, sticks), rng) * (atoms(rng=rng)[0] - centre)
            total, moment = total + share, moment + share * fresh.sum(axis=1)
        means.append(centre + moment / total)
    theta = np.concatenate(means)[: chains * draws].reshape(chains, draws)
    posterior = xr.Dataset(
        {"theta": (("chain", "draw"), theta)},
        {"chain": np.arange(chains), "draw": np.arange(draws)},
        {"method": "exact", "inference_library": "bayeschoice"},
    )
    tails = LIGHT if base is None else inspection.tails_of(base)
    record_tails(posterior.variables["theta"], tails if tails == LIGHT else Tails(tails.moments))
    sign_records(posterior)
    return xr.DataTree.from_dict({"posterior": posterior})


def _atoms(base: Variable, shape: tuple[int, int]) -> Tape:
    if not inspection.is_distribution(base) or base.ndim or not inspection.is_proper(base):
        raise ValueError(
            "base must be a proper, unnamed PyMC distribution of one number, such as "
            "pm.Normal.dist(0, 1)."
        )
    check_parameters("base", base)
    return Tape([], [change_dist_size(base, shape)])


def _broken_stick(
    concentration: float, shape: tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    left = np.exp(-rng.standard_exponential(shape).cumsum(axis=1) / concentration)
    left[:, -1] = 0
    return -np.diff(left, axis=1, prepend=1)

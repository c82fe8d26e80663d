"""Resolve the labels of exchangeable components, and tell which are separately identified."""

import numpy as np
import xarray as xr
from scipy.optimize import linear_sum_assignment

from bayeschoice.blocks import blocks
from bayeschoice.families.mixtures.components import NAMES, Components, Observations
from bayeschoice.labels import SAMPLE_DIMS

_BINS, _PILOT_DRAWS, _MOST_ROUNDS = 32, 400, 20
#: Smooths the target memberships, so that one stray row cannot decide a draw's labels.
_SMOOTHING = 1e-3
#: A component is identified if its share of some typical row varies by less than this fraction.
_STEADY = 0.3
#: A component that shares more than this of its rows with an unidentified one is in doubt too.
_ENTANGLED = 0.1


def resolved_order(components: Components, data: Observations) -> np.ndarray:
    """For each draw, the old labels in their new order; the components are in standard units.

    The labels minimise the Kullback-Leibler divergence of each draw's memberships from their
    average (Stephens 2000), and are then put in order of posterior mean.
    """
    points, counts = data.binned(_BINS)
    pilot = components.thinned(_PILOT_DRAWS)
    memberships = pilot.densities(points)[0].transpose(1, 0, 2) * counts
    fits = [_aligned(memberships, counts, np.argsort(key)) for key in (pilot.mu, pilot.sigma)]
    _, log_target = max(fits, key=lambda fit: fit[0])
    order = np.empty(components.mu.shape, int)
    for rows in blocks(components.draws, components.k * len(points)):
        gains = components.take(rows).densities(points)[0] @ (log_target * counts).T
        order[rows] = _assignments(gains.transpose(1, 2, 0))
    return order[:, np.argsort(components.permuted(order).mu.mean(axis=0))]


def _aligned(
    memberships: np.ndarray, counts: np.ndarray, order: np.ndarray
) -> tuple[float, np.ndarray]:
    """Improve the labels in turn with their target. Returns minus the loss, and the log target."""
    draws = np.arange(len(order))[:, None]
    for _ in range(_MOST_ROUNDS):
        average = memberships[draws, order].mean(axis=0)
        log_target = np.log(average / counts + _SMOOTHING)
        previous, order = order, _assignments(log_target @ memberships.mT)
        if (order != previous).any(axis=1).mean() < 0.01:
            break
    return float((average * log_target).sum()), log_target


def _assignments(gains: np.ndarray) -> np.ndarray:
    """The best old label for each new one, from gains shaped (draw, new, old)."""
    favourites = gains.argmax(axis=1)
    order = np.argsort(favourites, axis=1)
    contested = (np.sort(favourites, axis=1) != np.arange(gains.shape[1])).any(axis=1)
    for draw in np.flatnonzero(contested & np.isfinite(gains).all(axis=(1, 2))):
        order[draw] = linear_sum_assignment(gains[draw], maximize=True)[1]
    return order


def identified(components: Components, data: Observations) -> np.ndarray:
    """Whether each component stands for the same rows from one draw to the next."""
    points, counts = data.binned(_BINS)
    memberships, _ = components.thinned(_PILOT_DRAWS).densities(points)
    mean, sd = memberships.mean(axis=1), memberships.std(axis=1)
    typical = mean >= mean.max(axis=1, keepdims=True) / 2
    steady = (typical & (sd < _STEADY * mean)).any(axis=1)
    shared = (mean * mean[~steady].sum(axis=0)) @ counts / (mean @ counts)
    return steady & (shared < _ENTANGLED)


def relabel(
    idata: xr.DataTree, *, weights: str = "weights", mu: str = "mu", sigma: str = "sigma"
) -> xr.DataTree:
    """Resolve the labels in a trace from ``pm.sample``, as ``bc.sample`` does in its own.

    Each draw's components are permuted so that its membership probabilities are as close as
    possible, in Kullback-Leibler divergence, to their posterior average. Components are then put
    in order of mean. This makes sense only if all of them have the same prior.

    Parameters
    ----------
    idata
        A trace of a normal mixture, with one observed variable.
    weights, mu, sigma
        The names of its parameters. Other variables along the dimension of ``mu`` move with them;
        any other function of the labels, such as ``mu[1] - mu[0]``, must be computed again.

    Returns
    -------
    DataTree
        A copy with a new posterior.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> model = bc.normal_mixture(bc.datasets.load("faithful"), "waiting", k=2)
    >>> swapped = bc.sample(model, random_seed=1).isel(component=[1, 0], missing_dims="ignore")
    >>> bc.mixtures.relabel(swapped).posterior["mu"].mean(["chain", "draw"]).values.round()
    array([55., 80.])
    """
    names = (weights, mu, sigma)
    posterior, components = read_components(idata, names)
    data = Observations.of(observed_values(idata))
    order = resolved_order(data.standardised(components), data)
    dimension = posterior[mu].dims[-1]
    for name, variable in posterior.data_vars.items():
        own = variable.dims[-1] if name in names and variable.ndim == 3 else dimension
        if variable.sizes.get(own) == components.k:
            picks = xr.Variable((*SAMPLE_DIMS, own), order.reshape(posterior[mu].shape))
            posterior[name] = variable.variable.isel({own: picks}).transpose(*variable.dims)
    result = idata.copy()
    result["posterior"] = xr.DataTree(posterior)
    return result


def read_components(
    idata: xr.DataTree, names: tuple[str, ...] = NAMES
) -> tuple[xr.Dataset, Components]:
    """The posterior group of anybody's trace of a mixture, and its parameters."""
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise ValueError("idata must be a trace with a posterior group, as bc.sample returns.")
    posterior = idata["posterior"].to_dataset().transpose(*SAMPLE_DIMS, ...)
    for name in names:
        if name not in posterior:
            raise ValueError(
                f"The trace has no variable {name!r}: a mixture's trace needs "
                f"{', '.join(map(repr, names))}, and this one has {list(posterior.data_vars)}."
            )
    weights, mu, sigma = (posterior[name] for name in names)
    sigmas = (mu.shape, mu.shape[:2], (*mu.shape[:2], 1))
    if mu.ndim != 3 or weights.shape != mu.shape or sigma.shape not in sigmas:
        raise ValueError(
            f"{names[0]!r} and {names[1]!r} must have one value for each component, and "
            f"{names[2]!r} one for each or one for all."
        )
    return posterior, Components.of({"weights": weights, "mu": mu, "sigma": sigma})


def observed_values(idata: xr.DataTree) -> np.ndarray:
    observed = idata["observed_data"].data_vars if "observed_data" in idata.children else {}
    if len(observed) != 1:
        raise ValueError(
            f"The trace has {len(observed)} variables in observed_data: keep the mixture's alone."
        )
    return np.asarray(next(iter(observed.values())), float).ravel()

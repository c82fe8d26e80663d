"""Find a mixture's modes roughly, by EM from many starts at once on binned data."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bayeschoice.families.mixtures.components import Components, Observations
from bayeschoice.families.mixtures.conjugacy import KernelPrior

_BINS, _STEPS, _STARTS_PER_COMPONENT, _MOST_STARTS = 160, 25, 8, 80
#: Fits whose log densities at the data differ by less than this sum of squares are one mode.
_SAME_FIT = 3.0
_NEGLIGIBLE, _MOST_MODES = 25.0, 12
#: A component is surely needed if the log mass falls by this much without it.
_NEEDED = 14.0


class RoughFit(NamedTuple):
    """In standard units.

    Attributes
    ----------
    modes, masses
        Distinct modes with their rough log masses, the best first and at 0.
    reduced
        The fits with one component left idle that are nearly as good. If there are any, the
        posterior also has mass far from its modes, where a component is empty or copies another.
    """

    modes: Components
    masses: np.ndarray
    reduced: Components


def rough_fit(
    data: Observations, prior: KernelPrior, shared: bool, rng: np.random.Generator
) -> RoughFit:
    points, counts = data.binned(_BINS)
    k = len(prior.alpha)
    climb = partial(_climbed, points, counts, prior, shared)
    components, fits, masses = climb(_seeds(points, counts, k, shared, rng), _STEPS)
    # Binning blurs the masses of a large sample, in proportion to its size.
    top, blur = masses.max(), data.size / 1000
    kept: list[int] = []
    for start in np.argsort(-masses):
        distinct = (((fits[kept] - fits[start]) ** 2) @ counts > _SAME_FIT).all()
        if distinct and masses[start] > top - _NEGLIGIBLE - blur:
            kept.append(start)
    kept = kept[:_MOST_MODES]
    reduced = components.take([])
    if k > 1:
        reduced, _, lower = climb(components.take([kept[0]] * k), _STEPS // 2, np.eye(k))
        reduced = reduced.take(lower > top - _NEEDED - blur)
    return RoughFit(components.take(kept), masses[kept] - top, reduced)


def _climbed(
    points: np.ndarray,
    counts: np.ndarray,
    prior: KernelPrior,
    shared: bool,
    components: Components,
    steps: int,
    idle: np.ndarray | int = 0,
) -> tuple[Components, np.ndarray, np.ndarray]:
    """EM, which gives no rows to ``idle`` components. Also the log densities and log masses."""
    powers = np.stack([counts, counts * points], axis=1)
    for _ in range(steps):
        working = components._replace(weights=components.weights * (1 - idle))
        memberships, _ = working.densities(points)
        sizes, sums = (memberships @ powers).T
        precision = prior.n0 + prior.precision * components.sigma**2
        mu = (sums + precision * prior.mean) / (sizes + precision)
        squares = ((memberships * (points - mu.T[..., None]) ** 2) @ counts).T
        squares += prior.n0 * (mu - prior.mean) ** 2
        degrees = sizes + (prior.n0 > 0)
        if shared:
            squares, degrees = (x.sum(axis=1, keepdims=True) for x in (squares, degrees))
        weights = (sizes + prior.alpha) / (counts.sum() + prior.alpha.sum())
        components = Components(weights, mu, _best_sigma(squares, degrees, prior, components.sigma))
    fits = components.log_density(points)
    volumes = components.sigma / np.sqrt(sizes + precision) / (sizes + 1) ** (0.5 if shared else 1)
    masses = fits @ counts + prior.log_density(components, shared) + np.log(volumes).sum(axis=1)
    return components, fits, masses


def _best_sigma(
    squares: np.ndarray, degrees: np.ndarray, prior: KernelPrior, sigma: np.ndarray
) -> np.ndarray:
    """The positive root for the variance, with the prior's linear term held at ``sigma``."""
    quadratic = 2 * prior.rate + prior.slope / sigma + 1e-12
    linear, constant = degrees - prior.power, squares + 2 * prior.wall
    root = np.sqrt(linear**2 + 4 * quadratic * constant) + np.abs(linear)
    return np.sqrt(np.where(linear > 0, 2 * constant / root, root / (2 * quadratic)))


def _seeds(
    points: np.ndarray, counts: np.ndarray, k: int, shared: bool, rng: np.random.Generator
) -> Components:
    """Means on random rows, far apart in most starts; sds from the gaps, unequal in some."""
    count = min(_STARTS_PER_COMPONENT * k, _MOST_STARTS)
    repulsion = np.resize([2.0, 0.0, 2.0, 4.0], count)[:, None]
    mu, gaps = np.empty((count, k)), np.ones((count, len(points)))
    for j in range(k):
        odds = np.cumsum(counts * (gaps + 1e-12) ** repulsion, axis=1)
        mu[:, j] = points[(odds < rng.random((count, 1)) * odds[:, -1:]).sum(axis=1)]
        distances = np.abs(points - mu[:, [j]])
        gaps = np.minimum(gaps, distances) if j else distances
    sigma = np.sqrt(gaps**2 @ counts / counts.sum() + 1e-12)[:, None].repeat(k, axis=1)
    if not shared:
        sigma[1::2] *= np.exp(rng.standard_normal(sigma[1::2].shape))
    return Components(np.full((count, k), 1 / k), rng.permuted(mu, axis=1), sigma)

"""The proposal of the importance sampler: a skewed mixture of heavy-tailed ellipses.

Arrays of points are shaped (size, count) here, so that NumPy's loops run along the points.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import gammaln, ndtr, softmax

from bayeschoice.sampling.modes import Mode

#: Each ellipse is a Student t body, with a wider and far heavier t as its defence.
_BODY_DF, _DEFENCE_DF, _DEFENCE_SHARE, _DEFENCE_WIDTH = 30.0, 3.0, 0.08, 1.5
_LEAST_WEIGHT = 0.02
_BEND, _MOST_SKEW, _SKEW_SCORE = 1.5, 0.85, 1.6
_EM_STEPS = 4


@dataclass(frozen=True)
class Skew:
    """The map x = centre + width (z + skew (hypot(z, bend) - bend)), coordinate by coordinate."""

    centre: np.ndarray
    width: np.ndarray
    skew: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray, weights: np.ndarray) -> "Skew":
        """Match the median and one quantile on each side."""
        order = np.argsort(points, axis=1)
        levels = np.cumsum(weights[order], axis=1)
        shares = ndtr([-_SKEW_SCORE, 0, _SKEW_SCORE])
        rows = np.arange(len(points))
        low, centre, high = (points[rows, order[rows, (levels < q).sum(axis=1)]] for q in shares)
        width = np.maximum(
            (high - low) / (2 * _SKEW_SCORE), 1e-3 * np.ptp(points, axis=1) / len(weights)
        )
        skew = (high + low - 2 * centre) / (2 * width * (np.hypot(_SKEW_SCORE, _BEND) - _BEND))
        noise = 12 * (weights @ weights)  # the variance of that estimate under symmetry
        skew *= skew**2 / (skew**2 + noise)
        return cls(centre[:, None], width[:, None], skew.clip(-_MOST_SKEW, _MOST_SKEW)[:, None])

    def apply(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points, and the log Jacobian at each."""
        radius = np.sqrt(z * z + _BEND**2)
        slopes = 1 + self.skew * z / radius
        points = self.centre + self.width * (z + self.skew * (radius - _BEND))
        return points, np.log(slopes.prod(axis=0)) + np.log(self.width).sum()

    def invert(self, points: np.ndarray) -> np.ndarray:
        y = (points - self.centre) / self.width + self.skew * _BEND
        gap = 1 - self.skew**2
        return (y - self.skew * np.sqrt(y * y + gap * _BEND**2)) / gap


@dataclass(frozen=True)
class Proposal:
    """A mixture with the given ``weights``, ``means`` and Cholesky ``factors``, then skewed."""

    weights: np.ndarray
    means: np.ndarray
    factors: np.ndarray
    skew: Skew

    @classmethod
    def around(cls, modes: Sequence[Mode]) -> "Proposal":
        """Laplace approximations at the modes, a little widened."""
        centre, width = modes[0].point, np.sqrt(np.diag(modes[0].covariance))
        means = np.array([(mode.point - centre) / width for mode in modes])
        covariances = np.array([mode.covariance / width / width[:, None] for mode in modes])
        weights = _floored(softmax([mode.log_mass for mode in modes]))
        straight = Skew(centre[:, None], width[:, None], np.zeros((len(centre), 1)))
        return cls(weights, means, 1.05 * _factor(covariances), straight)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Independent points, and the log density of each."""
        z = rng.standard_normal((self.means.shape[1], count))
        defends = rng.random(count) < _DEFENCE_SHARE
        df = np.where(defends, _DEFENCE_DF, _BODY_DF)
        z *= np.sqrt(df / rng.chisquare(df)) * np.where(defends, _DEFENCE_WIDTH, 1)
        if len(self.weights) == 1:
            z = self.factors[0] @ z + self.means.T
        else:
            owners = rng.choice(len(self.weights), count, p=self.weights)
            for k, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
                z[:, owners == k] = factor @ z[:, owners == k] + mean[:, None]
        points, log_jacobian = self.skew.apply(z)
        return points, _log_sum(self._terms(z)[0]) - log_jacobian

    def log_density(self, points: np.ndarray) -> np.ndarray:
        z = self.skew.invert(points)
        return _log_sum(self._terms(z)[0]) - self.skew.apply(z)[1]

    def refit(self, points: np.ndarray, weights: np.ndarray, grow: bool) -> "Proposal":
        """Fit to weighted points by EM; with ``grow``, add an ellipse where weights are largest."""
        size, effective = len(points), 1 / (weights @ weights)
        useful = weights > 1e-3 / len(weights)
        points, weights = points[:, useful], weights[useful] / weights[useful].sum()
        fitted = self
        if len(self.weights) == 1:
            skew = Skew.fit(points, weights)
            z = skew.invert(points)
            mean, covariance = _moments(z, weights)
            # Few effective points cannot estimate every correlation: keep some of the old ones.
            old = self.factors[0] @ self.factors[0].T
            spread = np.sqrt(np.diag(covariance) / np.diag(old))
            covariance += size / (size + effective) * (old * spread * spread[:, None] - covariance)
            fitted = Proposal(np.ones(1), mean[None], _factor(covariance[None]), skew)
            if not grow:
                return fitted
        z = fitted.skew.invert(points)
        if grow:
            fitted = fitted._grown(z, weights)
        for _ in range(_EM_STEPS):
            fitted = fitted._em_step(z, weights, effective)
        return fitted

    def _terms(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each ellipse's weighted log density and squared distance, shaped (ellipse, count)."""
        size = len(z)
        distances = np.empty((len(self.weights), z.shape[1]))
        for k, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            inverse = solve_triangular(factor, np.eye(size), lower=True, check_finite=False)
            whitened = inverse @ (z - mean[:, None])
            distances[k] = np.einsum("ij,ij->j", whitened, whitened)
        body = _student(distances, size, _BODY_DF, 1.0) + np.log1p(-_DEFENCE_SHARE)
        defence = _student(distances, size, _DEFENCE_DF, _DEFENCE_WIDTH) + np.log(_DEFENCE_SHARE)
        volumes = np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)
        radial = defence + np.log1p(np.exp(body - defence))
        return radial + (np.log(self.weights) - volumes)[:, None], distances

    def _grown(self, z: np.ndarray, weights: np.ndarray) -> "Proposal":
        """Seed an ellipse on the neighbours of the worst-covered point."""
        worst = z[:, [weights.argmax()]]
        owner = self._terms(worst)[0].argmax()
        whitened = solve_triangular(self.factors[owner], z - worst, lower=True, check_finite=False)
        order = np.argsort(np.einsum("ij,ij->j", whitened, whitened))
        near = order[: max(4 * len(z), np.searchsorted(np.cumsum(weights[order]), 0.2))]
        mean, covariance = _moments(z[:, near], weights[near] / weights[near].sum())
        covariance = 0.8 * covariance + 0.2 * self.factors[owner] @ self.factors[owner].T
        return Proposal(
            np.append(0.8 * self.weights, 0.2),
            np.vstack([self.means, mean]),
            np.vstack([self.factors, _factor(covariance[None])]),
            self.skew,
        )

    def _em_step(self, z: np.ndarray, weights: np.ndarray, effective: float) -> "Proposal":
        terms, distances = self._terms(z)
        shares = np.exp(terms - _log_sum(terms)) * weights
        masses = shares.sum(axis=1)
        pulls = shares * (_BODY_DF + len(z)) / (_BODY_DF + distances)
        means, covariances = self.means.copy(), self.factors @ self.factors.mT
        for k in np.flatnonzero(masses > 1e-12):
            mean, covariance = _moments(z, pulls[k] / pulls[k].sum())
            seen = masses[k] ** 2 / (shares[k] @ shares[k])
            trust = seen / (seen + len(z) + 2)
            means[k] += trust * (mean - means[k])
            covariances[k] += trust * (covariance - covariances[k])
        return Proposal(_floored(masses), means, _factor(covariances), self.skew)


def _student(distances: np.ndarray, size: int, df: float, width: float) -> np.ndarray:
    constant = gammaln((df + size) / 2) - gammaln(df / 2) - size / 2 * np.log(df * np.pi * width**2)
    return constant - (df + size) / 2 * np.log1p(distances / (df * width**2))


def _log_sum(terms: np.ndarray) -> np.ndarray:
    if len(terms) == 1:
        return terms[0]
    top = terms.max(axis=0)
    return top + np.log(np.exp(terms - top).sum(axis=0))


def _moments(z: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = z @ weights
    centred = z - mean[:, None]
    return mean, (centred * weights) @ centred.T


def _factor(covariances: np.ndarray) -> np.ndarray:
    ridge = 1e-12 * np.diagonal(covariances, axis1=1, axis2=2) + 1e-200
    return np.linalg.cholesky(covariances + ridge[:, None] * np.eye(covariances.shape[1]))


def _floored(weights: np.ndarray) -> np.ndarray:
    weights = np.maximum(weights / weights.sum(), _LEAST_WEIGHT)
    return weights / weights.sum()

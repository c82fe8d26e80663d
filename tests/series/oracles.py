"""Answers for a series by dense linear algebra and quadrature, with none of the package's code."""

import numpy as np
import pandas as pd
from scipy import linalg, signal, special

import bayeschoice as bc


def from_partials(pacf):
    rho = np.empty(0)
    for each in pacf:
        rho = np.append(rho - each * rho[::-1], each)
    return rho


def to_partials(rho):
    """Through the Yule-Walker equations of each order."""
    gamma = autocovariances(np.append(1, -np.asarray(rho)), [1], len(rho) + 1)
    return [linalg.solve_toeplitz(gamma[:k], gamma[1 : k + 1])[-1] for k in range(1, len(gamma))]


def polynomials(values, s=1):
    """The AR and MA polynomials for a dict of partial autocorrelations."""
    found = []
    for name, sign in (("pacf", 1), ("ma_pacf", -1)):
        plain, seasonal = (
            np.append(1, -from_partials(sign * np.asarray(values.get(key, []))))
            for key in (name, f"seasonal_{name}")
        )
        found.append(
            np.convolve(plain, np.kron(seasonal, np.eye(s)[0])[: s * len(seasonal) - s + 1])
        )
    return found


def autocovariances(ar, ma, count):
    weights = signal.lfilter(ma, ar, np.eye(1, 40_000 + count)[0])
    return signal.fftconvolve(weights, weights[::-1])[len(weights) - 1 :][:count]


def differencing(d=0, D=0, s=1):
    found = np.ones(1)
    for lag in [1] * d + [s] * D:
        found = np.convolve(found, np.r_[1, np.zeros(lag - 1), -1])
    return found


def rows_of(polynomial, count):
    """The matrix that applies a polynomial in the lag, wherever all its lags exist."""
    return linalg.convolution_matrix(polynomial, count, mode="valid")


class Dense:
    """``operator @ (y - level) ~ N(mean, covariance)``, flat in the directions that it leaves."""

    def __init__(self, operator, mean, covariance, level=0.0):
        self.whiten = linalg.solve_triangular(
            root := np.linalg.cholesky(covariance), operator, lower=True
        )
        self.target = linalg.solve_triangular(root, np.full(len(root), mean), lower=True)
        self.target += self.whiten @ np.broadcast_to(level, operator.shape[1])
        self.constant = -np.log(np.diag(root)).sum() - len(root) * np.log(2 * np.pi) / 2
        self.operator = operator

    @classmethod
    def arima(cls, values, count, d=0, D=0, s=1, level=0.0):
        operator = rows_of(differencing(d, D, s), count)
        gamma = values["sigma"] ** 2 * autocovariances(*polynomials(values, s), len(operator))
        return cls(operator, values["mu"], linalg.toeplitz(gamma), level)

    @classmethod
    def conditional(cls, values, count):
        operator = rows_of(np.append(1, -np.asarray(values["rho"])), count)
        return cls(operator, 0.0, values["sigma"] ** 2 * np.eye(len(operator)), values["mu"])

    def gaps(self, y):
        """The mean and covariance of the NaN values, given the others."""
        absent = np.isnan(y)
        covariance = np.linalg.inv(self.whiten[:, absent].T @ self.whiten[:, absent])
        rest = self.target - self.whiten[:, ~absent] @ y[~absent]
        return covariance @ self.whiten[:, absent].T @ rest, covariance

    def log_likelihood(self, y, given=()):
        """The density of the values that are there, given those at the positions ``given``."""
        mean, covariance = self.gaps(y)
        filled = y.copy()
        filled[np.isnan(y)] = mean
        squares = np.sum((self.whiten @ filled - self.target) ** 2)
        joint = self.constant - squares / 2 + np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
        return joint + np.linalg.slogdet(np.delete(self.operator, list(given), axis=1))[1]


def simulate(count, rng, ar=(1,), ma=(1,)):
    return signal.lfilter(ma, ar, rng.standard_normal(count + 2000))[2000:]


def frame(y):
    return pd.DataFrame({"y": y})


def pointwise(model):
    """The pointwise log likelihood of a model whose parameters are all fixed."""
    idata = bc.sample(model, draws=1, chains=1, random_seed=1, log_likelihood=True)
    [terms] = idata["log_likelihood"].data_vars.values()
    return terms[0, 0]


def arma11_by_quadrature(y, rho, theta):
    """The log marginal likelihood on arrays of (rho, theta), under the default mu and sigma.

    Also the posterior means of sigma and of mu^2, with mu measured from the series' mean.
    """
    rho, theta = np.broadcast_arrays(rho, theta)
    columns = np.stack([y - y.mean(), np.ones(len(y))]).reshape(2, -1, *[1] * rho.ndim)
    variance = (1 + 2 * rho * theta + theta**2) / (1 - rho**2)
    predicted, gram, log_determinant = np.zeros((2, *rho.shape)), 0.0, 0.0
    for t in range(len(y)):  # the innovations algorithm, as in Brockwell and Davis, example 5.3.2
        errors = columns[:, t] - predicted
        gram += errors[:, None] * errors / variance
        log_determinant += np.log(variance)
        predicted = rho * columns[:, t] + theta / variance * errors
        variance = 1 + theta**2 - theta**2 / variance
    return _over_mean_and_scale(gram, log_determinant, len(y), y.std(), 10)


def conditional_ar1_by_quadrature(y, rho, log_sigma_prior=None):
    now, before = y[1:, None] - y.mean(), y[:-1, None] - y.mean()
    columns = np.stack(np.broadcast_arrays(now - rho * before, 1 - rho))
    gram = np.einsum("itg,jtg->ijg", columns, columns)
    return _over_mean_and_scale(gram, 0.0, len(y) - 1, y.std(), 2.5, log_sigma_prior)


def _over_mean_and_scale(gram, log_determinant, count, sd, mu_width, log_sigma_prior=None):
    rough = np.sqrt(gram[0, 0] / count)
    nodes = np.linspace(-7, 9, 49) / np.sqrt(2 * count)
    sigma = rough * np.exp(nodes).reshape(-1, *[1] * rough.ndim)
    precision = gram[1, 1] / sigma**2 + (mu_width * sd) ** -2
    mean = gram[0, 1] / sigma**2 / precision
    terms = -(gram[0, 0] / sigma**2 - precision * mean**2 + np.log(precision) + log_determinant) / 2
    terms += (1 - count) * np.log(sigma)
    terms += log_sigma_prior(sigma) if log_sigma_prior else -((sigma / (2.5 * sd)) ** 2) / 2
    shares = special.softmax(terms, axis=0)
    moments = (shares * sigma).sum(axis=0), (shares * (mean**2 + 1 / precision)).sum(axis=0)
    return special.logsumexp(terms, axis=0), *moments


def interval_nodes(count):
    """Nodes on (-1, 1) that crowd towards the ends, and the logs of their weights."""
    angles = (np.arange(count) + 0.5) * np.pi / count
    return -np.cos(angles), np.log(np.sin(angles))


def stationary_start(head, sigma, rho):
    """The log density of the first p values, plus that of rho under uniform partials.

    The lag is the last axis. Constants are left out.
    """
    p, found = rho.shape[-1], np.zeros(sigma.shape)
    with np.errstate(all="ignore"):
        log_precision = 0.0
        for k in range(p, 0, -1):
            pacf = rho[..., -1]
            found -= k // 2 * np.log(1 - pacf) + (k - 1) // 2 * np.log(1 + pacf)
            rho = (rho[..., :-1] + rho[..., -1:] * rho[..., -2::-1][..., : k - 1]) / (
                1 - rho[..., -1:] ** 2
            )
            log_precision += np.log(1 - pacf**2)
            error = head[..., k - 1] - (rho * head[..., : k - 1][..., ::-1]).sum(axis=-1)
            found += (log_precision - np.exp(log_precision) * (error / sigma) ** 2) / 2
    return np.nan_to_num(found, nan=-np.inf) - p * np.log(sigma)
